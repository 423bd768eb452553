// Calls as they lasted: runs of a thread's moments whose stacks all pass through one node. They are
// the boxes of a flame chart, and the unlikely ones are the run's bursts.

import { isContext } from "./data.js";

/** @import { Moments, Range } from "./moments.js" */
/** @import { Profile } from "./profile.js" */

/** @typedef {{ node: number, range: Range, surprise: number }} Burst */
/** @typedef {(node: number, start: number, end: number, value: number) => void} OnSpan */

const BURSTS_MAX = 24;
/** A burst is this much less likely, as a logarithm, than anything that chance would give. */
const SURPRISE_MARGIN = 12;
/** Of the run. What lasts longer is a phase, and needs no pointer. */
const BURST_SHARE_MAX = 0.05;

/**
 * Calls `onSpan` for each span of the wanted moments, inner ones first.
 * @param {Profile} profile
 * @param {Moments} moments
 * @param {(moment: number) => boolean} isWanted
 * @param {number} gap A longer time without a moment ends a thread's spans.
 * @param {OnSpan} onSpan
 */
export function visitSpans({ stacks }, moments, isWanted, gap, onSpan) {
  // Threads share only the nodes above their own, and those are not followed.
  const startedAt = new Float64Array(stacks.nodeCount);
  const valueBefore = new Float64Array(stacks.nodeCount);
  /** @type {Map<number, { leaf: number, top: number, end: number, value: number }>} */
  const lanes = new Map();
  /** @type {(lane: NonNullable<ReturnType<typeof lanes.get>>, stack: number, end: number) => void} */
  const close = (lane, stack, end) => {
    for (let node; (node = lane.leaf) !== lane.top; lane.leaf = stacks.parent[node]) {
      if (stack >= stacks.from[node] && stack < stacks.to[node]) break;
      onSpan(node, startedAt[node], end, lane.value - valueBefore[node]);
    }
  };

  for (let at = 0; at < moments.count; at++) {
    if (!isWanted(at)) continue;
    const [stack, time] = [moments.stack[at], moments.time[at]];
    let lane = lanes.get(moments.lane[stack]);
    if (lane && (stack < stacks.from[lane.top] || stack >= stacks.to[lane.top]))
      close(lane, -1, lane.end);
    if (!lane || lane.leaf === lane.top) {
      let top = stacks.leaf[stack];
      while (top > 0 && stacks.frame[top] !== moments.lane[stack]) top = stacks.parent[top];
      lanes.set(moments.lane[stack], (lane = { leaf: top, top, end: time, value: 0 }));
    }
    const hasGap = time > lane.end + gap;
    close(lane, hasGap ? -1 : stack, hasGap ? lane.end : time);
    for (let node = stacks.leaf[stack]; node !== lane.leaf; node = stacks.parent[node]) {
      startedAt[node] = time;
      valueBefore[node] = lane.value;
    }
    lane.leaf = stacks.leaf[stack];
    lane.end = Math.max(lane.end, time + (moments.duration[at] || moments.step));
    lane.value += moments.value[at];
  }
  for (const lane of lanes.values()) close(lane, -1, lane.end);
}

/**
 * Brief times in which a thread did one rare thing throughout, the least likely first. Were samples
 * independent, N in a row would fall in a call with the share p with a chance of p to the N - 1.
 * @param {Profile} profile
 * @param {Moments} moments
 */
export function findBursts(profile, moments) {
  const { stacks, frames, everything } = profile;
  const laneTotal = new Float64Array(frames.length);
  moments.lane.forEach((lane, stack) => (laneTotal[lane] += stacks.value[stack]));
  const perStep = moments.value[moments.state.indexOf(0)] || moments.step;
  const least = Math.log(moments.count) + SURPRISE_MARGIN;
  /** @type {Burst[]} */
  const found = [];

  visitSpans(
    profile,
    moments,
    () => true,
    Infinity,
    (node, start, end, value) => {
      if (value <= 2 * perStep || end - start > BURST_SHARE_MAX * moments.whole[1]) return;
      const total = everything.value[stacks.to[node]] - everything.value[stacks.from[node]];
      const share = total / laneTotal[moments.lane[stacks.from[node]]];
      const surprise = (1 - value / perStep) * Math.log(share);
      const frame = frames[stacks.frame[node]];
      // A kernel frame says less than the call that led to it, or the mark that it ends in.
      if (surprise > least && !isContext(frame) && frame.kind !== "kernel")
        found.push({ node, range: [start, end], surprise });
    },
  );
  /** @type {Burst[]} */
  const bursts = [];
  for (const burst of found.sort((a, b) => b.surprise - a.surprise || a.node - b.node)) {
    const [start, end] = burst.range;
    if (bursts.every(({ range }) => range[1] <= start || range[0] >= end)) bursts.push(burst);
    if (bursts.length === BURSTS_MAX) break;
  }
  return bursts;
}
