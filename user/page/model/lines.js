// Source lines. A stack has only names; a line path is the part of one stack that was at the same
// line in every frame. Lines are IDs, where 0 is none, and the page's Source tells what they are.

/** @import { Box, Tree } from "./tree.js" */

/**
 * @typedef {object} SourceFile
 * @property {string} path
 * @property {number[]} lines Pairs of an ID and a line's number, in the order of the file.
 * @property {Record<number, string>} [text] Of those lines and their neighbours.
 * @property {boolean} [isNewer] Than the profile.
 *
 * @typedef {{ files: SourceFile[], isEmbedded: boolean }} Source
 * @typedef {{ self: number, total: number }} Heat
 */

const NUMBERS_PER_PATH = 4;

export class LinePaths {
  /**
   * @param {number[]} numbers For each path, in the order of the stacks: its stack less that of the
   *   one before, its value, how many lines it shares with that one, how many more, and those.
   */
  constructor(numbers) {
    this.count = 0;
    for (let at = 0; at < numbers.length; at += NUMBERS_PER_PATH + numbers[at + 3]) this.count++;
    const nodeCount = 1 + numbers.length - NUMBERS_PER_PATH * this.count;
    // For each node of the paths' tree, and then for each path.
    this.line = new Int32Array(nodeCount);
    this.parent = new Int32Array(nodeCount);
    this.leaf = new Int32Array(this.count);
    this.stack = new Int32Array(this.count);
    this.value = new Float64Array(this.count);
    const open = [0];
    for (let path = 0, stack = 0, node = 1, at = 0; path < this.count; path++) {
      this.stack[path] = stack += numbers[at++];
      this.value[path] = numbers[at++];
      let depth = numbers[at++];
      for (let more = numbers[at++]; more > 0; more--, node++) {
        this.line[node] = numbers[at++];
        this.parent[node] = open[depth];
        open[++depth] = node;
      }
      this.leaf[path] = open[depth];
    }
  }
}

/**
 * What each line of a box's function weighs within that box. For all calls of a function, a
 * recursive stack counts at its innermost, as in `kprof annotate`.
 * @param {Tree} tree
 * @param {Box} box
 */
export function heatOfLines({ profile, options: { weights } }, { members, parent, frame }) {
  const { paths, stacks, moments, choice, selfNodes } = profile;
  /** @type {Map<number, Heat>} */
  const heats = new Map();
  if (!paths) return heats;
  let values = paths.value;
  if (choice && moments) {
    values = new Float64Array(paths.count);
    moments.visit(choice, (at, value) => (values[moments.path[at]] += value));
  }
  const memberOf = new Int32Array(stacks.count);
  for (let at = 0; at < members.length; at += 3)
    memberOf.fill(members[at], members[at + 1], members[at + 2]);

  for (let path = 0; path < paths.count; path++) {
    const stack = paths.stack[path];
    if (!memberOf[stack] || !values[path] || !weights.holdsAny(stack, stack + 1)) continue;
    let node = stacks.leaf[stack];
    let step = paths.leaf[path];
    while (
      node !== memberOf[stack] &&
      (parent || stacks.functionOf(node) !== frame || !profile.counts(node))
    ) {
      node = stacks.parent[node];
      step = paths.parent[step];
    }
    let heat = heats.get(paths.line[step]);
    if (!heat) heats.set(paths.line[step], (heat = { self: 0, total: 0 }));
    heat.total += values[path];
    if (node === selfNodes[stack]) heat.self += values[path];
  }
  return heats;
}
