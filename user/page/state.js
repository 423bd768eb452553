// All that the user has chosen, kept in the URL's fragment so that links, Back and reload work.

import { report } from "./data.js";

/** The keys are those of the fragment, so saved links depend on them. */
const DEFAULTS = {
  /** "flame", "inverted", or "function" for callers and callees. */
  view: report.inverted ? "inverted" : "flame",
  function: "",
  search: "",
  process: "",
  /** A thread's name; "" for all merged, or "*" for all, each under a frame of its own. */
  thread: report.threads ? "*" : "",
  order: "size",
  numbers: "shares",
  width: "",
  table: innerWidth > 800 ? "shown" : "hidden",
  sort: "self",
  theme: "",
};

/** @typedef {typeof DEFAULTS & { zoom: string[], callers: string[] }} State */

/** @returns {State} */
export function readState() {
  const given = new URLSearchParams(location.hash.slice(1));
  const state = { ...DEFAULTS, zoom: given.getAll("zoom"), callers: given.getAll("callers") };
  for (const key of /** @type {(keyof typeof DEFAULTS)[]} */ (Object.keys(DEFAULTS)))
    state[key] = given.get(key) ?? state[key];
  return state;
}

/**
 * @param {State} state
 * @param {boolean} isStep Whether Back should return to the state before.
 */
export function writeState(state, isStep) {
  const fragment = new URLSearchParams();
  for (const [key, value] of Object.entries(state)) {
    if (Array.isArray(value)) value.forEach((item) => fragment.append(key, item));
    else if (value !== DEFAULTS[/** @type {keyof typeof DEFAULTS} */ (key)])
      fragment.set(key, value);
  }
  if (String(fragment) === location.hash.slice(1)) return;
  try {
    history[isStep ? "pushState" : "replaceState"](null, "", `#${fragment}`);
  } catch {
    // A sandboxed frame has no history, and the page works without it.
  }
}
