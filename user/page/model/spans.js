// Calls as they lasted: runs of a thread's moments whose stacks all pass through one node. They are
// the boxes of a flame chart, and the unlikely ones are the run's bursts.

import { RUNNING } from "./moments.js";

/** @import { Moments } from "./moments.js" */
/** @import { Stacks } from "./stacks.js" */

/**
 * @typedef {(node: number, start: number, end: number, value: number, waiting: number) => void} OnSpan
 * @typedef {{ leaf: number, top: number, end: number, value: number, waiting: number }} OpenCalls
 *   Those of one lane, from `leaf` up to the lane's own node. The sums are of all its moments so far.
 */

/** A thread that was not seen for this many steps did something else meanwhile. */
export const GAP_STEPS = 4;

/**
 * Calls `onSpan` for each span of the wanted moments, inner ones first. Any other moment ends its
 * thread's spans. A waker's frames are no calls of the thread that waited, and make none.
 * @param {Stacks} stacks
 * @param {Moments} moments
 * @param {(moment: number) => boolean} isWanted
 * @param {boolean} bridgesGaps Whether a call goes on through a time in which its thread is not seen.
 * @param {OnSpan} onSpan
 */
export function visitSpans(stacks, moments, isWanted, bridgesGaps, onSpan) {
  const { parent, from, to, ownLeaf } = stacks;
  // Threads share only the nodes above their own, and those are not followed.
  const [startedAt, valueBefore, waitingBefore] = [0, 1, 2].map(
    () => new Float64Array(stacks.nodeCount),
  );
  /** @type {(OpenCalls | undefined)[]} By frame plus one. */
  const lanes = new Array(moments.lanes.reduce((a, b) => Math.max(a, b)) + 2);
  /** @type {(lane: OpenCalls, stack: number, end: number) => void} Ends what the stack lacks. */
  const close = (lane, stack, end) => {
    for (let node; (node = lane.leaf) !== lane.top; lane.leaf = parent[node]) {
      if (stack >= from[node] && stack < to[node]) break;
      const value = lane.value - valueBefore[node];
      onSpan(node, startedAt[node], end, value, lane.waiting - waitingBefore[node]);
    }
  };

  for (let at = 0; at < moments.count; at++) {
    const stack = moments.stack[at];
    const time = moments.time[at];
    let lane = lanes[moments.lane[stack] + 1];
    if (!isWanted(at)) {
      if (lane) close(lane, -1, Math.min(time, lane.end));
      continue;
    }
    if (lane && (stack < from[lane.top] || stack >= to[lane.top])) close(lane, -1, lane.end);
    if (!lane || lane.leaf === lane.top) {
      let top = ownLeaf[stack];
      while (top > 0 && stacks.frame[top] !== moments.lane[stack]) top = parent[top];
      lanes[moments.lane[stack] + 1] = lane = { leaf: top, top, end: time, value: 0, waiting: 0 };
    }
    const hasGap = time > lane.end + GAP_STEPS * moments.step;
    close(lane, hasGap && !bridgesGaps ? -1 : stack, hasGap ? lane.end : time);
    for (let node = ownLeaf[stack]; node !== lane.leaf; node = parent[node]) {
      startedAt[node] = time;
      valueBefore[node] = lane.value;
      waitingBefore[node] = lane.waiting;
    }
    lane.leaf = ownLeaf[stack];
    lane.end = Math.max(lane.end, time + moments.lengthOf(at));
    lane.value += moments.value[at];
    if (moments.state[at] !== RUNNING) lane.waiting += moments.value[at];
  }
  for (const lane of lanes) if (lane) close(lane, -1, lane.end);
}
