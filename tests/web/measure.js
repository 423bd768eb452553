// measure.js REPORT.html ACTION...: opens the report and does each action. It prints, as JSON, the
// seconds that each took until it was drawn, and the CPU seconds of the page's thread in Chromium.

import { pathToFileURL } from "node:url";
import { browser, drawn, page } from "./launch.js";

const [file, ...names] = process.argv.slice(2);
let strip;

async function pressOnStrip() {
  strip = await page.locator("#strip canvas").boundingBox();
  await page.mouse.move(strip.x + 160, strip.y + 25);
  await page.mouse.down();
}

/** One step of a drag, at its dearest: nearly all of the run is chosen. */
const dragTo = (share) => page.mouse.move(strip.x + share * strip.width, strip.y + 25);

/** For each, what is done before it is measured, and what is measured. */
const ACTIONS = {
  open: [null, () => page.goto(pathToFileURL(file).href)],
  hover: [null, () => page.mouse.move(100, 250)],
  zoom: [null, () => page.mouse.click(100, 250)],
  invert: [null, () => page.keyboard.press("i")],
  search: [null, () => page.fill("#search", "1.3")],
  lanes: [null, () => page.keyboard.press("l")],
  first_drag: [pressOnStrip, () => dragTo(0.9)],
  drag: [() => dragTo(0.92), () => dragTo(0.95)],
  compare: [() => page.mouse.up(), () => page.keyboard.press("x")],
};

const session = await page.context().newCDPSession(page);
await session.send("Performance.enable", { timeDomain: "threadTicks" });
async function cpuSeconds() {
  const { metrics } = await session.send("Performance.getMetrics");
  return metrics.find((metric) => metric.name === "TaskDuration").value;
}

const costs = {};
for (const name of ["open", ...names]) {
  const [prepare, action] = ACTIONS[name];
  await prepare?.();
  await drawn();
  const [cpu, start] = [name === "open" ? 0 : await cpuSeconds(), performance.now()];
  await action();
  await drawn();
  costs[`${name}_s`] = (performance.now() - start) / 1000;
  costs[`${name}_cpu_s`] = (await cpuSeconds()) - cpu;
}
console.log(JSON.stringify(costs));
await browser.close();
