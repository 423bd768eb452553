// The views "Explore" and "Function": a chart over time, and the flame graph of the chosen part.
// The second charts only the stacks that hold some code.

import { seriesName, SERVICE_KEY, splitLabel } from "./answers.js";
import { askJson, askText, Refusal } from "./api.js";
import { changeView, fixedTimes, parsePeriod, periodOf, toWindow } from "./choice.js";
import { byId, controlById, element, faint } from "../dom.js";
import { askLabels, compareValues, twoLargest } from "./facets.js";
import { ReportFrame } from "./frames.js";
import { measureOf } from "./measure.js";
import { asSentence, barCell, button, functionButton, problemOf, refill } from "./panel.js";
import { rowOf, tableOf, whenAnswered } from "./panel.js";
import { dot, stackedRates, stepAt, stepsAround, themeColour, weightDuring } from "./plot.js";
import { Timeline } from "./timeline.js";
import { lengthText, momentText, periodText } from "./times.js";
import { formatShare, shareOf } from "../units.js";

/** @import { Named, ProfileAnswer, SeriesAnswer } from "./answers.js" */
/** @import { Chosen, Stage } from "./choice.js" */

/** @typedef {{ key: string, answer: SeriesAnswer, whole: SeriesAnswer | null }} Overview */

const SERIES_COLOURS = 10;
const SERIES_FOR_SHARES = 256;
const PLOT_PX = 170;

/**
 * A store has its stacks added up by 6 hours and by the hour. So a window that is longer than the
 * first number charts code in steps of the second, or every recording would have to be read.
 */
const CODE_GRAINS = [
  [2 * 86400, 6 * 3600],
  [4 * 3600, 3600],
];

const mainTimeline = new Timeline(byId("plot"));
const mainFrame = new ReportFrame(byId("report"));
/** @type {Map<string, number>} By "KEY=VALUE", so that a value keeps its colour. */
const colourNumbers = new Map();

/**
 * @param {string} key
 * @param {SeriesAnswer} answer
 */
function coloursOf(key, { series }) {
  const free = new Set(Array(SERIES_COLOURS).keys());
  const known = series.map(({ value }) => colourNumbers.get(`${key}=${value}`) ?? -1);
  const kept = known.map((number) => (free.delete(number) ? number : -1));
  return series.map(({ value }, at) => {
    if (value === undefined) return themeColour("series-rest");
    const number = kept[at] >= 0 ? kept[at] : ([...free][0] ?? 0);
    free.delete(number);
    colourNumbers.set(`${key}=${value}`, number);
    return themeColour(`series-${number}`);
  });
}

/** @param {string} text */
const wordsOf = (text) => text.split(/[\s,|]+/).filter(Boolean);

/** @param {Chosen} chosen */
export function hasCode({ tab, function: name, words }) {
  return tab === "function" && Boolean(name || wordsOf(words).length);
}

/**
 * Once the label that splits the chart has been narrowed to one value, the next one splits it.
 * @param {Stage} stage
 */
async function splitKeyOf(stage) {
  const { label, split_by: key } = stage.chosen;
  if (label.filter((each) => splitLabel(each).key === key).length !== 1) return key;
  const { labels } = await askLabels({ ...stage, chosen: { ...stage.chosen, range: "" } });
  return labels.find(({ values }) => values.length > 1)?.key ?? key;
}

/**
 * @param {Stage} stage
 * @returns {Promise<Overview>}
 */
async function askOverview(stage) {
  const { chosen, window } = stage;
  const grains = hasCode(chosen) ? CODE_GRAINS : [];
  const grain = grains.find(([length]) => window.until - window.since > length)?.[1];
  const step = grain ? Math.ceil(window.step / grain) * grain : window.step;
  const since = window.since - (grain ? window.since % grain : 0);
  const key = await splitKeyOf(stage);
  const all = { ...fixedTimes([since, window.until]), step, label: chosen.label, split_by: key };
  const shown = { ...all, max: SERIES_COLOURS };
  if (!hasCode(chosen)) return { key, answer: await askJson("series", shown), whole: null };
  const code = { function: chosen.function, word: wordsOf(chosen.words) };
  /** @type {SeriesAnswer[]} */
  const [answer, whole] = await Promise.all([
    askJson("series", { ...shown, ...code }),
    askJson("series", { ...all, max: SERIES_FOR_SHARES }),
  ]);
  return { key, answer, whole };
}

/**
 * Each value's average over the chosen time, and its share: of all, or with code, of the value's own.
 * @param {Stage} stage
 * @param {Overview} overview
 * @param {string[]} colours
 */
