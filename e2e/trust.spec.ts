// What is on screen is what runs: choices, withdrawals, Stop and background jobs, under a poor connection and quick clicks.

import * as fs from "node:fs";
import { join } from "node:path";
import { expect, type Page } from "@playwright/test";
import { PIXEL } from "./claude";
import { button, hydrated, send, test } from "./hub";

const UNREACHABLE = /net::ERR_|WebSocket|Failed to load resource/;
const box = (page: Page) => page.getByRole("textbox", { name: "Message", exact: true });
const mode = (page: Page) => page.getByRole("combobox", { name: "Mode", exact: true });
const attach = (page: Page) =>
  page.locator("input[type=file]").setInputFiles({ name: "dot.png", mimeType: "image/png", buffer: Buffer.from(PIXEL, "base64") });

test("a mode that is picked offline goes with its prompt", async ({ page, context, hub, expectedErrors }) => {
  expectedErrors.push(UNREACHABLE);
  await hub.start();
  await hub.open(page, await hub.chat(await hub.builtinAgent(), "@@say one"));
  await expect(mode(page)).toBeVisible();
  await context.setOffline(true);
  await mode(page).selectOption("Plan");
  await send(page, "@@say two");
  await expect(page.locator(".queued li")).toContainText("@@say two");
  await context.setOffline(false);
  await expect(page.locator(".markdown")).toHaveText(["one", "two"]);
  expect(hub.told()).toContain("in plan mode");
  await page.reload();
  await expect(mode(page)).toHaveValue("plan");
});

test("a new chat's draft keeps its worktree, mode and attachment through a reload", async ({ page, hub }) => {
  await hub.start();
  await hub.builtinAgent();
  await hub.open(page, "/new");
  const worktree = page.locator("input[name=worktree]");
  await worktree.check();
  await mode(page).selectOption("Plan");
  await attach(page);
  await expect(page.locator(".file:not(.working)")).toContainText("dot.png");
  await box(page).fill("@@say planned");
  await page.reload();
  await hydrated(page);
  await expect(box(page)).toHaveValue("@@say planned");
  await expect(worktree).toBeChecked();
  await expect(mode(page)).toHaveValue("plan");
  await expect(page.locator(".file")).toContainText("dot.png");

  await worktree.uncheck();
  await box(page).press("Enter");
  await expect(page.locator(".markdown")).toHaveText("planned");
  expect(hub.told()).toContain("in plan mode");
  await hub.open(page, "/new");
  await expect(mode(page)).not.toHaveValue("plan");
});

test("a prompt that is withdrawn on its way does not run, and one that waits returns with its image", async ({ page, hub }) => {
  await hub.start();
  const chat = await hub.fakeChat("gate open");
  await hub.open(page, chat);
  const held = Promise.withResolvers<void>();
  await page.route("**/ui/send_prompt", (route) => held.promise.then(() => route.continue()), { times: 1 });
  await send(page, "say never");
  await button(page, "Withdraw").click();
  await expect(box(page)).toHaveValue("say never");
  const answered = page.waitForResponse("**/ui/send_prompt");
  held.resolve();
  await answered;
  expect((await hub.api(`${chat}/prompts`)).items).toEqual([]);

  await attach(page);
  await expect(page.locator(".file:not(.working)")).toContainText("dot.png");
  await send(page, "say pictured");
  await expect.poll(async () => (await hub.api(`${chat}/prompts`)).items.length).toBe(1);
  await button(page, "Withdraw").click();
  await expect(page.locator(".composer .file")).toContainText("dot.png");
  await box(page).press("Enter");
  hub.append("project/open", "");
  await expect(page.locator(".markdown")).toHaveText("pictured");
  await expect(page.locator(".entries img")).toHaveCount(1);
});

test("a second click on Stop leaves the next prompt running", async ({ page, hub }) => {
  await hub.start();
  const chat = await hub.fakeChat("say first\ngate never");
  await hub.api(`${chat}/prompts`, { text: "say second\ngate open\nsay  whole" });
  await hub.open(page, chat);
  await expect(page.locator(".markdown")).toHaveText("first");
  const asked = page.waitForRequest("**/ui/stop_turn");
  await button(page, "Stop").dblclick({ delay: 100 });
  await expect(page.locator(".markdown")).toHaveText(["first", "second"]);
  // The same click once more, as a slow line would deliver it.
  await page.request.fetch(await asked, { headers: { "content-type": "application/json", origin: hub.origin }, failOnStatusCode: true });
  hub.append("project/open", "");
  await expect(page.locator(".markdown").last()).toContainText("whole");
  await expect(page.locator(".notice")).toHaveText(["Stopped"]);
});

