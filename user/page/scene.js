// Works out what a state shows. Each part is made anew only when something that it needs changes.

import { frameKey, isContext } from "./data.js";
import { applyFilters, filterWeights } from "./filters.js";
import { Palette } from "./palette.js";
import { Search } from "./search.js";
import { parseRange } from "./state.js";
import { Tree } from "./tree.js";

/** @import { Subject } from "./chart.js" */
/** @import { Frame } from "./data.js" */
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
 * @param {Frame[]} frames
 * @param {string} theme
 */
function applyTheme(frames, theme) {
  document.documentElement.dataset.theme = theme;
  return new Palette(frames);
}

/**
 * What the charts of time show: the whole run, under all choices but that of a range.
 * @param {Profile} profile
 * @param {Palette} palette
 * @param {string[]} choices
 * @returns {Subject | undefined}
 */
function makeSubject(profile, palette, ...[process, thread, search, window]) {
  const { moments } = profile;
  if (!moments) return undefined;
  const weights = filterWeights(profile, process, thread);
  /** @type {(of: Weights) => (stack: number) => boolean} */
  const holds =
    ({ value }) =>
    (stack) =>
      value[stack + 1] > value[stack];
  return {
    profile,
    moments,
    palette,
    window: parseRange(window) ?? moments.whole,
    isKept: holds(weights),
    isMatch: search ? holds(new Search(search, weights, thread === "*").weights) : undefined,
  };
}

/** @type {(profile: Profile, range: string, compare: string) => Profile} */
const makePart = (profile, range, compare) => profile.during(parseRange(range), Boolean(compare));
/** @type {(...inputs: ConstructorParameters<typeof Tree>) => Tree} */
const makeTree = (...inputs) => new Tree(...inputs);
/** @type {(...inputs: ConstructorParameters<typeof Search>) => Search} */
const makeSearch = (...inputs) => new Search(...inputs);

const parts = {
  part: remembering(makePart),
  subject: remembering(makeSubject),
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
 * @param {Profile} whole
 * @param {State} state
 */
export function sceneOf(whole, state) {
  const profile = parts.part(whole, state.range, state.compare);
  const showsThreads = state.thread === "*";
  const weights = parts.weights(profile, state.process, state.thread);
  const options = parts.options(weights, state.width, showsThreads, state.order === "name");
  const frame = state.view === "function" ? parts.function(profile, state.function) : profile.all;
  const theme = state.theme || (prefersDark.matches ? "dark" : "light");
  const isInverted = state.view === "inverted";
  const palette = parts.palette(profile.frames, theme);
  return {
    profile,
    time: parts.subject(whole, palette, state.process, state.thread, state.search, state.window),
    weights,
    theme,
    tree: (isInverted ? parts.callers : parts.callees)(frame, isInverted, options),
    callers: frame === profile.all ? null : parts.callers(frame, true, options),
    look: {
      palette,
      showsAmounts: state.numbers === "amounts",
      search: state.search ? parts.search(state.search, weights, showsThreads) : null,
    },
  };
}
