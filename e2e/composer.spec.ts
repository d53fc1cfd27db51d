import { expect } from "@playwright/test";
import { PIXEL } from "./claude";
import { button, hydrated, send, test } from "./hub";

test("model, effort and skill are picked before a chat starts, and are offered for the next", async ({ page, hub }) => {
  hub.append("project/.agents/skills/deploy/SKILL.md", "---\nname: deploy\ndescription: Ships it\n---\ndeploy-steps");
  await hub.start();
  await hub.builtinAgent({ model: "other" });
  await hub.open(page, "/new");
  const pick = (name: string) => page.getByRole("combobox", { name, exact: true });
  await pick("Model").selectOption("model-a");
  await pick("Reasoning effort").selectOption("High");
  await pick("Skill").selectOption("deploy");
  await pick("Mode").selectOption("Plan");
  await send(page, "@@say one");
  await expect(page.locator(".markdown")).toHaveText("one");
  for (const told of [/"model": ?"model-a"/, /"reasoning_effort": ?"high"/, /deploy-steps/, /in plan mode/]) expect(hub.told()).toMatch(told);

  await pick("Skill").selectOption("No skill");
  await expect.poll(async () => (await hub.api(new URL(page.url()).pathname)).skill).toBe(null);
  await hub.open(page, "/new");
  await expect(pick("Model")).toHaveValue("model-a");
  await expect(pick("Reasoning effort")).toHaveValue("high");
  await expect(pick("Skill")).toHaveValue("");
});

test("a slash completes skills and commands, and an at sign completes files", async ({ page, hub }) => {
  hub.append("project/.agents/skills/deploy/SKILL.md", "---\nname: deploy\ndescription: Ships it\n---\ndeploy-steps");
  hub.append("project/src/корзина.ts", "");
  await hub.start();
  await hub.builtinAgent();
  await hub.open(page, "/new");
  const message = page.getByRole("textbox", { name: "Message" });
  const suggestions = page.getByRole("listbox", { name: "Suggestions" }).locator("b");
  await message.pressSequentially("/");
  await expect(suggestions).toHaveText(["/deploy", "/compact"]);
  await message.pressSequentially("de");
  await page.keyboard.press("Enter");
  await message.pressSequentially("😀 @Корз");
  await suggestions.getByText("@src/корзина.ts").click();
  await expect(message).toHaveValue("/deploy 😀 @src/корзина.ts ");
  await page.keyboard.press("Enter");
  await expect(page.locator(".markdown")).toHaveText("ok");
  await expect(page.locator(".chat-about h1")).toHaveText("😀 @src/корзина.ts");
  await expect(page.getByRole("combobox", { name: "Skill" })).toHaveValue("deploy");
});

test("files are attached by button, paste and drop, within the limit", async ({ page, hub }) => {
  await hub.start();
  await hub.open(page, await hub.chat(await hub.builtinAgent(), "@@say one"));
  const choose = async (name: string, buffer: Buffer) => {
    const [chooser] = await Promise.all([page.waitForEvent("filechooser"), button(page, "Attach files, up to 20 MB per message").click()]);
    await chooser.setFiles({ name, mimeType: "application/octet-stream", buffer });
  };
  await choose("huge.bin", Buffer.alloc(21 << 20));
  await expect(page.getByRole("alert")).toContainText("20 MB");
  await choose("shot.png", Buffer.from(PIXEL, "base64"));
  await page.getByRole("textbox", { name: "Message" }).evaluate((field) => {
    const carrying = (name: string) => {
      const data = new DataTransfer();
      data.items.add(new File([`content of ${name}`], name));
      return data;
    };
    field.dispatchEvent(new ClipboardEvent("paste", { clipboardData: carrying("pasted.txt"), bubbles: true }));
    for (const name of ["отчёт #1.txt", "unwanted.txt"]) field.dispatchEvent(new DragEvent("drop", { dataTransfer: carrying(name), bubbles: true }));
  });
  await expect(page.locator(".composer .file button")).toHaveCount(4);
  await page.reload();
  await hydrated(page);
  await button(page, "Remove: unwanted.txt").click();
  await send(page, "@@say two");
  await expect(page.locator(".markdown")).toHaveText(["one", "two"]);
  await expect(page.locator(".composer .file")).toHaveCount(0);
  await expect(page.locator(".transcript img")).toHaveJSProperty("naturalWidth", 1);
  const told = JSON.stringify(JSON.parse(hub.told()));
  for (const part of [PIXEL, "content of pasted.txt", "content of отчёт #1.txt"]) expect(told).toContain(part);
  expect(told).not.toContain("unwanted");
});

test("the context gauge gives the figures, and warns near the limit", async ({ page, hub }) => {
  await hub.start();
  await hub.open(page, await hub.chat(await hub.builtinAgent(), "@@say one", { model: "model-small" }));
  await expect(page.getByText("Finish this chat, or continue from an earlier message.")).toBeVisible();
  await button(page, "Context usage: 83%").click();
  await expect(page.getByRole("dialog").locator("dd")).toHaveText(["1,250", "250", "1,500"]);
  await page.keyboard.press("Escape");
  await send(page, "/compact");
  await expect(button(page, "Context usage: 0%")).toBeVisible();
  await expect(page.getByText("Finish this chat")).toBeHidden();

  await hub.open(page, await hub.chat((await hub.api("/agents")).items[0].id, "@@say one", { model: "unlisted" }));
  await page.getByRole("button", { name: "Context usage" }).click();
  await expect(page.getByRole("dialog")).toContainText("The size of this model’s window is unknown.");
});

test("an agent's question is answered by an option and in words", async ({ page, hub }) => {
  await hub.start();
  const asked = JSON.stringify({ question: "Which colour?", options: ["Red", "Blue"] });
  await hub.open(page, await hub.chat(await hub.builtinAgent(), `@@tool ask_user ${asked}\n@@say thanks`));
  await expect(page.getByRole("link", { name: "1 chat needs you" })).toBeVisible();
  await page.getByRole("radio", { name: "Blue" }).check();
  await page.getByLabel("In your own words").fill("but pale");
  await button(page, "Answer").click();
  await expect(page.locator(".markdown")).toHaveText("thanks");
  expect(hub.told()).toContain("Blue\\nbut pale");
});

test("a question that outlived its turn is answered by a message", async ({ page, hub }) => {
  await hub.start();
  await hub.open(page, await hub.chat(await hub.builtinAgent(), '@@tool ask_user {"question": "Which colour?", "options": ["Red", "Blue"]}'));
  await page.getByRole("radio", { name: "Red" }).check();
  await button(page, "Stop").click();
  await expect(button(page, "Skip")).toBeHidden();
  await page.getByRole("radio", { name: "Blue" }).check();
  await button(page, "Answer").click();
  await expect(page.locator(".markdown")).toHaveText("ok");
  expect(hub.told()).toContain("> Which colour?\\n\\nBlue");
  await expect(button(page, "Answer")).toBeHidden();
});

test("while the runtime's models are not yet known, the picker says so and shows no raw id", async ({ page, context, hub }) => {
  await hub.start();
  const chat = await hub.chat(await hub.builtinAgent(), "@@say one");
  await context.route("**/ui/fetch_offer", async (route) => {
    const offer = await (await route.fetch()).json();
    await route.fulfill({ json: { ...offer, loading: true, catalogue: { ...offer.catalogue, models: [] } } });
  });
  await hub.open(page, chat);
  await expect(page.getByRole("combobox", { name: "Model", exact: true }).locator("option")).toHaveText([/^Loading/]);
});
