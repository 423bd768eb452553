// What the routes under /api/ answer. docs/explorer.md describes each member. Times are seconds.

/**
 * @typedef {object} RangeAnswer
 * @property {string} source
 * @property {number} now
 * @property {number} since
 * @property {number} until
 * @property {number} step
 * @property {number} interval
 *
 * @typedef {{ value?: string, samples: number, total: number, points: number[] }} Series
 *
 * @typedef {object} SeriesAnswer
 * @property {string} type
 * @property {string} unit
 * @property {number} since
 * @property {number} until
 * @property {number} step
 * @property {Series[]} series
 * @property {string} why
 *
 * @typedef {{ value: string, samples: number }} LabelValue
 * @typedef {{ key: string, values: LabelValue[], has_more: boolean }} Label
 * @typedef {{ labels: Label[] }} LabelsAnswer
 *
 * @typedef {object} CauseCount
 * @property {string} name
 * @property {"lost" | "truncated" | "unnamed" | "note"} effect
 * @property {number} count
 * @property {string} description
 * @property {string} [fix]
 *
 * @typedef {object} Soundness
 * @property {number} samples
 * @property {number} lost
 * @property {number} complete_stacks
 * @property {number} frames
 * @property {number} named_frames
 * @property {number} recorded
 * @property {CauseCount[]} causes
 *
 * @typedef {Soundness & { name: string, last: number, is_quiet: boolean, agent_cpu: number }} Host
 * @typedef {{ hosts: Host[] }} HostsAnswer
 *
 * @typedef {{ name: string, suffix: string, module: string }} Named
 * @typedef {Soundness & { type: string, unit: string, total: number }} Totals
 * @typedef {Totals & { functions: (Named & { self: number, total: number })[] }} ProfileAnswer
 *
 * @typedef {{ before: number, after: number, is_noise: boolean }} Change
 * @typedef {Named & { self: Change, total: Change }} Changed
 * @typedef {{ before: Totals, after: Totals, noise_floor: number, functions: Changed[] }} DiffAnswer
 */

export const SERVICE_KEY = "service_name";
export const TYPE_KEY = "profile_type";

/**
 * "KEY=VALUE" as its two parts.
 * @param {string} label
 */
export function splitLabel(label) {
  const [key, ...rest] = label.split("=");
  return { key, value: rest.join("=") };
}

/** @param {Series} series */
export function seriesName({ value }) {
  return value === undefined ? "all others" : value || "(none)";
}
