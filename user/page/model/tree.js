// The tree that a graph draws: downwards from callers to callees, or upwards. A box stands for
// many nodes of the stacks' tree, and finds its children only when they are asked for, so the
// cost of a view follows what is wide enough to see.

import { frameKey } from "../data.js";
import { noAmount } from "./weights.js";

/** @import { Search } from "./search.js" */
/** @import { Amount, Weights } from "./weights.js" */

/**
 * @typedef {object} TreeOptions
 * @property {Weights} weights
 * @property {(amount: Amount) => number} sizeOf
 * @property {boolean} showsThreads
 * @property {boolean} byName
 */

export class Box {
  /**
   * @param {number} frame
   * @param {Box | null} parent
   */
  constructor(frame, parent) {
    this.frame = frame;
    this.parent = parent;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    /** @type {number[]} Triples: a node, and the range of stacks that reach it. */
    this.members = [];
    this.amount = noAmount();
    this.start = 0;
    this.size = 0;
    /** @type {Box[] | null} */
    this.children = null;
    /** @type {{ search: Search, amount: Amount } | null} */
    this.matched = null;
  }

  /**
   * @param {number} node
   * @param {number} from
   * @param {number} to
   */
  addMember(node, from, to) {
    const { members } = this;
    const last = members.length - 1;
    if (last > 0 && members[last - 2] === node && members[last] === from) members[last] = to;
    else members.push(node, from, to);
  }

  /** @param {Weights} weights */
  weigh(weights) {
    const amount = noAmount();
    for (let at = 0; at < this.members.length; at += 3)
      weights.add(amount, this.members[at + 1], this.members[at + 2]);
    return amount;
  }

  /**
   * The part of it in stacks that hold a match.
   * @param {Search} search
   */
  matchedAmount(search) {
    if (this.matched?.search !== search)
      this.matched = { search, amount: this.weigh(search.weights) };
    return this.matched.amount;
  }
}

export class Tree {
  /**
   * @param {number} frame The function at the root, or the profile's `all`.
   * @param {boolean} toCallers
   * @param {TreeOptions} options
   */
  constructor(frame, toCallers, options) {
    this.profile = options.weights.profile;
    const { stacks, selfNodes, all } = this.profile;
    this.toCallers = toCallers;
    this.options = options;
    this.root = new Box(frame, null);
    if (frame === all && toCallers)
      selfNodes.forEach((node, stack) => node < 0 || this.root.addMember(node, stack, stack + 1));
    else
      for (const node of frame === all ? [0] : this.profile.callsOf(frame))
        this.root.addMember(node, stacks.from[node], stacks.to[node]);
    this.#measure(this.root);
  }

  /** @param {Box} box */
  #measure(box) {
    box.amount = box.weigh(this.options.weights);
    box.size = this.options.sizeOf(box.amount);
  }

  /** @param {number} node */
  #isHidden(node) {
    const { stacks } = this.profile;
    return !this.options.showsThreads && stacks.frame[node] === stacks.thread[stacks.from[node]];
  }

  /**
   * Calls `add` for what follows each of a box's members.
   * @param {Box} box
   * @param {(node: number, from: number, to: number) => void} add
   */
  #step({ members, frame }, add) {
    const { stacks, all, isOfWakers } = this.profile;
    if (isOfWakers && frame === all && !this.toCallers) {
      for (const mark of stacks.marks) add(mark, stacks.from[mark], stacks.to[mark]);
      return;
    }
    for (let at = 0; at < members.length; at += 3) {
      const node = members[at];
      if (this.toCallers) {
        let caller = frame === all ? node : stacks.parent[node];
        if (caller > 0 && this.#isHidden(caller)) caller = stacks.parent[caller];
        if (caller > 0) add(caller, members[at + 1], members[at + 2]);
        continue;
      }
      for (let callee = node + 1; callee < stacks.end[node];) {
        const isHidden = this.#isHidden(callee);
        if (!isHidden) add(callee, stacks.from[callee], stacks.to[callee]);
        callee = isHidden ? callee + 1 : stacks.end[callee];
      }
    }
  }

  /** @param {Box} box */
  childrenOf(box) {
    if (box.children) return box.children;
    /** @type {Map<number, Box>} */
    const byFrame = new Map();
    this.#step(box, (node, from, to) => {
      if (!this.options.weights.holdsAny(from, to)) return;
      const frame = this.profile.stacks.frame[node];
      let child = byFrame.get(frame);
      if (!child) byFrame.set(frame, (child = new Box(frame, box)));
      child.addMember(node, from, to);
    });
    for (const child of byFrame.values()) this.#measure(child);
    box.children = [...byFrame.values()].filter((child) => child.size > 0);
    box.children.sort(
      (a, b) => (this.options.byName ? 0 : b.size - a.size) || this.profile.compareNames(a, b),
    );
    let { start } = box;
    for (const child of box.children) {
      child.start = start;
      start += child.size;
    }
    return box.children;
  }

  /**
   * The part of a box in which its own code ran. Only for a tree of callees.
   * @param {Box} box
   */
  selfOf(box) {
    const { stacks, selfNodes, all } = this.profile;
    const { members } = box;
    // A function at the root holds only its outermost calls, and its self is that of all of them.
    const isFunction = box === this.root && box.frame !== all;
    const self = noAmount();
    for (let at = 0; at < members.length; at += 3)
      for (let stack = members[at + 1]; stack < members[at + 2]; stack++) {
        let node = selfNodes[stack];
        if (node > 0 && this.#isHidden(node)) node = stacks.parent[node];
        if (isFunction ? node > 0 && stacks.functionOf(node) === box.frame : node === members[at])
          this.options.weights.add(self, stack, stack + 1);
      }
    return self;
  }

  /**
   * The keys of the frames from below the root down to a box.
   * @param {Box} box
   */
  pathTo(box) {
    const keys = [];
    for (; box.parent; box = box.parent) keys.push(frameKey(this.profile.frames[box.frame]));
    return keys.reverse();
  }

  /**
   * Follows a path as far as it exists.
   * @param {string[]} path
   */
  find(path) {
    const { frames } = this.profile;
    let box = this.root;
    for (const key of path) {
      const child = this.childrenOf(box).find(({ frame }) => frameKey(frames[frame]) === key);
      if (!child) break;
      box = child;
    }
    return box;
  }

  /**
   * The outermost boxes that match, from the left, however narrow.
   * @param {Search} search
   * @param {number} limit
   */
  matches(search, limit) {
    const found = [];
    const pending = [this.root];
    for (let box; found.length < limit && (box = pending.pop());) {
      if (box.parent && search.hits[box.frame]) found.push(box);
      else if (this.options.sizeOf(box.matchedAmount(search)) > 0)
        for (const child of [...this.childrenOf(box)].reverse()) pending.push(child);
    }
    return found;
  }
}
