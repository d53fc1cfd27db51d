import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, type Page } from "@playwright/test";
import * as claude from "./claude";
import { button, hydrated, send, test } from "./hub";
import { shoot } from "./shoot";

test.use({ serviceWorkers: "allow" });

const UNREACHABLE = /net::ERR_|WebSocket|client-side rendering mode/;
const box = (page: Page) => page.getByRole("textbox", { name: "Message", exact: true });
const controlled = (page: Page) => expect.poll(() => page.evaluate(() => Boolean(navigator.serviceWorker.controller))).toBe(true);

/** All that the browser holds for the site, once its tabs are closed. */
const kept = (page: Page): Promise<string> =>
  page.evaluate(async () => {
    const stores = await Promise.all((await caches.keys()).map((name) => caches.open(name)));
    const answers = (await Promise.all(stores.map((store) => store.matchAll()))).flat();
    const pages = answers.filter((answer) => !answer.url.includes("/assets/")).map((answer) => answer.text());
    return JSON.stringify([{ ...localStorage }, await Promise.all(pages), await indexedDB.databases()]);
  });

test("it can be installed, also under a sub-path", async ({ page, hub }) => {
  await hub.startBehindNginx();
  await hub.open(page, "/");
  await controlled(page);
  const devtools = await page.context().newCDPSession(page);
  const { errors, data } = await devtools.send("Page.getAppManifest");
  const { installabilityErrors } = await devtools.send("Page.getInstallabilityErrors");
  expect([...errors, ...installabilityErrors.filter(({ errorId }) => errorId !== "in-incognito")]).toEqual([]);
  const { icons, start_url } = JSON.parse(data!);
  expect([start_url, icons.filter((icon: any) => icon.purpose === "maskable").length]).toEqual(["/tools/ma/", 2]);
  for (const { src, sizes } of icons) {
    const png = await (await page.request.get(new URL(src, hub.origin).href)).body();
    expect(`${png.readUInt32BE(16)}x${png.readUInt32BE(20)}`).toBe(sizes);
  }
});

test("offline it opens what was read, keeps a draft, and sends a waiting prompt once", async ({ page, context, hub, expectedErrors }) => {
  expectedErrors.push(UNREACHABLE);
  hub.append(claude.path("s"), claude.user("Never opened") + claude.reply("unread"));
  await hub.start();
  const chat = await hub.fakeChat("say first answer");
  const secret = await hub.chat(await hub.builtinAgent(), "@@say zebra", { private: true });
  await hub.open(page, `${secret}?kind=private`);
  await box(page).fill("zebra draft");
  await hub.open(page, chat);
  await send(page, "say second answer");
  await expect(page.locator(".markdown")).toHaveText(["first answer", "second answer"]);
  await expect(page.locator(".chat")).toHaveAttribute("data-status", "idle");
  await controlled(page);
  expect(await kept(page)).toContain("second answer");
  expect(await kept(page)).not.toContain("zebra");

  await hub.kill();
  await page.goto(hub.origin);
  await expect(page.getByText("No connection to the hub")).toBeVisible();
  await expect(page.locator(".row-title")).toHaveText(["say first answer"]);
  await page.locator(".row").click();
  await expect(page.locator(".markdown")).toHaveText(["first answer", "second answer"]);
  await send(page, "say written offline");
  await expect(page.locator(".queued")).toContainText("It is sent when the connection is back");
  await box(page).fill("half a thought");
  await page.screenshot({ path: `${test.info().project.outputDir}/offline.png` });
  await page.reload();
  await expect(box(page)).toHaveValue("half a thought");
  const other = await context.newPage();
  await other.goto(hub.origin + chat);
  await expect(other.locator(".queued")).toContainText("say written offline");

  await hub.start();
  for (const tab of [page, other]) {
    await expect(tab.locator(".markdown")).toHaveText(["first answer", "second answer", "written offline"]);
    await expect(tab.locator(".queued li")).toHaveCount(0);
    await expect(tab.locator(".row")).toHaveCount(2);
  }
  expect(hub.read("project/prompts.log").match(/written offline/g)).toHaveLength(1);

  await page.getByRole("link", { name: "Settings" }).click();
  expectedErrors.push(/status of 401/);
  await button(page, "Sign out").click();
  await expect(other).toHaveURL(/login/);
  await hydrated(page);
  expect(await kept(page)).not.toMatch(/answer|half a thought/);
});

test("after an upgrade an open tab takes up the new build, and keeps its draft", async ({ page, hub, expectedErrors }) => {
  expectedErrors.push(UNREACHABLE, /status of 404/);
  await hub.start();
  await hub.open(page, await hub.fakeChat("say hello"));
  await controlled(page);
  await box(page).fill("not yet sent");
  await page.keyboard.press("Control+k");
  const styles = page.locator("link[rel=stylesheet]");
  const [old, next] = [(await styles.getAttribute("href"))!.split("/")[2], "0123456789abcdef"];

  // The same program under another build's id. An optimised one also holds each half of it as a number.
  await hub.kill();
  const program = readFileSync(hub.binary);
  for (const start of [0, 8]) {
    const [from, to] = [old, next].map((id) => id.slice(start, start + 8));
    for (let at = program.indexOf(from); at >= 0; at = program.indexOf(from, at + 8)) program.write(to, at);
  }
  hub.binary = join(hub.root, "upgraded");
  writeFileSync(hub.binary, program, { mode: 0o755 });
  const asked = page.waitForResponse((response) => response.request().method() === "HEAD" && response.status() === 404);
  await hub.start();
  await asked;
  await expect(page.getByRole("dialog")).toBeVisible();
  await page.keyboard.press("Escape");
  await expect(styles).toHaveAttribute("href", new RegExp(next));
  await expect(box(page)).toHaveValue("not yet sent");
  await expect.poll(() => page.evaluate(() => caches.keys())).toEqual([`${hub.origin}/assets/${next}/`]);
});

test("offline on a phone, filters work on what is kept, and no page is a dead end", async ({ page, hub, expectedErrors }) => {
  expectedErrors.push(UNREACHABLE);
  await page.setViewportSize({ width: 360, height: 720 });
  await hub.start();
  const unread = await hub.fakeChat("say never opened");
  for (const text of ["say apples", "say pears"]) {
    await hub.open(page, await hub.fakeChat(text));
    await expect(page.locator(".markdown")).toBeVisible();
  }
  await controlled(page);
  await hub.kill();
  const notice = page.getByText("No connection to the hub");
  await expect(notice).toBeVisible();
  const bar = (await notice.boundingBox())!;
  expect.soft((await page.locator(".chat-head h1").boundingBox())!.y).toBeGreaterThanOrEqual(bar.y + bar.height);
  await shoot(page, "offline-chat");

  await page.goto(`${hub.origin}/?q=Pears`);
  await expect.soft(page.locator(".row-title")).toHaveText(["say pears"]);
  await page.goto(hub.origin + unread);
  await expect(button(page.locator(".pane"), "Try again")).toBeVisible();
  await shoot(page, "offline-not-kept");
  await page.getByRole("link", { name: "Chats", exact: true }).click();
  await expect(page.locator(".row")).toHaveCount(2);
});
