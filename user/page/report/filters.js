// The choice of a process and a thread.

import { controlById } from "../dom.js";
import { formatShare } from "../units.js";
import { noAmount } from "../model/weights.js";

/** @import { Profile } from "../model/profile.js" */
/** @import { Amount, Weights } from "../model/weights.js" */

/** A menu lists the busiest, and whichever is chosen. */
const MAX_CHOICES = 1000;

/**
 * @param {"process" | "thread"} kind
 * @param {string} chosen
 * @param {Weights} weights
 * @param {[label: string, value: string][]} fixed
 */
function fillMenu(kind, chosen, weights, fixed) {
  const { frames, stacks } = weights.profile;
  /** @type {Map<number, Amount>} */
  const amounts = new Map();
  const owners = stacks[kind];
  for (let from = 0, to = 0; from < stacks.count; from = to) {
    const frame = owners[from];
    let isKept = false;
    for (; to < stacks.count && owners[to] === frame; to++) isKept ||= weights.isKept(to);
    if (frame >= 0 && isKept)
      amounts.set(frame, weights.add(amounts.get(frame) ?? noAmount(), from, to));
  }
  const choices = [...amounts]
    .sort(([, a], [, b]) => b.value - a.value)
    .slice(0, MAX_CHOICES)
    .map(([frame, amount]) => {
      const { name } = frames[frame];
      return [`${name} (${formatShare(weights.share(amount))})`, name];
    });
  const options = [...fixed, ...choices];
  if (!options.some(([, value]) => value === chosen)) options.push([chosen, chosen]);

  const menu = controlById(kind);
  menu.replaceChildren(...options.map(([label, value]) => new Option(label, value)));
  menu.value = chosen;
  menu.hidden = amounts.size < 2 && !chosen;
}

/**
 * Weighs the stacks that a choice keeps.
 * @param {Profile} profile
 * @param {string} process
 * @param {string} thread
 */
export function filterWeights({ frames, stacks, everything }, process, thread) {
  /** @type {(kind: "process" | "thread", name: string, within: Weights) => Weights} */
  const narrow = (kind, name, within) =>
    within.narrow((stack) => frames[stacks[kind][stack]]?.name === name);
  const inProcess = process ? narrow("process", process, everything) : everything;
  return thread && thread !== "*" ? narrow("thread", thread, inProcess) : inProcess;
}

/**
 * The same, and fills both menus.
 * @param {Profile} profile
 * @param {string} process
 * @param {string} thread
 */
export function applyFilters(profile, process, thread) {
  fillMenu("process", process, profile.everything, [["All processes", ""]]);
  fillMenu("thread", thread, filterWeights(profile, process, ""), [
    ["All threads", ""],
    ["Split by thread", "*"],
  ]);
  return filterWeights(profile, process, thread);
}
