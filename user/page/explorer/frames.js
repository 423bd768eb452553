// A flame graph is the HTML report itself, in a frame. The frame's data-view stands in for the
// fragment of its address (see ../state.js), so the explorer alone keeps the history.

import { changeView } from "./choice.js";
import { element } from "../dom.js";

/** @import { Stage } from "./choice.js" */

/** The explorer has the title and the theme's button. */
const FRAMED_STYLE = ".headline, #lines-note { display: none } header { padding-block: 4px 6px }";
const BARE_STYLE = "header, nav, footer { display: none } .graphs { padding-top: 6px }";

export class ReportFrame {
  /** @type {{ frame: HTMLIFrameElement, html: string, isBare: boolean } | undefined} */
  #shown;
  /** @type {Record<string, string>} */
  #fixed = {};
  #holder;

  /** @param {HTMLElement} holder */
  constructor(holder) {
    this.#holder = holder;
    ReportFrame.all.push(this);
  }

  /** @type {ReportFrame[]} */
  static all = [];

  /** @type {(view: string, theme: string | null, isStep: boolean) => void} */
  static onView = () => {};

  /**
   * @param {string} html
   * @param {Stage} stage
   * @param {string} title
   * @param {string} [width] In one of a pair, "before" or "after": the graph alone is shown.
   */
  show(html, { chosen, theme }, title, width) {
    const isBare = Boolean(width);
    this.#fixed = width ? { width, table: "hidden" } : {};
    const shown = this.#shown;
    if (shown?.html !== html || shown.isBare !== isBare || !shown.frame.isConnected) {
      const style = `<style>${isBare ? BARE_STYLE : FRAMED_STYLE}</style></head>`;
      const frame = element("iframe", { title, "data-theme": theme });
      frame.srcdoc = html.replace("</head>", style);
      frame.addEventListener("view", (event) => this.#report(frame, event));
      this.#shown = { frame, html, isBare };
      frame.dataset.view = changeView(chosen.view, { ...this.#fixed, theme });
      this.#holder.replaceChildren(frame);
    } else {
      this.follow(chosen.view, theme);
    }
  }

  /**
   * @param {string} view
   * @param {string} theme
   */
  follow(view, theme) {
    const frame = this.#shown?.frame;
    if (!frame || (view === this.#viewOf(frame) && theme === frame.dataset.theme)) return;
    frame.dataset.theme = theme;
    frame.dataset.view = changeView(view, { ...this.#fixed, theme });
    this.#isTold = true;
    frame.contentWindow?.dispatchEvent(new PopStateEvent("popstate"));
    this.#isTold = false;
  }

  /** While it is, the report only repeats what it was told. */
  #isTold = false;

  /** @param {HTMLIFrameElement} frame */
  #viewOf(frame) {
    const keys = Object.keys({ ...this.#fixed, theme: "" }).map((key) => [key, ""]);
    return changeView(frame.dataset.view ?? "", Object.fromEntries(keys));
  }

  /**
   * @param {HTMLIFrameElement} frame
   * @param {Event} event
   */
  #report(frame, event) {
    if (this.#isTold) return;
    const theme = new URLSearchParams(frame.dataset.view).get("theme");
    ReportFrame.onView(this.#viewOf(frame), theme, /** @type {CustomEvent} */ (event).detail);
  }

  /** Whether it took the focus. */
  focus() {
    const frame = this.#shown?.frame;
    if (!frame?.offsetParent) return false;
    frame.focus();
    frame.contentDocument?.getElementById("graph")?.focus();
    return true;
  }
}
