// The panel of time: its charts and buttons, and the range that they choose.

import { Chart } from "./chart.js";
import { bold, byId, controlById, element, faint } from "./dom.js";
import { heatOf } from "./heat.js";
import { lanesOf } from "./lanes.js";
import { splitName } from "./names.js";
import { parseRange, rangeText } from "./state.js";
import { stripOf } from "./strip.js";
import { formatTime } from "./units.js";

/** @import { Maker, Subject } from "./chart.js" */
/** @import { Range } from "./moments.js" */
/** @import { State } from "./state.js" */

/** @type {Record<string, Maker | undefined>} */
const DETAILS = { threads: lanesOf, heat: heatOf };
const BURSTS_IN_VIEW = 3;
/** Of the window: the range that an arrow key starts with. */
const FIRST_RANGE_SHARE = 1 / 20;

/** @param {number} us */
const seconds = (us) => `${(us / 1e6).toFixed(3)} s`;

export class TimePanel {
  /** @type {{ subject: Subject, state: State } | undefined} */
  #shown;
  #change;

  /** @param {(change: Partial<State>, isStep: boolean) => void} change */
  constructor(change) {
    this.#change = change;
    /** @type {ConstructorParameters<typeof Chart>[1]} */
    const choose = (range, isStep) => this.#choose(range, isStep);
    this.strip = new Chart(byId("strip"), choose);
    this.detail = new Chart(byId("time-detail"), choose);
    for (const name of Object.keys(DETAILS))
      byId(`time-${name}`).onclick = () => this.toggleDetail(name);
    byId("time-compare").onclick = () => this.toggleCompare();
    byId("time-zoom").onclick = () => this.toggleZoom();
    byId("time-all").onclick = () => this.reset();
    byId("strip").onkeydown = (event) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (step) this.#move(step, event.shiftKey);
      else if (event.key === "Enter") this.toggleZoom();
      else return;
      event.preventDefault();
    };
  }

  /**
   * @param {Range | null} range
   * @param {boolean} isStep
   */
  #choose(range, isStep) {
    this.#change({ range: rangeText(range), ...(range ? {} : { compare: "" }) }, isStep);
  }

  /**
   * Moves the range by its length, or only its end by a part of that.
   * @param {number} step
   * @param {boolean} onlyEnd
   */
  #move(step, onlyEnd) {
    if (!this.#shown) return;
    const [first, last] = this.#shown.subject.window;
    const range = parseRange(this.#shown.state.range);
    const length = range ? range[1] - range[0] : (last - first) * FIRST_RANGE_SHARE;
    const start = range ? range[0] + (onlyEnd ? 0 : step * length) : first;
    const from = Math.max(first, Math.min(start, last - length));
    const to = from + length * (onlyEnd ? 1.25 ** step : 1);
    this.#choose([from, Math.min(to, last)], !range);
  }

  /** @param {string} name */
  toggleDetail(name) {
    if (this.#shown) this.#change({ time: this.#shown.state.time === name ? "" : name }, false);
  }

  toggleCompare() {
    const state = this.#shown?.state;
    if (state?.range) this.#change({ compare: state.compare ? "" : "rest" }, true);
  }

  /** Fills the width with the range; if it does already, with the whole run again. */
  toggleZoom() {
    const state = this.#shown?.state;
    if (!state) return;
    const window = state.window === state.range ? "" : state.range;
    this.#change({ window, time: state.time || (window && "threads") }, true);
  }

  reset() {
    this.#change({ range: "", window: "", compare: "" }, true);
  }

  /**
   * @param {Subject} subject
   * @param {Range | null} range
   */
  #describe({ profile, moments }, range) {
    if (!range) {
      const hint = moments.isThinned ? "The timeline is thinned. " : "";
      return [faint(`${hint}Drag to choose a time`)];
    }
    const date = new Date(profile.report.run.startNs / 1e6 + range[0] / 1e3);
    const clock = date.toLocaleTimeString(undefined, { hour12: false });
    return [
      bold(formatTime(1e3 * (range[1] - range[0]))),
      ` from ${seconds(range[0])} `,
      faint(`${clock}.${`${date.getMilliseconds()}`.padStart(3, "0")}`),
    ];
  }

  /** @param {Subject} subject */
  #showBursts({ profile }) {
    const buttons = profile.bursts.slice(0, BURSTS_IN_VIEW).map(({ node, range }) => {
      const { name } = profile.frames[profile.stacks.frame[node]];
      const title = `${name} ran for ${formatTime(1e3 * (range[1] - range[0]))} without a break`;
      const label = `▼ ${splitName(name, 2)[1].slice(0, 32)} at ${seconds(range[0])}`;
      const button = element("button", { title }, label);
      button.onclick = () => this.#choose(range, true);
      return button;
    });
    byId("bursts").replaceChildren(...buttons);
  }

  /**
   * @param {Subject} subject
   * @param {State} state
   */
  show(subject, state) {
    const range = parseRange(state.range);
    const make = DETAILS[state.time];
    if (subject.profile !== this.#shown?.subject.profile) this.#showBursts(subject);
    this.#shown = { subject, state };
    byId("time").hidden = false;
    byId("time-detail").hidden = !make;
    byId("time-range").replaceChildren(...this.#describe(subject, range));
    const pressed = {
      threads: state.time === "threads",
      heat: state.time === "heat",
      compare: Boolean(range && state.compare),
      zoom: Boolean(state.window),
    };
    for (const [name, isOn] of Object.entries(pressed))
      byId(`time-${name}`).setAttribute("aria-pressed", `${isOn}`);
    controlById("time-compare").disabled = !range;
    controlById("time-zoom").disabled = controlById("time-all").disabled = !range && !state.window;
    this.strip.show(stripOf, subject, range);
    if (make) this.detail.show(make, subject, range);
  }
}
