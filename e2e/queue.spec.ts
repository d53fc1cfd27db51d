import { expect, type Page } from "@playwright/test";
import { button, type Hub, hydrated, test } from "./hub";
import { shoot } from "./shoot";

const fields = (page: Page) => page.locator(".queue-line textarea");
const shown = (page: Page) => fields(page).evaluateAll((all) => all.map((it) => (it as HTMLTextAreaElement).value));

async function queueOf(hub: Hub, ...texts: string[]) {
  const agent = (await hub.api("/agents", { name: "Fake", runtime: "acp", command: hub.fakeAgent, folder: hub.project })).id;
  const path = `/agents/${agent}/queue`;
  for (const text of texts) await hub.api(path, { text });
  const rows = async () => (await hub.api(path)).items;
  return { agent, url: `/?queue=${agent}`, rows, texts: async () => (await rows()).map((row: any) => row.text) };
}

test("a draft becomes a row as it is typed, and AutoSend leaves it alone until then", async ({ page, hub }) => {
  hub.useGit();
  await hub.start();
  const queue = await queueOf(hub);
  await hub.open(page, "/new");
  await page.getByRole("link", { name: "Prompts" }).click();
  await expect(page.getByRole("dialog")).toContainText(hub.project);
  await expect(fields(page)).toBeFocused();
  await hub.api(`/agents/${queue.agent}/autosend`, { enabled: true }, "PATCH");
  await expect(page.getByRole("switch", { name: "AutoSend" })).toBeChecked();
  const text = "write notes.txt\nsay every key of this arrives";
  await page.keyboard.type(text, { delay: 25 });
  await expect.poll(queue.texts).toEqual([text]);
  await expect(fields(page)).toBeFocused();
  await expect(page.locator(".queue-wait")).toContainText("being written");
  await expect(page.locator(".queue footer")).toHaveText("1 prompt, bottom first");

  await page.getByText("Options").click();
  await expect(page.locator(".run .badge")).toHaveText("Done");
  await expect(page.getByRole("switch", { name: "AutoSend" })).not.toBeChecked();
  await expect(fields(page)).toHaveValue("");
  await page.getByLabel("Commit before sending").click();
  await expect(page.locator(".autosend pre")).toContainText("notes.txt");
  await expect(page.getByLabel("Commit before sending")).not.toBeChecked();
  await button(page, "Turn on").click();
  await expect(page.getByLabel("Commit before sending")).toBeChecked();
  await page.getByText("Peak hours", { exact: true }).click();
  await button(page, "Add a window").click();
  await page.getByLabel("Models").fill("*opus*");
  await page.getByLabel("Sun").check();
  await page.getByText("Budgets and limits").click();
  await page.getByLabel("A day, $").fill("2.5");
  await page.keyboard.press("Tab");
  await expect.poll(() => hub.api(`/agents/${queue.agent}/autosend`)).toMatchObject({
    commit_before_send: true,
    daily_budget: { usd: 2.5 },
    peak_windows: [{ model: "*opus*", weekdays: [1, 2, 3, 4, 5, 7] }],
  });
  await page.locator(".run a").click();
  await expect(page.locator(".markdown")).toHaveText("every key of this arrives");
});

test("two tabs edit one queue, and no version is lost", async ({ page, context, hub, expectedErrors }) => {
  expectedErrors.push(/status of 409/);
  await hub.start();
  const [queue, other] = [await queueOf(hub, "one", "two"), await context.newPage()];
  for (const tab of [page, other]) await hub.open(tab, queue.url);
  await fields(page).nth(0).fill("two, changed here");
  await fields(other).nth(1).fill("one, changed there");
  for (const tab of [page, other]) await expect.poll(() => shown(tab)).toEqual(["two, changed here", "one, changed there"]);

  // The other tab's edits are slow to arrive.
  const delay = async () => {
    const gate = Promise.withResolvers<void>();
    await other.route("**/ui/edit_queue", (route) => gate.promise.then(() => route.continue()));
    return gate.resolve;
  };
  let arrive = await delay();
  await fields(other).nth(1).fill("theirs");
  await fields(page).nth(1).fill("mine");
  await expect.poll(queue.texts).toContain("mine");
  arrive();
  await expect(page.locator(".queue-line blockquote")).toHaveText("theirs");
  await expect(fields(other).nth(1)).toHaveValue("theirs");
  await fields(other).nth(1).blur();
  await button(page, "Keep both").click();
  for (const tab of [page, other]) await expect.poll(() => shown(tab)).toEqual(["two, changed here", "theirs", "mine"]);

  arrive = await delay();
  await fields(other).nth(0).fill("too late");
  await button(page, "Delete").first().click();
  await expect.poll(queue.texts).toEqual(["mine", "theirs"]);
  arrive();
  await expect(other.getByText("sent or deleted before your edit arrived")).toBeVisible();
  expect(await queue.texts()).toEqual(["mine", "theirs"]);
  await button(page, "Undo").click();
  await expect.poll(queue.texts).toHaveLength(3);
  await button(other, "Add as a new prompt").click();
  await expect.poll(() => shown(page)).toEqual(["too late", "two, changed here", "theirs", "mine"]);
});

