// The labels that the shown samples have, with their values: a click narrows, splits or compares.

import { SERVICE_KEY, TYPE_KEY } from "./answers.js";
import { askJson } from "./api.js";
import { fixedTimes, periodOf, withoutKey } from "./choice.js";
import { byId, controlById, element, faint } from "../dom.js";
import { button, refill, whenAnswered } from "./panel.js";
import { formatShare } from "../units.js";

/** @import { Label, LabelsAnswer, SeriesAnswer } from "./answers.js" */
/** @import { Stage } from "./choice.js" */

/** kprof's own labels, from the widest to the narrowest. "*" stands for the operator's. */
const KEY_ORDER = [
  ...[SERVICE_KEY, "*", "host", "namespace", "workload", "container", "pod", "process"],
  ...["state", "file", "thread", "cgroup", "container_id", "pod_uid", "pid", "tid", "one_in"],
];
const VALUES_FOLDED = 5;
const BY_VERSION = new Intl.Collator("en", { numeric: true });

/** @type {Set<string>} Keys whose values are all listed. */
const unfolded = new Set();

/** @param {Label} label */
function rankOf({ key }) {
  return KEY_ORDER.indexOf(KEY_ORDER.includes(key) ? key : "*");
}

/**
 * The types of profile that there are, as the server prefers them: cpu, and then by name.
 * @param {LabelsAnswer} answer
 */
function typesOf({ labels }) {
  const types = labels.find(({ key }) => key === TYPE_KEY)?.values ?? [];
  return types.sort(
    (a, b) => +(b.value === "cpu") - +(a.value === "cpu") || (a.value < b.value ? -1 : 1),
  );
}

/**
 * The labels of the chosen samples, those that tell samples apart first; and how many samples.
 * Of several types, only the one that is shown counts.
 * @param {Stage} stage
 */
export async function askLabels(stage, match = "") {
  const { tab, range, label } = stage.chosen;
  const all = { ...fixedTimes(periodOf(stage, tab === "compare" ? "" : range)), label };
  const types = typesOf(await askJson("labels", all));
  const samples = types[0]?.samples ?? 0;
  const ofOneType = types.length > 1 && [
    ...withoutKey(label, TYPE_KEY),
    `${TYPE_KEY}=${types[0].value}`,
  ];
  /** @type {LabelsAnswer} */
  const { labels } = await askJson("labels", { ...all, label: ofOneType || label, match });
  const others = labels.filter(({ key, values }) => key !== TYPE_KEY && values.length);
  others.sort((a, b) => +(b.values.length > 1) - +(a.values.length > 1) || rankOf(a) - rankOf(b));
  return { labels: others, types, samples };
}

/**
 * The two largest values of a series, with the earlier first: by when they ran, or else by name.
 * @param {SeriesAnswer} answer
 */
export function twoLargest({ series }) {
  const two = series.filter(({ value }) => value).slice(0, 2);
  const middles = two.map(
    ({ points, total }) =>
      points.reduce((sum, weight, at) => sum + weight * at, 0) / total / points.length,
  );
  const values = two.map(({ value }) => value ?? "");
  if (values.length < 2) return null;
  if (Math.abs(middles[0] - middles[1]) < 0.15) return values.sort(BY_VERSION.compare);
  return middles[0] < middles[1] ? values : values.reverse();
}

/**
 * @param {Stage} stage
 * @param {string} key
 * @param {string[]} values
 */
export function compareValues({ chosen, go }, key, [before, after]) {
  go({
    tab: "compare",
    label: withoutKey(chosen.label, key),
    "before.label": [`${key}=${before}`],
    "after.label": [`${key}=${after}`],
    "before.range": "",
    "after.range": "",
  });
}

/**
 * @param {Stage} stage
 * @param {Label} label
 */
async function compareByKey(stage, { key, values }) {
  const times = { ...fixedTimes(periodOf(stage, "")), step: stage.window.step };
  /** @type {SeriesAnswer | null} */
  const answer = await askJson("series", { ...times, label: stage.chosen.label, split_by: key })
    // The comparison itself will tell what is wrong.
    .catch(() => null);
  compareValues(stage, key, (answer && twoLargest(answer)) ?? values.map(({ value }) => value));
}

/**
 * @param {Stage} stage
 * @param {Label} label
 */
function facetHeading(stage, label) {
  const { key, values, has_more: hasMore } = label;
  const count = values.length > 1 ? [faint(` ${values.length}${hasMore ? "+" : ""}`)] : [];
  /** @type {(name: string, act: () => void) => HTMLElement} */
  const tool = (name, act) =>
    button(
      { class: "live", "data-key": `${name} ${key}`, "aria-label": `${name} ${key}` },
      act,
      name,
    );
  const tab = stage.chosen.tab === "compare" ? "explore" : stage.chosen.tab;
  const tools = [
    tool("Split", () => stage.go({ split_by: key, tab })),
    tool("Compare", () => compareByKey(stage, label)),
  ];
  const heading = element("h3", {}, key, ...count);
  return element("div", { class: "row" }, heading, ...(values.length > 1 ? tools : []));
}

/**
 * @param {Stage} stage
 * @param {Label} label
 * @param {number} allSamples
 */
function facetOf(stage, label, allSamples) {
  const { key, values } = label;
  const { chosen, go } = stage;
  const isWhole = unfolded.has(key) || values.length <= VALUES_FOLDED + 1;
  const items = values.slice(0, isWhole ? undefined : VALUES_FOLDED).map(({ value, samples }) => {
    const text = `${key}=${value}`;
    const isChosen = chosen.label.includes(text);
    const share = samples / allSamples;
    return button(
      {
        class: "value bar",
        "data-key": text,
        "aria-pressed": `${isChosen}`,
        style: `--share: ${100 * Math.min(1, share)}%`,
      },
      () => {
        const others = chosen.label.filter((other) => other !== text);
        go({ label: isChosen ? others : [...others, text] });
      },
      element("span", {}, value),
      faint(formatShare(Math.min(1, share))),
    );
  });
  if (!isWhole) {
    const unfold = () => unfolded.add(key) && showFacets(stage);
    const next = { class: "value faint", "data-key": `${key}=${values[VALUES_FOLDED].value}` };
    items.push(button(next, unfold, `${values.length - VALUES_FOLDED} more`));
  }
  const rest = isWhole && label.has_more ? [faint("The search above finds the rest.")] : [];
  return element("div", { class: "facet" }, facetHeading(stage, label), ...items, ...rest);
}

/** @param {Stage} stage */
export function showFacets(stage) {
  const holder = byId("facet-list");
  const match = controlById("facet-search").value.trim();
  whenAnswered(holder, askLabels(stage, match), ({ samples, labels }) => {
    const facets = labels.map((label) => facetOf(stage, label, samples));
    const none = match ? "No label or value has that in it." : "No samples, so no labels.";
    refill(holder, ...(facets.length ? facets : [faint(none)]));
  });
}
