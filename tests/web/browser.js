// Opens the files of $KPROF_PAGES in $KPROF_BROWSER. tests/e2e/reports/test_report_page.py sets both.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { VIEWPORT, browser, drawn, page } from "./launch.js";

const ROW_PX = 20;

const faults = [];
page.on("pageerror", (error) => faults.push(error.stack));
page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
page.on("dialog", (dialog) => faults.push(`dialog: ${dialog.message()}`) && dialog.dismiss());
page.on(
  "request",
  (request) => /^(https?|wss?):/.test(request.url()) && faults.push(request.url()),
);
after(() => browser.close());

export function pathOf(file) {
  return `${process.env.KPROF_PAGES}/${file}`;
}

/** A test of one file, which also fails on any error in the page or any use of the network. */
export function pageTest(name, file, body) {
  test(name, async () => {
    faults.length = 0;
    await page.emulateMedia({ colorScheme: "light" });
    if (page.viewportSize().width !== VIEWPORT.width) await page.setViewportSize(VIEWPORT);
    await page.goto(`${new URL(file, pathToFileURL(pathOf("")))}`);
    await body(page);
    assert.deepEqual(faults, []);
  });
}

export async function text(selector) {
  return (await page.locator(selector).allInnerTexts()).join("|").replace(/\s+/g, " ").trim();
}

/** The text of each row of a table's body. */
export async function rows(body = "#rows") {
  const cells = await page.locator(`${body} tr`).allInnerTexts();
  return cells.map((row) => row.replace(/\s+/g, " ").trim());
}

export function linked(key) {
  return page.evaluate((name) => new URLSearchParams(location.hash.slice(1)).get(name), key);
}

/** The place of a share of the time, in a chart whose lanes have a margin of 150 pixels. */
export async function placeOf(chart, share, down) {
  const { x, y, width } = await page.locator(`${chart} canvas`).boundingBox();
  return [x + 150 + (width - 150) * share, y + down];
}

export async function press(...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

/** Moves to a share of the graph's width in a row, counted from the root, for the tooltip's text. */
export async function hover(across, row, graph = "#graph") {
  await drawn();
  const { x, y, width, height } = await page.locator(`${graph} canvas`).boundingBox();
  const down = (row + 0.5) * ROW_PX;
  await page.mouse.move(x + across * width, y + (graph === "#callers" ? height - down : down));
  return (await page.isVisible("#tooltip")) ? text("#tooltip") : "";
}

export async function click(across, row, graph) {
  await hover(across, row, graph);
  await page.mouse.down();
  await page.mouse.up();
}

/** The name of the hue that a frame is drawn in. */
export async function hueAt(across, row) {
  await drawn();
  const pixel = await page
    .locator("#graph canvas")
    .evaluate(
      (canvas, [x, y]) => [...canvas.getContext("2d").getImageData(x * canvas.width, y, 1, 1).data],
      [across, row * ROW_PX + 2],
    );
  return pixel[3] ? hueOf(pixel) : "none";
}

export function hueOf([red, green, blue]) {
  if (Math.max(red, green, blue) - Math.min(red, green, blue) < 24) return "grey";
  const radians = Math.atan2(Math.sqrt(3) * (green - blue), 2 * red - green - blue);
  const degrees = ((radians * 180) / Math.PI + 360) % 360;
  const ends = { red: 12, orange: 38, yellow: 70, green: 150, teal: 190, blue: 235, violet: 290 };
  return Object.keys(ends).find((name) => degrees < ends[name]) ?? "pink";
}
