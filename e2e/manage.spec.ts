// The four dialogs of an agent's page, each against a remote node.
import { expect, type Locator, type Page } from "@playwright/test";
import { button, type Hub, serve, test, tool } from "./hub";
import { shoot } from "./shoot";

/** Opens the page of a real Claude Code on the far machine. Gives its id. */
async function farAgent(page: Page, hub: Hub, far: Hub): Promise<string> {
  await hub.start("--no-local-node");
  await far.installClaude();
  await far.join(hub, (await hub.api("/nodes/join-keys", {})).key);
  await expect.poll(async () => (await hub.api("/nodes")).items[0]?.online).toBe(true);
  const { id } = await hub.api("/agents", { name: "Far", runtime: "claude", folder: far.project, permissions: "allow" });
  await hub.open(page, `/agents/${id}`);
  return id;
}

async function open(page: Page, name: string): Promise<Locator> {
  await button(page, name).click();
  return page.getByRole("dialog");
}

test("a skill that is written in the dialog reaches the model", async ({ page, hub, machines: [far], expectedErrors }) => {
  expectedErrors.push(/status of (400|409)/);
  far.append("project/.claude/skills/audit/SKILL.md", "---\r\nname: audit\r\ndescription: Looks\r\n---\r\nLook.\r\n");
  const agent = await farAgent(page, hub, far);
  const other = await hub.api("/agents", { name: "Other", runtime: "claude" });
  const dialog = await open(page, "Manage skills");

  await button(dialog, "audit").click();
  await dialog.getByRole("textbox").fill("---\nname: audit\ndescription: Looks\n---\nLook twice.\n");
  far.append("project/.claude/skills/audit/SKILL.md", "From the terminal.\r\n");
  await button(dialog, "Save").click();
  await expect(dialog.getByRole("alert")).toContainText("changed on disk");
  await button(dialog, "Overwrite").click();
  await expect(button(dialog, "Saved")).toBeVisible();
  expect(far.read("project/.claude/skills/audit/SKILL.md")).toMatch(/---\r\nLook twice.\r\n$/);

  await button(dialog, "New skill").click();
  await dialog.getByLabel("Skill’s name").fill("Ship it");
  await button(dialog, "Create").click();
  const editor = dialog.getByLabel("ship-it/SKILL.md");
  await editor.fill("---\nname: ship-it\ndescription: Use when: always\n---\n");
  await expect(dialog.getByRole("status")).toContainText("Line 3:");
  await editor.fill("---\nname: ship-it\ndescription: Ships the shop\n---\n# Steps\nship-steps <img src=x>");
  await page.keyboard.press("Escape");
  await open(page, "Manage skills");
  await button(dialog, "ship-it").click();
  await button(dialog, "Preview").click();
  await expect(dialog.locator(".preview h1")).toHaveText("Steps");
  await expect(dialog.locator(".preview")).toContainText("<img src=x>");
  await button(dialog, "Save").click();

  await dialog.locator("input[type=file]").setInputFiles({ name: "a b.png", mimeType: "image/png", buffer: Buffer.from([0, 1]) });
  await button(dialog, "a b.png").click();
  await expect(dialog.getByRole("link", { name: "Download" })).toBeVisible();
  await button(dialog, "Rename or move").click();
  await dialog.getByLabel("New path").fill("../logo.png");
  await button(dialog, "Save").click();
  await expect(dialog.getByRole("alert")).toContainText("outside");
  await dialog.getByLabel("New path").fill("ship-it/assets/logo.png");
  await button(dialog, "Save").click();
  await expect(button(dialog, "logo.png")).toBeVisible();
  await button(dialog, "Copy to another agent").click();
  await dialog.getByLabel("Agent", { exact: true }).selectOption("Other");
  await button(dialog, "Copy").click();
  await expect(dialog.getByRole("status")).toHaveText("Copied");
  await button(dialog, "assets").click();
  await button(dialog, "Delete").click();
  await button(dialog, "Delete").click();
  await expect(button(dialog, "assets")).toBeHidden();
  expect(far.read(`data/node/agents/${other.id}/skills/ship-it/assets/logo.png`)).toHaveLength(2);

  const chat = await hub.api("/chats", { agent_id: agent, text: "/ship-it now" });
  await expect.poll(async () => (await hub.api(`/chats/${chat.id}`)).status, { timeout: 60_000 }).toBe("idle");
  expect(far.read("model.jsonl")).toMatch(/ship-steps/);
  expect(far.read("model.jsonl")).toMatch(/ship-it\/SKILL.md\): Ships the shop/);
});