test("a background job is listed with its output, also after a reload, until it is stopped", async ({ page, hub }, info) => {
  await hub.installClaude();
  await hub.start();
  const { id } = (await hub.api("/agents")).items.find((agent: { runtime: string }) => agent.runtime === "claude");
  await hub.api(`/agents/${id}`, { permissions: "allow" }, "PATCH");
  const job = { command: "echo Listening on port 5173; sleep 300", description: "Start the dev server", run_in_background: true };
  await hub.open(page, await hub.chat(id, `@@tool Bash ${JSON.stringify(job)}\n@@say It runs.`, { folder: hub.project }));
  await expect(page.locator(".markdown")).toHaveText("It runs.");
  await expect(page.locator(".chat")).toHaveAttribute("data-status", "idle");
  await page.reload();
  await hydrated(page);
  await page.locator(".jobs summary").click();
  await expect(page.locator(".jobs pre")).toHaveText("Listening on port 5173");
  await expect(mode(page)).toBeVisible();
  await expect(page.getByRole("combobox", { name: "Model", exact: true }).locator("option:checked")).toHaveText(/^(Opus|Default)/);
  await expect(page.getByRole("combobox", { name: "Reasoning effort" }).locator("option:checked")).toHaveText("Usual effort");
  await page.screenshot({ path: info.outputPath("jobs.png") });
  await page.setViewportSize({ width: 360, height: 740 });
  await page.screenshot({ path: info.outputPath("jobs-phone.png") });
  await button(page, "Stop job").click();
  await expect(page.locator(".jobs li")).toHaveCount(0);
  await expect(page.locator(".job-notice summary")).toHaveText("Background job stopped: Start the dev server");
});

test("after a recap, a session that is back can be gone on in", async ({ page, hub }, info) => {
  await hub.installClaude();
  await hub.start();
  const { id } = (await hub.api("/agents")).items.find((agent: { runtime: string }) => agent.runtime === "claude");
  const chat = await hub.chat(id, "@@say one", { folder: hub.project });
  // Claude also asks for titles and counts of tokens, so the last request need not be the turn's.
  const toldWith = (text: string) => hub.read("model.jsonl").split("\n").filter((request) => request.includes(text)).join();
  await hub.kill();
  const transcripts = join(hub.env.HOME, ".claude/projects");
  const away = join(hub.root, "away");
  fs.renameSync(transcripts, away);
  await hub.start();
  await hub.open(page, chat);
  await send(page, "@@say two");
  await expect(page.locator(".markdown")).toHaveText(["one", "two"]);
  expect(toldWith("@@say two")).toContain("<recap>");
  await page.screenshot({ path: info.outputPath("recap.png") });

  fs.cpSync(away, transcripts, { recursive: true });
  await button(page, "Go on in the earlier session").click();
  await button(page, "Start the new chat").click();
  await expect(page.locator(".markdown")).toHaveText(["one"]);
  await send(page, "@@say three");
  await expect(page.locator(".markdown")).toHaveText(["one", "three"]);
  expect(toldWith("@@say three")).toContain("@@say one");
  expect(toldWith("@@say three")).not.toContain("<recap>");
});

test("a folder that Gemini does not trust is said so, and one click trusts it", async ({ page, hub }, info) => {
  await hub.installGemini();
  await hub.start();
  const { id } = (await hub.api("/agents")).items.find((agent: { runtime: string }) => agent.runtime === "gemini");
  await page.setViewportSize({ width: 360, height: 740 });
  await hub.open(page, await hub.chat(id, "@@say one", { folder: hub.project }));
  await expect(page.getByText("The agent does not trust")).toBeVisible();
  await page.screenshot({ path: info.outputPath("untrusted-phone.png") });
  await button(page, "Trust this folder").click();
  await expect(page.getByText("It is trusted from the next prompt on.")).toBeVisible();

  await hub.open(page, await hub.chat(id, "@@say two", { folder: hub.project }));
  await expect(page.locator(".markdown")).toHaveText("two");
  await expect(page.getByText("The agent does not trust")).toHaveCount(0);
});
