// The view "Compare": two sets of samples, each narrowed by labels and a period; what grew from the
// first to the second; and their flame graphs, which zoom together.

import { splitLabel } from "./answers.js";
import { askJson, askText } from "./api.js";
import { changeView, fixedTimes, parsePeriod, periodOf, withoutKey } from "./choice.js";
import { bold, byId, element, faint } from "../dom.js";
import { toFunction } from "./explore.js";
import { askLabels } from "./facets.js";
import { ReportFrame } from "./frames.js";
import { measureOf } from "./measure.js";
import { barCell, button, functionButton, refill, rowOf, showChips } from "./panel.js";
import { tableOf, whenAnswered } from "./panel.js";
import { stackedRates, stepAt, themeColour } from "./plot.js";
import { Timeline } from "./timeline.js";
import { periodText } from "./times.js";
import { formatChange, formatCount, formatShare } from "../units.js";

/** @import { Changed, DiffAnswer, Label, SeriesAnswer } from "./answers.js" */
/** @import { Stage } from "./choice.js" */

/** @typedef {"before" | "after"} SideName */

const SIDE_PLOT_PX = 84;
const RANKED_MAX = 200;

class Side {
  /** @param {SideName} name */
  constructor(name) {
    const template = /** @type {HTMLTemplateElement} */ (byId("side"));
    this.name = name;
    this.holder = /** @type {HTMLElement} */ (template.content.children[0].cloneNode(true));
    this.holder.id = name;
    byId("sides").append(this.holder);
    this.part("h2").textContent = name === "before" ? "Before" : "After";
    this.part(".plot").ariaLabel = `The time ${name}; a drag or the arrows choose it`;
    this.part("select").ariaLabel = `A label for the samples ${name}`;
    this.timeline = new Timeline(this.part(".plot"));
    this.frame = new ReportFrame(byId(`report-${name}`));
  }

  /** @param {string} selector */
  part(selector) {
    return /** @type {HTMLElement} */ (this.holder.querySelector(selector));
  }

  /**
   * @param {Stage} stage
   * @param {Label[]} labels
   */
  fillMenu({ chosen, go }, labels) {
    const menu = /** @type {HTMLSelectElement} */ (this.part("select"));
    const groups = labels
      .filter(({ values }) => values.length > 1)
      .map(({ key, values }) => {
        const options = values.map(({ value }) => new Option(value, `${key}=${value}`));
        return element("optgroup", { label: key }, ...options);
      });
    menu.replaceChildren(new Option("+ label", ""), ...groups);
    menu.hidden = !groups.length;
    menu.onchange = () => {
      const others = withoutKey(chosen[`${this.name}.label`], splitLabel(menu.value).key);
      go({ [`${this.name}.label`]: [...others, menu.value] });
    };
  }

  /**
   * @param {Stage} stage
   * @returns {Promise<SeriesAnswer>}
   */
  askSeries(stage) {
    const { chosen, window } = stage;
    const label = [...chosen.label, ...chosen[`${this.name}.label`]];
    return askJson("series", { ...fixedTimes(periodOf(stage, "")), step: window.step, label });
  }

  /**
   * The average is over the steps that have samples, since a version may have run for only some.
   * @param {Stage} stage
   * @param {SeriesAnswer} answer
   * @param {number} highest The two charts have one scale.
   */
  draw(stage, answer, highest) {
    const range = stage.chosen[`${this.name}.range`];
    const period = periodOf(stage, range);
    const rates = stackedRates(answer).filter((rate, index) => {
      const [start] = stepAt(answer, index);
      return rate > 0 && start >= period[0] && start < period[1];
    });
    const average = rates.reduce((sum, rate) => sum + rate, 0) / rates.length;
    const amount = bold(rates.length ? measureOf(answer).text(average) : "No samples");
    const colours = [themeColour(`side-${this.name}`)];
    const when = range ? `, ${periodText(period)}` : "";
    this.part(".facts").replaceChildren(amount, rates.length ? " while it ran" : "", when);
    this.timeline.show(
      { answer, colours, highest, height: SIDE_PLOT_PX },
      parsePeriod(range),
      (chosen) => stage.go({ [`${this.name}.range`]: chosen }),
    );
  }

  /**
   * @param {Stage} stage
   * @param {Promise<SeriesAnswer[]>} both
   */
  show(stage, both) {
    const { chosen, go } = stage;
    const key = /** @type {const} */ (`${this.name}.label`);
    showChips(this.part(".chips"), chosen[key], (labels) => go({ [key]: labels }));
    whenAnswered(this.part(".facts"), both, (answers) =>
      this.draw(stage, answers[sides.indexOf(this)], Math.max(...answers.flatMap(stackedRates))),
    );
    whenAnswered(
      this.part("select"),
      askLabels(stage),
      ({ labels }) => this.fillMenu(stage, labels),
      () => {},
    );
  }
}

