// What html_data.c puts in the page.

/**
 * @typedef {"user" | "inlined" | "kernel" | "jit" | "interp" | "mark" | "group" | "process"
 *   | "thread"} Kind
 * @typedef {{ name: string, kind: Kind, module: string, function: number }} Frame
 *   `function` is the frame that stands for it in the table, where inlined copies count too.
 *
 * @typedef {object} Cause
 * @property {"lost" | "truncated" | "unnamed" | "note"} effect
 * @property {number} count
 * @property {string} description
 * @property {string} fix
 *
 * @typedef {object} Health
 * @property {number} samples
 * @property {number} lost
 * @property {number} completeStacks
 * @property {number} frames
 * @property {number} namedFrames
 * @property {number} samplingNs
 * @property {number} targetCpuNs
 * @property {Cause[]} causes
 *
 * @typedef {object} Run
 * @property {string} title
 * @property {string} type
 * @property {string} host
 * @property {string} kernel
 * @property {number} startNs
 * @property {number} durationNs
 * @property {number} frequencyHz
 * @property {number} sampleNs What one sample stands for; 0 unless values are samples of time.
 * @property {number} scale Values are this many times too large, which makes fractions whole.
 * @property {Health} [health]
 *
 * @typedef {object} TimelineData Columns, with a number for each moment.
 * @property {boolean} thinned
 * @property {number[]} time Microseconds after the one before.
 * @property {number[]} [stack] Unless there are line paths,
 * @property {number[]} [path] which tell the stack.
 * @property {number[]} [value] 1 if absent; the others are 0 then.
 * @property {number[]} [duration]
 * @property {number[]} [state] As enum moment_state.
 * @property {number[]} [waker] The ID of the thread that ended a wait.
 *
 * @typedef {object} Page
 * @property {Report[]} types One for each sample type. The page opens on the first.
 * @property {boolean} inverted How the page opens; so is the next.
 * @property {boolean} threads
 * @property {import("./model/lines.js").Source} source
 *
 * @typedef {object} Report
 * @property {Run} run
 * @property {Run} [before] The run that it is compared with.
 * @property {{ limit: number, grains: ArrayLike<number> }} [noise] A change is real if its chance is below
 *   the limit. The grains are two for each stack: the value of one sample before, and after.
 * @property {number} [timeScale] In a comparison by time, the later total over the earlier
 * @property {TimelineData} [timeline]
 * @property {string} unit
 * @property {boolean} hidesRuntime Whether the stacks lack a language runtime's own frames.
 * @property {Pick<Report, "frames" | "stacks" | "hidesRuntime">} [other] All that depends on the
 *   stacks, with that the other way, if the profile has such a runtime.
 * @property {number[]} [paths] As lines.js describes them.
 * @property {number[]} [blamed] If there are wakers: for each stack, how many frames from its leaf
 *   the waker's frame is that gets the blame for the wait.
 * @property {[string, Kind, string, number][]} frames In the order of Frame's members.
 * @property {number[]} stacks In sorted order. For each: how many frames it shares with the one
 *   before, how many more it has, those frames, its value, its waiting part and its value before.
 */

/**
 * Whether it says where code ran, and is not code itself.
 * @param {Frame} frame
 */
export function isContext({ kind }) {
  return kind === "group" || kind === "process" || kind === "thread";
}

export const NOT_WOKEN = "[not woken yet]";

/**
 * Whether it parts a wait's own frames from its waker's, as in profile/frames/wakers.h.
 * @param {Frame} frame
 */
export function isWakerMark({ kind, name }) {
  return kind === "mark" && (name.startsWith("[woken by ") || name === NOT_WOKEN);
}

/** @type {Partial<Record<Kind, string>>} */
const SUFFIXES = { kernel: "_[k]", jit: "_[j]", inlined: "_[i]" };

/**
 * The name as in folded text. Links use it, since it holds in the next profile too.
 * @param {Frame} frame
 */
export function frameKey({ name, kind }) {
  return name + (SUFFIXES[kind] ?? "");
}