/** Opens a skill's `notes.txt` and types in it, without saving. Gives the dialog. */
async function editNotes(page: Page, hub: Hub): Promise<Locator> {
  hub.append("project/.agents/skills/audit/SKILL.md", "---\nname: audit\ndescription: Looks\n---\nLook.\n");
  hub.append("project/.agents/skills/audit/notes.txt", "Saved.");
  await hub.start();
  await hub.open(page, `/agents/${await hub.builtinAgent()}`);
  const dialog = await open(page, "Manage skills");
  await button(dialog, "audit").click();
  await button(dialog, "notes.txt").click();
  await dialog.getByLabel("audit/notes.txt").fill("Not saved yet.");
  return dialog;
}

async function renameNotes(dialog: Locator): Promise<void> {
  await button(dialog, "Rename or move").click();
  await dialog.getByLabel("New path").fill("audit/hints.txt");
  await dialog.getByLabel("New path").press("Enter");
}

test("a skill's open file is not reported missing while it is renamed", async ({ page, hub }) => {
  const dialog = await editNotes(page, hub);

  // The page hears that the files have changed before it hears that its move is done.
  const answer = Promise.withResolvers<void>();
  await page.route("**/ui/use_skills", async (route) => {
    if (!route.request().postData()?.includes('"Move"')) return route.continue();
    const response = await route.fetch();
    await answer.promise;
    await route.fulfill({ response });
  });
  await renameNotes(dialog);
  await expect(button(dialog, "hints.txt")).toBeVisible();
  await expect(dialog.locator(".trouble")).toHaveCount(0);
  answer.resolve();
  await expect(dialog.getByLabel("audit/hints.txt")).toHaveValue("Not saved yet.");
});

test("a skill's open file stays open when its renaming does not reach the hub", async ({ page, hub, expectedErrors }) => {
  expectedErrors.push(/ERR_FAILED/);
  const dialog = await editNotes(page, hub);
  await page.route("**/ui/use_skills", (route) => route.abort());
  await renameNotes(dialog);
  await expect(dialog.getByRole("alert")).toBeVisible();
  await expect(dialog.getByLabel("audit/notes.txt")).toHaveValue("Not saved yet.");
});

