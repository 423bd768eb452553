// The profile as one tree of calls in flat arrays. Nodes are numbered in preorder and stacks are
// sorted, so the stacks that pass through a node are a range of stack numbers.

import { NOT_WOKEN, isContext, isWakerMark } from "../data.js";

/** @import { Frame } from "../data.js" */

/**
 * The stacks that hold each function, as ranges that do not overlap. Those of the function `frame`
 * have the numbers from `starts[frame]` to before `starts[frame + 1]`.
 * @typedef {{ starts: Int32Array, from: Int32Array, to: Int32Array }} FunctionRanges
 */

const NUMBERS_PER_STACK = 5;

export class Stacks {
  #frames;
  #functions;
  /** @type {FunctionRanges[]} Of the sampled threads' frames, and of wakers'. */
  #ranges = [];

  /**
   * @param {number[]} numbers As in Report.stacks.
   * @param {Frame[]} frames
   * @param {number} root The frame of the first node.
   * @param {number[]} [blamed] As in Report.
   */
  constructor(numbers, frames, root, blamed) {
    this.#frames = frames;
    this.#functions = Int32Array.from(frames, (frame) => frame.function);
    this.count = 0;
    for (let at = 0; at < numbers.length; at += NUMBERS_PER_STACK + numbers[at + 1]) this.count++;
    this.nodeCount = 1 + numbers.length - NUMBERS_PER_STACK * this.count;

    // For each node. Its descendants end before node `end`, and its stacks before stack `to`.
    this.frame = new Int32Array(this.nodeCount).fill(root);
    this.parent = new Int32Array(this.nodeCount).fill(-1);
    this.end = new Int32Array(this.nodeCount).fill(this.nodeCount);
    this.from = new Int32Array(this.nodeCount);
    this.to = new Int32Array(this.nodeCount).fill(this.count);

    // For each stack. The process and the thread are frames, or -1.
    this.leaf = new Int32Array(this.count);
    this.process = new Int32Array(this.count).fill(-1);
    this.thread = new Int32Array(this.count).fill(-1);
    this.value = new Float64Array(this.count);
    this.waiting = new Float64Array(this.count);
    this.before = new Float64Array(this.count);
    this.#read(numbers);

    /** For each node, whether it is a waker's mark or below one. */
    this.isOfWaker = new Uint8Array(this.nodeCount);
    /** @type {number[]} The nodes of those marks. */
    this.marks = [];
    /** For each stack, the last node that is the sampled thread's own. */
    this.ownLeaf = this.leaf.slice();
    /** For each stack, the waker's node that gets the blame for it, or -1. */
    this.blamed = new Int32Array(this.count).fill(-1);
    const isMark = frames.map(isWakerMark);
    if (isMark.includes(true)) this.marks = this.outermost((frame) => isMark[frame]);
    for (const mark of this.marks) this.#noteWaker(mark, blamed);
  }

  /**
   * @param {number} mark
   * @param {number[] | undefined} blamed
   */
  #noteWaker(mark, blamed) {
    this.isOfWaker.fill(1, mark, this.end[mark]);
    const wasWoken = this.#frames[this.frame[mark]].name !== NOT_WOKEN;
    for (let stack = this.from[mark]; stack < this.to[mark]; stack++) {
      let node = this.leaf[stack];
      for (let up = blamed?.[stack] ?? 0; up > 0; up--) node = this.parent[node];
      if (wasWoken) this.blamed[stack] = node;
      this.ownLeaf[stack] = this.parent[mark];
    }
  }

  /** @param {number[]} numbers */
  #read(numbers) {
    const path = [0];
    for (let stack = 0, node = 1, at = 0; stack < this.count; stack++) {
      for (const ended of path.splice(1 + numbers[at++])) {
        this.end[ended] = node;
        this.to[ended] = stack;
      }
      for (let more = numbers[at++]; more > 0; more--) {
        this.frame[node] = numbers[at++];
        this.parent[node] = path[path.length - 1];
        this.from[node] = stack;
        path.push(node++);
      }
      this.leaf[stack] = path[path.length - 1];
      this.value[stack] = numbers[at++];
      this.waiting[stack] = numbers[at++];
      this.before[stack] = numbers[at++];
      for (let depth = 1; depth < path.length; depth++) {
        const frame = this.frame[path[depth]];
        if (!isContext(this.#frames[frame])) break;
        const { kind } = this.#frames[frame];
        if (kind === "process" || kind === "thread") this[kind][stack] = frame;
      }
    }
  }

  /** @param {number} node */
  functionOf(node) {
    return this.#functions[this.frame[node]];
  }

  /**
   * They depend on no weight, so all steps of a drag share them.
   * @param {boolean} ofWakers
   */
  rangesOfFunctions(ofWakers) {
    return (this.#ranges[Number(ofWakers)] ??= this.#findRanges(Number(ofWakers)));
  }

  /**
   * @param {number} side As in `isOfWaker`.
   * @returns {FunctionRanges}
   */
  #findRanges(side) {
    const countedUntil = new Int32Array(this.#frames.length);
    const starts = new Int32Array(this.#frames.length + 1);
    const calls = new Int32Array(this.nodeCount);
    let count = 0;
    for (let node = 1; node < this.nodeCount; node++) {
      const frame = this.functionOf(node);
      if (node < countedUntil[frame] || this.isOfWaker[node] !== side) continue;
      countedUntil[frame] = this.end[node];
      calls[count++] = node;
      starts[frame]++;
    }
    // A counting sort. Each entry holds its function's end, and moves down to its start.
    for (let frame = 1; frame < starts.length; frame++) starts[frame] += starts[frame - 1];
    const [from, to] = [new Int32Array(count), new Int32Array(count)];
    while (count--) {
      const node = calls[count];
      const at = --starts[this.functionOf(node)];
      from[at] = this.from[node];
      to[at] = this.to[node];
    }
    return { starts, from, to };
  }

  /**
   * The nodes whose frame is wanted, less those below another such node. Between them they hold
   * each stack with a wanted frame once.
   * @param {(frame: number, node: number) => boolean} isWanted
   */
  outermost(isWanted) {
    const found = [];
    for (let node = 1; node < this.nodeCount;) {
      const wanted = isWanted(this.frame[node], node);
      if (wanted) found.push(node);
      node = wanted ? this.end[node] : node + 1;
    }
    return found;
  }
}
