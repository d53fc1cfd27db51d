import { createECDH, createPublicKey, randomBytes, verify } from "node:crypto";
import { expect, type Page } from "@playwright/test";
import ece from "http_ece";
import { button, hydrated, type Hub, send, serve, test } from "./hub";

/** A push service and a browser's keys. It decrypts with the library of the standard's author. */
async function pushService(hub: Hub, statuses: number[]): Promise<{ subscription: object; received: any[] }> {
  const [keys, authSecret, received] = [createECDH("prime256v1"), randomBytes(16), [] as any[]];
  const { key } = await hub.api("/push-key");
  const service: string = await serve(({ headers }, body, response) => {
    const [, head, claims, signature, signer] = /^vapid t=([\w-]+)\.([\w-]+)\.([\w-]+), k=(.+)$/.exec(headers.authorization!)!;
    const [x, y] = [1, 33].map((at) => Buffer.from(key, "base64url").toString("base64url", at, at + 32));
    const publicKey = createPublicKey({ format: "jwk", key: { kty: "EC", crv: "P-256", x, y } });
    const isSigned = verify("sha256", Buffer.from(`${head}.${claims}`), { key: publicKey, dsaEncoding: "ieee-p1363" }, Buffer.from(signature, "base64url"));
    const { aud, exp, sub } = JSON.parse(Buffer.from(claims, "base64url").toString());
    expect([isSigned, signer, aud, exp < Date.now() / 1000 + 86_400, headers["content-encoding"], Number(headers.ttl) > 0]).toEqual([true, key, service, true, "aes128gcm", true]);
    // As Apple's service does.
    const hasContact = /^(mailto:.+@|https:\/\/)[\w.-]+\.[a-z]+(:\d+)?$/.test(sub ?? "");
    const status = hasContact ? (statuses.shift() ?? 201) : 403;
    received.push({ status, ...JSON.parse(ece.decrypt(body, { version: "aes128gcm", privateKey: keys, authSecret }).toString()) });
    response.writeHead(status, { "retry-after": "0" }).end();
  });
  return { received, subscription: { endpoint: `${service}/push`, keys: { p256dh: keys.generateKeys("base64url"), auth: authSecret.toString("base64url") } } };
}

async function subscribe(hub: Hub, statuses: number[] = []): Promise<any[]> {
  const { subscription, received } = await pushService(hub, statuses);
  await hub.api("/push-subscriptions", subscription);
  return received;
}

const titles = (received: any[]) => expect.poll(() => received.map(({ title }) => title), { timeout: 60_000 });

test("a push tells of each chat, queue and machine, but not of the chat in view", async ({ page, hub, machines }) => {
  await hub.start();
  const [received, busy, gone] = [await subscribe(hub), await subscribe(hub, [429]), await subscribe(hub, [410])];
  const chat = await hub.fakeChat("say all done");
  await titles(received).toEqual(["Finished: say all done"]);
  expect(received[0]).toMatchObject({ status: 201, kind: "finished", body: "all done", url: chat, needs_you: 0 });
  await expect.poll(() => busy.map(({ status }) => status)).toEqual([429, 201]);

  await hub.open(page, chat);
  await send(page, "say seen");
  await expect(page.locator(".markdown")).toHaveText(["all done", "seen"]);
  await expect(page.locator(".chat")).toHaveAttribute("data-status", "idle");
  await hub.fakeChat("run rm -rf build");
  await titles(received).toEqual(["Finished: say all done", "Needs you: run rm -rf build"]);
  await expect(page).toHaveTitle("(1) say all done · MultiAgent");
  expect([gone.length, received[1].needs_you]).toEqual([1, 1]);

  await page.getByRole("link", { name: "Settings" }).click();
  await page.getByRole("heading", { name: "On this device" }).waitFor();
  await hub.api(`${chat}/prompts`, { text: "crash" });
  await titles(received).toContain("Failed: say all done");

  received.length = 0;
  const agent = await hub.builtinAgent();
  const secret = await hub.chat(agent, "@@say zebra", { private: true });
  await titles(received).toEqual(["Finished: Private chat"]);
  expect(received[0]).toMatchObject({ body: "", url: secret });

  await hub.api(`/agents/${agent}/queue`, { text: "@@fail 401" });
  await hub.api(`/agents/${agent}/autosend`, { enabled: true }, "PATCH");
  await titles(received).toContain("The queue of Helper needs you");
  await expect(page).toHaveTitle("(2) Settings · MultiAgent");

  await machines[0].join(hub, (await hub.api("/nodes/join-keys", {})).key);
  await expect.poll(async () => (await hub.api("/nodes")).items.filter((node: any) => node.online).length).toBe(2);
  await machines[0].stop();
  await titles(received).toContainEqual(expect.stringMatching(/^The machine .+ is offline$/));
});

