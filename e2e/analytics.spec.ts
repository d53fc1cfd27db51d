import { readFileSync } from "node:fs";
import { expect } from "@playwright/test";
import * as claude from "./claude";
import { button, test } from "./hub";

test.use({ timezoneId: "Asia/Kathmandu" });

test("a figure leads to its chats, their calls and the raw record", async ({ page, hub }) => {
  hub.generateHistory();
  await hub.start();
  const agent = await hub.builtinAgent();
  await hub.api(`/agents/${agent}/autosend`, { daily_budget: { tokens: 5000 } }, "PATCH");
  await hub.chat(agent, "@@say hello");
  await hub.open(page, "/");
  await page.getByRole("link", { name: "Analytics", exact: true }).click();
  await expect(page.getByText(/which a subscription does not bill. Days are those of Asia.Kat/)).toBeVisible();
  await expect(page.locator(".note.warning")).toContainText("model-a (1.3k tokens)");
  await expect(page.locator(".budgets li")).toHaveText("Helper, today1.3k of 5k");
  await expect(page.locator(".totals small").first()).toHaveText(/[+−]\d+% on the period before/);

  await page.getByRole("link", { name: "All time" }).click();
  const total: number = (await hub.api("/usage")).total.cost_usd;
  await expect(page.locator(".totals b").first()).toHaveText(`$${total.toFixed(2)}+`);
  const card = (name: string) => page.getByRole("region", { name, exact: true });
  const download = page.waitForEvent("download");
  await card("Models").getByRole("link", { name: /CSV/ }).click();
  expect(readFileSync(await (await download).path(), "utf8")).toContain('"model-a",1000,50,200,0,,1250,');
  await expect(card("Sub-agent chats").locator("tbody tr").first().getByRole("link")).toHaveCount(2);

  await card("Agents").getByRole("link", { name: "Claude Code" }).click();
  await expect(page.locator(".narrowed")).toHaveText("Agent: Claude Code");
  await page.locator(".bars a").first().click();
  await expect(page.getByLabel("From", { exact: true })).not.toHaveValue("");
  await card("Top chats").locator("tbody a").first().click();
  const raw = await card("Model calls").getByRole("link", { name: "Raw JSON" }).first().getAttribute("href");
  expect(await (await page.request.get(hub.origin + raw)).text()).toContain("output_tokens");
  await card("Model calls").locator("tbody th a").first().click();
  await expect(page.locator(".entry.target .figures")).toContainText("$");

  await hub.open(page, "/analytics?days=all");
  await card("Tools").getByRole("link", { name: "Bash" }).click();
  await card("Chats that used Bash").locator("tbody a").first().click();
  await expect(page.locator(".entry.target .output")).toBeVisible();
});

test.describe("in Russian on a narrow phone", () => {
  test.use({ locale: "ru-RU", viewport: { width: 320, height: 640 } });

  test("every period stays inside its bar", async ({ page, hub }) => {
    await hub.start();
    await hub.open(page, "/analytics");
    await expect(page.locator(".periods a").last()).toHaveText("Всё время");
    expect(await page.locator(".periods").evaluate((bar) => bar.scrollWidth - bar.clientWidth)).toBe(0);
  });
});

test("Ctrl+K finds commands, agents and hits, and a chat is searched from end to end", async ({ page, hub }) => {
  const turn = (n: number): string => claude.user(`question ${n}`) + claude.reply(n % 200 === 5 ? `В отчёте ${n} ошибка` : `answer ${n}.`);
  hub.append(claude.path("s"), Array.from({ length: 400 }, (_, n) => turn(n)).join(""));
  await hub.start();
  await hub.open(page, "/settings");
  const ask = async (words: string, option: RegExp) => {
    await page.keyboard.press("Control+k");
    await page.getByRole("dialog").getByRole("combobox").fill(words);
    await expect(page.getByRole("dialog").getByRole("option").first()).toHaveText(option);
  };
  await ask("analy", /Analytics/);
  await page.keyboard.press("Enter");
  await expect(page.getByRole("heading", { name: "Analytics" })).toBeVisible();
  await ask("claude", /New chat with Claude Code/);
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await expect(page).toHaveURL(/agents\/\w+/);
  await ask("отчеты 205 ошибкой", /В отчёте 205 ошибка/);
  await page.keyboard.press("Enter");
  await expect(page.locator(".entry.target")).toContainText("205");
  await expect(page.locator(".entry.target")).toBeInViewport();

  await button(page, "Search this chat").click();
  await page.getByRole("dialog").getByRole("combobox").fill("ошибки");
  await expect(page.getByRole("dialog").getByRole("option")).toHaveText(["В отчёте 205 ошибка", "В отчёте 5 ошибка"]);
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("dialog")).toBeHidden();
  await expect(page.locator(".entry.target")).toContainText("отчёте 5 ");
  await expect(page.locator(".entry")).toHaveCount(72);
  await page.locator(".transcript").evaluate((view) => view.scrollTo(0, view.scrollHeight));
  await expect(page.locator(".entry")).toHaveCount(132);
  await expect(page.getByText("answer 35.")).toBeInViewport();

  hub.append(claude.path("s"), claude.user("and one more") + claude.reply("the last word"));
  await button(page, "Jump to the latest message").click();
  await expect(page.getByText("the last word")).toBeInViewport();
});
