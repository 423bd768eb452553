// The page's panel of time. The figures follow from timed_recording() in test_report_page.py.

import assert from "node:assert/strict";
import { pageTest, press, text } from "./browser.js";

/** The place of a second of the run, in a chart whose lanes have a margin of 150 pixels. */
async function placeOf(page, chart, second, down) {
  const { x, y, width } = await page.locator(`${chart} canvas`).boundingBox();
  return [x + 150 + ((width - 150) * second) / 60, y + down];
}

async function drag(page, from, to) {
  await page.mouse.move(...from);
  await page.mouse.down();
  await page.mouse.move(...to, { steps: 3 });
  await page.mouse.up();
}

function rangeOf(page) {
  const range = new URLSearchParams(new URL(page.url()).hash.slice(1)).get("range");
  return range?.split("-").map((end) => Math.round(end));
}

/** How many columns of a chart have a pixel in the colour of a match. */
function matchedColumns(page, chart) {
  return page.locator(`${chart} canvas`).evaluate((canvas) => {
    const { data, width } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const columns = new Set();
    for (let at = 0; at < data.length; at += 4)
      if (data[at] > 230 && data[at + 1] < 150 && data[at + 2] > 180) columns.add((at / 4) % width);
    return columns.size;
  });
}

pageTest(
  "a stall is pointed out, and one click shows it",
  "timed.html#thread=worker/1",
  async (page) => {
    assert.equal(await text("#bursts button"), "▼ flush_cache at 42.000 s");
    await page.click("#bursts button");
    assert.match(await text("#time-range"), /^50 ms from 42\.000 s/);
    assert.equal(await text("#rows tr:first-child"), "100% 100% flush_cache");
    await page.reload();
    assert.equal(await text("#rows tr:first-child"), "100% 100% flush_cache");

    await press("x");
    assert.equal(await text("#rows tr:first-child"), "+100% +100% flush_cache");
    assert.equal(await text("#rows tr:first-child .hotter"), "+100%|+100%");
    await press("Escape");
    assert.match(await text("#rows tr:first-child"), /^\d\d\.\d% \d\d\.\d% (parse|render)$/);
  },
);

pageTest("a drag over any chart chooses a range, and splits a wait", "timed.html", async (page) => {
  await drag(page, await placeOf(page, "#strip", 20, 25), await placeOf(page, "#strip", 40, 25));
  assert.deepEqual(rangeOf(page), [20, 40]);
  assert.match(await text("#rows"), /33\.\d% 33\.\d% poll/);

  await press("l");
  await drag(
    page,
    await placeOf(page, "#time-detail", 50, 8),
    await placeOf(page, "#time-detail", 35, 8),
  );
  assert.deepEqual(rangeOf(page), [35, 50]);
  assert.doesNotMatch(await text("#rows"), /poll/);

  await press("h");
  await drag(
    page,
    await placeOf(page, "#time-detail", 5.5, 148),
    await placeOf(page, "#time-detail", 9.5, 1),
  );
  assert.deepEqual(rangeOf(page), [5, 10]);
  await page.goBack();
  assert.deepEqual(rangeOf(page), [35, 50]);
});

pageTest("a search marks when its matches ran", "timed.html", async (page) => {
  assert.equal(await matchedColumns(page, "#strip"), 0);
  await page.fill("#search", "flush");
  assert.ok([1, 2].includes(await matchedColumns(page, "#strip")));
});

pageTest(
  "keys choose a range, and zoomed in a lane is a flame chart",
  "timed.html",
  async (page) => {
    await page.focus("#strip");
    await press("ArrowRight", "ArrowRight", "ArrowRight");
    assert.deepEqual(rangeOf(page), [6, 9]);

    await page.goto(`${page.url().split("#")[0]}#range=41.95-42.1`);
    await press("z");
    await page.mouse.click(...(await placeOf(page, "#time-detail", 30, 46)));
    assert.match(await text("#time-range"), /^50 ms from 42\.000 s/);
  },
);

pageTest("a profile without a timeline has no such panel", "calls.html", async (page) => {
  assert.equal(await page.isVisible("#time"), false);
});
