// The explorer, in $KPROF_BROWSER. tests/e2e/fleet/test_explorer.py starts the servers:
//   $FLEET_URL  kprof serve over ClickHouse, which holds real agents' data with one regression
//   $AGENT_URL  an agent, whose store has the made-up recordings that are described there
// Pictures of each screen go to $KPROF_PICTURES, if that is set.

import assert from "node:assert/strict";
import { readFileSync, renameSync } from "node:fs";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { gunzipSync } from "node:zlib";
import { browser } from "./launch.js";

const { FLEET_URL, AGENT_URL, KPROF_PICTURES } = process.env;
const facts = JSON.parse(process.env.FACTS);
const FILLED_URL = `${AGENT_URL}?since=@${facts.start}&until=@${facts.start + 200}`;
const CHECKOUT = "label=service_name%3Dcheckout";

const context = await browser.newContext({ viewport: { width: 1400, height: 860 } });
context.setDefaultTimeout(60_000);
const faults = [];
context.on("weberror", (error) => faults.push(error.error().stack));
context.on("dialog", (dialog) => faults.push(`dialog: ${dialog.message()}`) && dialog.dismiss());
context.on("console", (message) => {
  // A refused query is logged, and is no fault of the page's.
  if (message.type() === "error" && !/status of 4/.test(message.text()))
    faults.push(message.text());
});
context.on("request", (request) => {
  const url = request.url();
  if (/^http/.test(url) && !url.startsWith(FLEET_URL) && !url.startsWith(AGENT_URL))
    faults.push(url);
});
const page = await context.newPage();
after(() => browser.close());

/** Waits until every answer is drawn, the flame graphs too. */
async function settled(on = page) {
  await on.waitForFunction(async () => {
    const isDone = () =>
      (document.body.dataset.tab || !document.getElementById("notice").hidden) &&
      !document.querySelector("[aria-busy]") &&
      [...document.querySelectorAll("iframe")].every((frame) =>
        frame.contentDocument.querySelector("#graph canvas"),
      );
    await new Promise((done) => setTimeout(done, 20));
    while (!isDone()) await new Promise((done) => setTimeout(done, 20));
    return new Promise((done) => requestAnimationFrame(() => done(true)));
  });
}

async function open(url, on = page) {
  await on.goto(url);
  await settled(on);
}

let clicks = 0;
async function click(selector, options) {
  clicks++;
  await page.locator(selector).first().click(options);
  await settled();
}

async function press(...keys) {
  for (const key of keys) await page.keyboard.press(key);
  await settled();
}

async function text(selector, within = page) {
  return (await within.locator(selector).allInnerTexts()).join("|").replace(/\s+/g, " ").trim();
}

const report = (holder = "#report", on = page) => on.frameLocator(`${holder} iframe`);
const functions = (on) => text("#rows td:last-child", report("#report", on));
const parameter = (key) => new URL(page.url()).searchParams.getAll(key).join("|");

/** From one share of a chart's width to another. */
async function drag(selector, from, to) {
  const { x, y, width, height } = await page.locator(`${selector} canvas`).boundingBox();
  await page.mouse.move(x + 42 + from * (width - 42), y + height / 2);
  await page.mouse.down();
  await page.mouse.move(x + 42 + to * (width - 42), y + height / 2, { steps: 3 });
  await page.mouse.up();
  await settled();
}

async function picture(name) {
  if (KPROF_PICTURES) await page.screenshot({ path: `${KPROF_PICTURES}/${name}.png` });
}

async function save(format) {
  await page.click("#save");
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.click(`#save-menu [value=${format}]`),
  ]);
  const path = `${facts.folder}/${download.suggestedFilename()}`;
  await download.saveAs(path);
  return path;
}

/** It also fails on any error in the page, and on any request to another server. */
function explorerTest(name, url, body) {
  test(name, async () => {
    faults.length = clicks = 0;
    await page.setViewportSize({ width: 1400, height: 860 });
    await open(url);
    await body();
    assert.deepEqual(faults, []);
  });
}