function showLegend(stage, { key, answer, whole }, colours) {
  const { chosen, go } = stage;
  const period = stepsAround(answer, parsePeriod(chosen.range) ?? [answer.since, answer.until]);
  const measure = measureOf(answer);
  /** @type {(of: SeriesAnswer, value?: string) => number} */
  const weigh = (of, value) =>
    of.series
      .filter((series) => value === undefined || series.value === value)
      .reduce((sum, series) => sum + weightDuring(of, series, period), 0);
  /** @param {number} weight */
  const rateOf = (weight) => measure.rate(weight, period[1] - period[0]);
  const total = weigh(answer);
  const ranked = answer.series
    .map((series, at) => ({ series, at, weight: weightDuring(answer, series, period) }))
    .sort((a, b) => b.weight - a.weight);
  const rows = ranked.map(({ series, at, weight }) => {
    const { value } = series;
    const label = `${key}=${value}`;
    const name = [dot(colours[at]), seriesName(series)];
    const narrow = () => go({ label: [...new Set([...chosen.label, label])] });
    const first =
      value === undefined
        ? element("span", { class: "faint name" }, ...name)
        : button({ class: "name", "data-key": label, title: label }, narrow, ...name);
    const base = !whole ? total : value === undefined ? 0 : weigh(whole, value);
    const share = shareOf(weight, base);
    const cell = barCell(base ? formatShare(share) : "", share);
    return rowOf(first, measure.figure(rateOf(weight)), cell);
  });
  refill(byId("legend"), tableOf([key, "Average", whole ? "Its share" : "Share"], rows));
  const ofAll = whole ? `, ${formatShare(shareOf(total, weigh(whole)))} of all,` : "";
  const facts = `${ofAll} on average over ${lengthText(period[1] - period[0])}`;
  byId("plot-facts").replaceChildren(element("b", {}, measure.text(rateOf(total))), facts);
}

/**
 * The chosen time against as much just before it; or if there is none, against what follows.
 * @param {Stage} stage
 */
export function periodsToCompare({ chosen, window }) {
  const steps = Math.ceil((window.until - window.since) / window.step);
  const middle = Math.min(window.since + Math.ceil(steps / 2) * window.step, window.until);
  const [from, to] = parsePeriod(chosen.range) ?? [middle, window.until];
  const before =
    from > window.since
      ? [chosen.range ? Math.max(window.since, 2 * from - to) : window.since, from]
      : [to, window.until];
  return { "before.range": before.join("-"), "after.range": `${from}-${to}` };
}

/**
 * @param {Stage} stage
 * @param {Overview} overview
 */
function showTools(stage, { key, answer }) {
  const { chosen, go } = stage;
  const period = parsePeriod(chosen.range);
  const rates = stackedRates(answer);
  const peak = stepAt(answer, rates.indexOf(Math.max(...rates)));
  const pair = twoLargest(answer);
  const [peakButton, compareButton] = [byId("peak"), byId("compare-shown")];

  peakButton.textContent = `Peak: ${measureOf(answer).text(Math.max(...rates))}`;
  peakButton.title = `At ${momentText(peak[0])}`;
  peakButton.onclick = () => go({ range: peak.join("-") });
  byId("zoom").hidden = byId("unchoose").hidden = !period;
  byId("zoom").onclick = () => period && go(toWindow(fixedTimes(period)));
  byId("unchoose").onclick = () => go({ range: "" });
  // Two services run different code, so it says little to compare them.
  compareButton.hidden = !period && (!pair || key === SERVICE_KEY);
  compareButton.textContent = period ? "with the time before" : `${pair?.join(" with ")}`;
  compareButton.onclick = () => {
    const sides = { "before.label": [], "after.label": [] };
    if (period) go({ tab: "compare", ...sides, ...periodsToCompare(stage) });
    else if (pair) compareValues(stage, key, pair);
  };
}

/**
 * @param {Stage} stage
 * @param {string} key
 */
function showSplit(stage, key) {
  const menu = controlById("split");
  const grouped = controlById("grouped");
  const { chosen, go } = stage;
  /** @param {string[]} keys */
  const fill = (keys) => {
    menu.replaceChildren(...[...new Set([...keys, key])].map((each) => new Option(each)));
    menu.value = key;
  };
  fill([]);
  whenAnswered(
    menu,
    askLabels(stage),
    ({ labels }) => fill(labels.map((label) => label.key)),
    () => {},
  );
  menu.onchange = () => go({ split_by: menu.value });
  grouped.checked = chosen.group_by.length > 0;
  grouped.onchange = () => go({ group_by: grouped.checked ? [key] : [] });
  /** @type {Element} */ (grouped.nextElementSibling).textContent =
    `a root for each ${chosen.group_by.join(" and ") || key}`;
}

/** @param {Node | string} reason */
function showNothing(reason) {
  byId("why").replaceChildren(reason);
  byId("nothing").hidden = false;
  byId("overview").hidden = byId("stacks").hidden = true;
}

/**
 * @param {Stage} stage
 * @param {Overview} overview
 */
