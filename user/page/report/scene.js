// Works out what a state shows. Each part is made anew only when something that it needs changes.

import { frameKey, isContext } from "../data.js";
import { applyFilters, filterWeights } from "./filters.js";
import { Palette } from "../palette.js";
import { Search } from "../model/search.js";
import { parseRange } from "./state.js";
import { Tree } from "../model/tree.js";

/** @import { Subject } from "../chart.js" */
/** @import { Frame } from "../data.js" */
/** @import { Choice } from "../model/moments.js" */
/** @import { Profile } from "../model/profile.js" */
/** @import { State } from "./state.js" */
/** @import { TreeOptions } from "../model/tree.js" */
/** @import { Weights } from "../model/weights.js" */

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
 * @param {number | undefined} lane
 * @param {string[]} choices
 * @returns {Subject | undefined}
 */
function makeSubject(profile, palette, lane, ...[process, thread, search, window]) {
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
    lane,
    isKept: holds(weights),
    isMatch: search ? holds(new Search(search, weights, thread === "*").weights) : undefined,
  };
}

/**
 * @param {Profile} profile
 * @param {string} when
 * @param {string} laneName
 * @returns {Choice | null}
 */
function makeChoice({ moments, frames }, when, laneName) {
  const range = parseRange(when);
  if (!range || !moments) return null;
  return { range, lane: moments.lanes.find((lane) => frames[lane]?.name === laneName) };
}

/** @type {(profile: Profile, choice: Choice | null, compare: string, side: string) => Profile} */
function makePart(profile, choice, compare, side) {
  const part = profile.during(choice, Boolean(compare));
  return side === "wakers" && profile.stacks.marks.length ? part.ofWakers() : part;
}

/** @type {(...inputs: ConstructorParameters<typeof Tree>) => Tree} */
const makeTree = (...inputs) => new Tree(...inputs);
/** @type {(...inputs: ConstructorParameters<typeof Search>) => Search} */
const makeSearch = (...inputs) => new Search(...inputs);

const parts = {
  choice: remembering(makeChoice),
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
  const choice = parts.choice(whole, state.range, state.lane);
  const profile = parts.part(whole, choice, state.compare, state.side);
  const showsThreads = state.thread === "*";
  const weights = parts.weights(profile, state.process, state.thread);
  const options = parts.options(weights, state.width, showsThreads, state.order === "name");
  const frame = state.view === "function" ? parts.function(profile, state.function) : profile.all;
  const theme = state.theme || (prefersDark.matches ? "dark" : "light");
  const isInverted = state.view === "inverted";
  const palette = parts.palette(profile.frames, theme);
  const { process, thread, search, window } = state;
  const charted = window ? choice?.lane : undefined;
  return {
    profile,
    time: parts.subject(whole, palette, charted, process, thread, search, window),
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
