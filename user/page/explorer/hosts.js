// The view "Hosts": which have gone quiet, lose samples, cut stacks or lack names, and the fix.

import { askJson } from "./api.js";
import { fixedTimes, periodOf } from "./choice.js";
import { bold, byId, controlById, element, faint } from "../dom.js";
import { button, refill, tableOf, whenAnswered } from "./panel.js";
import { lengthText, momentText } from "./times.js";
import { formatCount, formatShare, shareOf } from "../units.js";

/** @import { CauseCount, Host, HostsAnswer, ProfileAnswer, Soundness } from "./answers.js" */
/** @import { Stage } from "./choice.js" */

/** A share below this is no trouble. */
const TROUBLE_SHARE = 0.01;
const HOSTS_LISTED = 200;

/** A fix is chosen from a host's stacks, which takes a query. The worst hosts get that unasked. */
const FIXES_UNASKED = 4;
const FIX_SECONDS = 600;

/** What a stack is taken to have, where a source does not keep how many frames there were. */
const FRAMES_PER_SAMPLE = 20;

const EFFECT_TEXTS = {
  lost: "of samples lost",
  truncated: "of stacks cut short",
  unnamed: "of frames unnamed",
  note: "",
};

/** @type {Set<string>} Hosts whose fixes were asked for. */
const opened = new Set();

/**
 * @param {Soundness} host
 * @param {CauseCount} cause
 */
function shareOfCause({ samples, lost, frames }, { effect, count }) {
  const wholes = {
    lost: samples + lost,
    truncated: samples,
    unnamed: frames || samples * FRAMES_PER_SAMPLE,
    note: samples,
  };
  return Math.min(1, shareOf(count, wholes[effect]));
}

/** @param {Host} host */
function judge(host) {
  const unnamed = host.causes
    .filter(({ effect }) => effect === "unnamed")
    .reduce((sum, cause) => sum + shareOfCause(host, cause), 0);
  const lost = shareOf(host.lost, host.samples + host.lost);
  const cut = shareOf(host.samples - host.complete_stacks, host.samples);
  const worst = Math.max(lost, cut, unnamed);
  // Any loss is trouble, and comes before names; a quiet host comes first.
  const rank = 4 * +host.is_quiet + 2 * +(lost > 0) + (worst >= TROUBLE_SHARE ? worst : 0);
  return { host, lost, cut, unnamed, rank };
}

/** @typedef {ReturnType<typeof judge>} Judged */

/**
 * @param {Host} host
 * @param {CauseCount[]} withFixes
 */
function causeItems(host, withFixes) {
  const causes = host.causes
    .map((cause) => ({ ...cause, share: shareOfCause(host, cause) }))
    .filter(({ effect, share }) => effect === "lost" || share >= TROUBLE_SHARE / 4)
    .sort((a, b) => b.share - a.share);
  return causes.map(({ name, effect, count, share, description }) => {
    const isCounted = effect === "note" || (effect === "unnamed" && !host.frames);
    const counted = formatCount(count, effect === "note" ? "times" : "unnamed frames");
    const what = isCounted ? counted : `${formatShare(share)} ${EFFECT_TEXTS[effect]}`;
    const fix = withFixes.find((cause) => cause.name === name)?.fix;
    const advice = fix ? [element("span", { class: "fix" }, `Fix: ${fix}`)] : [];
    return element("li", {}, bold(what), `: ${description}. `, ...advice);
  });
}

/** @param {Host} host */
function quietItem({ last }) {
  const fix = "Fix: start its agent; if that runs, its log tells why it cannot store or push";
  const since = `: nothing has come since ${momentText(last)}. `;
  return element("li", {}, bold("Quiet"), since, element("span", { class: "fix" }, fix));
}

/**
 * @param {Stage} stage
 * @param {Host} host
 * @param {boolean} wantsFixes
 */