test("a pasted MCP server is tested, and a real agent calls its tool", async ({ page, hub, machines: [far], expectedErrors }) => {
  expectedErrors.push(/status of 409/);
  far.append("project/.mcp.json", JSON.stringify({ mcpServers: { theirs: { url: "http://127.0.0.1:9/mcp?key=their-secret" } } }));
  const agent = await farAgent(page, hub, far);
  const dialog = await open(page, "MCP servers");
  await expect(dialog.getByRole("listitem")).toContainText("http://127.0.0.1:9/mcp?key=•••");

  await button(dialog, "Paste JSON").click();
  const program = JSON.stringify(`${tool("TEST_AGENTS")}/.bin/mcp-server-everything`);
  await dialog.getByLabel("JSON").fill(`// mine\n"everything": { "command": ${program}, "env": { "KEY": "my-secret", }, },`);
  await button(dialog, "Add").click();
  const server = dialog.getByRole("region", { name: "everything" });
  await button(server, "Test").click();
  await expect(server.getByText("get-sum", { exact: true })).toBeVisible({ timeout: 60_000 });
  const chat = await hub.api("/chats", { agent_id: agent, text: '@@tool mcp__everything__get-sum {"a": 40, "b": 2}' });
  await expect.poll(async () => JSON.stringify(await hub.api(`/chats/${chat.id}/entries`)), { timeout: 60_000 }).toContain("is 42");

  await button(server, "Edit").click();
  await expect(dialog.getByLabel("Environment variables")).toHaveValue("KEY=•••");
  await dialog.getByLabel("Command").fill("sh -c 'echo bad key $KEY >&2'");
  await far.stop();
  await expect(dialog.getByRole("status")).toContainText("machine is offline");
  await button(dialog, "Save").click();
  await expect(dialog.getByRole("alert")).toContainText("offline");
  await far.join(hub);
  await expect(dialog.getByRole("status")).toBeHidden();
  await button(dialog, "Save").click();
  await button(server, "Test").click();
  await expect(server.getByRole("alert")).toContainText("bad key •••");
  await server.getByLabel("On", { exact: true }).uncheck();
  await expect.poll(async () => (await hub.api(`/agents/${agent}/mcp-servers`)).items[0].disabled).toBe(true);
  await button(server, "Delete").click();
  await button(server, "Delete").click();
  await expect(server).toBeHidden();
});

test("a task notifies in a chat only if its script's output contains a string", async ({ page, hub, machines: [far] }) => {
  far.append("project/status", "all fine\n");
  await farAgent(page, hub, far);
  const dialog = await open(page, "Tasks");
  await button(dialog, "New task").click();
  await dialog.getByLabel("Name").fill("Disk");
  await dialog.getByLabel("Schedule").selectOption("Mondays at 9:00");
  await expect(dialog.locator(".foreseen")).toHaveText(/(9:00.AM.*){5}/);
  await dialog.getByLabel("Script").fill("cat status");
  await dialog.getByLabel("Notify or prompt").selectOption("If the output contains");
  await dialog.getByLabel("Value").fill("FULL");
  await button(dialog, "Save").click();

  await button(dialog, "Run now").click();
  await expect(dialog.locator(".runs li")).toHaveText([/Succeeded.*no notification.*all fine/]);
  await button(dialog, "Pause").click();
  await expect(dialog.getByRole("region", { name: "Disk" })).toContainText("Paused");
  far.append("project/status", "disk FULL <b>\n");
  await button(dialog, "Run now").click();
  await expect.poll(async () => (await hub.api("/chats")).total).toBe(1);
  await dialog.getByRole("link", { name: "Open the chat" }).click();
  await expect(page.locator(".task-notice pre")).toContainText("disk FULL <b>");
  await expect(page.locator(".row-title")).toHaveText(["Disk"]);
});

test("a task's open log is not reported missing while the task is deleted", async ({ page, hub }) => {
  await hub.start();
  const agent = await hub.builtinAgent();
  await hub.api(`/agents/${agent}/tasks`, { name: "Disk", cron: "0 9 * * 1", script: "true", paused: true });
  await hub.open(page, `/agents/${agent}`);
  const dialog = await open(page, "Tasks");
  const task = dialog.getByRole("region", { name: "Disk" });
  await button(task, "Runs").click();
  await expect(task).toContainText("It has not run yet.");

  const asked: string[] = [];
  page.on("request", (request) => asked.push(request.postData() ?? ""));
  await button(task, "Delete").click();
  await button(task, "Delete").click();
  await expect(task).toBeHidden();
  const removal = asked.findIndex((body) => body.includes('"Remove"'));
  expect(asked.slice(removal).filter((body) => body.includes('"Runs"'))).toEqual([]);
});

