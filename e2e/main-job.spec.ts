import { expect } from "@playwright/test";
import * as claude from "./claude";
import { hydrated, send, test } from "./hub";

test("from the printed link to a real agent's streamed answer", async ({ page, hub }) => {
  hub.append(claude.path("old"), claude.user("An earlier chat") + claude.reply("An earlier answer"));
  await hub.installClaude();
  await hub.start();

  await page.goto(hub.link);
  await page.getByRole("button", { name: "Sign in" }).click();
  await page.getByLabel("New password").fill("correct horse");
  await page.getByRole("button", { name: "Save" }).click();
  await hydrated(page);
  await page.getByRole("link", { name: /An earlier chat/ }).click();
  await expect(page.getByText("An earlier answer")).toBeVisible();

  await page.getByRole("link", { name: "New chat" }).click();
  await expect(page.getByRole("radio", { name: "Claude Code" })).toBeChecked();
  await page.getByLabel("Folder").fill(hub.project);
  await send(page, '@@think pondering\n@@say Let me look.\n@@tool Bash {"command":"touch made.txt"}\n@@say It is **done**.');
  const request = page.getByRole("group", { name: "The agent asks for permission" });
  await expect(request.locator("pre")).toHaveText("touch made.txt");
  await expect(page.locator(".row[data-status=waiting]")).toContainText("Needs you");
  await page.getByText("Thinking").click();
  await request.getByRole("button", { name: "Allow once" }).click();
  await expect(page.locator(".figures").last()).toHaveText(/^1\.2k in · 50 out · \$0\.\d+ · [\d.]+ tok\/s$/);
  await expect(page.locator(".markdown:visible")).toHaveText(["pondering", "Let me look.", "It is done."]);

  await send(page, "@@slow 2000 100");
  await expect(page.locator(".markdown").last()).toContainText("chunk2");
  await expect(page.locator(".markdown").last()).toContainText("chunk9");
  await page.getByRole("button", { name: "Stop" }).click();
  await expect(page.locator(".notice")).toHaveText("Stopped");
  await expect(page.getByRole("button", { name: "Stop" })).toBeHidden();
  const content = page.locator(".bubble, .markdown, .step > summary, .notice, .figures");
  const live = await content.allTextContents();
  await page.reload();
  expect(await content.allTextContents()).toEqual(live);

  await page.getByRole("link", { name: "Settings" }).click();
  await page.getByRole("button", { name: "Sign out" }).click();
  await page.getByLabel("Password").fill("correct horse");
  await page.getByRole("button", { name: "Sign in" }).click();
  await expect(page.locator(".row")).toHaveCount(2);
});

test("the list and a chat are readable before the WASM loads, and typing survives its arrival", async ({ page, hub }) => {
  hub.append(claude.path("s"), Array.from({ length: 25 }, (_, n) => claude.user(`question ${n}`) + claude.reply(`answer ${n}`)).join(""));
  await hub.start();
  const wasm = Promise.withResolvers<void>();
  await page.route("**/*.wasm", (route) => wasm.promise.then(() => route.continue()));
  await hub.signIn(page);
  await page.goto(hub.origin, { waitUntil: "commit" });
  await page.getByRole("link", { name: /question 0/ }).click({ noWaitAfter: true });
  await expect(page.getByText("answer 24")).toBeInViewport();
  await page.getByRole("textbox", { name: "Message" }).fill("typed early");
  await expect(page.locator("body[data-hydrated]")).toHaveCount(0);

  wasm.resolve();
  await hydrated(page);
  await expect(page.getByRole("textbox", { name: "Message" })).toHaveValue("typed early");
  await expect(page.getByText("answer 24")).toBeInViewport();
});

test.describe("without any script", () => {
  test.use({ javaScriptEnabled: false });

  test("a message can still be sent", async ({ page, hub }) => {
    await hub.start();
    const chat = await hub.fakeChat("say one");
    await hub.signIn(page);
    await page.goto(hub.origin + chat);
    await page.getByRole("textbox", { name: "Message" }).fill("say two");
    await page.getByRole("button", { name: "Send" }).click();
    await expect.poll(async () => (await hub.api(`${chat}/entries`)).items.at(-1)?.text).toBe("two ");
  });
});
