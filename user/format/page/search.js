// Which frames a pattern matches, and what the stacks that hold one weigh.

import { ALL, frames } from "./data.js";
import { stacks } from "./stacks.js";
import { Weights } from "./weights.js";

export class Search {
  /**
   * @param {string} pattern A regular expression; what is not one, like "operator[", is plain text.
   * @param {Weights} weights
   * @param {boolean} showsThreads
   */
  constructor(pattern, weights, showsThreads) {
    const flags = /[A-Z]/.test(pattern.replace(/\\./g, "")) ? "" : "i";
    let expression;
    try {
      expression = new RegExp(pattern, flags);
    } catch {
      expression = new RegExp(pattern.replace(/\W/g, "\\$&"), flags);
    }
    this.hits = frames.map(
      ({ name, kind }, frame) =>
        frame !== ALL &&
        (showsThreads || kind !== "thread") &&
        (name === pattern || expression.test(name)),
    );

    const matched = new Uint8Array(stacks.count);
    for (const node of stacks.outermost((frame) => this.hits[frame]))
      matched.fill(1, stacks.from[node], stacks.to[node]);
    this.weights = new Weights((stack) => matched[stack] > 0 && weights.isKept(stack));
  }
}
