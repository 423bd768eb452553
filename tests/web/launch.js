// Starts $KPROF_BROWSER, which is Chromium or Firefox, with no network.

import { chromium, firefox } from "playwright-core";

const executablePath = process.env.KPROF_BROWSER;
export const isFirefox = /firefox/.test(executablePath);

// The channel drives a stock Firefox by WebDriver BiDi. Without it, Playwright needs its own build.
export const browser = isFirefox
  ? await firefox.launch({
      executablePath,
      channel: "moz-firefox",
      firefoxUserPrefs: { "ui.prefersReducedMotion": 1 },
    })
  : await chromium.launch({
      executablePath,
      chromiumSandbox: process.getuid() !== 0,
      args: ["--disable-background-networking", "--disable-gpu"],
    });

export const VIEWPORT = { width: 1400, height: 700 };
export const page = await browser.newPage({
  viewport: VIEWPORT,
  reducedMotion: "reduce",
  offline: true,
});
page.setDefaultTimeout(60_000);

/** Waits until the page has drawn what is due. */
export function drawn() {
  return page.evaluate(() => new Promise((done) => requestAnimationFrame(() => setTimeout(done))));
}
