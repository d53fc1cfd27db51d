import { expect } from "@playwright/test";
import * as claude from "./claude";
import { button, hydrated, send, test } from "./hub";

test("behind nginx, two machines join, and their chats are read and talked in", async ({ page, hub, machines }, info) => {
  const [first, second] = machines;
  first.append(claude.path("a"), claude.user("From the first") + claude.reply("An earlier answer"));
  second.append(claude.path("b"), claude.user("From the second") + claude.reply("Another answer"));
  await hub.startBehindNginx("--no-local-node");
  await hub.open(page, "/");
  await page.getByRole("link", { name: "Add machine" }).click();
  for (const machine of machines) {
    await machine.installClaude();
    await button(page, "Add machine").click();
    await expect(page.getByRole("dialog")).toContainText("no other device can reach it");
    await page.getByLabel("Keep it running as a user service").uncheck();
    await machine.runNode(await page.locator("dialog .command code").innerText());
    await page.keyboard.press("Escape");
  }
  await expect(page.locator(".machine .badge")).toHaveText(["Online", "Online"]);

  await page.getByRole("link", { name: "Chats" }).click();
  await expect(page.locator(".row-title")).toHaveText(["From the second", "From the first"]);
  for (const [index, machine] of machines.entries()) {
    await page.getByRole("link", { name: "New chat" }).click();
    await page.locator(".choice", { hasText: "Claude Code" }).nth(index).click();
    await page.getByLabel("Folder").fill(machine.project);
    await send(page, `@@tool Bash {"command":"echo ${index} > made.txt"}\n@@say Made on ${index}.`);
    await button(page, "Allow once").click();
    await expect(page.locator(".markdown")).toHaveText(`Made on ${index}.`);
    await expect(button(page, "Stop")).toBeHidden();
    expect(machine.read("project/made.txt")).toBe(`${index}\n`);
  }

  await second.stop();
  await expect(page.locator(".chat-head .badge")).toHaveText("Offline");
  await send(page, "for later");
  await expect(page.locator(".queued")).toContainText("Waiting for the machine to come back");
  await button(page, "Withdraw").click();
  await expect(page.locator(".queued li")).toHaveCount(0);
  await page.getByRole("searchbox").fill("another");
  await expect(page.locator(".row-title")).toHaveText(["From the second"]);
  await page.locator(".row").click();
  await page.reload();
  await hydrated(page);
  await expect(page.locator(".markdown")).toHaveText("Another answer");
  expect(new URL(page.url()).pathname).toMatch(/^\/tools\/ma\/chats\/[^/]+$/);

  await page.getByRole("link", { name: "Fleet" }).click();
  await expect(page.locator(".machine .badge")).toHaveText(["Online", "Offline"]);
  await expect(page.locator(".machine").first().getByRole("row", { name: "Claude Code" })).toContainText("$");
  await button(page, "Revoke the machine").first().click();
  await button(page.getByRole("dialog"), "Revoke").click();
  await expect(page.locator(".machine .badge")).toHaveText(["Revoked", "Offline"]);

  await button(page.locator(".machine").last(), "Rename").click();
  await page.getByRole("dialog").getByLabel("Name").fill("Laptop");
  await page.keyboard.press("Enter");
  await expect(page.locator(".machine").last()).toContainText("Laptop");
  await page.screenshot({ path: info.outputPath("fleet.png") });
  await page.setViewportSize({ width: 360, height: 740 });
  await page.screenshot({ path: info.outputPath("fleet-phone.png") });
  await button(page, "Remove from the list").click();
  await button(page.getByRole("dialog"), "Remove").click();
  await expect(page.locator(".machine .badge")).toHaveText(["Offline"]);
});