test.describe("with a service worker", () => {
  test.use({ serviceWorkers: "allow", permissions: ["notifications"] });

  test("Settings sends a test alert, and tells how it went", async ({ page, hub, expectedErrors }, testInfo) => {
    await hub.start();
    const { subscription, received } = await pushService(hub, [201, 403]);
    // The browser's own push service is out of reach.
    await page.addInitScript((made) => Object.assign(PushManager.prototype, { getSubscription: async () => made }), subscription);
    await hub.open(page, "/settings");
    await page.evaluate(() => navigator.serviceWorker.ready.then(() => {}));
    await page.reload();
    const card = page.getByRole("region", { name: "On this device" });
    await button(card, "Send a test alert").click();
    await expect(card.getByRole("status")).toContainText("The push service took it");
    expect(received).toMatchObject([{ status: 201, title: "Test alert", url: "/settings" }]);
    await card.screenshot({ path: testInfo.outputPath("test-alert.png") });

    expectedErrors.push(/status of 400/);
    await page.setViewportSize({ width: 360, height: 740 });
    await button(card, "Send a test alert").click();
    await expect(card.getByRole("status")).toHaveText("It was not delivered: the service answered 403 Forbidden");
    await card.screenshot({ path: testInfo.outputPath("test-alert-narrow.png") });
  });

  test("a push is shown, and a click opens its chat", async ({ page, context, hub }) => {
    await hub.start();
    const received = await subscribe(hub);
    const chat = await hub.fakeChat("run make");
    await titles(received).toHaveLength(1);
    await page.addInitScript(() => Object.assign(navigator, { setAppBadge: async (count: number) => Object.assign(window, { badge: count }) }));
    await hub.open(page, "/settings");
    await expect.poll(() => page.evaluate(() => Boolean(navigator.serviceWorker.controller) && (window as any).badge)).toBe(1);
    await expect(page.getByRole("checkbox", { name: /^Notifications/ })).toBeEnabled();

    const devtools = await context.newCDPSession(page);
    const registered = new Promise<any>((resolve) => devtools.on("ServiceWorker.workerRegistrationUpdated", (it) => it.registrations.forEach(resolve)));
    await devtools.send("ServiceWorker.enable");
    const { registrationId } = await registered;
    await devtools.send("ServiceWorker.deliverPushMessage", { origin: hub.origin, registrationId, data: JSON.stringify(received[0]) });
    const [worker] = context.serviceWorkers();
    const shown = () => worker.evaluate(async () => (await (self as any).registration.getNotifications()).map((it: any) => [it.title, it.body]));
    await expect.poll(shown).toEqual([["Needs you: run make", expect.stringContaining("make")]]);
    await worker.evaluate(async () => {
      const [notification] = await (self as any).registration.getNotifications();
      // Only the browser's own event may be waited for.
      self.dispatchEvent(Object.assign(new (self as any).NotificationEvent("notificationclick", { notification }), { waitUntil: (work: Promise<void>) => work.catch(() => {}) }));
    });
    await expect(page).toHaveURL(hub.origin + chat);
  });
});

test("one tab plays each of three sounds, unless it is turned off", async ({ page, context, hub }) => {
  const played: number[] = [];
  await context.exposeFunction("played", (hertz: number) => played.push(hertz));
  await context.addInitScript(() => {
    const { start } = OscillatorNode.prototype;
    OscillatorNode.prototype.start = function (when) {
      (window as any).played(this.frequency.value);
      start.call(this, when);
    };
  });
  await hub.start();
  const chat = await hub.fakeChat("say hello");
  await expect.poll(async () => (await hub.api(chat)).status).toBe("idle");
  const tabs: Page[] = [page, await context.newPage()];
  for (const tab of tabs) {
    await hub.open(tab, chat);
    await tab.locator("h1").click();
  }
  const hears = async (hertz: number[]) => {
    await expect.poll(() => played).toEqual(hertz);
    played.length = 0;
  };
  await send(page, "say one\ngate go");
  await hears([880]);
  hub.append("project/go", "");
  await hears([523, 659, 784]);
  await send(page, "fail 500");
  await hears([311, 233]);

  await tabs[1].getByRole("link", { name: "Settings" }).click();
  await tabs[1].getByLabel("A sound for a new message").uncheck();
  await send(page, "say two\ngate on");
  await expect(page.locator(".markdown").last()).toHaveText("two");
  hub.append("project/on", "");
  await hears([523, 659, 784]);
  await tabs[1].reload();
  await hydrated(tabs[1]);
  await expect(tabs[1].getByLabel("A sound for a new message")).not.toBeChecked();
  await button(tabs[1], "Keyboard shortcuts").click();
  await expect(tabs[1].getByRole("dialog")).toContainText("Next chat");
});
