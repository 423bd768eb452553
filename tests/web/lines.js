// Source lines. The figures follow from lined_recording() in test_report_page.py.

import assert from "node:assert/strict";
import { click, pageTest, press, rows, text } from "./browser.js";

const lines = () => rows("#line-rows");

pageTest("a function's lines count a recursive stack once", "lined.html", async (page) => {
  assert.equal(await page.isVisible("#lines"), false);
  await page.click("#rows tr:has-text('walk')");
  assert.deepEqual(await lines(), ["/gone/tree.c", "30.0% 30.0% 3", "30.0% 12"]);
  await page.goto(`${page.url()}&range=1-4`);
  assert.deepEqual(await lines(), ["/gone/tree.c", "66.7% 66.7% 3", "33.3% 12"]);
  await press("s");
  assert.equal(await page.isVisible("#lines"), false);
});

pageTest("a frame's lines are those of that frame alone", "lined.html", async () => {
  await click(0.1, 3);
  assert.equal(await text("#lines-title"), "Lines of walk, in this frame");
  assert.deepEqual((await lines()).slice(1), ["20.0% 20.0% 3", "40.0% 4"]);
  await press("ArrowUp");
  assert.deepEqual((await lines()).slice(1), ["60.0% 20", "40.0% 40.0% 21"]);
});

pageTest("embedded source stays text", "source.html#view=function&function=visit", async () => {
  assert.deepEqual(await lines(), [
    "/gone/tree.c (newer than the profile, so its lines may have moved)",
    "28 step(28); // <b>",
    "29 step(29); // <b>",
    "30.0% 30.0% 30 step(30); // <b>",
    "31 step(31); // <b>",
    "32 step(32); // <b>",
  ]);
  assert.equal(await text("#lines-note"), "");
});
