// The panel of time: its charts and buttons, and the part of the run that they choose.

import { Chart } from "../chart.js";
import { bold, byId, controlById, element, faint } from "../dom.js";
import { heatOf } from "./heat.js";
import { describeWait, lanesOf } from "./lanes.js";
import { wakerLaneOf } from "../model/moments.js";
import { splitName } from "../names.js";
import { rangeText } from "./state.js";
import { describeBurst, formatMoment, stripOf } from "./strip.js";
import { formatTime } from "../units.js";

/** @import { Maker, Subject } from "../chart.js" */
/** @import { Choice } from "../model/moments.js" */
/** @import { State } from "./state.js" */

/** @type {Record<string, Maker | undefined>} */
const DETAILS = { threads: lanesOf, heat: heatOf };
const BURSTS_IN_VIEW = 3;
const BURST_NAME_MAX = 28;
/** Of the range: what a zoom shows on each side of it. */
const ZOOM_MARGIN = 0.15;

export class TimePanel {
  /** @type {{ subject: Subject, choice: Choice | null, state: State } | undefined} */
  #shown;
  #go;

  /**
   * @param {object} events
   * @param {(change: Partial<State>) => void} events.go A step that Back undoes.
   * @param {(change: Partial<State>) => void} events.adjust A change that it does not.
   * @param {(change: Partial<State>) => void} events.preview One that is not in the link yet.
   */
  constructor({ go, adjust, preview }) {
    this.#go = go;
    /** @type {(choice: Choice | null, isDone: boolean) => void} */
    const choose = (choice, isDone) => (isDone ? go : preview)(this.#changeFor(choice));
    this.strip = new Chart(byId("strip"), choose);
    this.detail = new Chart(byId("time-detail"), choose);
    /** @param {string} name */
    this.toggleDetail = (name) =>
      this.#shown && adjust({ time: this.#shown.state.time === name ? "" : name });
    for (const name of Object.keys(DETAILS))
      byId(`time-${name}`).onclick = () => this.toggleDetail(name);
    byId("time-compare").onclick = () => this.toggleCompare();
    byId("time-zoom").onclick = () => this.toggleZoom();
    byId("time-all").onclick = () => this.reset();
    byId("time-waker").onclick = () => this.followWaker();
    byId("strip").onkeydown = byId("time-detail").onkeydown = (event) => {
      if (event.key !== "Enter") return;
      this.toggleZoom();
      event.preventDefault();
    };
  }

  /**
   * A wait that has a waker is shown by that waker's stack, and another part of a lane by its own.
   * @param {Choice | null} choice
   * @returns {Partial<State>}
   */
  #changeFor(choice) {
    if (!choice || !this.#shown) return { range: "", lane: "", compare: "" };
    const { profile, moments } = this.#shown.subject;
    const range = rangeText(choice.range);
    if (choice.lane === undefined) return { range, lane: "" };
    const wait = moments.waitOf(choice);
    const hasWaker = wait >= 0 && profile.stacks.blamed[moments.stack[wait]] >= 0;
    return {
      range,
      lane: moments.lanes.length > 1 ? (profile.frames[choice.lane]?.name ?? "") : "",
      side: hasWaker ? "wakers" : "",
      zoom: [],
    };
  }

  toggleCompare() {
    if (this.#shown?.choice) this.#go({ compare: this.#shown.state.compare ? "" : "rest" });
  }

  /** Fills the width with the range; if it does already, with the whole run again. */
  toggleZoom() {
    if (!this.#shown) return;
    const { subject, choice, state } = this.#shown;
    const [from, to] = choice?.range ?? subject.window;
    const margin = ZOOM_MARGIN * (to - from);
    const end = Math.max(to, Math.min(subject.moments.whole[1], to + margin));
    const around = rangeText([Math.max(0, from - margin), end]);
    const window = !choice || state.window === around ? "" : around;
    this.#go({ window, time: state.time || (window && "threads") });
  }

  /** @param {number} step */
  nextBurst(step) {
    const bursts = this.#shown?.subject.profile.bursts ?? [];
    const index = bursts.findIndex(({ range }) => rangeText(range) === this.#shown?.state.range);
    const next = bursts.at(index < 0 ? Math.min(step, 0) : (index + step) % bursts.length);
    if (next) this.#go({ ...this.#changeFor(next), window: "" });
  }

  /** Shows what the thread that ended the chosen wait did during it. */
  followWaker() {
    if (!this.#shown?.choice) return;
    const { subject, choice } = this.#shown;
    const lane = wakerLaneOf(subject.profile, subject.moments.waitOf(choice));
    if (lane !== undefined)
      this.#go({ ...this.#changeFor({ range: choice.range, lane }), process: "", thread: "" });
  }

  reset() {
    this.#go({ range: "", lane: "", window: "", compare: "" });
  }

  /**
   * @param {Subject} subject
   * @param {Choice | null} choice
   */
  #describe({ profile, moments }, choice) {
    if (!choice) {
      const hint = moments.isThinned ? "The timeline is thinned. " : "";
      return [faint(`${hint}Drag to choose a time`)];
    }
    const [from, to] = choice.range;
    const { startNs } = profile.report.run;
    const date = new Date(startNs / 1e6 + from / 1e3);
    const clock = date.toLocaleTimeString("en-GB", { hour12: false });
    return [
      bold(formatTime(1e3 * (to - from))),
      ` from ${formatMoment(from, Math.min(1000, to - from))} `,
      faint(startNs ? `${clock}.${`${date.getMilliseconds()}`.padStart(3, "0")}` : ""),
      ...(choice.lane === undefined ? [] : [" in ", bold(profile.frames[choice.lane].name)]),
    ];
  }

  /** @param {Subject} subject */
  #showBursts({ profile }) {
    const buttons = profile.bursts.slice(0, BURSTS_IN_VIEW).map((burst) => {
      const { frame, range } = burst;
      const full = frame < 0 ? "a pause" : splitName(profile.frames[frame].name, 2)[1];
      const name = full.length > BURST_NAME_MAX ? `${full.slice(0, BURST_NAME_MAX - 1)}…` : full;
      const title = `${describeBurst(profile, burst)} (B)`;
      const button = element("button", { title }, `▼ ${name} at ${formatMoment(range[0])}`);
      button.onclick = () => this.#go({ ...this.#changeFor(burst), window: "" });
      return button;
    });
    byId("bursts").replaceChildren(...buttons);
  }

  /**
   * @param {Subject} subject
   * @param {Choice | null} choice
   */
  #showWaker({ profile, moments }, choice) {
    const wait = profile.stacks.marks.length ? moments.waitOf(choice) : -1;
    const button = controlById("time-waker");
    button.textContent = wait < 0 ? "" : describeWait(profile, moments, wait).waker;
    button.hidden = !button.textContent;
    button.disabled = wakerLaneOf(profile, wait) === undefined;
  }

  /**
   * @param {Subject | undefined} subject
   * @param {Choice | null} choice
   * @param {State} state
   */
  show(subject, choice, state) {
    const make = DETAILS[state.time];
    if (subject && subject.profile !== this.#shown?.subject.profile) this.#showBursts(subject);
    this.#shown = subject && { subject, choice, state };
    byId("time").hidden = !subject;
    if (!subject) return;
    byId("time-detail").hidden = !make;
    byId("time-range").replaceChildren(...this.#describe(subject, choice));
    this.#showWaker(subject, choice);
    const pressed = {
      threads: state.time === "threads",
      heat: state.time === "heat",
      compare: Boolean(choice && state.compare),
      zoom: Boolean(state.window),
    };
    for (const [name, isOn] of Object.entries(pressed))
      byId(`time-${name}`).setAttribute("aria-pressed", `${isOn}`);
    controlById("time-compare").disabled = !choice;
    controlById("time-zoom").disabled = controlById("time-all").disabled = !choice && !state.window;
    this.strip.show(stripOf, subject, choice);
    if (make) this.detail.show(make, subject, choice);
  }
}
