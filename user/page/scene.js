// Works out what a state shows. Each part is made anew only when something that it needs changes.

import { frameKey, isContext } from "./data.js";
import { applyFilters } from "./filters.js";
import { Palette } from "./palette.js";
import { Search } from "./search.js";
import { Tree } from "./tree.js";

/** @import { Profile } from "./profile.js" */
/** @import { State } from "./state.js" */
/** @import { TreeOptions } from "./tree.js" */
/** @import { Weights } from "./weights.js" */

/**
 * @template {unknown[]} Inputs
 * @template Result
 * @param {(...inputs: Inputs) => Result} make
 * @returns {(...inputs: Inputs) => Result} The same, but it remembers its last result.
 */
function remembering(make) {
  /** @type {{ inputs: Inputs, result: Result } | undefined} */
  let last;
  return (...inputs) => {
    if (!last || last.inputs.some((input, index) => input !== inputs[index]))
      last = { inputs, result: make(...inputs) };
    return last.result;
  };
}

/**
 * In a comparison a frame is as wide as its two shares together, so code that is gone shows too.
 * @param {Weights} weights
 * @param {string} width
 * @param {boolean} showsThreads
 * @param {boolean} byName
 * @returns {TreeOptions}
 */
function makeOptions(weights, width, showsThreads, byName) {
  /** @type {TreeOptions["sizeOf"]} */
  let sizeOf = (amount) => weights.share(amount) + weights.shareBefore(amount);
  if (!weights.profile.report.before || width === "after") sizeOf = (amount) => amount.value;
  else if (width === "before") sizeOf = (amount) => amount.before;
  return { weights, sizeOf, showsThreads, byName };
}

/**
 * @param {Profile} profile
 * @param {string} key
 */
function findFunction({ frames, all }, key) {
  const named = frames.filter((frame, number) => number !== all && frameKey(frame) === key);
  return (named.find((frame) => !isContext(frame)) ?? named[0] ?? frames[all]).function;
}

/**
 * @param {Profile} profile
 * @param {string} theme
 */
function applyTheme({ frames }, theme) {
  document.documentElement.dataset.theme = theme;
  return new Palette(frames);
}

/** @type {(...inputs: ConstructorParameters<typeof Tree>) => Tree} */
const makeTree = (...inputs) => new Tree(...inputs);
/** @type {(...inputs: ConstructorParameters<typeof Search>) => Search} */
const makeSearch = (...inputs) => new Search(...inputs);

const parts = {
  weights: remembering(applyFilters),
  options: remembering(makeOptions),
  function: remembering(findFunction),
  palette: remembering(applyTheme),
  search: remembering(makeSearch),
  callees: remembering(makeTree),
  callers: remembering(makeTree),
};

export const prefersDark = matchMedia("(prefers-color-scheme: dark)");

/**
 * @param {Profile} profile
 * @param {State} state
 */
export function sceneOf(profile, state) {
  const showsThreads = state.thread === "*";
  const weights = parts.weights(profile, state.process, state.thread);
  const options = parts.options(weights, state.width, showsThreads, state.order === "name");
  const frame = state.view === "function" ? parts.function(profile, state.function) : profile.all;
  const theme = state.theme || (prefersDark.matches ? "dark" : "light");
  const isInverted = state.view === "inverted";
  return {
    weights,
    theme,
    tree: (isInverted ? parts.callers : parts.callees)(frame, isInverted, options),
    callers: frame === profile.all ? null : parts.callers(frame, true, options),
    look: {
      palette: parts.palette(profile, theme),
      showsAmounts: state.numbers === "amounts",
      search: state.search ? parts.search(state.search, weights, showsThreads) : null,
    },
  };
}