test.describe("on a touch screen, in Russian", () => {
  test.use({ locale: "ru-RU", hasTouch: true });

  test("rows move by keys, mouse and finger, and are counted", async ({ page, context, hub }) => {
    await hub.start();
    const queue = await queueOf(hub, "a", "b", "c");
    await hub.open(page, queue.url);
    await expect(page.locator(".queue footer")).toHaveText("3 промпта, сначала — нижние");
    const grips = page.locator(".grip");
    await grips.first().press("ArrowDown");
    await expect.poll(() => shown(page)).toEqual(["b", "c", "a"]);
    await expect(grips.nth(1)).toBeFocused();
    await grips.last().dragTo(grips.first(), { targetPosition: { x: 5, y: 5 } });
    await expect.poll(() => shown(page)).toEqual(["a", "b", "c"]);
    const [finger, from, to] = [await context.newCDPSession(page), (await grips.first().boundingBox())!, (await grips.last().boundingBox())!];
    for (const [type, y] of [["touchStart", from.y + 20], ["touchMove", to.y + to.height - 5], ["touchEnd", 0]] as const) {
      await finger.send("Input.dispatchTouchEvent", { type, touchPoints: y ? [{ x: from.x + 15, y }] : [] });
    }
    await expect.poll(queue.texts).toEqual(["a", "c", "b"]);

    await button(page, "Отправить сейчас").last().click();
    await page.getByRole("link", { name: "Открыть чат" }).click();
    await expect(page.getByRole("link", { name: "Prompts" })).toHaveAttribute("title", "2 промпта, сначала — нижние");
    await expect(page.locator(".markdown")).toHaveText("ok");
  });
});

test("the dialog is whole in the server's HTML, and keeps what is typed before hydration or offline", async ({ page, hub, expectedErrors }) => {
  expectedErrors.push(/ERR_FAILED/);
  await hub.start();
  const markup = "\n</textarea><img src=x> &amp;";
  const queue = await queueOf(hub, "fail 401", markup, "later");
  await hub.api(`/agents/${queue.agent}/autosend`, { enabled: true }, "PATCH");
  await hub.open(page, "/");
  await expect(page.getByRole("link", { name: "The queue of Fake needs you" })).toBeVisible();
  const wasm = Promise.withResolvers<void>();
  await page.route("**/*.wasm", (route) => wasm.promise.then(() => route.continue()));
  await page.goto(hub.origin + queue.url, { waitUntil: "commit" });
  await expect(page.getByRole("dialog").getByRole("alert")).toContainText("scripted failure");
  await expect(page.locator(".queue footer")).toHaveText("2 prompts, bottom first");
  await fields(page).first().fill("typed early");
  wasm.resolve();
  await hydrated(page);
  await expect.poll(() => shown(page)).toEqual(["typed early", markup]);
  await expect.poll(queue.texts).toEqual([markup, "typed early"]);
  await expect(fields(page).first()).toBeFocused();

  await page.route("**/ui/edit_queue", (route) => route.abort());
  await fields(page).first().fill("typed offline");
  await expect(page.getByText("Not saved yet")).toBeVisible();
  await page.goto("about:blank");
  await page.unroute("**/ui/edit_queue");
  await hub.open(page, queue.url);
  await expect.poll(queue.texts).toEqual([markup, "typed offline"]);
  await button(page, "Put back").click();
  await expect.poll(() => shown(page)).toEqual(["typed offline", markup, "fail 401"]);
  await page.keyboard.press("Escape");
  await expect(page).toHaveURL(`${hub.origin}/`);
});

