// What the stacks weigh under a filter, as running sums, so any range is weighed in one step.

import { isContext } from "../data.js";
import { chanceOfChange } from "./noise.js";
import { shareOf } from "../units.js";

/** @import { Profile } from "./profile.js" */

/**
 * @typedef {{ value: number, waiting: number, before: number, squares: number,
 *   squaresBefore: number }} Amount The squares tell how noisy a comparison's sums are.
 */
/** @typedef {{ frame: number, self: Amount, total: Amount }} FunctionRow */

/** @returns {Amount} */
export function noAmount() {
  return { value: 0, waiting: 0, before: 0, squares: 0, squaresBefore: 0 };
}

const PARTS = /** @type {(keyof Amount)[]} */ (Object.keys(noAmount()));

/**
 * What the ranges of stacks from number `first` to before `end` weigh together.
 * @param {Float64Array} sums Running sums.
 * @param {Int32Array} from
 * @param {Int32Array} to
 * @param {number} first
 * @param {number} end
 */
function sumOfRanges(sums, from, to, first, end) {
  let sum = 0;
  for (let at = first; at < end; at++) sum += sums[to[at]] - sums[from[at]];
  return sum;
}

export class Weights {
  /**
   * @param {Profile} profile
   * @param {(stack: number) => boolean} isKept
   */
  constructor(profile, isKept) {
    const { stacks, amounts, report } = profile;
    this.profile = profile;
    this.isKept = isKept;
    this.value = new Float64Array(stacks.count + 1);
    this.waiting = new Float64Array(stacks.count + 1);
    this.before = new Float64Array(stacks.count + 1);
    const grains = report.noise?.grains;
    this.squares = new Float64Array(grains ? stacks.count + 1 : 0);
    this.squaresBefore = new Float64Array(this.squares.length);
    for (let stack = 0; stack < stacks.count; stack++) {
      const kept = Number(isKept(stack));
      this.value[stack + 1] = this.value[stack] + kept * amounts.value[stack];
      this.waiting[stack + 1] = this.waiting[stack] + kept * amounts.waiting[stack];
      this.before[stack + 1] = this.before[stack] + kept * amounts.before[stack];
      if (!grains) continue;
      this.squaresBefore[stack + 1] =
        this.squaresBefore[stack] + kept * amounts.before[stack] * grains[2 * stack];
      this.squares[stack + 1] =
        this.squares[stack] + kept * amounts.value[stack] * grains[2 * stack + 1];
    }
    this.total = this.add(noAmount(), 0, stacks.count);
  }

  /**
   * The weights of those of its stacks that also pass a test.
   * @param {(stack: number) => boolean} isKept
   * @returns {Weights}
   */
  narrow(isKept) {
    return new Weights(this.profile, (stack) => isKept(stack) && this.isKept(stack));
  }

  /**
   * Whether a range of stacks weighs anything.
   * @param {number} from
   * @param {number} to
   */
  holdsAny(from, to) {
    return this.value[to] > this.value[from] || this.before[to] > this.before[from];
  }

  /**
   * Adds a range of stacks to an amount.
   * @param {Amount} amount
   * @param {number} from
   * @param {number} to
   */
  add(amount, from, to) {
    amount.value += this.value[to] - this.value[from];
    amount.waiting += this.waiting[to] - this.waiting[from];
    amount.before += this.before[to] - this.before[from];
    if (!this.squares.length) return amount;
    amount.squares += this.squares[to] - this.squares[from];
    amount.squaresBefore += this.squaresBefore[to] - this.squaresBefore[from];
    return amount;
  }

  /**
   * In a comparison by time: how many times the earlier total of these stacks the later one is.
   * @returns {number | undefined}
   */
  get timeScale() {
    const { report, everything } = this.profile;
    const { value, before } = this.total;
    if (!report.timeScale || !value || !before) return undefined;
    return (report.timeScale * value * everything.total.before) / everything.total.value / before;
  }

  /** @param {Amount} amount */
  share(amount) {
    return shareOf(amount.value, this.total.value) * (this.timeScale ?? 1);
  }

  /** @param {Amount} amount */
  shareBefore(amount) {
    return shareOf(amount.before, this.total.before);
  }

  /** @param {Amount} amount */
  change(amount) {
    return this.share(amount) - this.shareBefore(amount);
  }

  /**
   * Whether chance alone could give its change.
   * @param {Amount} amount
   */
  isNoise(amount) {
    /** @type {(of: Amount) => import("./noise.js").Sum} */
    const earlier = (of) => ({ value: of.before, squares: of.squaresBefore });
    const chance = chanceOfChange(
      [earlier(amount), earlier(this.total)],
      [amount, this.total],
      this.timeScale,
    );
    return chance >= (this.profile.report.noise?.limit ?? 0);
  }

  /**
   * Self and total of each function. Recursion counts once.
   * @returns {FunctionRow[]}
   */
  functions() {
    const { frames, stacks, selfNodes, isOfWakers } = this.profile;
    const { starts, from, to } = stacks.rangesOfFunctions(isOfWakers);
    const parts = PARTS.filter((part) => this.total[part]);
    /** @type {(FunctionRow | undefined)[]} */
    const byFrame = new Array(frames.length);
    for (let frame = 0; frame < frames.length; frame++) {
      if (starts[frame] === starts[frame + 1] || isContext(frames[frame])) continue;
      const total = noAmount();
      for (const part of parts)
        total[part] = sumOfRanges(this[part], from, to, starts[frame], starts[frame + 1]);
      if (total.value || total.before) byFrame[frame] = { frame, self: noAmount(), total };
    }
    for (let stack = 0; stack < stacks.count; stack++) {
      const hasSelf = selfNodes[stack] > 0 && this.holdsAny(stack, stack + 1);
      const row = hasSelf && byFrame[stacks.functionOf(selfNodes[stack])];
      if (row) this.add(row.self, stack, stack + 1);
    }
    return byFrame.filter((row) => row !== undefined);
  }
}
