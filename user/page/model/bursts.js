// What the strip points at unaided: a brief time in which a thread did one rare thing throughout,
// or in which a busy thread did nothing.

import { isContext } from "../data.js";
import { GAP_STEPS, visitSpans } from "./spans.js";

/** @import { Moments, Range } from "./moments.js" */
/** @import { Profile } from "./profile.js" */

/** @typedef {{ range: Range, lane: number, frame: number }} Burst A pause has the frame -1. */
/** @typedef {Burst & { surprise: number, length: number }} Candidate */

const BURSTS_MAX = 24;
/** From start to end. A thread that shares its CPU runs for only a part of that. */
const BURST_US_MIN = 10_000;
const BURST_SAMPLES_MIN = 2.5;
/** Of its thread's total. What takes more is a phase, and needs no pointer. */
const BURST_SHARE_MAX = 0.1;
/** Of its thread's total: what all calls of a rare function take together. */
const RARE_SHARE_MAX = 1 / 3;
/** Of a burst's own time, the least in which its thread is seen. */
const DENSITY_MIN = 0.1;
/** As a logarithm: chance gives a burst in fewer than one run in twenty. */
const SURPRISE_MARGIN = 3;
/** Of the greatest surprise. Lesser ones would only distract from it. */
const SURPRISE_SHARE_MIN = 0.2;
/** A function with more bursts than this each second always takes that long. */
const ROUTINE_PER_SECOND = 1;
/** What is this many times as long as the usual stands out. */
const OUTLIER_FACTOR = 2.5;
const PAUSES_MAX = 3;
/** A pause is measured against its thread's tenth longest. */
const USUAL_PAUSE_RANK = 10;
const BUSY_SHARE = 0.25;

/**
 * Marks the moments that can lie in a burst, which spares walking the stacks of all others. The
 * stacks of a call are a range, so two that have much weight between them share no rare call.
 * @param {Profile} profile
 * @param {Moments} moments
 * @param {Float64Array} laneTotals
 * @param {number} least The value of the smallest burst.
 */
function markStretches({ everything: { value: sums } }, moments, laneTotals, least) {
  const isMarked = new Uint8Array(moments.count);
  /** For each moment, the one before it in its stretch, or -1. */
  const previous = new Int32Array(moments.count);
  const latest = new Int32Array(laneTotals.length).fill(-1);
  const stretchValue = new Float64Array(laneTotals.length);
  const stretchStart = new Float64Array(laneTotals.length);
  for (let at = 0; at < moments.count; at++) {
    const stack = moments.stack[at];
    const lane = moments.lane[stack] + 1;
    const other = latest[lane] < 0 ? stack : moments.stack[latest[lane]];
    const between = sums[Math.max(stack, other) + 1] - sums[Math.min(stack, other)];
    const goesOn = between <= RARE_SHARE_MAX * laneTotals[lane];
    previous[at] = goesOn ? latest[lane] : -1;
    latest[lane] = at;
    stretchValue[lane] = (goesOn ? stretchValue[lane] : 0) + moments.value[at];
    if (previous[at] < 0) stretchStart[lane] = moments.time[at];
    const elapsed = moments.time[at] + moments.lengthOf(at) - stretchStart[lane];
    if (stretchValue[lane] < least || elapsed < BURST_US_MIN) continue;
    for (let back = at; back >= 0 && !isMarked[back]; back = previous[back]) isMarked[back] = 1;
  }
  return isMarked;
}

/**
 * Were samples independent, a call with the share p and N samples would have n of them in a row with
 * a chance of about N times p to the n - 1. The limit allows for trying every node.
 * @param {Profile} profile
 * @param {Moments} moments
 * @param {Float64Array} laneTotals
 */
