// One profile, or one comparison of two, as the page holds it. Frames and stacks are numbers that
// mean something only within their profile, so whatever has such numbers also has the profile. A
// page may hold several.

import { Stacks } from "./stacks.js";
import { Units } from "./units.js";
import { Weights } from "./weights.js";

/** @import { Frame, Report } from "./data.js" */

export class Profile {
  /** @param {Report} given */
  constructor({ frames, stacks, ...report }) {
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
    /** @type {Weights} The weights under no filter. */
    this.everything = new Weights(this, () => true);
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
