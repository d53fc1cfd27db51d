import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { expect, type Page } from "@playwright/test";
import { button, test } from "./hub";

test.use({ locale: "ru-RU" });

async function say(page: Page, text: string): Promise<void> {
  await page.locator("#composer textarea").fill(text);
  await page.keyboard.press("Enter");
}

test("a returns agent takes the chat over in Run, and hands it back", async ({ page, hub }) => {
  await hub.start();
  await hub.builtinAgent({ name: "Главный агент" });
  await hub.builtinAgent({ name: "Агент возвратов" });
  await hub.open(page, "/agents");
  await page.getByRole("region", { name: "Главный агент" }).getByRole("link", { name: "Управление" }).click();
  await page.getByLabel("Добавить из библиотеки").selectOption("Агент возвратов");
  await button(page, "Агент возвратов Call").click();
  await expect(button(page, "Агент возвратов Handoff")).toBeVisible();
  await expect(page.getByRole("img", { name: "Агент и его субагенты" })).toContainText("Handoff");
  await button(page, "Что передаётся").click();
  const tool = await page.locator("dialog code").innerText();
  const outputs = page.getByRole("group", { name: "Переменные, которые можно вернуть" });
  await button(outputs, "Добавить переменную").click();
  await outputs.getByLabel("Название").fill("return_id");
  await outputs.getByLabel("Обязательная").check();
  await button(page, "Сохранить").click();
  await expect(page.getByRole("dialog")).toBeHidden();
  await page.getByLabel("Инструкция").fill("Возвраты передавай агенту возвратов.");
  await expect(page.getByText("Черновик", { exact: true })).toBeVisible();
  await button(page, "Опубликовать").click();
  await expect(page.getByText("Опубликовано, версия 1")).toBeVisible();
  await page.getByRole("link", { name: "Запуск" }).click();

  await say(page, `Хочу вернуть куртку\n@@tool ${tool} ${JSON.stringify({ reason: "@@say Назовите номер заказа.\n@@end" })}`);
  await expect(page.locator(".crossing b")).toHaveText(["Управление передано агенту «Агент возвратов»"]);
  await expect(page.locator(".markdown")).toHaveText(["Назовите номер заказа."]);
  await expect(page.locator(".entry .author")).toHaveText(["Агент возвратовСубагент"]);
  await expect(page.locator(".entry .avatar")).toHaveCSS("background-color", "rgb(37, 99, 235)");
  await expect(page.locator(".recipient b")).toHaveText("Агент возвратов");
  expect(JSON.stringify(JSON.parse(hub.read("model.jsonl").split("\n").find((line) => line.includes(tool))!))).toContain("Возвраты передавай");

  await say(page, `Заказ 7\n@@tool handback_to_parent ${JSON.stringify({ result: "@@say Возврат оформлен.", variables: { return_id: "R-42" } })}`);
  await expect(page.locator(".markdown")).toHaveText(["Назовите номер заказа.", "Возврат оформлен."]);
  await expect(page.locator(".entry .author").last()).toContainText("Главный агентАгент");
  await page.getByText("Управление возвращено агенту «Главный агент»").click();
  await expect(page.getByText("return_id = R-42")).toBeVisible();
  await expect(page.locator(".recipient b")).toHaveText("Главный агент");

  await page.getByRole("link", { name: "Хронология" }).click();
  const cycle = ["Пользователь", "Главный агент", /передано/, "Агент возвратов", "Пользователь", "Агент возвратов", /возвращено/, "Главный агент"];
  await expect(page.locator(".timeline b")).toHaveText(cycle);
  await page.route("**/*.wasm", () => {});
  await page.reload({ waitUntil: "commit" });
  await expect(page.locator(".timeline b")).toHaveText(cycle);
  await expect(page.locator(".timeline a > small").last()).toHaveText(/^\d+,\d с · .* ток\./);
});

