import { type Page, test } from "@playwright/test";

/** Saves how the page looks now, on a desktop and on a narrow phone. */
export async function shoot(page: Page, name: string): Promise<void> {
  const before = page.viewportSize()!;
  for (const size of [{ width: 1280, height: 720 }, { width: 360, height: 720 }]) {
    await page.setViewportSize(size);
    await page.screenshot({ path: `${test.info().project.outputDir}/${name}-${size.width}.png` });
  }
  await page.setViewportSize(before);
}