function findCandidates(profile, moments, laneTotals) {
  const { stacks, frames, everything } = profile;
  const perStep = moments.step / moments.perValue;
  const least = BURST_SAMPLES_MIN * perStep;
  /** @type {Candidate[]} */
  const found = [];
  /** @type {import("./spans.js").OnSpan} */
  const consider = (node, start, end, value) => {
    if (value < least || end - start < BURST_US_MIN) return;
    const lane = moments.lane[stacks.from[node]];
    const length = value * moments.perValue;
    if (value > BURST_SHARE_MAX * laneTotals[lane + 1] || length < DENSITY_MIN * (end - start))
      return;
    const total = everything.value[stacks.to[node]] - everything.value[stacks.from[node]];
    if (total > RARE_SHARE_MAX * laneTotals[lane + 1]) return;
    const surprise = (1 - value / perStep) * Math.log(total / laneTotals[lane + 1]);
    const frame = stacks.frame[node];
    // A kernel frame says less than the call that led to it, or the mark that it ends in.
    const isTelling = !isContext(frames[frame]) && frames[frame].kind !== "kernel";
    if (isTelling && surprise > Math.log((total / perStep) * stacks.nodeCount) + SURPRISE_MARGIN)
      found.push({ range: [start, end], lane, frame, surprise, length });
  };
  const isMarked = markStretches(profile, moments, laneTotals, least);
  visitSpans(stacks, moments, (at) => isMarked[at] > 0, true, consider);
  // Of calls that are equal the outermost comes first, since the others are a part of it.
  return found.reverse().sort((a, b) => b.surprise - a.surprise || a.range[0] - b.range[0]);
}

/**
 * @param {Candidate[]} candidates
 * @param {Moments} moments
 */
function withoutRoutine(candidates, moments) {
  /** @type {Map<number, number[]>} */
  const lengths = new Map(candidates.map(({ frame }) => [frame, []]));
  for (const { frame, length } of candidates) lengths.get(frame)?.push(length);
  for (const list of lengths.values()) list.sort((a, b) => a - b);
  const often = 2 + (ROUTINE_PER_SECOND * moments.whole[1]) / 1e6;
  return candidates.filter(({ frame, length }) => {
    const list = lengths.get(frame) ?? [];
    return list.length <= often || length > OUTLIER_FACTOR * list[list.length >> 1];
  });
}

/**
 * Where only time on a CPU is sampled, a stall that blocks leaves only a gap.
 * @param {Moments} moments
 * @param {Float64Array} laneTotals
 * @returns {Burst[]}
 */
function findPauses(moments, laneTotals) {
  const busy = (BUSY_SHARE * moments.whole[1]) / moments.perValue;
  const lastSeen = new Float64Array(laneTotals.length).fill(Infinity);
  /** @type {Map<number, Range[]>} */
  const gaps = new Map(moments.lanes.map((lane) => [lane, []]));
  const least = Math.max(2 * BURST_US_MIN, GAP_STEPS * moments.step);
  for (let at = 0; at < moments.count; at++) {
    const lane = moments.lane[moments.stack[at]];
    const time = moments.time[at];
    if (time - lastSeen[lane + 1] > least / OUTLIER_FACTOR && laneTotals[lane + 1] > busy)
      gaps.get(lane)?.push([lastSeen[lane + 1] + 1, time]);
    lastSeen[lane + 1] = time;
  }
  /** @param {Range | undefined} range */
  const lengthOf = (range) => (range ? range[1] - range[0] : 0);
  return [...gaps]
    .flatMap(([lane, ranges]) => {
      ranges.sort((a, b) => lengthOf(b) - lengthOf(a));
      const limit = Math.max(least, OUTLIER_FACTOR * lengthOf(ranges.at(USUAL_PAUSE_RANK - 1)));
      return ranges
        .filter((range) => lengthOf(range) > limit)
        .map((range) => ({ range, lane, frame: -1 }));
    })
    .sort((a, b) => lengthOf(b.range) - lengthOf(a.range))
    .slice(0, PAUSES_MAX);
}

/**
 * The least likely first, and pauses last.
 * @param {Profile} profile
 * @param {Moments} moments
 */
export function findBursts(profile, moments) {
  const { stacks, frames, report } = profile;
  if (!moments.perValue) return [];
  /** By frame plus one. */
  const laneTotals = new Float64Array(frames.length + 1);
  moments.lane.forEach((lane, stack) => (laneTotals[lane + 1] += stacks.value[stack]));
  const candidates = withoutRoutine(findCandidates(profile, moments, laneTotals), moments);
  const wanted = [
    ...candidates.filter(({ surprise }) => surprise >= SURPRISE_SHARE_MIN * candidates[0].surprise),
    ...(report.run.type === "cpu" ? findPauses(moments, laneTotals) : []),
  ];
  /** @type {Burst[]} */
  const bursts = [];
  for (const burst of wanted) {
    const [start, end] = burst.range;
    if (bursts.every(({ range }) => range[1] <= start || range[0] >= end)) bursts.push(burst);
    if (bursts.length === BURSTS_MAX) break;
  }
  return bursts;
}
