import { expect } from "@playwright/test";
import { button, hydrated, send, test } from "./hub";

test("a permission request survives a reload, and one tab's answer ends it in both", async ({ page, context, hub }) => {
  await hub.start();
  const command = `echo ${"long ".repeat(200)}end`;
  const chat = await hub.fakeChat(`run ${command}\nedit a.txt`);
  await hub.open(page, chat);
  await expect(page.locator(".permission pre")).toHaveText(command);
  await page.reload();
  await hydrated(page);
  const other = await context.newPage();
  await hub.open(other, chat);

  await other.getByRole("button", { name: "Always allow" }).click();
  await expect(page.getByText("Always allowed")).toBeVisible();
  await expect(page.locator(".permission .diff .added")).toHaveText("+new");
  await page.getByRole("button", { name: "Deny" }).click();
  await expect(other.getByText("Denied")).toBeVisible();

  await page.getByRole("link", { name: "Agents" }).click();
  await expect(page.locator(".agent .items code")).toHaveText(command);
  await page.getByRole("button", { name: "Revoke" }).click();
  await expect(page.locator(".agent .items")).toHaveCount(0);
});

test("a waiting prompt can be taken back, drafts survive, and Enter respects an input method", async ({ page, hub }) => {
  await hub.start();
  await hub.open(page, await hub.fakeChat("say working\ngate go"));
  const message = page.getByRole("textbox", { name: "Message" });
  await send(page, "say second");
  await expect(page.locator(".queued")).toContainText("say second");
  await expect(message).toHaveValue("");
  await page.getByRole("button", { name: "Withdraw" }).click();
  await expect(message).toHaveValue("say second");
  await page.reload();
  await expect(message).toHaveValue("say second");

  await message.fill("say ");
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Input.imeSetComposition", { text: "にほん", selectionStart: 3, selectionEnd: 3 });
  await devtools.send("Input.dispatchKeyEvent", { type: "rawKeyDown", key: "Enter", windowsVirtualKeyCode: 13 });
  await devtools.send("Input.insertText", { text: "日本" });
  await expect(message).toHaveValue("say 日本");
  await page.keyboard.press("Enter");
  hub.append("project/go", "");
  await expect(page.locator(".markdown")).toHaveText(["working", "日本"]);
  await page.reload();
  await hydrated(page);
  await expect(message).toHaveValue("");
});

test("a tab catches up after the hub was down, and keeps what could not be sent", async ({ page, hub, expectedErrors }) => {
  expectedErrors.push(/net::ERR_/);
  await hub.start();
  await hub.open(page, await hub.fakeChat("say begun\ngate never"));
  await expect(page.locator(".markdown")).toHaveText("begun");
  await hub.stop();
  await expect(page.getByText("No connection to the hub")).toBeVisible();
  await send(page, "say again");
  await expect(page.locator(".queued")).toContainText("It is sent when the connection is back");
  // The hub stays down until one try to connect again has failed, and the next has begun.
  await page.waitForEvent("websocket");
  await page.waitForEvent("websocket");

  await hub.start();
  await expect(page.locator(".failure")).toContainText("went down during this turn");
  await expect(page.locator(".markdown")).toHaveText(["begun", "again"]);
  await expect(page.getByText("No connection to the hub")).toBeHidden();
});

test("any ACP command becomes an agent, and its model can be given a price", async ({ page, hub, expectedErrors }) => {
  expectedErrors.push(/status of 400/);
  await hub.start();
  await hub.open(page, "/");
  await page.getByRole("link", { name: "Use another kind of agent" }).click();
  await button(page, "New agent").click();
  await page.getByLabel("Name").fill("Mine");
  await page.getByLabel("Kind").selectOption("Any ACP command");
  await page.getByRole("textbox", { name: "Command" }).fill(hub.fakeAgent.map((word) => `'${word}'`).join(" "));
  await button(page, "Save").click();
  await page.getByRole("region", { name: "Mine" }).getByRole("link", { name: "New chat" }).click();
  await page.getByLabel("Folder").fill("/no/such");
  await send(page, "say hello");
  await expect(page.getByRole("alert")).toContainText("There is no folder /no/such");
  await page.getByLabel("Folder").fill(hub.project);
  await hub.open(page, "/new");
  await expect(page.getByLabel("Folder")).toHaveValue(hub.project);
  await page.getByRole("button", { name: "Send" }).click();
  await expect(page.locator(".figures")).toContainText("no price");

  await page.getByRole("link", { name: "Settings" }).click();
  const prices = page.getByRole("region", { name: "Prices" });
  await prices.getByLabel("Model").fill("fake-1");
  await prices.getByLabel("Input").fill("1000,5");
  await prices.getByLabel("Output").fill("$0");
  await prices.getByLabel("Cache read").fill("0");
  await prices.getByLabel("Cache write").fill("0");
  await prices.getByRole("button", { name: "Save" }).click();
  await expect(prices.locator(".items")).toContainText("fake-1");
  await page.getByRole("region", { name: "API tokens" }).getByLabel("Name").fill("script");
  await page.getByRole("button", { name: "Create token" }).click();
  const token = await page.locator(".command code").innerText();
  const usage = await fetch(`${hub.origin}/api/v1/usage`, { headers: { authorization: `Bearer ${token}` } });
  expect((await usage.json()).total.cost_usd).toBe(1.0005);
});

test("ten tabs all stay live", async ({ page, context, hub }) => {
  await hub.start();
  const chat = await hub.fakeChat("say one");
  const tabs = [page, ...(await Promise.all(Array.from({ length: 9 }, () => context.newPage())))];
  await Promise.all(tabs.map((tab) => hub.open(tab, chat)));
  await send(page, "say two");
  await Promise.all(tabs.map((tab) => expect(tab.locator(".markdown")).toHaveText(["one", "two"])));
});
