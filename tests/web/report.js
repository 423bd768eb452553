// The HTML report. The expected figures follow from the profiles in test_report_page.py.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { click, hover, hueAt, pageTest, pathOf, press, rows, text } from "./browser.js";
import { isFirefox } from "./launch.js";

pageTest("frames have their widths, figures and colours", "calls.html", async (page) => {
  assert.match(await text(".facts"), /^1,000 samples/);
  assert.equal(await hover(0.52, 3), "parse User Total 52.5% 525 samples Self 0% 0 samples");
  assert.equal(await hover(0.53, 3), "run JIT Total 25.0% 250 samples Self 25.0% 250 samples");
  assert.equal(await hover(0.2, 5), "");
  const hues = [await hueAt(0.3, 3), await hueAt(0.7, 3), await hueAt(0.09, 6)];
  assert.deepEqual([...hues, await hueAt(0.97, 4)], ["orange", "green", "violet", "yellow"]);
  assert.equal(await text("#legend li"), "User|Inlined|Kernel|JIT");

  await press("a");
  assert.match(await hover(0.01, 3), /^add /);

  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  // Firefox cannot be told to change its colour scheme while it runs.
  await (isFirefox ? press("d") : page.emulateMedia({ colorScheme: "dark" }));
  await page.waitForSelector("[data-theme=dark]");
  assert.notEqual(await background(), light);
  await press("d");
  assert.equal(await background(), light);
});

pageTest("a zoom has ways back, and lasts over a reload", "calls.html", async (page) => {
  await click(0.85, 3);
  assert.match(await hover(0.7, 4), /^eval .* 150 samples .* Of the zoom 75.0%$/);
  await click(0.9, 4);
  await page.reload();
  assert.match(await text("#selected"), /^add Total 5.0%/);
  await page.goBack();
  assert.match(await text("#selected"), /^eval Total 20.0%/);
  await press("Backspace");
  assert.match(await text("#selected"), /^main /);
  await page.click("#reset");
  assert.equal(new URL(page.url()).hash, "");
});

pageTest("a search counts each stack once", "calls.html", async (page) => {
  await press("/");
  await page.keyboard.type("^(eval|alloc)$");
  assert.equal(await text("#matched"), "32.5% matched");
  assert.deepEqual([await hueAt(0.9, 3), await hueAt(0.3, 3)], ["pink", "orange"]);
  assert.deepEqual(await rows(), ["27.5% 27.5% alloc", "– 20.0% eval"]);
  await click(0.1, 3);
  assert.equal(await text("#matched"), "32.5% matched, 23.8% of the zoom");
  await press("n", "n");
  assert.match(await text("#selected"), /^alloc Total 12.5%/);
  await page.fill("#search", "lex(");
  assert.equal(await text("#matched"), "no match");
});

pageTest("the table sorts, and counts recursion and inlining once", "calls.html", async (page) => {
  const bySelf = ["30.0% 40.0% lex", "27.5% 27.5% alloc", "25.0% 25.0% run"];
  bySelf.push("10.0% 10.0% sys_read", "7.5% 7.5% add", "– 100% app");
  assert.deepEqual((await rows()).slice(0, 6), bySelf);
  await page.click("#numbers");
  assert.equal((await rows())[0], "300 400 lex");
  await press("p");
  await page.click("th[data-key=total] button");
  assert.equal((await rows())[2], "– 52.5% parse");
  await page.click("th[data-key=name] button");
  await page.click("th[data-key=name] button");
  assert.match((await rows())[0], /sys_read$/);
});

pageTest("callers and callees, and the inverted view", "calls.html", async (page) => {
  await page.click("#rows tr:has-text('alloc')");
  assert.match(await hover(0.5, 1, "#callers"), /^eval .* 150 samples$/);
  assert.match(await hover(0.6, 1, "#callers"), /^parse .* 125 samples$/);
  await click(0.6, 1, "#callers");
  await press("c");
  assert.match(await text("#callers-title"), /parse$/);
  assert.match(await hover(0.7, 1), /^lex .* 400 samples .* 300 samples$/);

  await page.click("#view-inverted");
  assert.equal(await hover(0.31, 1), "alloc User Self 27.5% 275 samples");
  assert.match(await hover(0.56, 2), /^parse .* 125 samples$/);
});

