// All that the user has chosen. It is kept in the address, so that links, Back and reload work: the
// query has the explorer's part, and the fragment has the flame graph's, as in a report. Times there
// are always fixed, so a link shows everyone the same.

import { SERVICE_KEY, splitLabel } from "./answers.js";

/** @import { Period } from "./times.js" */

/** The keys are those of the query, so saved links depend on them. */
const SINGLE_DEFAULTS = {
  tab: "explore",
  since: "",
  until: "",
  /** The chosen part of the chart, as "FROM-TO"; so are the two of a comparison. */
  range: "",
  split_by: SERVICE_KEY,
  function: "",
  words: "",
  "before.range": "",
  "after.range": "",
  by: "share",
  layout: "sides",
};
const LIST_KEYS = /** @type {const} */ (["label", "group_by", "before.label", "after.label"]);

/**
 * `last` is the `since` that was asked for, such as "1h", from which Refresh starts again.
 * @typedef {typeof SINGLE_DEFAULTS & Record<(typeof LIST_KEYS)[number], string[]>
 *   & { view: string, last: string | null }} Chosen
 *
 * What each part of the page is given to draw itself, and to change the choice.
 * @typedef {object} Stage
 * @property {Chosen} chosen
 * @property {import("./answers.js").RangeAnswer} window The time that fills the charts.
 * @property {(change: Partial<Chosen>) => void} go
 * @property {string} theme
 */

/** @param {string} address A query, and perhaps a fragment. */
export function parseChosen(address) {
  const [query, view = ""] = address.split("#");
  const given = new URLSearchParams(query);
  const singles = Object.entries(SINGLE_DEFAULTS).map(([key, usual]) => [
    key,
    given.get(key) || usual,
  ]);
  const lists = LIST_KEYS.map((key) => [key, given.getAll(key).filter(Boolean)]);
  return /** @type {Chosen} */ ({
    ...Object.fromEntries([...singles, ...lists]),
    view,
    last: null,
  });
}

/** @param {Chosen} chosen */
export function addressOf(chosen) {
  const query = new URLSearchParams();
  for (const [key, usual] of Object.entries(SINGLE_DEFAULTS)) {
    const value = chosen[/** @type {keyof typeof SINGLE_DEFAULTS} */ (key)];
    if (value !== usual) query.set(key, value);
  }
  for (const key of LIST_KEYS) for (const value of chosen[key]) query.append(key, value);
  return `?${String(query).replaceAll("%40", "@")}${chosen.view && "#"}${chosen.view}`;
}

/**
 * @param {string} view
 * @param {Record<string, string>} change An empty value removes its key.
 */
export function changeView(view, change) {
  const keys = new URLSearchParams(view);
  for (const [key, value] of Object.entries(change))
    if (value) keys.set(key, value);
    else keys.delete(key);
  return String(keys);
}

/**
 * The flame graph's choice of a process or a part of the time means nothing among other samples.
 * Its zoom is kept while only the time changes.
 * @param {Chosen} old
 * @param {Partial<Chosen>} change
 * @returns {Chosen}
 */
export function applyChange(old, change) {
  const chosen = { ...old, ...change };
  /** @param {(keyof Chosen)[]} keys */
  const differs = (...keys) => keys.some((key) => `${chosen[key]}` !== `${old[key]}`);
  const hasOtherLabels = differs(...LIST_KEYS, "tab");
  if (hasOtherLabels || differs("since", "until", "range", "before.range", "after.range"))
    chosen.view = changeView(chosen.view, {
      ...{ process: "", thread: "", range: "", window: "", compare: "" },
      ...(hasOtherLabels && { zoom: "", callers: "" }),
    });
  return chosen;
}

/**
 * @param {string} text
 * @returns {Period | null}
 */
export function parsePeriod(text) {
  const [since, until] = text.split("-").map(Number);
  return since > 0 && since < until && Number.isFinite(until) ? [since, until] : null;
}

/**
 * The chosen part of the window, or else all of it.
 * @param {Stage} stage
 * @returns {Period}
 */
export function periodOf({ window, chosen }, range = chosen.range) {
  return parsePeriod(range) ?? [window.since, window.until];
}

/** @param {Period} period */
export function fixedTimes([since, until]) {
  return { since: `@${since}`, until: `@${until}` };
}

/**
 * A change to another window, in which no part is chosen.
 * @param {{ since: string, until: string }} times
 */
export function toWindow(times) {
  return { ...times, last: null, range: "", "before.range": "", "after.range": "" };
}

/**
 * @param {string[]} labels
 * @param {string} key
 */
export function withoutKey(labels, key) {
  return labels.filter((label) => splitLabel(label).key !== key);
}