test("a double click deletes one row, and every deletion can be undone", async ({ page, hub }) => {
  await hub.start();
  const queue = await queueOf(hub, "a", "b", "c");
  await hub.open(page, queue.url);
  await button(page, "Delete").first().click();
  await expect(fields(page)).toHaveCount(2);
  // The second half of a double click lands on the row that has moved up.
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await button(page, "Delete").last().click();
  await expect.poll(queue.texts).toEqual(["b"]);
  for (const count of [2, 3]) {
    await button(page, "Undo").click();
    await expect(fields(page)).toHaveCount(count);
  }
  expect(await queue.texts()).toEqual(["a", "b", "c"]);
});

test("a setting that is being typed is saved when the dialog closes, and a refused one is marked", async ({ page, hub, expectedErrors }) => {
  expectedErrors.push(/status of 400/);
  await hub.start();
  const queue = await queueOf(hub, "a");
  const settings = () => hub.api(`/agents/${queue.agent}/autosend`);
  const type = async (section: string, label: string, text: string) => {
    await page.getByRole("link", { name: "Prompts" }).click();
    await page.getByText("Options").click();
    await page.locator(".more > summary", { hasText: section }).click();
    await page.getByLabel(label).pressSequentially(text);
  };
  await hub.open(page, `/new?agent=${queue.agent}`);
  await type("Budgets", "A day, $", "7");
  await page.keyboard.press("Escape");
  await expect(page.getByRole("dialog")).toBeHidden();
  await expect.poll(settings).toMatchObject({ daily_budget: { usd: 7 } });
  await type("AutoFix", "Check command", "make test");
  await page.goBack();
  await expect.poll(settings).toMatchObject({ check_command: "make test" });

  await type("Budgets", "time zone", "Mars/Base");
  await page.keyboard.press("Escape");
  await expect(page.locator(".refusal:visible")).toContainText(/Not saved.*Mars\/Base/);
  await shoot(page, "refused-setting");
  await button(page, "Close anyway").click();
  await expect(page.getByRole("dialog")).toBeHidden();
});

test("an edit that cannot be saved asks before the dialog closes, and is saved after it", async ({ page, hub, expectedErrors }) => {
  expectedErrors.push(/ERR_FAILED|status of 4/);
  await hub.start();
  const queue = await queueOf(hub, "old");
  await hub.open(page, queue.url);
  await page.route("**/ui/edit_queue", (route) => route.abort());
  await fields(page).fill("new");
  await page.keyboard.press("Escape");
  await button(page, "Close anyway").click();
  await expect(page.getByRole("dialog")).toBeHidden();
  await page.unroute("**/ui/edit_queue");
  await expect.poll(queue.rows).toMatchObject([{ text: "new", waits: { reason: "autosend_off" } }]);

  // The node refuses a text this long, and must not send the old one in its place.
  await hub.open(page, queue.url);
  await fields(page).evaluate((field: HTMLTextAreaElement) => {
    field.value = "long enough ".repeat(90_000);
    field.dispatchEvent(new Event("input"));
  });
  await expect(page.getByText("Not saved yet")).toBeVisible();
  await expect.poll(queue.rows).toMatchObject([{ text: "new", waits: { reason: "writing" } }]);
});

test("a row keeps the keyboard while another tab moves it", async ({ page, hub }) => {
  await hub.start();
  const queue = await queueOf(hub, "a", "b", "c");
  await hub.open(page, queue.url);
  const rows = await queue.rows();
  await fields(page).last().click();
  // A key press is a task of its own, so the focus must be back before the next task runs.
  await page.evaluate(() => {
    const channel = new MessageChannel();
    channel.port1.addEventListener("message", () => {
      if (document.activeElement?.tagName !== "TEXTAREA") document.body.dataset.lostFocus = "";
    });
    channel.port1.start();
    new MutationObserver(() => channel.port2.postMessage("")).observe(document.querySelector(".lines")!, { childList: true });
    window.requestAnimationFrame = (draw) => window.setTimeout(draw, 100);
  });
  for (const [next, order] of [[null, "acb"], [rows[1].id, "cba"]]) {
    await hub.api(`/agents/${queue.agent}/queue/${rows[0].id}/move`, { before: next });
    await expect.poll(async () => (await shown(page)).map((text) => text[0]).join("")).toBe(order);
    await page.keyboard.type("!");
  }
  await expect(page.locator("body[data-lost-focus]")).toHaveCount(0);
  await expect.poll(queue.texts).toEqual(["a!!", "b", "c"]);
});
