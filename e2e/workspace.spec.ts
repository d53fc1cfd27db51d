import * as fs from "node:fs";
import { expect } from "@playwright/test";
import { button, send, test } from "./hub";

const write = (path: string, content: string) => `@@tool write_file ${JSON.stringify({ path, content })}\n`;

test("changes are shown and committed, and files are viewed and downloaded", async ({ page, hub }) => {
  hub.useGit();
  await hub.start();
  await hub.open(page, await hub.chat(await hub.builtinAgent(), write("a.txt", "alpha\ngamma\n")));
  await button(page, "Changes and files").click();
  const panel = page.getByRole("complementary", { name: "Changes and files" });
  await panel.getByRole("button", { name: "a.txt" }).click();
  await expect(panel.locator(".diff .added")).toHaveText("+gamma");
  await send(page, write("site/page.html", "<script>alert(1)</script>"));
  await expect(panel.locator(".subject")).toHaveText(["a.txt", "site/page.html"]);
  await panel.getByLabel("Commit message").fill("Add a page");
  await button(panel, "Commit 2 files").click();
  await expect(panel.locator(".commits")).toContainText("Add a page");
  expect(hub.git("status", "--short")).toBe("");

  await button(panel, "Files").click();
  await panel.getByRole("button", { name: "site" }).click();
  await panel.getByRole("button", { name: "page.html" }).click();
  await expect(panel.locator("pre")).toHaveText("<script>alert(1)</script>");
  const [download] = await Promise.all([page.waitForEvent("download"), panel.getByRole("link", { name: "Download" }).click()]);
  expect([download.suggestedFilename(), fs.readFileSync(await download.path(), "utf8")]).toEqual(["page.html", "<script>alert(1)</script>"]);
});

test("a chat works in a worktree, which is merged or discarded", async ({ page, hub }) => {
  hub.useGit();
  await hub.start();
  await hub.builtinAgent();
  const panel = page.getByRole("complementary", { name: "Changes and files" });
  const work = async (file: string) => {
    await hub.open(page, "/new");
    await page.getByLabel("Work in a git worktree of its own").check();
    await send(page, `${write(file, "new")}@@say written`);
    await expect(page.locator(".figures")).toBeVisible();
    await button(page, "Changes and files").click();
    await expect(panel.locator(".subject")).toHaveText([file]);
  };
  await work("wanted.txt");
  expect(hub.git("status", "--short")).toBe("");
  await button(panel, "Commit 1 file").click();
  await expect(panel.locator(".commits")).toBeVisible();
  await button(panel, "Merge").click();
  await button(panel, "Remove the worktree").click();
  await expect(page.getByText("Own worktree")).toHaveCount(0);

  await work("unwanted.txt");
  await button(panel, "Discard").click();
  await button(page.getByRole("dialog"), "Discard").click();
  await expect(page.getByText("Own worktree")).toHaveCount(0);
  expect([hub.git("ls-files"), hub.git("branch")]).toEqual(["a.txt\nwanted.txt", "* main"]);
});

test("a commit takes only what the panel showed", async ({ page, hub, expectedErrors }, testInfo) => {
  hub.useGit();
  hub.append("project/a.txt", "the person's\n");
  hub.append("project/draft.txt", "untracked");
  await hub.start();
  const chat = await hub.chat(await hub.builtinAgent(), `${write("b.txt", "new")}@@say written`);
  await expect.poll(async () => (await hub.api(chat)).status).toBe("idle");
  hub.append("project/a.txt", "the agent's\n");
  hub.git("clean", "--force", "draft.txt");
  await hub.open(page, chat);
  await button(page, "Changes and files").click();
  const panel = page.getByRole("complementary", { name: "Changes and files" });
  await expect(panel.getByRole("button", { name: "draft.txt" })).toContainText("nothing to commit");
  await expect(panel.getByText("Includes edits from before this chat")).toHaveCount(1);
  await panel.getByRole("button", { name: "a.txt" }).click();
  await expect(panel.locator(".diff .added")).toHaveText(["+the person's", "+the agent's"]);

  hub.append("project/.env.local", "KEY=secret");
  expectedErrors.push(/status of 409/);
  await button(panel, "Commit 2 files").click();
  await expect(panel.getByRole("alert")).toBeVisible();
  await expect(button(panel, "Commit 3 files")).toBeVisible();
  expect(hub.git("status", "--short")).toContain("?? .env.local");
  await page.screenshot({ path: testInfo.outputPath("changes-moved.png") });
  await page.setViewportSize({ width: 360, height: 740 });
  await page.screenshot({ path: testInfo.outputPath("changes-moved-narrow.png") });
});

test("a worktree's ignored files are named before they go", async ({ page, hub }, testInfo) => {
  hub.useGit();
  hub.append("project/.git/info/exclude", "\n*.db\n");
  await hub.start();
  await hub.open(page, await hub.chat(await hub.builtinAgent(), `${write("shop.db", "rows")}@@say written`, { worktree: true }));
  await expect(page.locator(".markdown")).toHaveText("written");
  await button(page, "Changes and files").click();
  const panel = page.getByRole("complementary", { name: "Changes and files" });
  await expect(panel.getByText("only Discard removes: shop.db")).toBeVisible();
  await expect(button(panel, "Remove the worktree")).toHaveCount(0);
  await page.setViewportSize({ width: 360, height: 740 });
  await button(panel, "Discard").click();
  await expect(page.getByRole("dialog")).toContainText("are removed too: shop.db");
  await page.screenshot({ path: testInfo.outputPath("discard-narrow.png") });
});
