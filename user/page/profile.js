// One profile, or one comparison of two, as the page holds it. Frames and stacks are numbers that
// mean something only within their profile, so whatever has such numbers also has the profile. A
// page may hold several.

import { Moments } from "./moments.js";
import { findBursts } from "./spans.js";
import { Stacks } from "./stacks.js";
import { Units } from "./units.js";
import { Weights } from "./weights.js";

/** @import { Frame, Report } from "./data.js" */
/** @import { Range } from "./moments.js" */
/** @import { Burst } from "./spans.js" */

/** As DIFF_FALSE_ALARM_RATE. */
const FALSE_ALARM_RATE = 0.01;

export class Profile {
  /** @param {Report} given */
  constructor({ frames, stacks, timeline, ...report }) {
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

    this.stacks = new Stacks(stacks, this.frames, this.all);
    /** @type {Pick<Stacks, "value" | "waiting" | "before">} What each stack weighs. */
    this.amounts = this.stacks;
    /** @type {Weights} The weights under no filter. */
    this.everything = new Weights(this, () => true);
    this.moments = timeline && new Moments(timeline, this.stacks, report.run);
    /** @type {Burst[]} */
    this.bursts = this.moments ? findBursts(this, this.moments) : [];
  }

  /**
   * The same frames and stacks, weighed by a part of the time.
   * @param {Range | null} range
   * @param {boolean} isAgainstRest Whether it is a comparison, with the other time as the earlier.
   * @returns {Profile}
   */
  during(range, isAgainstRest) {
    if (!range || !this.moments) return this;
    const { grains, ...amounts } = this.moments.split(range);
    const noise = { grains, limit: FALSE_ALARM_RATE / this.frames.length };
    const report = isAgainstRest ? { ...this.report, before: this.report.run, noise } : this.report;
    if (!isAgainstRest) amounts.before.fill(0);
    const part = Object.assign(Object.create(Profile.prototype), this, { amounts, report });
    part.everything = new Weights(part, () => true);
    return part;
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
