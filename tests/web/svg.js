// The SVG flame graph, and speedscope itself on the file that kprof writes for it.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { hueOf, pageTest, pathOf, press, text } from "./browser.js";
import { isFirefox } from "./launch.js";

function frame(page, title) {
  return page.locator("#frames g", { has: page.locator("title", { hasText: title }) }).first();
}

async function widthOf(page, title) {
  if (await frame(page, title).evaluate((node) => getComputedStyle(node).display === "none"))
    return 0;
  const box = await frame(page, title).locator("rect").first().boundingBox();
  return Math.round((100 * box.width) / 1380);
}

async function hueOfFrame(page, title) {
  const rect = frame(page, title).locator("rect").last();
  const fill = await rect.evaluate((node) => getComputedStyle(node).fill);
  return hueOf(fill.match(/\d+/g).map(Number));
}

pageTest("the SVG zooms and searches", "calls.svg", async (page) => {
  assert.equal(await widthOf(page, "lex (400 samples, 40.00%)"), 40);
  assert.equal(await hueOfFrame(page, "sys_read"), "violet");
  await frame(page, "eval (200").click();
  assert.deepEqual([await widthOf(page, "alloc (150"), await widthOf(page, "lex")], [75, 0]);
  await press("Escape", "/");
  assert.equal(await widthOf(page, "lex"), 40);
  await page.keyboard.type("^(eval|alloc)$");
  await page.reload();
  assert.equal(await text("output"), "32.5% matched");
  assert.equal(await hueOfFrame(page, "alloc"), "pink");
  await page.fill("[type=search]", "lex(");
  assert.equal(await text("output"), "0.0% matched");
});

pageTest("the SVG shows waiting", "wall.svg", async (page) => {
  assert.equal(await hueOfFrame(page, "lock (6.00 s, 60.00%, waiting 6.00 s)"), "blue");
  assert.equal(await hueOfFrame(page, "hash (2.00 s, 20.00%)"), "orange");
});

pageTest("the SVG of a comparison is red, blue and grey", "diff.svg", async (page) => {
  assert.equal(await page.textContent("#title"), "diff.0 → diff.1");
  assert.equal(await hueOfFrame(page, "grew (20.00% before, 60.00% after, +40.00%)"), "red");
  assert.equal(await hueOfFrame(page, "same ("), "grey");
  assert.equal(await hueOfFrame(page, "gone ("), "blue");
});

pageTest("names stay text in the SVG", "hostile.svg", async (page) => {
  const names = JSON.parse(readFileSync(pathOf("hostile.json"), "utf8"));
  const labels = await page.locator("#frames text").allTextContents();
  assert.deepEqual(labels.sort(), ["all", ...names].sort());
});

const speedscope = new URL("node_modules/speedscope/dist/release/index.html", import.meta.url);

// speedscope needs WebGL, which Firefox lacks without a display.
if (!isFirefox)
  pageTest("speedscope shows the same totals", speedscope.href, async (page) => {
    const sandwich = async (file, row) => {
      await page.setInputFiles("input[type=file]", pathOf(file));
      await page.getByText("Sandwich").click();
      await page.locator("tr", { hasText: row }).waitFor();
      return text("tr");
    };
    const calls = await sandwich("calls.speedscope.json", "lex");
    assert.match(calls, /400 \(40%\) 300 \(30%\) lex/);
    assert.match(calls, /1,000 \(100%\) 0 \S+ main/);
    await page.reload();
    assert.match(
      await sandwich("wall.speedscope.json", "lock"),
      /6\.00s \(60%\) 6\.00s \(60%\) lock/,
    );
    await page.reload();
    const inTimeOrder = await sandwich("lined.speedscope.json", "walk");
    assert.match(inTimeOrder, /600 \(60%\) 300 \(30%\) walk/);
  });

pageTest(
  "a search in a comparison gives both shares, and Esc ends it",
  "diff.svg",
  async (page) => {
    await press("/");
    await page.keyboard.type("grew|gone");
    assert.equal(await text("output"), "61.0% before, 60.0% after");
    await press("Escape");
    assert.equal(await text("output"), "");
    assert.notEqual(await page.evaluate(() => document.activeElement?.localName), "input");
  },
);

pageTest("a link to a zoom brings its frame into view", "tall.svg", async (page) => {
  await frame(page, "d150 ").dispatchEvent("click");
  const link = await page.evaluate(() => location.href);
  await page.goto("about:blank");
  await page.goto(link);
  const { y } = await frame(page, "d150 ").boundingBox();
  assert.ok(y > 0 && y < 700, `${y}`);
});

if (!isFirefox)
  pageTest("ancestors of a zoom can be read in the dark", "calls.svg", async (page) => {
    await page.emulateMedia({ colorScheme: "dark" });
    await frame(page, "eval (200").click();
    const label = frame(page, "main (").locator("text");
    const fill = await label.evaluate((node) => getComputedStyle(node).fill);
    assert.ok(Math.min(...fill.match(/\d+/g)) > 200, fill);
  });
