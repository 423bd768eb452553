// A profile's timeline: when each part of each stack's value happened. Times are in microseconds
// from the start of the run. A moment is one sample or one wait, and moments are in time order.
// There may be millions, so loops over them allocate nothing.

/** @import { TimelineData } from "../data.js" */
/** @import { Profile } from "./profile.js" */

/** @typedef {[from: number, to: number]} Range */
/** @typedef {{ range: Range, lane?: number }} Choice A part of the run: of all threads, or of one. */

export const RUNNING = 0;
export const BLOCKED = 1;
export const RUNNABLE = 2;

const DEFAULT_STEP_US = 1000;

export class Moments {
  /**
   * @param {TimelineData} data
   * @param {Profile} profile
   */
  constructor(data, { stacks, paths, units, report: { run } }) {
    const count = data.time.length;
    this.count = count;
    this.time = new Float64Array(data.time);
    for (let at = 1; at < count; at++) this.time[at] += this.time[at - 1];
    /** The line path of each, if there are any. */
    this.path = new Int32Array(data.path ?? []);
    this.stack = new Int32Array(data.stack ?? this.path);
    for (let at = 0; paths && at < count; at++) this.stack[at] = paths.stack[this.path[at]];
    this.value = data.value ? new Float64Array(data.value) : new Float64Array(count).fill(1);
    /** Of a wait. A sample is an instant. */
    this.duration = data.duration ? new Float64Array(data.duration) : new Float64Array(count);
    this.state = data.state ? new Uint8Array(data.state) : new Uint8Array(count);
    this.waker = new Uint32Array(data.waker ?? []);
    this.isThinned = data.thinned;
    /** The time that a value of 1 stands for; 0 if values are not time. */
    this.perValue = units.microseconds;
    /** The mean time between two samples of a busy thread. */
    this.step = run.sampleNs / 1e3 || (run.frequencyHz ? 1e6 / run.frequencyHz : DEFAULT_STEP_US);
    /** @type {Range} */
    this.whole = [0, Math.max(run.durationNs / 1e3, this.time[count - 1] + 1)];
    /** For each stack, the frame that names its lane: its thread, or else its process, or -1. */
    this.lane = stacks.thread.map((thread, stack) => (thread < 0 ? stacks.process[stack] : thread));
    this.lanes = [...new Set(this.lane)];
    /** What the strip and the heat map show. Blocked threads would bury the few that run. */
    this.mainState = this.state.includes(RUNNING) ? RUNNING : BLOCKED;
  }

  /**
   * How long a moment is drawn: a sample for as long as the time that it stands for.
   * @param {number} at
   */
  lengthOf(at) {
    return this.duration[at] || this.value[at] * this.perValue || 1;
  }