pageTest("keys alone reach any frame", "calls.html", async (page) => {
  await press("ArrowDown", "ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight", "ArrowRight");
  assert.match(await text("#selected"), /^eval Total 15.0%/);
  await press("ArrowUp", "Enter");
  assert.match(await hover(0.01, 3), /^eval /);
  await press("Escape", "t", "?");
  assert.ok((await page.isVisible("#keys")) && !(await page.isVisible("#functions")));
  assert.equal(new URL(page.url()).hash, "#table=hidden");
});

pageTest("waiting has its own colour, and time its unit", "wall.html", async () => {
  assert.match(await text(".facts"), /^10 s/);
  assert.match(await hover(0.1, 2), /^serve .* 8 s .* Running 20.0% 2 s Waiting 60.0% 6 s$/);
  assert.deepEqual([await hueAt(0.19, 2), await hueAt(0.21, 2)], ["orange", "blue"]);
  assert.match(await text("#legend li"), /Waiting$/);
});

pageTest("processes and threads filter everything", "wall.html", async (page) => {
  await page.selectOption("#process", "server");
  assert.equal((await rows())[0], "75.0% 75.0% lock");
  await page.selectOption("#thread", "worker/12");
  assert.deepEqual(await rows(), ["100% 100% hash", "– 100% serve"]);
  await page.reload();
  assert.match(await text("#selected"), /^all Total 100% \(2 s\)/);
  await page.selectOption("#thread", "*");
  assert.match(await hover(0.5, 2), /^listener\/11 Thread Total 75.0% 6 s/);
});

pageTest("health and its fixes stand at the top", "wall.html", async () => {
  assert.equal(await text(".health li"), "100% whole stacks|100% frames named|20.0% lost");
  assert.match(await text("#causes"), /^20.0% of samples lost: .* Fix: lower the rate/);
});

pageTest("a comparison is red, blue and grey, by share", "diff.html", async (page) => {
  assert.equal(
    await hover(0.1, 2),
    "grew User Before 20.0% 200 samples After 60.0% 1,200 samples Change +40.0%",
  );
  assert.match(await hover(0.5, 2), /^same .* within noise$/);
  assert.match(await hover(0.9, 2), /^gone /);
  const hues = [await hueAt(0.35, 2), await hueAt(0.75, 2), await hueAt(0.98, 2)];
  assert.deepEqual(hues, ["red", "grey", "blue"]);
  assert.equal((await rows())[0], "−41.0% −41.0% gone");
  await page.selectOption("#width", "after");
  assert.match(await hover(0.99, 2), /^same /);
});

pageTest("a comparison describes both runs", "hosts.html", async () => {
  assert.equal(await text("#title"), "hosts.0 → hosts.1");
  assert.equal(
    await text(".facts"),
    "Before 10 s Wall-clock at 99 Hz web-1|After 10 s Wall-clock at 99 Hz web-2",
  );
  assert.match(await text(".health"), /20.0% lost\|.* 0% lost$/);
});

pageTest("what is noise agrees with kprof diff's table", "steps.html", async (page) => {
  const real = await page.locator("#rows tr:has(td:first-child.hotter)").allInnerTexts();
  const names = real.map((row) => row.trim().split(/\s+/).pop()).sort();
  assert.deepEqual(names, JSON.parse(readFileSync(pathOf("steps.json"), "utf8")));
});

pageTest("names stay text", "hostile.html", async (page) => {
  const names = JSON.parse(readFileSync(pathOf("hostile.json"), "utf8"));
  const listed = await page.locator("#rows td:last-child").allTextContents();
  assert.deepEqual(listed.sort(), names.sort());
  for (const [index, name] of names.entries()) {
    await click((index + 0.5) / names.length, 1);
    assert.equal(await page.textContent("#selected b"), name);
    await press("c");
    assert.equal(await page.textContent("#callers-title b"), name);
    await press("f");
  }
  assert.equal(await page.locator("img, script").count(), 2);
});

pageTest(
  "an empty profile and a stale link still open",
  "none.html#view=function&function=x&zoom=y&sort=z",
  async () => {
    assert.equal(await text("#empty"), "This profile has no samples.");
    await press("ArrowDown", "Enter", "c", "i", "n", "y");
  },
);

pageTest("a narrow frame of a large profile can be found", "large.html", async (page) => {
  await page.fill("#search", "^needle$");
  await press("Enter", "n");
  assert.match(await text("#selected"), /^needle Total <0.01% \(1 sample\)/);
  assert.match(await hover(0.5, 4), /^needle /);
});

