// One profile, or one comparison of two, as the page holds it. Frames and stacks are numbers that
// mean something only within their profile, so whatever has such numbers also has the profile. A
// page may hold several.

import { findBursts } from "./bursts.js";
import { LinePaths } from "./lines.js";
import { Moments } from "./moments.js";
import { Stacks } from "./stacks.js";
import { Units } from "../units.js";
import { Weights } from "./weights.js";

/** @import { Frame, Report } from "../data.js" */
/** @import { Choice } from "./moments.js" */
/** @import { Burst } from "./bursts.js" */

/** As DIFF_FALSE_ALARM_RATE. */
const FALSE_ALARM_RATE = 0.01;

/**
 * @param {Profile} profile
 * @param {Partial<Profile>} changes
 * @returns {Profile}
 */
function reweighed(profile, changes) {
  const other = Object.assign(Object.create(Profile.prototype), profile, changes);
  other.everything = new Weights(other, () => true);
  return other;
}

export class Profile {
  /** @param {Report} given */
  constructor({ frames, stacks, timeline, paths, blamed, ...report }) {
    /** What is known of the run as a whole. */
    this.report = report;
    this.units = new Units(report.unit, report.run);

    /** @type {Frame[]} */
    this.frames = frames.map(([name, kind, module, standIn]) => ({
      name,
      kind,
      module,
      function: standIn,
    }));
    /** The frame at the root of every stack. */
    this.all = frames.length;
    this.frames.push({ name: "all", kind: "group", module: "", function: this.all });

    this.stacks = new Stacks(stacks, this.frames, this.all, blamed);
    this.paths = paths && new LinePaths(paths);
    /** Whether waits count with the code that ended them, and not with the code that waited. */
    this.isOfWakers = false;
    /** For each stack, the node whose self it is, or -1. */
    this.selfNodes = this.stacks.ownLeaf;
    /** @type {Choice | null} The part of the run that it weighs. */
    this.choice = null;
    /** @type {Pick<Stacks, "value" | "waiting" | "before">} What each stack weighs. */
    this.amounts = this.stacks;
    /** @type {Weights} The weights under no filter. */
    this.everything = new Weights(this, () => true);
    this.moments = timeline && new Moments(timeline, this);
    /** @type {Burst[]} */
    this.bursts = this.moments ? findBursts(this, this.moments) : [];
  }

  /**
   * The same frames and stacks, weighed by a part of the time.
   * @param {Choice | null} choice
   * @param {boolean} isAgainstRest Whether it is a comparison, with the other time as the earlier.
   */
  during(choice, isAgainstRest) {
    if (!choice || !this.moments) return this;
    const { grains, ...amounts } = this.moments.split(choice, isAgainstRest);
    const noise = { grains, limit: FALSE_ALARM_RATE / this.frames.length };
    const report = isAgainstRest ? { ...this.report, before: this.report.run, noise } : this.report;
    return reweighed(this, { amounts, report, choice });
  }

  /** Only the waits that have a waker, each counted with that waker's frames. */
  ofWakers() {
    const { blamed } = this.stacks;
    const { value, waiting, before } = this.amounts;
    /** @param {Float64Array} sums */
    const woken = (sums) => sums.map((sum, stack) => (blamed[stack] < 0 ? 0 : sum));
    // The frames that are shown ran. It is others that waited.
    const none = new Float64Array(waiting.length);
    const amounts = { value: woken(value), waiting: none, before: woken(before) };
    return reweighed(this, { amounts, selfNodes: blamed, isOfWakers: true });
  }

  /**
   * Whether a node counts towards its function's total.
   * @param {number} node
   */
  counts(node) {
    return this.stacks.isOfWaker[node] === Number(this.isOfWakers);
  }

  /**
   * The outermost nodes of a function that count.
   * @param {number} frame
   */
  callsOf(frame) {
    const { stacks } = this;
    return stacks.outermost((_, node) => stacks.functionOf(node) === frame && this.counts(node));
  }

  /**
   * Orders what has a frame by that frame's name.
   * @param {{ frame: number }} a
   * @param {{ frame: number }} b
   */
  compareNames(a, b) {
    const first = this.frames[a.frame].name;
    const second = this.frames[b.frame].name;
    return first < second ? -1 : first > second ? 1 : a.frame - b.frame;
  }
}
