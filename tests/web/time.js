// The page's panel of time. The figures follow from the recordings in test_report_page.py.

import assert from "node:assert/strict";
import { linked, pageTest, placeOf, press, rows, text } from "./browser.js";

const secondOf = (chart, second, down) => placeOf(chart, second / 60, down);

async function drag(page, from, to) {
  await page.mouse.move(...from);
  await page.mouse.down();
  await page.mouse.move(...to, { steps: 3 });
  await page.mouse.up();
}

async function range() {
  return (await linked("range"))?.split("-").map((end) => Math.round(end));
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

pageTest("one click shows a stall alone, beside other threads", "timed.html", async (page) => {
  assert.equal(await text("#bursts button"), "▼ flush_cache at 42.000 s");
  await page.click("#bursts button");
  assert.match(await text("#time-range"), /^50 ms from 42\.000 s .* in worker\/1$/);
  await page.reload();
  assert.equal((await rows())[0], "100% 100% flush_cache");

  await press("x");
  assert.equal((await rows())[0], "+100% +100% flush_cache");
  assert.equal(await text("#rows tr:first-child .hotter"), "+100%|+100%");
  assert.doesNotMatch(await text("#rows"), /hash/);
  await press("Escape");
  assert.match(await text("#rows"), /25\.0% 25\.0% hash/);
});

pageTest("a real program's stall is found, with its lines", "stall.html", async (page) => {
  assert.match(await text("#bursts button:first-child"), /^▼ flush_cache at/);
  await press("b");
  const [, total] = (await rows()).find((row) => row.includes("flush_cache")).split(" ");
  assert.ok(parseFloat(total) > 90, total);
  await page.click("#rows tr:has-text('flush_cache')");
  assert.match(await text("#line-rows .hottest"), /% 18$/);
});

pageTest("a stall is found although its thread got little of a CPU", "shared.html", async () => {
  assert.equal(await text("#bursts button"), "▼ stall at 6.000 s");
});

pageTest("a busy thread's pause is pointed out, and chance is not", "paused.html", async () => {
  assert.equal(await text("#bursts button"), "▼ a pause at 20.000 s");
  await press("b");
  assert.match(await text("#time-range"), /^60 ms from 20\.000 s/);
  assert.match(await text("#empty"), /nothing was seen on a CPU/);
});

pageTest("a drag over any chart chooses a range, and splits a wait", "timed.html", async (page) => {
  await drag(page, await secondOf("#strip", 20, 25), await secondOf("#strip", 40, 25));
  assert.deepEqual(await range(), [20, 40]);
  assert.match(await text("#rows"), /(2[45]\.\d)% \1% poll/);

  await press("l");
  await drag(page, await secondOf("#time-detail", 50, 8), await secondOf("#time-detail", 35, 8));
  assert.deepEqual(await range(), [35, 50]);
  assert.doesNotMatch(await text("#rows"), /poll/);

  await press("h");
  await drag(
    page,
    await secondOf("#time-detail", 5.5, 148),
    await secondOf("#time-detail", 9.5, 1),
  );
  assert.deepEqual(await range(), [5, 10]);
  await page.evaluate(
    () =>
      new Promise((done) => {
        addEventListener("popstate", () => done());
        history.back();
      }),
  );
  assert.deepEqual(await range(), [35, 50]);
});

pageTest("a drag shows as it goes, and is in the link once it ends", "timed.html", async (page) => {
  await page.mouse.move(...(await secondOf("#strip", 35, 25)));
  await page.mouse.down();
  await page.mouse.move(...(await secondOf("#strip", 50, 25)));
  assert.doesNotMatch(await text("#rows"), /poll/);
  assert.equal(await linked("range"), null);
  await page.mouse.up();
  assert.deepEqual(await range(), [35, 50]);
});

pageTest("a search marks its matches in every chart", "timed.html#time=threads", async (page) => {
  assert.equal(await matchedColumns(page, "#strip"), 0);
  await page.fill("#search", "flush");
  assert.ok([1, 2].includes(await matchedColumns(page, "#strip")));
  assert.ok([1, 2].includes(await matchedColumns(page, "#time-detail")));
  await page.click("#time-heat");
  assert.ok((await matchedColumns(page, "#time-detail")) > 0);

  await page.fill("#search", "poll");
  const { width } = await page.locator("#strip canvas").boundingBox();
  assert.ok(Math.abs((await matchedColumns(page, "#strip")) - (width - 150) / 2) < 3);
});

pageTest("keys choose a range in the strip and the heat map", "timed.html", async (page) => {
  await page.focus("#strip");
  await press("ArrowRight", "ArrowRight", "ArrowRight", "Shift+ArrowRight");
  assert.equal(await linked("range"), "6-9.75");
  await press("Escape", "h", "Tab", "ArrowRight", "ArrowRight", "ArrowUp", "Shift+ArrowRight");
  assert.equal(await linked("range"), "1.02-2.04");
});

pageTest("zoomed in, a lane is a flame chart", "timed.html#range=41.95-42.1", async (page) => {
  await press("z");
  await page.mouse.click(...(await secondOf("#time-detail", 30, 46)));
  assert.match(await text("#time-range"), /^50 ms from 42\.000 s/);
});

pageTest("a profile without a timeline has no such panel", "calls.html#range=1-2", async (page) => {
  assert.equal(await page.isVisible("#time"), false);
  assert.match(await text("#selected"), /1,000 samples/);
});
