import { AxeBuilder } from "@axe-core/playwright";
import { expect } from "@playwright/test";
import * as claude from "./claude";
import { test } from "./hub";

const looks = [
  { name: "desktop", locale: "en-US", colorScheme: "light", viewport: { width: 1360, height: 900 } },
  { name: "phone", locale: "ru-RU", colorScheme: "dark", viewport: { width: 360, height: 740 }, hasTouch: true, isMobile: true },
] as const;

for (const { name, ...options } of looks) {
  test.describe(name, () => {
    test.use(options);

    for (const path of ["/login", "/welcome", "/", "/new", "/agents", "/settings", "imported", "waiting"]) {
      test(`${path} fits the screen and is accessible`, async ({ page, hub }) => {
        hub.append(claude.path("s"), claude.everything());
        await hub.start();
        const imported = `/chats/${(await hub.api("/chats")).items[0].id}`;
        const waiting = await hub.fakeChat("think hmm\nsay I will clean up.\nrun rm -rf build && npm run build -- --mode production");
        await expect.poll(async () => (await hub.api(waiting)).status).toBe("waiting");
        await hub.open(page, { imported, waiting }[path] ?? path);
        await page.screenshot({ path: `${test.info().project.outputDir}/${name}-${path.replace("/", "") || "list"}.png` });

        const overflow = await page.locator("html, .page, .transcript, .list-rows").evaluateAll((all) => all.map((it) => it.scrollWidth - it.clientWidth));
        expect(Math.max(...overflow)).toBe(0);
        const { violations } = await new AxeBuilder({ page }).analyze();
        const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
        expect(serious.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`))).toEqual([]);
      });
    }
  });
}

test.describe("a Russian browser", () => {
  test.use({ locale: "ru-RU" });

  test("gets Russian from the first screen, and can switch language and theme", async ({ page, hub }) => {
    hub.append(claude.path("s"), claude.everything());
    await hub.start();
    await page.goto(hub.origin);
    await expect(page.getByRole("button", { name: "Войти" })).toBeVisible();
    await hub.open(page, `/chats/${(await hub.api("/chats")).items[0].id}`);
    await expect(page.locator(".step > summary b")).toHaveText(["Размышления", "Чтение", "Поиск в файлах", "Команда", "Правка", "Подзадача"]);

    await page.getByRole("link", { name: "Настройки" }).click();
    await page.getByRole("button", { name: "English" }).click();
    await page.getByRole("button", { name: "Dark" }).click();
    await expect(page.locator("body")).toHaveCSS("background-color", "rgb(23, 24, 28)");
    await expect(page.getByRole("heading", { name: "Settings" })).toBeVisible();
  });
});