const sides = [new Side("before"), new Side("after")];

/** @param {Stage} stage */
export function diffParameters(stage) {
  const { chosen } = stage;
  const own = sides.flatMap(({ name }) => {
    const times = fixedTimes(periodOf(stage, chosen[`${name}.range`]));
    const entries = Object.entries({ ...times, label: chosen[`${name}.label`] });
    return entries.map(([key, value]) => [`${name}.${key}`, value]);
  });
  return { label: chosen.label, by: chosen.by, ...Object.fromEntries(own) };
}

/**
 * A function's own change, if that is real; else that of all below it.
 * @param {Changed} changed
 */
function changeOf({ self, total }) {
  const { before, after, is_noise: isNoise } = self.is_noise ? total : self;
  return { before, after, isNoise, isSelf: !self.is_noise, growth: after - before };
}

/**
 * @param {Stage} stage
 * @param {Changed} changed
 * @param {number} largest
 */
function rankedRow({ chosen, go }, changed, largest) {
  const { before, after, isSelf, growth } = changeOf(changed);
  const mark = () => go({ view: changeView(chosen.view, { search: changed.name, zoom: "" }) });
  const sameForBoth = { range: "", split_by: splitLabel(chosen["after.label"][0] ?? "").key };
  const follow = () =>
    go({ ...toFunction(chosen, changed), ...(sameForBoth.split_by && sameForBoth) });
  return rowOf(
    functionButton(changed, mark),
    faint(isSelf ? "in itself" : "in callees"),
    formatShare(before),
    formatShare(after),
    barCell(formatChange(growth), Math.abs(growth) / largest, growth > 0 ? "hotter" : "colder"),
    button({ class: "quiet live", "data-key": `cost ${changed.name}` }, follow, "Over time"),
  );
}

/**
 * Those that grew in themselves come first, then their callers, then those that shrank.
 * @param {Stage} stage
 * @param {DiffAnswer} answer
 */
function drawRanking(stage, { functions, before, after, noise_floor: floor }) {
  const real = functions.map((each) => ({ each, ...changeOf(each) })).filter((it) => !it.isNoise);
  real.sort(
    (a, b) =>
      +(b.growth > 0) - +(a.growth > 0) ||
      +b.isSelf - +a.isSelf ||
      Math.abs(b.growth) - Math.abs(a.growth),
  );
  const largest = Math.max(...real.map(({ growth }) => Math.abs(growth)));
  const rows = real.map(({ each }) => rankedRow(stage, each, largest));
  const samples = `${before.samples.toLocaleString("en")} and ${formatCount(after.samples, "samples")}`;
  byId("noise").textContent = `beyond noise, which is up to ${formatShare(floor)} with ${samples}`;
  const table = tableOf(["Function", "", "Before", "After", "Change", ""], rows);
  const none = element("p", { class: "faint" }, "No function changed by more than noise.");
  refill(byId("ranking"), rows.length ? table : none);
}

/** @param {Stage} stage */
function showCompareTools({ chosen, go }) {
  for (const [key, values] of /** @type {const} */ ([
    ["by", ["share", "time"]],
    ["layout", ["sides", "merged"]],
  ]))
    for (const value of values) {
      byId(`${key}-${value}`).ariaPressed = `${chosen[key] === value}`;
      byId(`${key}-${value}`).onclick = () => go({ [key]: value });
    }
  byId("swap").onclick = () =>
    go({
      "before.label": chosen["after.label"],
      "after.label": chosen["before.label"],
      "before.range": chosen["after.range"],
      "after.range": chosen["before.range"],
    });
}

/** @param {Stage} stage */
export function showCompare(stage) {
  const parameters = diffParameters(stage);
  const isMerged = stage.chosen.layout === "merged";
  const both = Promise.all(sides.map((side) => side.askSeries(stage)));
  for (const side of sides) side.show(stage, both);
  showCompareTools(stage);
  byId("noise").textContent = "";
  byId("report-before").hidden = isMerged;
  /** @type {Promise<DiffAnswer>} */
  const ranking = askJson("diff", { ...parameters, max: RANKED_MAX });
  whenAnswered(byId("ranking"), ranking, (answer) => drawRanking(stage, answer));
  whenAnswered(
    byId("pair"),
    askText("diff", { ...parameters, format: "html" }),
    (html) => {
      if (isMerged) sides[1].frame.show(html, stage, "Both sides in one flame graph");
      else
        for (const { frame, name } of sides) frame.show(html, stage, `The samples ${name}`, name);
    },
    // The ranking has the same to say.
    () => sides.forEach(({ name }) => byId(`report-${name}`).replaceChildren()),
  );
}