function drawOverview(stage, overview) {
  const { key, answer } = overview;
  const { chosen, go } = stage;
  if (!answer.series.length) return showNothing(asSentence(answer.why));
  const colours = coloursOf(key, answer);
  const { title } = measureOf(answer);
  const code = chosen.function || wordsOf(chosen.words).join(", ");
  byId("nothing").hidden = true;
  byId("overview").hidden = byId("stacks").hidden = false;
  byId("plot-title").textContent = hasCode(chosen) ? `${title} in ${code}` : title;
  const plotted = { answer, colours, height: PLOT_PX };
  mainTimeline.show(plotted, parsePeriod(chosen.range), (range) => go({ range }));
  showLegend(stage, overview, colours);
  if (answer.why) byId("legend").append(faint(asSentence(answer.why)));
  showTools(stage, overview);
  showSplit(stage, key);
}

/**
 * The parameters that choose the samples of the flame graph.
 * @param {Stage} stage
 */
export function sumParameters(stage) {
  const { label, group_by: groupBy } = stage.chosen;
  return { ...fixedTimes(periodOf(stage)), label, group_by: groupBy };
}

/**
 * A change to the view of one function's cost.
 * @param {Chosen} chosen
 * @param {Pick<Named, "name" | "suffix">} named
 */
export function toFunction({ view }, { name, suffix }) {
  const callers = changeView(view, { view: "function", function: name + suffix, search: "" });
  return { tab: "function", function: name, words: "", view: callers };
}

/**
 * Offers the cost of the function whose callers the flame graph shows.
 * @param {Stage} stage
 */
export function showFollow({ chosen, go }) {
  const key = new URLSearchParams(chosen.view).get("function") ?? "";
  const name = key.replace(/_\[[kji]\]$/, "");
  byId("follow").hidden = !name || (chosen.tab === "function" && chosen.function === name);
  byId("follow").textContent = `Cost of ${name} over time`;
  byId("follow").onclick = () => go(toFunction(chosen, { name, suffix: key.slice(name.length) }));
}

/**
 * The server takes two queries at a time, so the chart's, which are quick, go first.
 * @param {Stage} stage
 * @param {Promise<Overview>} overview
 */
function showStacks(stage, overview) {
  const holder = byId("report");
  byId("stacks-title").textContent = periodText(periodOf(stage));
  showFollow(stage);
  whenAnswered(
    holder,
    overview.then(({ answer }) =>
      answer.series.length ? askText("profile", { ...sumParameters(stage), format: "html" }) : "",
    ),
    (html) => (html ? mainFrame.show(html, stage, "Flame graph") : holder.replaceChildren()),
    (error) => {
      const problem = problemOf(error);
      if (error instanceof Refusal && error.status === 404) problem.className = "faint";
      holder.replaceChildren(problem);
    },
  );
}

/** @param {Stage} stage */
function showPicker(stage) {
  /** @type {Promise<ProfileAnswer>} */
  const asked = askJson("profile", { ...sumParameters(stage), group_by: [] });
  const [since, until] = periodOf(stage);
  whenAnswered(byId("picker-list"), asked, (answer) => {
    const { title, rate, figure } = measureOf(answer);
    const rows = answer.functions.map((each) =>
      rowOf(
        functionButton(each, () => stage.go(toFunction(stage.chosen, each))),
        barCell(formatShare(each.self), each.self),
        barCell(formatShare(each.total), each.total),
        figure(rate(each.total * answer.total, until - since)),
      ),
    );
    refill(byId("picker-list"), tableOf(["Function", "Self", "Total", title], rows));
  });
}

/** @param {Stage} stage */
function showCodeForm({ chosen, go }) {
  const input = controlById("code");
  const shown = chosen.function || chosen.words;
  input.value = shown;
  byId("code-form").onsubmit = (event) => {
    event.preventDefault();
    if (input.value === shown) return;
    const parts = wordsOf(input.value.toLowerCase());
    const search = parts.map((word) => word.replace(/[^\w]/g, "\\$&")).join("|");
    const view = changeView(chosen.view, { view: "", function: "", zoom: "", callers: "", search });
    go({ function: "", words: input.value.trim(), view });
  };
}

/** @param {Stage} stage */
export function showExplore(stage) {
  const { chosen, go } = stage;
  const isPicking = chosen.tab === "function" && !hasCode(chosen);
  showCodeForm(stage);
  byId("picker").hidden = !isPicking;
  byId("drop-labels").hidden = !chosen.label.length;
  byId("drop-labels").onclick = () => go({ label: [] });
  byId("show-all").onclick = () => go(toWindow({ since: "all", until: "" }));
  document.body.classList.toggle("picking", isPicking);
  if (isPicking) return showPicker(stage);
  const asked = askOverview(stage);
  whenAnswered(
    byId("overview"),
    asked,
    (overview) => drawOverview(stage, overview),
    (error) => showNothing(problemOf(error)),
  );
  showStacks(stage, asked);
}
