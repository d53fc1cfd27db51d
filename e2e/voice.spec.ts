import { expect, type Page } from "@playwright/test";
import { button, serve, test } from "./hub";

test.use({ locale: "ru-RU", permissions: ["microphone"] });

const field = (page: Page) => page.locator("#composer textarea");

/** Chromium's fake microphone beeps. The recorder has sound once it has worked for a moment. */
async function dictate(page: Page): Promise<void> {
  const started = page.evaluate(() => new Promise<void>((resolve) => {
    const { start } = MediaRecorder.prototype;
    MediaRecorder.prototype.start = function () {
      this.addEventListener("start", () => resolve());
      start.call(this);
    };
  }));
  await button(page, "Голосовой ввод").click();
  await started;
  await expect(page.getByText("Слушаю")).toBeVisible();
  await button(page, "Голосовой ввод").click();
}

test("dictation goes to the hub's service in the page's language, and in at the cursor", async ({ page, hub, expectedErrors }) => {
  expectedErrors.push(/status of 502/);
  const requests: string[] = [];
  const service = await serve(({ url, headers }, body, response) => {
    requests.push(`${url} ${headers.authorization} ${body.toString("latin1")}`);
    if (requests.length === 1) response.writeHead(429).end(JSON.stringify({ error: { message: "Slow down" } }));
    else response.end(JSON.stringify({ text: " тесты <b>корзины</b> " }));
  });
  Object.assign(hub.env, { MULTIAGENT_TRANSCRIPTION_URL: `${service}/v1`, MULTIAGENT_TRANSCRIPTION_KEY: "dummy" });
  await hub.start();
  const chat = await hub.fakeChat("say hello");
  await hub.open(page, chat);
  await field(page).fill("Запустисейчас");
  await field(page).evaluate((box: HTMLTextAreaElement) => box.setSelectionRange(7, 7));
  await dictate(page);
  await expect(page.getByRole("alert")).toContainText("Не удалось распознать запись: 429 Too Many Requests Slow down");
  await page.getByRole("alert").getByRole("button").click();
  await expect(field(page)).toHaveValue("Запусти тесты <b>корзины</b> сейчас");
  expect(requests[1]).toMatch(/^\/v1\/audio\/transcriptions Bearer dummy .*whisper-1.*filename="speech.webm".*webm.*OpusHead.*name="language"\s+ru/s);
  await page.reload();
  await expect(field(page)).toHaveValue("Запусти тесты <b>корзины</b> сейчас");
  expect((await hub.api(`${chat}/entries`)).items).toHaveLength(2);

  await page.context().clearPermissions();
  await button(page, "Голосовой ввод").click();
  await expect(page.getByRole("alert")).toContainText("запрещён микрофон");
});

test("without a service it first says where the browser may send the voice", async ({ page, hub }) => {
  // The vendor's service is outside, and so is scripted.
  await page.addInitScript(() => {
    class Scripted extends EventTarget {
      lang = "";
      start() {}
      stop() {
        this.dispatchEvent(Object.assign(new Event("result"), { results: [[{ transcript: this.lang }], [{ transcript: " слышно" }]] }));
        this.dispatchEvent(new Event("end"));
      }
    }
    Object.assign(window, { SpeechRecognition: Scripted });
  });
  await hub.start();
  await hub.open(page, await hub.fakeChat("say hello"));
  await button(page, "Голосовой ввод").click();
  await expect(page.getByRole("dialog")).toContainText("своему производителю");
  await button(page.getByRole("dialog"), "Голосовой ввод").click();
  await expect(page.getByText("Слушаю")).toBeVisible();
  await page.locator(".microphone").click();
  await expect(field(page)).toHaveValue("ru-RU слышно");
});

test("over plain HTTP it says that the microphone and notifications need HTTPS", async ({ page, hub }) => {
  await hub.start();
  const [chat, { port }] = [await hub.fakeChat("say hello"), new URL(hub.origin)];
  await hub.kill();
  // The browser is told that this name is loopback, and does not take it for a secure origin.
  const origin = `http://hub.test:${port}`;
  hub.env.MULTIAGENT_PUBLIC_URL = origin;
  await page.goto(await hub.serveOnly());
  await page.locator(".gate .primary").click();
  await page.waitForURL(/welcome/);
  await page.goto(origin + chat);
  await page.locator("body[data-hydrated] .microphone").click();
  await expect(page.getByRole("alert")).toContainText("на HTTPS");
  await page.getByRole("link", { name: "Настройки" }).click();
  await expect(page.getByText("Для уведомлений нужен HTTPS.")).toBeVisible();
});
