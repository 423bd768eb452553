// All that the user has chosen, kept in the URL's fragment so that links, Back and reload work.

/** @import { Profile } from "./profile.js" */

/**
 * How a profile opens. The keys are those of the fragment, so saved links depend on them.
 * @param {Profile} profile
 */
export const defaultsOf = ({ report }) => ({
  /** "flame", "inverted", or "function" for callers and callees. */
  view: report.inverted ? "inverted" : "flame",
  function: "",
  search: "",
  process: "",
  /** A thread's name; "" for all merged, or "*" for all, each under a frame of its own. */
  thread: report.threads ? "*" : "",
  runtime: report.hidesRuntime ? "hidden" : "shown",
  order: "size",
  numbers: "shares",
  width: "",
  table: innerWidth > 800 ? "shown" : "hidden",
  sort: "self",
  theme: "",
});

/** @typedef {ReturnType<typeof defaultsOf>} Defaults */
/** @typedef {Defaults & { zoom: string[], callers: string[] }} State */

/**
 * @param {Defaults} defaults
 * @returns {State}
 */
export function readState(defaults) {
  const given = new URLSearchParams(location.hash.slice(1));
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
  if (String(fragment) === location.hash.slice(1)) return;
  try {
    history[isStep ? "pushState" : "replaceState"](null, "", `#${fragment}`);
  } catch {
    // A sandboxed frame has no history, and the page works without it.
  }
}
