// Which frames a pattern matches, and what the stacks that hold one weigh.

import { matcherOf } from "../pattern.js";

/** @import { Weights } from "./weights.js" */

export class Search {
  /**
   * @param {string} pattern
   * @param {Weights} weights
   * @param {boolean} showsThreads
   */
  constructor(pattern, weights, showsThreads) {
    const { frames, stacks, all } = weights.profile;
    const isMatch = matcherOf(pattern, frames);
    this.hits = frames.map(
      ({ name, kind }, frame) =>
        frame !== all && (showsThreads || kind !== "thread") && isMatch(name),
    );

    const matched = new Uint8Array(stacks.count);
    for (const node of stacks.outermost((frame) => this.hits[frame]))
      matched.fill(1, stacks.from[node], stacks.to[node]);
    this.weights = weights.narrow((stack) => matched[stack] > 0);
  }
}