  /**
   * What a moment that starts before `to` weighs within a range.
   * @param {number} at
   * @param {number} from
   * @param {number} to
   */
  #within(at, from, to) {
    const start = this.time[at];
    const duration = this.duration[at];
    if (!duration) return start < from ? 0 : this.value[at];
    const inside = Math.min(start + duration, to) - Math.max(start, from);
    return inside > 0 ? Math.round((this.value[at] * inside) / duration) : 0;
  }

  /**
   * Calls `add` with what each moment weighs within a choice, if that is anything.
   * @param {Choice} choice
   * @param {(moment: number, value: number) => void} add
   */
  visit({ range: [from, to], lane }, add) {
    for (let at = 0; at < this.count && this.time[at] < to; at++) {
      const part = this.#within(at, from, to);
      if (part && (lane === undefined || this.lane[this.stack[at]] === lane)) add(at, part);
    }
  }

  /**
   * What each stack weighs within a choice, as `value`, and on request in the rest of the time, as
   * `before`. The grains are as in Report.noise. Each step of a drag runs this.
   * @param {Choice} choice
   * @param {boolean} wantsRest
   */
  split({ range: [from, to], lane }, wantsRest) {
    const { count, time, state, duration, stack: stacks, value: values, lane: lanes } = this;
    const stackCount = lanes.length;
    const [value, waiting, before] = [0, 1, 2].map(() => new Float64Array(stackCount));
    const grains = new Float64Array(wantsRest ? 2 * stackCount : 0);
    for (let at = 0; at < count; at++) {
      const start = time[at];
      if (start >= to && !wantsRest) break;
      const stack = stacks[at];
      if (lane !== undefined && lanes[stack] !== lane) continue;
      let inside = 0;
      if (start < to && duration[at]) inside = this.#within(at, from, to);
      else if (start < to && start >= from) inside = values[at];
      value[stack] += inside;
      if (state[at] !== RUNNING) waiting[stack] += inside;
      if (!wantsRest) continue;
      const outside = values[at] - inside;
      before[stack] += outside;
      grains[2 * stack] += outside * outside;
      grains[2 * stack + 1] += inside * inside;
    }
    for (let stack = 0; wantsRest && stack < stackCount; stack++) {
      grains[2 * stack] /= before[stack] || 1;
      grains[2 * stack + 1] /= value[stack] || 1;
    }
    return { value, waiting, before, grains };
  }

  /**
   * The longest wait of a lane that touches a range, or -1.
   * @param {Required<Choice>} choice
   */
  waitWithin(choice) {
    let longest = -1;
    this.visit(choice, (at) => {
      if (this.state[at] !== RUNNING && this.duration[at] > (this.duration[longest] ?? 0))
        longest = at;
    });
    return longest;
  }

  /**
   * @param {number} wait
   * @returns {Required<Choice>}
   */
  choiceOf(wait) {
    const start = this.time[wait];
    return { range: [start, start + this.duration[wait]], lane: this.lane[this.stack[wait]] };
  }

  /**
   * The wait that a choice is exactly, or -1.
   * @param {Choice | null} choice
   */
  waitOf(choice) {
    const lane = choice?.lane ?? (this.lanes.length === 1 ? this.lanes[0] : undefined);
    if (!choice || lane === undefined) return -1;
    const wait = this.waitWithin({ range: choice.range, lane });
    return wait >= 0 && `${this.choiceOf(wait).range}` === `${choice.range}` ? wait : -1;
  }

  /**
   * Spreads moments over equal bins of time.
   * @param {Range} range
   * @param {number} bins In each row.
   * @param {number} rows
   * @param {(moment: number) => number} rowOf -1 leaves the moment out.
   */
  bin([from, to], bins, rows, rowOf) {
    const sums = new Float32Array(rows * bins);
    const perUs = bins / (to - from);
    for (let at = 0; at < this.count && this.time[at] < to; at++) {
      const length = this.lengthOf(at) * perUs;
      const start = (this.time[at] - from) * perUs;
      const row = start + length > 0 ? rowOf(at) : -1;
      if (row < 0) continue;
      const end = Math.min(start + length, bins);
      for (let bin = Math.max(0, Math.floor(start)); bin < end; bin++)
        sums[row * bins + bin] +=
          (this.value[at] * (Math.min(end, bin + 1) - Math.max(start, bin))) / length;
    }
    return sums;
  }
}

/**
 * The lane of the thread that ended a wait, if it has one. A thread's frame ends in its ID, and it
 * has a lane for each of its names: the one that counts is that of the time of the wake-up.
 * @param {Profile} profile
 * @param {number} wait
 */
export function wakerLaneOf({ frames, moments }, wait) {
  const tid = moments?.waker[wait];
  if (!tid) return undefined;
  const lanes = moments.lanes.filter((lane) => frames[lane]?.name.endsWith(`/${tid}`));
  const wokenAt = moments.time[wait] + moments.duration[wait];
  let found = lanes.length > 1 ? undefined : lanes.at(0);
  for (let at = 0; lanes.length > 1 && at < moments.count; at++) {
    if (found !== undefined && moments.time[at] >= wokenAt) break;
    const lane = moments.lane[moments.stack[at]];
    if (lanes.includes(lane)) found = lane;
  }
  return found;
}