test("Run says when it lacks the latest edits, and a Call names its agent", async ({ page, hub }) => {
  await hub.start();
  const [main, stock] = [await hub.builtinAgent(), await hub.builtinAgent({ name: "Остатки" })];
  await hub.api(`/agents/${main}/subagents`, { items: [{ agent_id: stock, mode: "call" }] }, "PUT");
  await hub.open(page, `/agents/${main}/run`);
  const notice = page.locator(".run-pane > .note");
  await expect(notice).toContainText("Черновик не опубликован");
  await say(page, "@@say рано");
  await expect(page.locator(".markdown")).toHaveText(["рано"]);
  await button(page, "Опубликовать").click();
  await expect(notice).toContainText("Опубликована новая версия");
  await page.locator(".run-pane").getByRole("link", { name: "Новый чат" }).click();
  await expect(notice).toBeHidden();

  await say(page, `@@tool call_ostatki ${JSON.stringify({ request: "@@say три" })}`);
  await expect(page.locator(".step > summary")).toHaveText("Вызов агентаОстатки");
  await page.locator(".step > summary").click();
  await expect(page.locator(".step-body code").last()).toHaveText("три");

  await page.getByRole("link", { name: "Хронология" }).click();
  await expect(page.locator(".timeline b")).toHaveText(["Пользователь", "Helper", "Вызов агента", "Остатки"]);
  await page.locator(".timeline a").last().click();
  await expect(page.locator(".markdown")).toHaveText(["три"]);

  await hub.api(`/agents/${stock}`, {}, "DELETE");
  await hub.open(page, `/agents/${main}`);
  await expect(page.locator(".note.warning")).toContainText("Агент «Остатки» удалён");
});

test("the same cycle runs in a widget on another site, and survives a reload", async ({ page, hub, expectedErrors }) => {
  await hub.start();
  const [main, returns] = [await hub.builtinAgent({ name: "Главный агент" }), await hub.builtinAgent({ name: "Returns" })];
  await hub.api(`/agents/${main}/subagents`, { items: [{ agent_id: returns, mode: "handoff", outputs: [{ name: "return_id" }] }] }, "PUT");
  let tag = "";
  const site = createServer((_, response) => response.setHeader("content-type", "text/html").end(`<!doctype html><h1>Shop</h1>${tag}`));
  await once(site.listen(0, "127.0.0.1").unref(), "listening");
  const { port } = site.address() as AddressInfo;

  await hub.open(page, `/agents/${main}`);
  await expect(page.getByRole("region", { name: "Виджет" })).toContainText("Сначала опубликуйте агента");
  await button(page, "Опубликовать").click();
  await button(page, "Встроить").click();
  await page.getByLabel("Сайты, где он разрешён").fill(`http://localhost:${port}/cart`);
  await button(page, "Сохранить").click();
  tag = await page.locator(".command code").innerText();

  await page.goto(`http://localhost:${port}`);
  await button(page, "Чат").click();
  const chat = page.frameLocator("iframe");
  const write = async (text: string): Promise<void> => {
    await chat.locator("textarea").fill(text);
    await chat.locator("textarea").press("Enter");
  };
  await write(`Хочу вернуть куртку\n@@tool handoff_to_returns ${JSON.stringify({ reason: "@@think Подумаю.\n@@say Назовите номер заказа.\n@@end" })}`);
  await expect(chat.locator(".markdown")).toHaveText(["Назовите номер заказа."]);
  await expect(chat.locator(".entry .author")).toHaveText(["ReturnsСубагент"]);
  await expect(chat.locator(".chat")).toHaveAttribute("data-status", "idle");

  await page.reload();
  await expect(chat.locator(".recipient b")).toHaveText("Returns");
  await write(`Заказ 7\n@@tool handback_to_parent ${JSON.stringify({ result: "@@say Возврат оформлен.", variables: { return_id: "R-42" } })}`);
  await expect(chat.locator(".markdown")).toHaveText(["Назовите номер заказа.", "Возврат оформлен."]);
  await expect(chat.locator(".crossing b")).toHaveText([/передано агенту «Returns»/, /возвращено агенту «Главный агент»/]);
  await expect(chat.locator(".entry .author").last()).toContainText("Главный агентАгент");
  await expect(chat.locator("details, .figures, .raw")).toHaveCount(0);
  await expect(chat.locator(".chat")).toHaveAttribute("data-status", "idle");
  await write("@@slow 3000 100");
  await expect(chat.locator(".markdown").last()).toContainText("chunk3");
  await chat.locator(".stop").click();
  await expect(chat.locator(".notice")).toHaveText(/Остановлено/);

  expectedErrors.push(/frame-ancestors/);
  const refusal = page.waitForEvent("console", (message) => message.text().includes("frame-ancestors"));
  await page.goto(`http://127.0.0.1:${port}`);
  await button(page, "Чат").click();
  await refusal;

  await hub.open(page, "/");
  await expect(page.locator(".row")).toHaveCount(0);
  await page.getByLabel("Статус").selectOption("Чаты гостей");
  await page.locator(".row").click();
  await page.getByText("Управление возвращено агенту «Главный агент»").click();
  await expect(page.getByText("return_id = R-42")).toBeVisible();
  await expect(page.locator("#composer")).toHaveCount(0);
});
