// All that the user has chosen, kept in the URL's fragment so that links, Back and reload work.

/** @import { Page } from "../data.js" */
/** @import { Range } from "../model/moments.js" */

/**
 * How a profile opens. The keys are those of the fragment, so saved links depend on them.
 * @param {Page} page
 */
export const defaultsOf = ({ types: [first], inverted, threads }) => ({
  /** The sample type. */
  type: first.run.type,
  /** "wakers" counts waits with the code that ended them. */
  side: "",
  /** "flame", "inverted", or "function" for callers and callees. */
  view: inverted ? "inverted" : "flame",
  function: "",
  search: "",
  process: "",
  /** A thread's name; "" for all merged, or "*" for all, each under a frame of its own. */
  thread: threads ? "*" : "",
  runtime: first.hidesRuntime ? "hidden" : "shown",
  /** A part of the run, as rangeText() writes it; "" for all. So is the time that fills the width. */
  range: "",
  window: "",
  /** The only thread whose part of the range is shown. Unlike `thread`, it leaves the charts whole. */
  lane: "",
  /** "rest" compares the range with the other time. */
  compare: "",
  /** What is under the strip of time: "threads", "heat" or "". */
  time: "",
  order: "size",
  numbers: "shares",
  width: "",
  table: innerWidth > 800 ? "shown" : "hidden",
  lines: "shown",
  sort: "self",
  theme: "",
});

/** @typedef {ReturnType<typeof defaultsOf>} Defaults */
/** @typedef {Defaults & { zoom: string[], callers: string[] }} State */

/** What Back leaves as it is, since changing it makes no step. */
const SETTINGS = /** @type {const} */ ([
  "search",
  "order",
  "numbers",
  "width",
  "table",
  "lines",
  "sort",
  "theme",
  "time",
]);

/** In the explorer, the frame that holds the page has the state, and its owner keeps the history. */
const owner = /** @type {HTMLElement | null} */ (frameElement?.closest("[data-view]") ?? null);

/**
 * "12.1-12.15", in seconds.
 * @param {Range | null} range
 */
export function rangeText(range) {
  if (!range) return "";
  const [from, to] = range.map(Math.round);
  return `${from / 1e6}-${Math.max(from + 1, to) / 1e6}`;
}

/**
 * @param {string} text
 * @returns {Range | null}
 */
export function parseRange(text) {
  const [from, to] = text.split("-").map((end) => Math.round(1e6 * Number(end)));
  return from < to && Number.isFinite(to) ? [from, to] : null;
}

/**
 * The state that Back or Forward has led to.
 * @param {Defaults} defaults
 * @param {State} left
 */
export function stateAfterStep(defaults, left) {
  const state = readState(defaults);
  for (const key of SETTINGS) state[key] = left[key];
  return state;
}

/**
 * @param {Defaults} defaults
 * @returns {State}
 */
export function readState(defaults) {
  const given = new URLSearchParams(owner?.dataset.view ?? location.hash.slice(1));
  const state = { ...defaults, zoom: given.getAll("zoom"), callers: given.getAll("callers") };
  for (const key of /** @type {(keyof Defaults)[]} */ (Object.keys(defaults)))
    state[key] = given.get(key) ?? state[key];
  return state;
}

/**
 * @param {State} state
 * @param {Defaults} defaults
 * @param {boolean} isStep Whether Back should return to the state before.
 */
export function writeState(state, defaults, isStep) {
  const fragment = new URLSearchParams();
  for (const [key, value] of Object.entries(state)) {
    if (Array.isArray(value)) value.forEach((item) => fragment.append(key, item));
    else if (value !== defaults[/** @type {keyof Defaults} */ (key)]) fragment.set(key, value);
  }
  if (owner) {
    owner.dataset.view = String(fragment);
    owner.dispatchEvent(new CustomEvent("view", { detail: isStep }));
    return;
  }
  const isSame = String(fragment) === location.hash.slice(1);
  try {
    // The mark tells the page's own steps from a link that is pasted into the address bar.
    if (!history.state) history.replaceState(true, "");
    if (!isSame) history[isStep ? "pushState" : "replaceState"](true, "", `#${fragment}`);
  } catch {
    // A sandboxed frame has no history, and the page works without it.
  }
}
