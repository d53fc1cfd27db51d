import { expect } from "@playwright/test";
import * as claude from "./claude";
import { button, send, test } from "./hub";

test("a machine with no agent gets one from the first screen", async ({ page, hub }) => {
  const model = await hub.startModel("--key", "sk-right");
  await hub.start();
  await hub.open(page, "/");
  await expect(page.getByRole("heading", { name: "Set up your first agent" })).toBeVisible();
  await page.getByLabel("Address").fill("http://127.0.0.1:9");
  await button(page, "Test the connection").click();
  await expect(page.getByText("Nothing answers at that address")).toBeVisible();
  await page.getByLabel("Address").fill(model);
  await page.getByLabel("API key").fill("sk-wrong");
  await button(page, "Test the connection").click();
  await expect(page.getByText("The server refused the key")).toBeVisible();

  await page.getByLabel("API key").fill(" sk-right ");
  await page.keyboard.press("Tab");
  await expect(page.locator("select[name=model] option")).toHaveText(["model-a", "model-small"]);
  await button(page, "Test the connection").click();
  await expect(page.getByText("The model answers.")).toBeVisible();
  await button(page, "Create the agent").click();
  await send(page, "@@think pondering\n@@say Hello there");
  await expect(page.locator(".markdown").last()).toHaveText("Hello there");
  await expect(page.locator(".chat-about")).toContainText("Assistant");
  expect(JSON.stringify(await hub.api("/agents"))).not.toContain("sk-right");
});

test("an agent is edited and removed, and its chat goes on with another", async ({ page, hub }) => {
  await hub.start();
  const chat = await hub.fakeChat("say the-first-answer");
  await hub.builtinAgent();
  await hub.open(page, "/agents");
  const dialog = page.getByRole("dialog");
  await button(page.getByRole("region", { name: "Helper" }), "Edit the agent").click();
  await dialog.getByLabel("Name", { exact: true }).fill("Keeper");
  await dialog.getByLabel("Instructions").fill("Keep the lighthouse.");
  await button(dialog, "Save").click();
  await expect(page.getByRole("region", { name: "Keeper" })).toBeVisible();
  await button(page.getByRole("region", { name: "Fake" }), "Remove the agent").click();
  await button(dialog, "Remove the agent").click();
  await expect(page.getByRole("region", { name: "Fake" })).toHaveCount(0);

  await hub.open(page, chat);
  await expect(page.locator(".markdown")).toHaveText("the-first-answer");
  await button(page, "Continue with another agent").click();
  await expect(dialog.getByRole("group", { name: "The recap" })).toContainText("the-first-answer");
  await expect(dialog.getByLabel("Agent")).toContainText("Keeper");
  await button(dialog, "Continue").click();
  await expect(dialog).toBeHidden();
  await send(page, "@@say second");
  await expect(page.locator(".markdown")).toHaveText(["the-first-answer", "second"]);
  await expect(page.getByText("From here on, Keeper answers.")).toBeVisible();
  expect(hub.told()).toMatch(/Keep the lighthouse.*the-first-answer/);
  await button(page, "Show the recap").click();
  await expect(dialog).toContainText("the-first-answer");
});

test("one click makes an agent of a project in the history", async ({ page, hub }) => {
  hub.append(claude.path("s"), claude.user("Hello", { cwd: hub.project }) + claude.reply("Hi", { cwd: hub.project }));
  await hub.start();
  await hub.open(page, "/agents");
  await button(page, "Make an agent").click();
  await expect(page.getByRole("region", { name: "project", exact: true })).toContainText(hub.project);
  await expect(button(page, "Make an agent")).toHaveCount(0);
});

test("removing an agent names what goes with it", async ({ page, hub }) => {
  await hub.start();
  const agent = await hub.builtinAgent({ mcp_servers: { one: { command: "true" }, two: { command: "true" } } });
  hub.append(`data/node/agents/${agent}/skills/deploy/SKILL.md`, "Steps");
  await hub.open(page, "/agents");
  for (const text of ["one", "two", "three"]) await hub.api(`/agents/${agent}/queue`, { text });
  await hub.api(`/agents/${agent}/tasks`, { name: "Nightly", cron: "0 3 * * *", prompt: "Look" });
  await button(page, "Remove the agent").click();
  await expect(page.getByRole("dialog").getByRole("listitem")).toHaveText(["3 prompts in its queue", "1 task", "2 MCP servers", "1 skill"]);
});

test("a new address keeps the model, and asks for the key again", async ({ page, hub }) => {
  await hub.start();
  const provider = { kind: "openai", base_url: await hub.startModel(), api_key: "sk-old" };
  const agent = await hub.builtinAgent({ provider, model: "model-small" });
  await hub.open(page, "/agents");
  await button(page, "Edit the agent").click();
  const dialog = page.getByRole("dialog");
  await expect(dialog.locator("select[name=model]")).toHaveValue("model-small");
  const address = await hub.startModel();
  await dialog.getByLabel("Address").fill(address);
  await page.keyboard.press("Tab");
  await expect(dialog.locator("select[name=model]")).toHaveValue("model-small");
  await expect(dialog.getByText("Type the key again")).toBeVisible();
  await button(dialog, "Save").click();
  expect((await hub.api(`/agents/${agent}`)).provider.has_key).toBe(true);
  await dialog.getByLabel("API key").fill("sk-new");
  await button(dialog, "Save").click();
  await expect(dialog).toBeHidden();
  expect(await hub.api(`/agents/${agent}`)).toMatchObject({ model: "model-small", provider: { base_url: expect.stringContaining(address), has_key: true } });
});

test("disabling a person asks first", async ({ page, hub }) => {
  await hub.start();
  const form = new URLSearchParams({ token: (await hub.api("/invitations", {})).key, name: "anna", password: "a long password" });
  await fetch(`${hub.origin}/auth/invitation`, { method: "POST", body: form, redirect: "manual" });
  await hub.open(page, "/settings");
  await button(page, "Disable").click();
  await expect(page.getByRole("dialog")).toContainText("anna", { timeout: 5000 });
  expect((await hub.api("/users")).items[1].disabled).toBe(false);
  await button(page.getByRole("dialog"), "Disable").click();
  await button(page, "Enable").click();
  await expect(button(page, "Disable")).toBeVisible();
});

test("the first invitation says what the sandbox would stop", async ({ page, hub }) => {
  await hub.start();
  await hub.fakeChat("say hello");
  await hub.open(page, "/settings");
  await button(page, "Invite").click();
  await button(page, "Create the link").click();
  await expect(page.getByRole("alert")).toContainText("apt install bubblewrap");
  await button(page, "Invite anyway").click();
  await expect(page.locator("dialog .command code")).toContainText("/join?token=");
});

test("the owner grants a variable and a folder in the agent's form", async ({ page, hub }) => {
  await hub.start();
  await hub.fakeChat("say hello");
  await hub.open(page, "/agents");
  await button(page, "Edit the agent").click();
  await page.getByText("Private chats and other people").click();
  await page.getByLabel("Variables to pass on").fill(" NPM_TOKEN \n\n");
  await page.getByLabel("Paths that they may read").fill("~/.npmrc\n/srv/shared data");
  await button(page, "Save").click();
  await expect(page.getByRole("dialog")).toBeHidden();
  const grants = { variables: ["NPM_TOKEN"], paths: ["~/.npmrc", "/srv/shared data"], providers: [], full_access: false };
  expect((await hub.api("/agents")).items[0].grants).toEqual(grants);
});
