import { statSync } from "node:fs";
import { expect, type Page } from "@playwright/test";
import * as claude from "./claude";
import { send, test } from "./hub";
import { shoot } from "./shoot";

const scrollTo = (page: Page, top: number): Promise<void> =>
  page.locator(".transcript").evaluate((view, to) => view.scrollTo(0, to), top);

test("every kind of entry is drawn, and text stays text", async ({ page, hub }) => {
  hub.append(claude.path("s"), claude.everything());
  hub.append(claude.path("s/subagents/agent-x"), claude.user("Run them", { sessionId: "s" }) + claude.reply("All green"));
  await hub.start();
  await hub.open(page, "/");
  await page.getByRole("link", { name: /Fix the <b>cart<\/b> total/ }).click();

  await expect(page.locator(".bubble")).toHaveText("Fix the <b>cart</b> total");
  await expect(page.locator(".entries img")).toHaveJSProperty("naturalWidth", 1);
  await expect(page.locator(".markdown strong")).toHaveText("Fixed.");
  await expect(page.locator(".hl-k")).toHaveText("const");
  await page.locator(".markdown").getByRole("button", { name: "Copy" }).click();
  expect(await page.evaluate(() => navigator.clipboard.readText())).toBe("const total = 1;");
  await expect(page.locator(".todos")).toContainText("1 of 2");

  await page.getByRole("button", { name: "3 earlier steps" }).click();
  await expect(page.locator(".step > summary b")).toHaveText(["Thinking", "Read", "Grep", "Bash", "Edit", "Task"]);
  await page.getByText("Thinking").click();
  await expect(page.getByText("The total skips the last item.")).toBeVisible();
  await page.getByText("Edit", { exact: true }).click();
  await expect(page.locator(".diff :is(.removed, .added)")).toHaveText(["-i < last", "+i <= last"]);
  await page.getByText("cat big.log").click();
  const download = page.waitForEvent("download");
  await page.getByRole("link", { name: /Download all/ }).click();
  expect(statSync(await (await download).path()).size).toBe(100_000);

  await page.locator("[data-kind=reply]").getByRole("link", { name: "Raw JSON" }).click();
  await expect(page.getByRole("dialog")).toContainText('"model": "claude-sonnet-4-5"');
  await page.keyboard.press("Escape");
  await page.getByRole("link", { name: "Open the sub-agent’s chat" }).click();
  await expect(page.getByText("All green")).toBeVisible();
  await page.getByRole("link", { name: "Open the parent chat" }).click();
  await expect(page.locator(".todos")).toBeVisible();
});

test("a long chat opens at its end and pages backwards without moving the text", async ({ page, hub }) => {
  hub.append(claude.path("s"), Array.from({ length: 100 }, (_, n) => claude.user(`question ${n}`) + claude.reply(`answer ${n}.`)).join(""));
  await hub.start();
  await hub.open(page, `/chats/${(await hub.api("/chats")).items[0].id}`);
  await expect(page.getByText("answer 99.")).toBeInViewport();
  await expect(page.locator(".entry")).toHaveCount(60);

  const released = Promise.withResolvers<void>();
  await page.route("**/earlier_rows", (route) => released.promise.then(() => route.continue()));
  await scrollTo(page, 0);
  await expect(page.locator(".earlier")).toHaveText("Loading…");
  const before = await page.getByText("answer 71.").boundingBox();
  released.resolve();
  await expect(page.locator(".entry")).toHaveCount(120);
  expect(Math.abs((await page.getByText("answer 71.").boundingBox())!.y - before!.y)).toBeLessThan(1.5);

  await page.getByRole("searchbox").fill('"answer 7"');
  await expect(page.locator(".row mark")).toHaveText(["answer", "7"]);
  await page.locator(".row").click();
  await expect(page.locator(".entry.target")).toContainText("answer 7.");
  await expect(page.locator(".entry.target")).toBeInViewport();
});

test("streaming follows a reader at the end and leaves one who scrolled up", async ({ page, hub }) => {
  await hub.start();
  const block = (name: string): string => `say ${`${name}\\n\\n`.repeat(40)}end-of-${name}`;
  await hub.open(page, await hub.fakeChat("say hello"));
  await send(page, `${block("a")}\ngate go\n${block("b")}`);
  const reply = page.locator(".markdown").last();
  await expect(reply.getByText("end-of-a")).toBeInViewport();

  await scrollTo(page, 200);
  await expect(page.getByRole("button", { name: "Jump to the latest message" })).toBeVisible();
  hub.append("project/go", "");
  await expect(reply).toContainText("end-of-b");
  await expect(page.locator(".chat")).toHaveAttribute("data-status", "idle");
  await expect(page.locator(".transcript")).toHaveJSProperty("scrollTop", 200);
  await page.getByRole("button", { name: "Jump to the latest message" }).click();
  await expect(reply.getByText("end-of-b")).toBeInViewport();
});

