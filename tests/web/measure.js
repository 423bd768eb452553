// measure.js REPORT.html: prints, as JSON, the CPU seconds of the page's thread for each action.

import { pathToFileURL } from "node:url";
import { browser, drawn, page } from "./launch.js";

const ACTIONS = {
  open: () => page.goto(pathToFileURL(process.argv[2]).href),
  hover: () => page.mouse.move(100, 250),
  zoom: () => page.mouse.click(100, 250),
  invert: () => page.keyboard.press("i"),
  search: () => page.fill("#search", "1.3"),
};

const session = await page.context().newCDPSession(page);
await session.send("Performance.enable", { timeDomain: "threadTicks" });
const costs = {};
let spent = 0;
for (const [name, action] of Object.entries(ACTIONS)) {
  await action();
  await drawn();
  const { metrics } = await session.send("Performance.getMetrics");
  costs[name] = metrics.find((metric) => metric.name === "TaskDuration").value - spent;
  spent += costs[name];
}
console.log(JSON.stringify(costs));
await browser.close();
