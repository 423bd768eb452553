// Numbers as people read them.

/** @import { Run } from "./data.js" */
/** @typedef {[size: number, symbol: string][]} Scale */

/** @type {Scale} */
const TIME_SCALE = [
  [1e9, "s"],
  [1e6, "ms"],
  [1e3, "µs"],
  [1, "ns"],
];

/** @type {Scale} */
const BYTE_SCALE = [
  [2 ** 40, "TiB"],
  [2 ** 30, "GiB"],
  [2 ** 20, "MiB"],
  [2 ** 10, "KiB"],
  [1, "B"],
];

const NS_PER_UNIT = new Map([
  ["nanoseconds", 1],
  ["microseconds", 1e3],
  ["milliseconds", 1e6],
  ["seconds", 1e9],
]);

const TYPE_LABELS = new Map([
  ["cpu", "CPU"],
  ["off_cpu", "Off-CPU"],
  ["wall", "Wall-clock"],
]);

const FULL = new Intl.NumberFormat("en", { maximumFractionDigits: 9 });
const SHORT = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });

/**
 * @param {number} value
 * @param {Scale} scale
 */
function scaled(value, scale) {
  const step = scale.find(([size]) => value >= size);
  return step ? `${SHORT.format(value / step[0])} ${step[1]}` : "0";
}

/** @param {string} type Of a source. */
export function typeLabel(type) {
  return TYPE_LABELS.get(type) ?? type;
}

/** @param {number} ns */
export function formatTime(ns) {
  return scaled(ns, TIME_SCALE);
}

/**
 * @param {number} count
 * @param {string} plural
 */
export function formatCount(count, plural) {
  return `${FULL.format(count)} ${count === 1 ? plural.replace(/s$/, "") : plural}`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function shareOf(part, whole) {
  return whole ? part / whole : 0;
}

/**
 * Rounding never turns a little into none, or most into all.
 * @param {number} share In a comparison by time, it can be above 1.
 */
export function formatShare(share) {
  if (share > 1.001) return `${(share * 100).toFixed(1)}%`;
  if (share <= 0 || share >= 1) return share > 0 ? "100%" : "0%";
  if (share < 0.0001) return "<0.01%";
  return `${Math.min(share * 100, 99.9).toFixed(share < 0.01 ? 2 : 1)}%`;
}

/** @param {number} change Of a share. */
export function formatChange(change) {
  return (change > 0 ? "+" : change < 0 ? "−" : "") + formatShare(Math.abs(change));
}

/** Formats the values of one profile. */
export class Units {
  #unit;
  #run;

  /**
   * @param {string} unit
   * @param {Run} run
   */
  constructor(unit, run) {
    this.#unit = unit;
    this.#run = run;
  }

  /** The time that a value of 1 stands for; 0 if values are not time. */
  get microseconds() {
    const { sampleNs, frequencyHz } = this.#run;
    const perSample = this.#unit === "samples" && frequencyHz ? 1e9 / frequencyHz : 0;
    return (NS_PER_UNIT.get(this.#unit) || sampleNs || perSample) / 1e3;
  }

  /**
   * @param {number} value
   * @param {Run} run Whose value it is, in a comparison.
   */
  amount(value, run = this.#run) {
    value /= run.scale;
    const ns = NS_PER_UNIT.get(this.#unit);
    if (ns) return formatTime(value * ns);
    return this.#unit === "bytes"
      ? scaled(value, BYTE_SCALE)
      : formatCount(value, this.#unit.replaceAll("_", " "));
  }

  /**
   * For where there is little room: a share, or an amount without a long unit.
   * @param {number} value
   * @param {number} total
   * @param {boolean} asAmount
   */
  part(value, total, asAmount) {
    if (!asAmount) return formatShare(shareOf(value, total));
    const hasSymbol = NS_PER_UNIT.has(this.#unit) || this.#unit === "bytes";
    return hasSymbol ? this.amount(value) : FULL.format(value / this.#run.scale);
  }
}