test("a chat that runs in a terminal updates live and says why it cannot be stopped", async ({ page, hub }) => {
  hub.append(claude.path("s"), claude.user("hello") + claude.reply("hi"));
  await hub.start();
  await hub.open(page, `/chats/${(await hub.api("/chats")).items[0].id}`);
  hub.append(claude.path("s"), claude.user("typed in the terminal"));
  await expect(page.locator(".row")).toContainText("In terminal");
  await expect(page.getByText("can be stopped only there")).toBeVisible();
  await expect(page.getByRole("button", { name: "Stop" })).toBeHidden();
  hub.append(claude.path("s"), claude.reply("answered in the terminal"));
  await expect(page.getByText("answered in the terminal")).toBeVisible();
  await expect(page.locator(".row")).not.toContainText("In terminal");
});

test("the list is filtered and paged through its URL", async ({ page, hub }) => {
  for (let n = 0; n < 55; n += 1) hub.append(claude.path(`s${n}`), claude.user(`chat ${n}`, { cwd: n < 3 ? "/work/blog" : "/work/shop" }));
  hub.append("home/.codex/sessions/rollout-old.json", "{}");
  await hub.start();
  await hub.open(page, "/");
  await expect(page.locator(".row").first()).toContainText("chat 54");
  await page.getByRole("link", { name: "Next page" }).click();
  await expect(page.locator(".row")).toHaveCount(5);
  await page.getByLabel("Project", { exact: true }).selectOption("blog");
  await page.getByRole("link", { name: /chat 1/ }).click();
  await expect(page.locator(".bubble")).toHaveText("chat 1");
  await page.reload();
  await expect(page.locator(".list-foot")).toHaveText("3 chats");
  await expect(page.getByLabel("Project", { exact: true })).toHaveValue("/work/blog");

  await hub.open(page, "/?project=/work/blog");
  await page.locator(".filters").getByLabel("Agent").selectOption("Codex");
  await page.getByRole("link", { name: "Show all chats" }).click();
  await expect(page.getByLabel("Project", { exact: true })).toHaveValue("");
  await page.getByRole("link", { name: "1 history file was not read" }).click();
  await expect(page.locator("#unread")).toContainText("rollout-old.json");
});

test("each page of the list begins at its top and leads back, and the filter has every project", async ({ page, hub }) => {
  for (let n = 0; n < 510; n += 1) hub.append(claude.path(`s${n}`), claude.user(`chat ${n}`, { cwd: `/work/p${n}` }));
  await hub.start();
  await hub.open(page, "/");
  await expect.soft(page.getByLabel("Project", { exact: true }).locator("option")).toHaveCount(511);
  const first = page.locator(".row-title").first();
  for (const [link, title] of [["Next page", "chat 459"], ["Next page", "chat 409"], ["Previous page", "chat 459"], ["Previous page", "chat 509"]]) {
    await page.locator(".row").last().scrollIntoViewIfNeeded();
    if (title === "chat 459" && link === "Previous page") await shoot(page, "third-page");
    await page.getByRole("link", { name: link }).click();
    await expect(first).toHaveText(title);
    await expect(first).toBeInViewport();
  }
});

test("a hit in long output is marked and in view, also past what is shown", async ({ page, hub }) => {
  const lines = (count: number): string => "some line\n".repeat(count);
  const output = `${lines(300)}the zebras ran\n${lines(20_000)}an okapi hid\n${lines(10)}`;
  hub.append(claude.path("s"), claude.user("look") + claude.tool("Bash", { command: "cat log" }, output) + claude.reply("done"));
  await hub.start();
  await hub.open(page, "/?q=zebra");
  await page.locator(".row").click();
  await expect(page.locator("pre.output mark")).toHaveText("zebras");
  await expect(page.locator("pre.output mark")).toBeInViewport();
  await shoot(page, "hit-in-output");

  await hub.open(page, "/");
  await page.keyboard.press("Control+k");
  await page.getByRole("dialog").getByRole("combobox").fill("okapi");
  await page.getByRole("dialog").locator(".row").click();
  await expect(page.locator(".entry.target mark")).toHaveText("okapi");
  await expect(page.locator(".entry.target mark")).toBeInViewport();
  await shoot(page, "hit-past-output");
});
