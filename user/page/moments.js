// A profile's timeline: when each part of each stack's value happened. Times are in microseconds
// from the start of the run. A moment is one sample or one wait, and moments are in time order.

/** @import { Report, TimelineData } from "./data.js" */
/** @import { Stacks } from "./stacks.js" */

/** @typedef {[from: number, to: number]} Range */

export const RUNNING = 0;
export const BLOCKED = 1;
export const RUNNABLE = 2;

const DEFAULT_STEP_US = 1000;

export class Moments {
  /**
   * @param {TimelineData} data
   * @param {Stacks} stacks
   * @param {Report["run"]} run
   */
  constructor(data, stacks, run) {
    let time = 0;
    this.count = data.stack.length;
    this.time = Float64Array.from(data.time, (step) => (time += step));
    this.stack = Int32Array.from(data.stack);
    this.value = data.value ? Float64Array.from(data.value) : new Float64Array(this.count).fill(1);
    /** Of a wait. A sample is an instant, which is drawn one step long. */
    this.duration = data.duration ? Float64Array.from(data.duration) : new Float64Array(this.count);
    this.state = data.state ? Uint8Array.from(data.state) : new Uint8Array(this.count);
    this.isThinned = data.thinned;
    this.step = run.frequencyHz ? 1e6 / run.frequencyHz : DEFAULT_STEP_US;
    /** @type {Range} */
    this.whole = [0, Math.max(run.durationNs / 1e3, time + 1)];
    /** For each stack, the frame that names its lane: its thread, or else its process. */
    this.lane = stacks.thread.map((thread, stack) => (thread < 0 ? stacks.process[stack] : thread));
    this.stackCount = stacks.count;
  }

  /**
   * What each stack weighs within a range, as `value`, and outside it, as `before`. The grains are
   * as in Report.noise.
   * @param {Range} range
   */
  split([from, to]) {
    const [value, waiting, before] = [0, 1, 2].map(() => new Float64Array(this.stackCount));
    const grains = new Float64Array(2 * this.stackCount);
    for (let at = 0; at < this.count; at++) {
      const [start, duration, stack] = [this.time[at], this.duration[at], this.stack[at]];
      const part = duration
        ? Math.max(0, Math.min(start + duration, to) - Math.max(start, from)) / duration
        : Number(start >= from && start < to);
      const inside = Math.round(part * this.value[at]);
      const outside = this.value[at] - inside;
      value[stack] += inside;
      before[stack] += outside;
      if (this.state[at] !== RUNNING) waiting[stack] += inside;
      grains[2 * stack] += outside * outside;
      grains[2 * stack + 1] += inside * inside;
    }
    for (let stack = 0; stack < this.stackCount; stack++) {
      grains[2 * stack] /= before[stack] || 1;
      grains[2 * stack + 1] /= value[stack] || 1;
    }
    return { value, waiting, before, grains };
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
      const length = (this.duration[at] || this.step) * perUs;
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