test("a bot is connected, and the person who sends its code is answered", async ({ page, hub, machines: [far] }) => {
  await farAgent(page, hub, far);
  const telegram = await hub.startTelegram();
  const steer = async (path: string, body: object) => (await fetch(telegram + path, { method: "POST", body: JSON.stringify(body) })).json();
  const write = (id: number, text: string) =>
    steer("/push", { message: { message_id: id, date: Math.floor(Date.now() / 1000), text, from: { id: 7, first_name: "Anna" }, chat: { id: 7, type: "private" } } });
  const dialog = await open(page, "Bots");
  await button(dialog, "Add Telegram bot").click();
  await dialog.getByLabel("Token").fill("42:wrong");
  await dialog.getByLabel("Bot API address").fill(telegram);
  await button(dialog, "Save").click();
  await expect(dialog.locator(".card")).toContainText(/Not connected.*Unauthorized/s);

  await button(dialog, "Edit").click();
  await expect(dialog.getByLabel("Token")).toHaveValue("");
  await dialog.getByLabel("Token").fill(" 42:secret-token ");
  await button(dialog, "Save").click();
  await expect(dialog.getByRole("region", { name: "@shop_bot" }).locator(".badge")).toHaveText("Online");
  await write(1, await dialog.locator(".command code").innerText());
  await expect(dialog.getByRole("listitem")).toContainText("Anna");
  await write(2, "@@say Hello from afar");
  expect((await steer("/calls", { method: "sendMessage", count: 2 }))[1].text).toBe("Hello from afar");
  await hub.open(page, "/");
  await expect(page.locator(".row")).toHaveCount(1);
});

test("Escape asks before it throws away a task that was typed", async ({ page, hub }) => {
  await hub.start();
  await hub.open(page, `/agents/${await hub.builtinAgent()}`);
  const dialog = await open(page, "Tasks");
  await button(dialog, "New task").click();
  await dialog.getByLabel("Script").fill("a long script");
  for (let presses = 0; presses < 3; presses += 1) {
    await page.keyboard.press("Escape");
    await expect(dialog.getByRole("alert")).toContainText("not saved");
  }
  await shoot(page, "closing-a-form");
  await button(dialog, "Keep editing").click();
  await expect(dialog.getByLabel("Script")).toHaveValue("a long script");
  await button(dialog, "Close").click();
  await button(dialog, "Close anyway").click();
  await expect(dialog).toBeHidden();
});

test("a widget shows whole headings, says when it is off, and tells its owner of a spent budget", async ({ page, hub, expectedErrors }) => {
  expectedErrors.push(/status of 404/);
  await hub.start();
  const main = await hub.builtinAgent({ name: "Shop" });
  const child = await hub.builtinAgent({ name: "Returns and exchanges of goods" });
  await hub.api(`/agents/${main}/subagents`, { items: [{ agent_id: child, mode: "handoff" }] }, "PUT");
  await hub.api(`/agents/${main}/publish`, {});
  let tag = "";
  const site = await serve((_request, _body, response) => response.setHeader("content-type", "text/html").end(`<!doctype html><h1>Shop</h1>${tag}`));
  const change = (settings: object) => hub.api(`/agents/${main}/widget`, settings, "PATCH");
  tag = (await change({ enabled: true, origins: [site] })).script_tag;
  await page.goto(site);
  await button(page, "Chat").click();
  const chat = page.frameLocator("iframe");
  await chat.locator("body[data-hydrated]").waitFor();
  await chat.locator("textarea").fill('@@tool handoff_to_returns-and-exchanges-of-goods {"reason": "@@say Which item?\\n@@end"}');
  await chat.locator("textarea").press("Enter");
  await expect(chat.locator(".markdown")).toHaveText("Which item?");
  expect.soft(await chat.locator(".crossing b").evaluate((heading) => heading.scrollWidth - heading.clientWidth)).toBe(0);
  await shoot(page, "widget");

  await change({ enabled: false });
  await page.reload();
  await expect.soft(chat.getByText("The chat is not available now")).toBeVisible();

  await change({ enabled: true, daily_budget: { tokens: 1 } });
  await hub.open(page, "/");
  await page.getByRole("link", { name: "The widget of Shop has spent its daily budget" }).click();
  await expect(page.getByRole("region", { name: "Widget" })).toContainText("turned away until midnight UTC");
});
