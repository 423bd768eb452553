// Works out what a state shows. Each part is made anew only when something that it needs changes.

import { ALL, frameKey, frames, isContext, report } from "./data.js";
import { applyFilters } from "./filters.js";
import { Palette } from "./palette.js";
import { Search } from "./search.js";
import { Tree } from "./tree.js";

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
  if (!report.before || width === "after") sizeOf = (amount) => amount.value;
  else if (width === "before") sizeOf = (amount) => amount.before;
  return { weights, sizeOf, showsThreads, byName };
}

/** @param {string} key */
function findFunction(key) {
  const named = [...frames.keys()].filter((frame) => frame !== ALL && frameKey(frame) === key);
  return frames[named.find((frame) => !isContext(frame)) ?? named[0] ?? ALL].function;
}

/** @param {string} theme */
function applyTheme(theme) {
  document.documentElement.dataset.theme = theme;
  return new Palette();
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

/** @param {State} state */
export function sceneOf(state) {
  const showsThreads = state.thread === "*";
  const weights = parts.weights(state.process, state.thread);
  const options = parts.options(weights, state.width, showsThreads, state.order === "name");
  const frame = state.view === "function" ? parts.function(state.function) : ALL;
  const theme = state.theme || (prefersDark.matches ? "dark" : "light");
  const isInverted = state.view === "inverted";
  return {
    weights,
    theme,
    tree: (isInverted ? parts.callers : parts.callees)(frame, isInverted, options),
    callers: frame === ALL ? null : parts.callers(frame, true, options),
    look: {
      palette: parts.palette(theme),
      showsAmounts: state.numbers === "amounts",
      search: state.search ? parts.search(state.search, weights, showsThreads) : null,
    },
  };
}