explorerTest("a regression is found with no name known beforehand", FLEET_URL, async () => {
  const first = (selector) => page.locator(selector).first().innerText();
  assert.equal(await text("#plot-title"), "Cores");
  await picture("fleet");
  const service = await first("#legend .name");
  await click("#legend .name");
  await picture("service");
  await click("#compare-shown");
  await picture("compare");
  const release = (await text("#after .chips span:not(.faint)")).replace("version ", "");
  const [name] = (await first("#ranking .name")).split(" ");
  assert.deepEqual({ service, release, function: name }, facts.regression);
  assert.match(await first("#ranking tbody tr"), /in itself.*\+\d/s);
  assert.equal(clicks, 2);

  await click("#ranking .name");
  for (const side of ["#report-before", "#report-after"])
    assert.equal(await report(side).locator("#search").inputValue(), name);
  await click("#layout-merged");
  await picture("merged");
  assert.match(await text("#runs", report("#report-after")), /Before.*After/);
  await click("#ranking .quiet");
  await picture("function");
  assert.equal(await text("#plot-title"), `Cores in ${name}`);
  assert.equal(await text("#legend .name"), "1.5|1.4");
  await page.goBack();
  await settled();
  assert.equal(await first("#ranking .name").then((found) => found.split(" ")[0]), name);
});

explorerTest("the cost of TLS is told across the fleet, by service", FLEET_URL, async () => {
  await click("#tab-function");
  await picture("picker");
  assert.match(await text("#picker-list .name"), /^match_coupon/);
  await page.fill("#code", "TLS");
  await page.press("#code", "Enter");
  await settled();
  await picture("words");
  const services = (await text("#legend .name")).split("|");
  assert.deepEqual(services.sort(), ["catalog", "checkout", "search"]);
  assert.match(await text("#plot-facts"), /^0\.\d+ cores, \d+\.\d% of all, on average/);
  assert.match(await functions(), /^tls_(read|write)\b[^|]*\|tls_(read|write)\b[^|]*$/);
});

