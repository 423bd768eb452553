// The colours of frames, varied from those of theme.css.

import { isContext } from "./data.js";
import { byId, element, swatch } from "./dom.js";

/** @import { Frame } from "./data.js" */
/** @import { Profile } from "./model/profile.js" */
/** @import { Amount, Weights } from "./model/weights.js" */

/** @type {Record<string, string>} */
export const KIND_LABELS = {
  user: "User",
  inlined: "Inlined",
  kernel: "Kernel",
  jit: "JIT",
  interp: "Interpreted",
  mark: "Marker",
  process: "Process",
  thread: "Thread",
};

/** @param {Frame} frame */
export function colourName(frame) {
  return isContext(frame) ? "context" : frame.kind;
}

/**
 * From -1 to 1, and the same for the same text.
 * @param {string} text
 */
function scatter(text) {
  let hash = 0;
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x9e3779b1);
  return hash / 2 ** 31;
}

export class Palette {
  #style = getComputedStyle(document.documentElement);
  /** @type {Map<string | number, string>} */
  #known = new Map();
  #frames;

  /** @param {Frame[]} frames */
  constructor(frames) {
    this.#frames = frames;
    this.text = this.#style.getPropertyValue("--text");
    this.label = this.#style.getPropertyValue("--label");
    this.faint = this.#style.getPropertyValue("--faint");
    this.page = this.#style.getPropertyValue("--page");
    this.accent = this.#style.getPropertyValue("--accent");
    this.line = this.#style.getPropertyValue("--line");
    /** Running, blocked, and waiting for a CPU. */
    this.states = ["user", "waiting", "mark"].map(
      (name) => `hsl(${this.#style.getPropertyValue(`--${name}`)})`,
    );
    this.match = `hsl(${this.#style.getPropertyValue("--match")})`;
  }

  /** @param {string} name */
  #hsl(name) {
    return this.#style.getPropertyValue(`--${name}`).trim().split(" ").map(parseFloat);
  }

  /**
   * @param {string | number} key
   * @param {() => number[]} make
   */
  #cached(key, make) {
    let colour = this.#known.get(key);
    if (!colour) {
      const [hue, saturation, lightness] = make();
      this.#known.set(key, (colour = `hsl(${hue} ${saturation}% ${lightness}%)`));
    }
    return colour;
  }

  /**
   * Frames of one file share a hue, and neighbours differ in lightness.
   * @param {number} frame
   * @param {string} base
   */
  #varied(frame, base) {
    const { name, module } = this.#frames[frame];
    const [hue, saturation, lightness] = this.#hsl(base);
    const spread = base === "user" ? 7 : 3;
    return [hue + spread * scatter(module || name), saturation, lightness + 4 * scatter(name)];
  }

  /** @param {number} frame */
  running(frame) {
    return this.#cached(frame, () => this.#varied(frame, colourName(this.#frames[frame])));
  }

  /** @param {number} frame */
  waiting(frame) {
    return this.#cached(~frame, () => this.#varied(frame, "waiting"));
  }

  /**
   * Red or blue, and deepest once a share has doubled or halved.
   * @param {Amount} amount
   * @param {Weights} weights
   */
  change(amount, weights) {
    if (weights.isNoise(amount)) return this.#cached("same", () => this.#hsl("same"));
    const change = weights.change(amount);
    const larger = Math.max(weights.share(amount), weights.shareBefore(amount));
    const steps = 8;
    const step = Math.min(steps, Math.ceil((2 * steps * Math.abs(change)) / larger));
    const name = change > 0 ? "hotter" : "colder";
    return this.#cached(name + step, () => {
      const [hue, saturation, lightness] = this.#hsl(name);
      const [, , neutral] = this.#hsl("same");
      const depth = step / steps;
      return [hue, saturation * (0.35 + 0.65 * depth), neutral + (lightness - neutral) * depth];
    });
  }
}

/** @param {Profile} profile */
export function showLegend({ frames, report, everything }) {
  const used = new Set(frames.map((frame) => /** @type {string} */ (colourName(frame))));
  const [hotter, colder] = report.timeScale
    ? ["More time", "Less time"]
    : ["Larger share", "Smaller share"];
  const entries = report.before
    ? Object.entries({ hotter, colder, same: "Within noise" })
    : Object.entries(KIND_LABELS).filter(([kind]) => used.has(kind));
  if (!report.before && everything.total.waiting) entries.push(["waiting", "Waiting"]);
  byId("legend").replaceChildren(
    ...entries.map(([name, label]) => element("li", {}, swatch(name), label)),
  );
}
