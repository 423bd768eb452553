// Starts $CHROMIUM with no network.

import { chromium } from "playwright-core";

export const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  chromiumSandbox: process.getuid() !== 0,
  args: ["--disable-background-networking", "--disable-gpu"],
});

export const page = await browser.newPage({
  viewport: { width: 1400, height: 700 },
  reducedMotion: "reduce",
  offline: true,
});
page.setDefaultTimeout(60_000);

/** Waits until the page has drawn what is due. */
export function drawn() {
  return page.evaluate(() => new Promise((done) => requestAnimationFrame(() => setTimeout(done))));
}
