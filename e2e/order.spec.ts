import { expect } from "@playwright/test";
import { button, type Hub, send, test } from "./hub";
import { shoot } from "./shoot";

async function threeChats(hub: Hub): Promise<string[]> {
  await hub.start();
  const agent = await hub.builtinAgent();
  return [await hub.chat(agent, "first"), await hub.chat(agent, "second"), await hub.chat(agent, "third")];
}

test("a label is made, assigned, filtered by and removed", async ({ page, hub }) => {
  await threeChats(hub);
  await hub.open(page, "/");
  const [dialog, row] = [page.getByRole("dialog"), page.locator(".row", { hasText: "second" })];
  await row.click({ button: "right" });
  await button(dialog, "Edit labels").click();
  await dialog.getByLabel("Name").fill("Urgent");
  await dialog.getByRole("radio", { name: "Red" }).check();
  await dialog.getByRole("radio", { name: "Bug" }).check();
  await button(dialog, "Add label").click();
  await expect(dialog.locator(".items .label")).toHaveAttribute("data-color", "red");
  await page.keyboard.press("Escape");

  await row.click({ button: "right" });
  await button(dialog, "Urgent").click();
  await expect(row.locator(".label")).toHaveText("Urgent");
  await page.getByRole("combobox", { name: "Label" }).selectOption("Urgent");
  await expect(page.locator(".row-title")).toHaveText(["second"]);
  await row.click({ button: "right" });
  await button(dialog, "Urgent").click();
  await expect(page.locator(".row")).toHaveCount(0);
});

test("a label's bin asks, and long labels leave room for the agent and the project", async ({ page, hub }) => {
  await hub.start();
  const agent = await hub.builtinAgent();
  const chat = await hub.chat(agent, "first");
  for (const name of ["Waiting for accountants", "Needs a second good look"]) {
    await hub.api(`/agents/${agent}/labels`, { name });
    await hub.api(`${chat}/labels/${name}`, {}, "PUT");
  }
  await hub.open(page, "/");
  await expect.soft(page.locator(".row").getByText("Helper · project", { exact: true })).toBeInViewport({ ratio: 0.99 });
  await shoot(page, "long-labels");

  const dialog = page.getByRole("dialog");
  await page.locator(".row").click({ button: "right" });
  await button(dialog, "Edit labels").click();
  await button(dialog, "Delete").first().dblclick();
  await expect(dialog.getByRole("alert")).toContainText("every chat");
  expect((await hub.api(chat)).labels).toHaveLength(2);
  await shoot(page, "label-question");
  await button(dialog.getByRole("alert"), "Delete").click();
  await expect(page.locator(".row .label")).toHaveCount(1);
});

test("a search marks archived chats, and the agent filter names machines", async ({ page, hub, machines: [far] }) => {
  const [first] = await threeChats(hub);
  await hub.api(first, { archived: true }, "PATCH");
  await far.join(hub, (await hub.api("/nodes/join-keys", {})).key);
  await expect.poll(async () => (await hub.api("/nodes")).items.filter((node: any) => node.online)).toHaveLength(2);
  const node = (await hub.api("/nodes")).items.find((it: any) => !it.local);
  await hub.api("/agents", { name: "Far", runtime: "acp", command: far.fakeAgent, node_id: node.id });
  await hub.open(page, "/?q=first");
  await expect.soft(page.locator(".row").getByRole("img", { name: "Archived" })).toBeVisible();
  await expect(page.locator(".filters").getByLabel("Agent")).toContainText(`Far · ${node.name}`);
});

test("a chat is renamed, pinned, read, archived and brought back", async ({ page, hub }) => {
  const [first] = await threeChats(hub);
  await hub.open(page, "/");
  const [dialog, titles] = [page.getByRole("dialog"), page.locator(".row-title")];
  const act = async (title: string, action: string) => {
    await page.locator(".row", { hasText: title }).click({ button: "right" });
    await button(dialog, action).click();
  };
  await act("first", "Rename");
  await dialog.getByLabel("Name").fill("Oldest");
  await page.keyboard.press("Enter");
  await act("Oldest", "Pin");
  await expect(titles).toHaveText(["Oldest", "third", "second"]);
  await expect(page.locator(".row.unread")).toHaveCount(3);
  await titles.first().click();
  await expect(page.locator(".row.unread .row-title")).toHaveText(["third", "second"]);

  await button(page.locator(".chat-head"), "Archive").click();
  await expect(titles).toHaveText(["third", "second"]);
  await page.getByRole("combobox", { name: "State" }).selectOption("Archived");
  await expect(titles).toHaveText(["Oldest"]);
  await act("Oldest", "Unarchive");
  await expect(titles).toHaveCount(0);
  await send(page, "@@say again");
  await expect(page.locator(".markdown")).toHaveText(["ok", "again"]);
  await expect.poll(() => hub.api(first)).toMatchObject({ archived: false, status: "idle", unread: false });
});

test("several chats are deleted at once, after a question", async ({ page, hub }) => {
  const [first] = await threeChats(hub);
  await hub.open(page, first);
  for (const title of ["first", "third"]) {
    const row = page.locator(".list-rows li", { hasText: title });
    await row.hover();
    await row.getByRole("checkbox").check();
  }
  await button(page.getByRole("toolbar"), "Actions").click();
  await button(page.getByRole("dialog"), "Delete").click();
  await expect(page.getByRole("dialog")).toContainText("Delete 2 chats for good?");
  expect((await hub.api("/chats")).total).toBe(3);
  await button(page.getByRole("dialog"), "Delete").click();
  await expect(page.locator(".row-title")).toHaveText(["second"]);
  await expect(page.getByRole("toolbar")).toBeHidden();
  await expect(page.locator(".markdown")).toHaveCount(0);
});