function troublesOf(stage, host, wantsFixes) {
  const quiet = host.is_quiet ? [quietItem(host)] : [];
  const items = causeItems(host, []);
  const list = element("ul", {}, ...quiet, ...items);
  if (items.length && wantsFixes) {
    const [since, until] = periodOf(stage, "");
    const end = Math.min(until, Math.ceil(host.last));
    const times = fixedTimes([Math.max(since, end - FIX_SECONDS), end]);
    /** @type {Promise<ProfileAnswer>} */
    const asked = askJson("profile", { ...times, label: `host=${host.name}`, max: 0 });
    const draw = (/** @type {ProfileAnswer} */ { causes }) =>
      list.replaceChildren(...quiet, ...causeItems(host, causes));
    whenAnswered(list, asked, draw, () => {});
  } else if (items.length) {
    const open = () => opened.add(host.name) && showHosts(stage);
    const attributes = { class: "quiet live", "data-key": host.name };
    list.append(element("li", {}, button(attributes, open, "The fixes")));
  }
  return element("tr", { class: "troubles" }, element("td", { colspan: "7" }, list));
}

/**
 * @param {Stage} stage
 * @param {Judged} judged
 * @param {number} index
 */
function hostRows(stage, { host, lost, cut, unnamed, rank }, index) {
  const { name, samples } = host;
  const explore = () => stage.go({ tab: "explore", label: [`host=${name}`] });
  /** @type {(share: number, text: string, limit?: number) => HTMLElement} */
  const cell = (share, text, limit = TROUBLE_SHARE) =>
    element("td", { class: share >= 0.1 ? "bad" : share >= limit ? "warn" : "" }, text);
  /** @type {(share: number) => string} */
  const shown = (share) => (samples + host.lost ? formatShare(share) : "–");
  const age = `${lengthText(Math.max(0, stage.window.now - host.last))} ago`;
  const tone = host.is_quiet || lost >= 0.1 ? "bad" : rank ? "warn" : "good";
  const title = button({ class: "name", "data-key": name }, explore, name || "(no name)");
  const row = element(
    "tr",
    {},
    element("td", { class: `state ${tone}` }, title),
    cell(+host.is_quiet, age),
    element("td", {}, samples.toLocaleString("en")),
    cell(lost, shown(lost), Number.MIN_VALUE),
    cell(cut, shown(cut)),
    cell(unnamed, `${host.frames || !unnamed ? "" : "about "}${shown(unnamed)}`),
    element("td", {}, host.recorded ? formatShare(host.agent_cpu / host.recorded) : "–"),
  );
  const wantsFixes = index < FIXES_UNASKED || opened.has(name);
  return rank ? [row, troublesOf(stage, host, wantsFixes)] : [row];
}

/** @param {Judged[]} all */
function showHostCounts(all) {
  /** @type {[text: string, count: number, tone: string][]} */
  const counts = [
    [all.length === 1 ? "host" : "hosts", all.length, ""],
    ["quiet", all.filter(({ host }) => host.is_quiet).length, "bad"],
    ["losing samples", all.filter(({ lost }) => lost > 0).length, "warn"],
    ["cutting stacks", all.filter(({ cut }) => cut >= TROUBLE_SHARE).length, "warn"],
    ["lacking names", all.filter(({ unnamed }) => unnamed >= TROUBLE_SHARE).length, "warn"],
  ];
  const items = counts.map(([text, count, tone]) =>
    element("li", { class: count ? tone : "" }, bold(count.toLocaleString("en")), ` ${text}`),
  );
  byId("host-counts").replaceChildren(...items);
}

/** @param {Stage} stage */
export function showHosts(stage) {
  const holder = byId("host-list");
  /** @type {Promise<HostsAnswer>} */
  const asked = askJson("hosts", fixedTimes(periodOf(stage, "")));
  whenAnswered(holder, asked, ({ hosts }) => {
    const all = hosts.map(judge).sort((a, b) => b.rank - a.rank);
    const match = controlById("host-search").value.trim().toLowerCase();
    const found = all.filter(({ host }) => host.name.toLowerCase().includes(match));
    const rows = found.slice(0, HOSTS_LISTED).flatMap((each, at) => hostRows(stage, each, at));
    const headings = ["Host", "Last seen", "Samples", "Lost", "Cut", "Unnamed", "Agent CPU"];
    const none = all.length ? "No host has that in its name." : "No host recorded in this time.";
    const more = `${found.length - HOSTS_LISTED} more are no worse. The search finds them.`;
    showHostCounts(all);
    refill(
      holder,
      rows.length ? tableOf(headings, rows) : faint(none),
      found.length > HOSTS_LISTED ? faint(more) : "",
    );
  });
}
