// The top of the page: what was recorded, and how far to trust it.

import { bold, byId, element } from "../dom.js";
import { formatCount, formatShare, formatTime, shareOf, typeLabel } from "../units.js";

/** @import { Cause, Health, Run } from "../data.js" */
/** @import { Profile } from "../model/profile.js" */

/** Causes below this share are folded away. */
const MINOR_SHARE = 0.01;
const CAUSES_IN_VIEW = 3;
const BRIEF_RUN_NS = 100e6;

/** @param {number} ns Since 1970. */
function formatDate(ns) {
  return new Date(ns / 1e6).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long" });
}

/** @param {Profile} profile */
function showTitle({ report }) {
  const { run, before } = report;
  const title = before && before.title !== run.title ? `${before.title} → ${run.title}` : run.title;
  byId("title").textContent = byId("title").title = title;
  document.title = `${title} – kprof`;
}

/**
 * @param {Run} run
 * @param {string} total
 */
function listFacts(run, total) {
  const type = typeLabel(run.type);
  const duration = run.durationNs ? ` in ${formatTime(run.durationNs)}` : "";
  const facts = [
    run.frequencyHz ? `${type} at ${run.frequencyHz} Hz` : type,
    run.host,
    run.kernel && `Linux ${run.kernel}`,
    run.startNs ? formatDate(run.startNs) : "",
  ];
  return [
    element("li", {}, bold(total), duration),
    ...facts.filter(Boolean).map((fact) => element("li", {}, fact)),
  ];
}

/** @param {number} share Of what went wrong. */
function toneOf(share) {
  return share < MINOR_SHARE ? "good" : share < 0.1 ? "warn" : "bad";
}

/** @param {Health} health */
function listScores(health) {
  /** @type {(share: number, label: string, faulty: number) => HTMLElement} */
  const score = (share, label, faulty) =>
    element("li", { class: toneOf(faulty) }, bold(formatShare(share)), ` ${label}`);
  const whole = shareOf(health.completeStacks, health.samples);
  const named = shareOf(health.namedFrames, health.frames);
  const lost = shareOf(health.lost, health.samples + health.lost);
  return [
    ...(health.samples ? [score(whole, "whole stacks", 1 - whole)] : []),
    ...(health.frames ? [score(named, "frames named", 1 - named)] : []),
    ...(health.samples + health.lost ? [score(lost, "lost", lost)] : []),
  ];
}

/**
 * Adds a line that says what a run was, and how far to trust it.
 * @param {Run} run
 * @param {string} total
 * @param {string} [side] In a comparison, which of the two it is.
 */
function showRun(run, total, side) {
  const facts = element("ul", { class: "facts" }, ...listFacts(run, total));
  const health = element("ul", { class: "health" }, ...(run.health ? listScores(run.health) : []));
  if (side) facts.prepend(element("li", { class: "side" }, side));
  byId("runs").append(element("div", { class: "summary" }, facts, health));
}

/**
 * @param {string} tone
 * @param {string} what
 * @param {string} why
 * @param {string} fix
 */
function causeItem(tone, what, why, fix) {
  const item = element("li", { class: tone }, bold(what), `: ${why}. `);
  if (fix) item.append(element("span", { class: "fix" }, `Fix: ${fix}`));
  return item;
}

/**
 * @param {Run} run
 * @param {string} prefix
 * @returns {{ share: number, item: HTMLElement }[]}
 */
function listCauses({ health, type, title }, prefix) {
  if (!health) return [];
  /** @type {Record<Cause["effect"], [number, string]>} */
  const effects = {
    lost: [health.samples + health.lost, "of samples lost"],
    truncated: [health.samples, "of stacks cut short"],
    unnamed: [health.frames, "of frames unnamed"],
    note: [0, ""],
  };
  const causes = health.causes.map(({ effect, count, description, fix }) => {
    const [whole, label] = effects[effect];
    const share = shareOf(count, whole);
    const what = whole ? `${formatShare(share)} ${label}` : formatCount(count, "times");
    const tone = share < MINOR_SHARE ? "note" : toneOf(share);
    return { share, item: causeItem(tone, prefix + what, description, fix) };
  });
  const busy = shareOf(health.targetCpuNs, health.samplingNs);
  const hasTarget = !title.startsWith("all processes");
  if (type === "cpu" && hasTarget && busy > 0 && busy < 0.5 && health.samplingNs > BRIEF_RUN_NS) {
    const what = `${prefix}The target ran for ${formatShare(busy)} of the time`;
    const why = "it was blocked or waiting for a CPU in the rest, which this profile does not show";
    const item = causeItem("warn", what, why, "record with --wall");
    causes.push({ share: MINOR_SHARE, item });
  }
  return causes;
}

/** @param {Profile} profile */
function showCauses({ report }) {
  const { run, before } = report;
  const prefix = before ? "After: " : "";
  const causes = [...(before ? listCauses(before, "Before: ") : []), ...listCauses(run, prefix)];
  causes.sort((a, b) => b.share - a.share);
  const major = Math.min(CAUSES_IN_VIEW, causes.filter(({ share }) => share >= MINOR_SHARE).length);
  const items = causes.map(({ item }) => item);
  byId("causes").replaceChildren(...items.slice(0, major));
  if (items.length === major) return;
  const summary = element("summary", {}, formatCount(items.length - major, "smaller issues"));
  byId("causes").append(element("details", {}, summary, element("ul", {}, ...items.slice(major))));
}

/** @param {Profile} profile */
export function showHeader(profile) {
  const { report, units, everything } = profile;
  const { run, before } = report;
  showTitle(profile);
  byId("runs").replaceChildren();
  if (before) showRun(before, units.amount(everything.total.before, before), "Before");
  showRun(run, units.amount(everything.total.value), before && "After");
  showCauses(profile);
}