for (const file of ["python.html", "python-diff.html"])
  pageTest(`${file} hides the runtime's frames until a key or a link asks`, file, async (page) => {
    await page.fill("#search", "Py_RunMain");
    await press("Enter");
    assert.equal(await text("#matched"), "no match");
    await press("r");
    assert.match(await text("#matched"), /%/);
    await page.reload();
    assert.equal(await page.getAttribute("#runtime", "aria-pressed"), "true");
    await page.click("#runtime");
    assert.equal(await text("#matched"), "no match");
  });

pageTest("a profile without a runtime has no button for it", "calls.html", async (page) => {
  assert.equal(await page.isVisible("#runtime"), false);
});

pageTest(
  "a function's self is the table's, however it recurs",
  "recursive.html#view=function&function=f",
  async () => {
    assert.match(await hover(0.5, 0), /Self 40\.0%/);
    assert.match(
      (await rows()).find((row) => row.endsWith(" f")),
      /^40\.0% 40\.0%/,
    );
  },
);

pageTest("a name as the page prints it finds that frame", "recursive.html", async (page) => {
  for (const [name, share] of [
    ["[waiting for CPU]", 20],
    ["JS:*f", 40],
    ["^[fg]$", 40],
  ]) {
    await page.fill("#search", name);
    assert.equal(await text("#matched"), `${share}.0% matched`);
  }
});

pageTest("Back undoes a zoom, and leaves a later search and order", "calls.html", async (page) => {
  await click(0.3, 3);
  await page.fill("#search", "lex");
  await press("Enter", "a");
  assert.ok((await page.locator("#search").boundingBox()).width > 150);
  await page.goBack();
  assert.equal(await text("#matched"), "40.0% matched");
  assert.equal(new URL(page.url()).hash, "#search=lex&order=name");
});

pageTest(
  "a zoom among callers is what a search is a share of",
  "calls.html#view=function&function=alloc&callers=parse&search=parse",
  async () => {
    assert.match(await text("#matched"), /100% of the zoom$/);
  },
);

pageTest(
  "a link to an absent function says so",
  "calls.html#view=function&function=gone",
  async () => {
    assert.equal(await text("#empty"), "This profile has no function “gone”.");
  },
);

pageTest(
  "each sample type has its own stacks and unit",
  "typed.html#numbers=amounts",
  async (page) => {
    assert.equal(await text("#type option"), "CPU|resident|page_faults");
    assert.equal((await rows())[0], "1,000 1,000 hash");
    await page.selectOption("#type", "resident");
    assert.match(await text(".facts"), /^10 MiB in 10 s resident/);
    assert.equal((await rows())[0], "10 MiB 10 MiB grow");
    await page.goto(`${page.url()}&range=0-3`);
    assert.equal((await rows())[0], "3 MiB 3 MiB grow");
    await page.selectOption("#type", "page_faults");
    await page.reload();
    assert.equal(await hover(0.5, 3), "sync User Total 100% 3 page faults Self 100% 3 page faults");
  },
);

pageTest("amounts in the table are never cut off", "typed.html#numbers=amounts", async (page) => {
  const isCut = await page
    .locator("#rows td")
    .first()
    .evaluate((cell) => {
      cell.textContent = "1,023.99 MiB";
      return cell.scrollWidth > cell.clientWidth;
    });
  assert.equal(isCut, false);
});

pageTest("Tab marks the graph that it reaches", "calls.html", async (page) => {
  await page.focus("#table-toggle");
  await press("Tab");
  const outline = await page
    .locator("#graph:focus")
    .evaluate((graph) => getComputedStyle(graph).outlineWidth);
  assert.equal(outline, "2px");
});

for (const link of [
  "diff.html#table=shown&search=grew&zoom=main",
  "timed.html#table=shown&time=threads&range=42-42.05&lane=worker/1&search=flush&zoom=server",
])
  pageTest(`${link.split("#")[0]} fits a window 390 wide`, link, async (page) => {
    await page.setViewportSize({ width: 390, height: 700 });
    assert.equal(
      await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth),
      true,
    );
    for (const [selector, least] of [
      ["#search", 120],
      ["#rows td:last-child", 150],
      ["#selected b", 40],
      ["#selected span:last-child", 40],
      ["#graph canvas", 340],
    ]) {
      const { x, width } = await page.locator(selector).first().boundingBox();
      assert.ok(width >= least && x + width <= 390, `${selector}: ${x} + ${width}`);
    }
    assert.ok((await page.locator("#graph").boundingBox()).height >= 150);
  });
