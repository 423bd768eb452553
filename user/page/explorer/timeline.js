// A chart of series on which a period is chosen: by a drag, by a click on one step, or by keys.

import { Chart } from "../chart.js";
import { savedPage } from "./api.js";
import { plotOf } from "./plot.js";

/** @import { Plotted } from "./plot.js" */
/** @import { Period } from "./times.js" */

/** Keys repeat, and each choice costs a query. */
const KEY_PAUSE_MS = 250;

export class Timeline {
  /** @type {Plotted | undefined} */
  #plotted;
  /** @type {(range: string) => void} */
  #choose = () => {};
  #pause = 0;
  /** @type {Chart<Plotted>} */
  #chart;

  /** @param {HTMLElement} holder */
  constructor(holder) {
    let pauseMs = 0;
    holder.addEventListener("pointerdown", () => (pauseMs = 0));
    holder.addEventListener("keydown", () => (pauseMs = KEY_PAUSE_MS));
    this.#chart = new Chart(holder, (choice, isDone) => {
      if (savedPage) return;
      this.#draw(choice?.range ?? null);
      clearTimeout(this.#pause);
      if (!isDone) return;
      const range = choice?.range.join("-") ?? "";
      this.#pause = setTimeout(() => this.#choose(range), pauseMs);
    });
    holder.onkeydown = (event) => {
      if (event.key !== "Escape") return;
      clearTimeout(this.#pause);
      this.#choose("");
      event.preventDefault();
    };
  }

  /**
   * @param {Plotted} plotted
   * @param {Period | null} period
   * @param {(range: string) => void} choose Gets "FROM-TO", or "" for all.
   */
  show(plotted, period, choose) {
    this.#plotted = plotted;
    this.#choose = choose;
    this.#draw(period);
  }

  /** @param {Period | null} period */
  #draw(period) {
    if (this.#plotted) this.#chart.show(plotOf, this.#plotted, period && { range: period });
  }
}
