import { expect } from "@playwright/test";
import { button, hydrated, send, test } from "./hub";

test("a colleague is invited, shares an agent, and talks to it in private", async ({ page, browser, hub }) => {
  hub.useGit();
  await hub.start();
  await hub.chat(await hub.builtinAgent(), "An earlier chat");
  await hub.open(page, "/settings");
  await button(page, "Invite").click();
  await expect(page.getByRole("dialog")).toContainText("agents run in a sandbox");
  await button(page, "Create the link").click();
  const anna = await (await browser.newContext()).newPage();
  await anna.goto(await page.locator("dialog .command code").innerText());
  await anna.getByLabel("Account").fill("Anna");
  await anna.getByLabel("New password").fill("correct horse");
  await button(anna, "Create the account").click();
  await hydrated(anna);
  await expect(anna.getByText("ask someone to share an agent")).toBeVisible();

  await hub.open(page, "/agents");
  await button(page, "Share the agent").click();
  await expect(page.getByRole("dialog")).toContainText("gives a shell in the agent’s folder");
  await page.getByLabel("anna").selectOption("Prompt");
  await button(page, "Save").click();
  await expect(page.getByText("Shared with: anna (prompt)")).toBeVisible();
  await send(anna, "@@say in the open");
  await expect(anna.locator(".markdown")).toHaveText("in the open");
  await expect(anna.locator(".row")).toHaveCount(1);

  await anna.getByRole("link", { name: "Private", exact: true }).click();
  await expect(anna.getByText("Whoever operates the hub or the agent’s machine can still read it")).toBeVisible();
  await send(anna, "@@say between us, @owner");
  await expect(anna.locator(".markdown")).toHaveText("between us, @owner");
  await expect(anna.locator(".row-title")).toHaveText(["@@say between us, @owner"]);

  await page.getByRole("link", { name: "Private", exact: true }).click();
  await expect(page.getByText("No private chats yet")).toBeVisible();
  await page.getByRole("link", { name: "Chats", exact: true }).click();
  await expect(page.locator(".row-title")).toHaveText(["@@say in the open", "An earlier chat"]);
  await page.locator(".row").first().click();
  await expect(page.locator(".sender")).toHaveText("anna");
  await anna.context().close();
});

test("a chat says who sees it and is hidden, and a reader is offered only what they may do", async ({ page, browser, hub }, { outputDir }) => {
  hub.useGit();
  await hub.start();
  const anna = await (await browser.newContext({ viewport: { width: 360, height: 640 } })).newPage();
  await anna.goto((await hub.api("/invitations", {})).url);
  await anna.getByLabel("Account").fill("anna");
  await anna.getByLabel("New password").fill("correct horse");
  await button(anna, "Create the account").click();
  await hydrated(anna);
  const main = await hub.builtinAgent();
  const returns = await hub.builtinAgent({ name: "Returns" });
  await hub.api(`/agents/${main}/subagents`, { items: [{ agent_id: returns, mode: "handoff" }] }, "PUT");
  await hub.api(`/agents/${main}/publish`, {});
  await hub.api(`/agents/${main}/shares`, { items: [{ user: "anna", level: "read" }] }, "PUT");
  const chat = await hub.chat(main, "@@say in the open");
  await hub.open(page, chat);
  await expect(page.locator(".audience")).toHaveText(["Also seen by: anna"]);

  await anna.locator(".row").click();
  await send(page, `@@tool handoff_to_returns ${JSON.stringify({ reason: "@@say not for her\n@@end" })}`);
  await expect(page.locator(".markdown")).toHaveText(["in the open", "not for her"]);
  await expect(page.locator(".audience")).toHaveText(["Also seen by: anna (in part)"]);
  await expect(anna.locator(".audience")).toHaveText(["Also seen by: owner", "Other agents’ parts are hidden from you"]);
  await expect(anna.locator(".markdown")).toHaveText(["in the open"]);
  await button(anna.locator(".chat-head"), "Actions").click();
  await expect(anna.getByRole("dialog").locator(".item")).toHaveText([/Search/, /Analytics/, /Markdown/, /JSON/]);
  await anna.screenshot({ path: `${outputDir}/readers-menu.png` });
  await anna.keyboard.press("Escape");

  await button(page.locator(".chat-head"), "Actions").click();
  await button(page, "Hide from those who share its agent").click();
  await expect(page.locator(".audience")).toHaveText(["Only you see this chat"]);
  await expect(anna.locator(".markdown")).toHaveCount(0);
  await anna.context().close();
});

test("a phone signs in by a link, is signed out from the desktop, and single sign-on is connected", async ({ page, browser, hub }) => {
  await hub.start("--oidc-issuer", await hub.startProvider(), "--oidc-client-id", "hub");
  await hub.open(page, "/settings");
  await page.getByRole("link", { name: "Connect single sign-on" }).click();
  await expect(page.getByText("Single sign-on is connected.")).toBeVisible();
  await hydrated(page);
  await button(page, "Add phone").click();
  await expect(page.getByRole("img", { name: "QR code" })).toBeVisible();
  const phone = await (await browser.newContext()).newPage();
  await phone.goto(await page.locator("dialog .command code").innerText());
  await button(phone, "Sign in").click();
  await expect(phone.getByText("No chats yet")).toBeVisible();

  await hub.open(page, "/settings");
  await button(page.getByRole("listitem").filter({ hasText: "By QR code" }), "Revoke").click();
  await expect(phone.getByLabel("Password")).toBeVisible();
  await hydrated(phone);
  await phone.getByRole("link", { name: "Continue with single sign-on" }).click();
  await expect(phone.getByText("No chats yet")).toBeVisible();
  await phone.context().close();
});
