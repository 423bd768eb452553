// What a type of profile comes to for each second: cores, threads, bytes or events.

/**
 * @typedef {object} Measure
 * @property {string} title
 * @property {(weight: number, seconds: number) => number} rate
 * @property {(rate: number) => string} figure For an axis, or a column under the title.
 * @property {(rate: number) => string} text With its unit.
 * @property {number} base 1024 for bytes, whose axis is round in those.
 */

const THREE_DIGITS = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const COMPACT = new Intl.NumberFormat("en", { maximumSignificantDigits: 3, notation: "compact" });
const THREAD_TITLES = new Map([
  ["wall", "Threads"],
  ["off_cpu", "Waiting threads"],
]);

/** @param {number} rate */
function bytesText(rate) {
  const power = Math.min(4, Math.max(0, Math.floor(Math.log2(rate) / 10)));
  const symbol = ["B", "KiB", "MiB", "GiB", "TiB"][power];
  return `${THREE_DIGITS.format(rate / 1024 ** power)} ${symbol}/s`;
}

/**
 * @param {{ type: string, unit: string }} answer
 * @returns {Measure}
 */
export function measureOf({ type, unit }) {
  const name = type.replaceAll("_", " ");
  const perSecond = `${name.charAt(0).toUpperCase()}${name.slice(1)} per second`;
  /** @type {Measure["rate"]} */
  const rate = (weight, seconds) => weight / seconds / (unit === "nanoseconds" ? 1e9 : 1);
  if (unit === "bytes") {
    const title = perSecond.replace(" per", " bytes per");
    return { title, rate, figure: bytesText, text: bytesText, base: 1024 };
  }
  if (unit !== "nanoseconds") {
    const figure = COMPACT.format;
    return { title: perSecond, rate, figure, text: (value) => `${figure(value)}/s`, base: 1000 };
  }
  const title = type === "cpu" ? "Cores" : (THREAD_TITLES.get(type) ?? "Threads");
  const noun = type === "cpu" ? "cores" : "threads";
  /** @type {Measure["figure"]} */
  const figure = (value) => (value > 0 && value < 0.001 ? "<0.001" : THREE_DIGITS.format(value));
  return { title, rate, figure, text: (value) => `${figure(value)} ${noun}`, base: 1000 };
}