explorerTest("the two sides zoom together", `${FLEET_URL}?${CHECKOUT}`, async () => {
  await click("[aria-label='Compare version']");
  // Nothing is marked as busy while the page asks which version came first.
  await page.waitForURL(/tab=compare/);
  await settled();
  await report("#report-after")
    .locator("#graph canvas")
    .click({ position: { x: 300, y: 50 } });
  await settled();
  const zooms = await page
    .locator("#pair iframe")
    .evaluateAll((all) => all.map(({ dataset }) => new URLSearchParams(dataset.view).get("zoom")));
  assert.deepEqual(zooms, ["checkout", "checkout"]);
  assert.match(page.url(), /#zoom=checkout/);
  await click("#swap");
  assert.match(await text("#ranking tbody tr:has-text('match_coupon')"), /−\d/);
});

explorerTest("a drag over the peak gives its flame graph and its labels", FILLED_URL, async () => {
  await picture("agent");
  assert.match(await functions(), /take_order/);
  assert.equal(await text("#peak"), "Peak: 6 cores");
  await drag("#plot", 0.52, 0.57);
  await picture("peak");
  assert.match(await functions(), /^rebuild_index/);
  assert.doesNotMatch(await text("#facet-list"), /early/);
  assert.match(await text("#legend tbody tr"), /^indexer 4 /);
  await click("#compare-shown");
  assert.match(await text("#ranking .name"), /^rebuild_index/);
  await page.goBack();
  await settled();
  await click("#zoom");
  assert.match(await text("#plot-facts"), /^6 cores on average/);
});

const FINE_URL = `${FILLED_URL}&range=${facts.start + 104}-${facts.start + 106}`;
explorerTest("a range finer than the chart is averaged over whole steps", FINE_URL, async () => {
  assert.equal(await text("#plot-facts"), "6 cores on average over 10 s");
  await open(`${FINE_URL}&tab=function&function=rebuild_index`);
  assert.match(await text("#plot-facts"), /^4 cores, 66.7% of all, on average over 10 s/);
});

explorerTest("all of it works by keyboard", FILLED_URL, async () => {
  await page.focus("#plot");
  await press("ArrowRight", "Shift+ArrowRight");
  // After a pause between the keys, the first has chosen a range of its own.
  const range = `${facts.start}-${facts.start + 20}`;
  await page.waitForURL(({ searchParams }) => searchParams.get("range") === range);
  await settled();
  assert.equal(parameter("range"), range);
  await press("Escape");
  assert.equal(parameter("range"), "");
  await press("/", "i", "n", "d", "e", "x");
  await page.waitForFunction(() => document.querySelectorAll(".facet .value").length === 1);
  await press("Tab", "Enter");
  assert.equal(parameter("label"), "service_name=indexer");
  assert.match(await text(":focus"), /^indexer/);
  await press("g", "ArrowDown", "ArrowDown", "ArrowDown", "c");
  await click("#follow");
  assert.equal(await text("#plot-title"), "Cores in rebuild_index");
  await press("4");
  assert.ok(await page.isVisible("#host-list"));
  await press("1", "d");
  await picture("dark");
  assert.equal(await report().locator("html").getAttribute("data-theme"), "dark");
  await press("g", "d");
  assert.equal(await page.getAttribute("html", "data-theme"), "light");
});

explorerTest(
  "hosts that are quiet or in trouble come first, with the fix",
  FILLED_URL,
  async () => {
    await click("#tab-hosts");
    await picture("hosts");
    assert.equal(await text("#host-list .name"), "gone|lossy|here");
    assert.match(await text("#host-counts"), /^3 hosts 1 quiet 1 losing samples 1 cutting stacks/);
    const troubles = (await text(".troubles")).split("|");
    assert.match(troubles[0], /^Quiet: nothing has come since .* Fix: start its agent/);
    assert.match(troubles[1], /^20.0% of samples lost.*Fix: lower the rate with -F/);
    assert.match(troubles[2], /stacks cut short.*Fix: build C and C\+\+ with -fasynchronous/);
    await click("#host-list .name >> nth=1");
    assert.equal(await text("#chips span:not(.faint)"), "host lossy");
  },
);

explorerTest("the type of profile can be chosen", FILLED_URL, async () => {
  await page.selectOption("#type", "wall");
  await settled();
  assert.equal(await text("#plot-title"), "Threads");
  assert.match(await functions(), /^wait_for_lock/);
  await page.selectOption("#type", "resident");
  await settled();
  assert.equal(await text("#plot-title"), "Resident bytes per second");
  assert.match(await text("#peak"), /MiB\/s$/);
});

explorerTest("an empty result says why", `${AGENT_URL}?label=service_name%3Dshopp`, async () => {
  await picture("nothing");
  assert.match(await text("#why"), /^No sample has service_name=shopp; the nearest is 'shop'/);
  await click("#drop-labels");
  assert.ok(await page.isVisible("#plot"));
  await open(`${AGENT_URL}?since=9d&until=8d`);
  assert.match(await text("#why"), /^No recording started from .* the nearest started at/);
  await click("#show-all");
  assert.ok(await page.isVisible("#plot"));
  await open(`${AGENT_URL}?since=0200`);
  assert.match(await text("#notice"), /^Since must be a time.*02:00/);
  await click("#presets [value='1h']");
  assert.ok(await page.isVisible("#plot"));
});

explorerTest("names and values stay text, also in a saved page", FILLED_URL, async () => {
  await page.locator("#facet-list .value", { hasText: facts.hostile }).first().click();
  await settled();
  assert.equal(await text("#chips span:not(.faint)"), `<b>key ${facts.hostile}`);
  assert.ok((await functions()).includes(facts.hostile));
  await open(`${pathToFileURL(await save("view"))}`);
  assert.ok((await functions()).includes(facts.hostile));
  assert.equal(await page.locator("img").count(), 0);
});

explorerTest("a link made with 10m shows another person the same", AGENT_URL, async () => {
  await press("t");
  await page.fill("#since", "10m");
  await page.fill("#until", "");
  await picture("times");
  await page.press("#since", "Enter");
  await settled();
  await click("#legend .name");
  await report().locator("#search").fill("take");
  const since = parameter("since");
  assert.match(`${since} ${parameter("until")}`, /^@\d+ @\d+$/);
  assert.ok(Math.abs(Date.now() / 1000 - 600 - since.slice(1)) < 60);

  await context.grantPermissions(["clipboard-read", "clipboard-write"]);
  await page.click("#link");
  const link = await page.evaluate(() => navigator.clipboard.readText());
  const elsewhere = await browser.newContext({ timezoneId: "Asia/Kolkata" });
  const other = await elsewhere.newPage();
  await open(link, other);
  assert.equal(other.url(), page.url());
  for (const part of ["#plot-facts", "#legend", "#chips"])
    assert.equal(await text(part, other), await text(part));
  assert.equal(await report("#report", other).locator("#search").inputValue(), "take");
  await elsewhere.close();
});

explorerTest("health is that of the chosen label", FILLED_URL, async () => {
  assert.match(await text("#causes", report()), /of stacks cut short/);
  await click("#legend .name:has-text('shop')");
  assert.match(await text("#runs", report()), /100% whole stacks/);
  assert.doesNotMatch(await text("#causes", report()), /cut short|target ran/);
});

explorerTest("a button saves the view as one file, or the profile", FILLED_URL, async () => {
  await drag("#plot", 0.52, 0.57);
  await report().locator("#search").fill("rebuild");
  const shown = [await text("#legend"), await text("#window"), await functions()];
  assert.match(readFileSync(await save("folded"), "utf8"), /^main;rebuild_index 8000$/m);
  assert.ok(gunzipSync(readFileSync(await save("pprof"))).includes("rebuild_index"));
  const file = await save("view");
  await context.setOffline(true);
  await open(`${pathToFileURL(file)}`).finally(() => context.setOffline(false));
  await picture("saved");
  assert.deepEqual([await text("#legend"), await text("#window"), await functions()], shown);
  assert.equal(await page.locator("canvas:visible").count(), 1);
  assert.equal(await report().locator("#search").inputValue(), "rebuild");
});

explorerTest("a long label is readable, also in a narrow window", FILLED_URL, async () => {
  const isWhole = (node) =>
    node.scrollWidth <= node.clientWidth + 1 && node.getBoundingClientRect().right <= innerWidth;
  const value = page.locator("#facet-list .value", { hasText: facts.long });
  assert.ok(await value.evaluate(isWhole));
  await value.click();
  await page.setViewportSize({ width: 390, height: 800 });
  await open(page.url());
  assert.ok(await page.locator("#chips li", { hasText: facts.long }).evaluate(isWhole));
  for (const tab of ["explore", "compare", "function", "hosts"]) {
    await click(`#tab-${tab}`);
    await picture(`narrow-${tab}`);
    assert.ok(await page.locator("html").evaluate(isWhole), tab);
  }
});

explorerTest("the choice of a process does not outlast its query", FLEET_URL, async () => {
  await report().locator("#process").selectOption("search");
  assert.match(page.url(), /#process=search/);
  await click("#legend .name:has-text('catalog')");
  assert.doesNotMatch(page.url(), /process=/);
  assert.match(await functions(), /resize_image/);
});

explorerTest("four pages at once wait for their turn", FILLED_URL, async () => {
  const statuses = new Set();
  const others = await Promise.all([1, 2, 3].map(() => context.newPage()));
  for (const each of [page, ...others]) each.on("response", (got) => statuses.add(got.status()));
  await Promise.all([page, ...others].map((each) => open(AGENT_URL, each)));
  for (const each of others) assert.equal(await functions(each), await functions());
  assert.deepEqual([...statuses], [200]);
  await Promise.all(others.map((each) => each.close()));
});

// It changes the store, so it comes last.
explorerTest("Refresh brings new data, whatever the view", AGENT_URL, async () => {
  await report().locator("#view-inverted").click();
  assert.doesNotMatch(await functions(), /just_arrived/);
  renameSync(...facts.arrival);
  await click("#refresh");
  assert.match(await functions(), /just_arrived/);
  assert.equal(await report().locator("#view-inverted").getAttribute("aria-pressed"), "true");
});
