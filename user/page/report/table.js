// The sortable table of functions. Rows are added as the user scrolls.

import { byId, element, faint, swatch } from "../dom.js";
import { splitName } from "../names.js";
import { colourName } from "../palette.js";
import { formatChange, formatShare } from "../units.js";

/** @import { Frame } from "../data.js" */
/** @import { Look } from "../painter.js" */
/** @import { Search } from "../model/search.js" */
/** @import { Amount, FunctionRow, Weights } from "../model/weights.js" */

/**
 * @typedef {object} TableEvents
 * @property {(sort: string) => void} sort
 * @property {(frame: number) => void} open
 * @property {(frame: number) => void} hover -1 for none.
 */

const ROW_HEIGHT_PX = 22;
const COLUMNS = { self: "Self", total: "Total", name: "Function" };

/**
 * @param {Amount} amount
 * @param {Weights} weights
 * @param {boolean} asAmount
 */
function shareCell(amount, weights, asAmount) {
  const { report, units } = weights.profile;
  const share = weights.share(amount);
  if (!report.before) {
    const text = units.part(amount.value, weights.total.value, asAmount);
    const attributes = { title: units.amount(amount.value), style: `--share: ${share * 100}%` };
    return element("td", attributes, share ? text : faint("–"));
  }
  const change = weights.change(amount);
  const tone = weights.isNoise(amount) ? "faint" : change > 0 ? "hotter" : "colder";
  const title = `${formatShare(weights.shareBefore(amount))} before, ${formatShare(share)} after`;
  return element("td", { class: tone, title }, change ? formatChange(change) : "–");
}

/** @param {Frame} frame */
function nameCell(frame) {
  const { name, module } = frame;
  const [scope, rest] = splitName(name, 2);
  const parts = [swatch(colourName(frame)), element("span", { class: "scope" }, scope)];
  parts.push(element("span", {}, rest));
  if (!name.includes(module)) parts.push(element("span", { class: "module" }, module));
  return element("td", { title: `${name}\n${module}`.trim() }, element("div", {}, ...parts));
}

export class FunctionTable {
  #body = byId("rows");
  #scroller = byId("functions");
  /** @type {FunctionRow[]} */
  #sorted = [];
  /** @type {FunctionRow[]} */
  #listed = [];
  /** @type {Weights | null} */
  #weights = null;
  /** @type {Search | null} */
  #search = null;
  #sort = "";
  #showsAmounts = false;
  #current = -1;
  #events;
  #headings;

  /** @param {TableEvents} events */
  constructor(events) {
    this.#events = events;
    this.#headings = Object.entries(COLUMNS).map(([key, label]) => {
      const button = element("button", {}, label);
      button.onclick = () => events.sort(this.#sort === key ? `-${key}` : key);
      return element("th", { scope: "col", "data-key": key }, button);
    });
    byId("columns").append(element("tr", {}, ...this.#headings));
    this.#body.onmouseleave = () => events.hover(-1);
    this.#scroller.onscroll = () => {
      const { scrollTop, scrollHeight, clientHeight } = this.#scroller;
      if (scrollTop + 2 * clientHeight > scrollHeight) this.#addRows();
    };
  }

  /**
   * @param {Weights} weights
   * @param {Look} look Only the matches of its search are listed.
   * @param {string} sort A column's key; with "-" before it, the other way round.
   * @param {number} current The frame to mark, or -1.
   */
  show(weights, { search, showsAmounts }, sort, current) {
    const needsSort = weights !== this.#weights || sort !== this.#sort;
    if (weights !== this.#weights) this.#sorted = weights.functions();
    if (needsSort) this.#order(weights, sort);
    this.#current = current;
    if (needsSort || search !== this.#search || showsAmounts !== this.#showsAmounts) {
      this.#showsAmounts = showsAmounts;
      this.#scroller.classList.toggle("amounts", showsAmounts);
      [this.#weights, this.#search, this.#sort] = [weights, search, sort];
      this.#listed = this.#sorted.filter(({ frame }) => !search || search.hits[frame]);
      this.#scroller.scrollTop = 0;
      this.#body.replaceChildren();
      this.#addRows();
    }
    this.#markCurrent();
  }

  /** The function in the first row, if there is one. */
  first() {
    return this.#listed.at(0)?.frame;
  }

  /**
   * @param {Weights} weights
   * @param {string} sort
   */
  #order(weights, sort) {
    const { profile } = weights;
    const isReversed = sort.startsWith("-");
    const key = sort.slice(Number(isReversed));
    /** @type {(amount: Amount) => number} Real changes go before any that are noise. */
    const size = (amount) =>
      profile.report.before
        ? Math.abs(weights.change(amount)) + Number(!weights.isNoise(amount))
        : amount.value;
    const sized = this.#sorted.map((row) => ({
      row,
      first: key === "self" ? size(row.self) : 0,
      second: key === "name" ? 0 : size(row.total),
    }));
    sized.sort(
      (a, b) => b.first - a.first || b.second - a.second || profile.compareNames(a.row, b.row),
    );
    this.#sorted = sized.map(({ row }) => row);
    if (isReversed) this.#sorted.reverse();
    const direction = (key === "name") === isReversed ? "descending" : "ascending";
    for (const [index, [column, label]] of Object.entries(COLUMNS).entries()) {
      const heading = this.#headings[index];
      heading.children[0].textContent =
        profile.report.before && column !== "name" ? `Δ ${label}` : label;
      if (heading.dataset.key === key) heading.setAttribute("aria-sort", direction);
      else heading.removeAttribute("aria-sort");
    }
  }

  #addRows() {
    const [weights, shown] = [this.#weights, this.#body.childElementCount];
    if (!weights) return;
    const screenful = Math.ceil(Math.max(innerHeight, screen.height) / ROW_HEIGHT_PX);
    for (const row of this.#listed.slice(shown, shown + screenful))
      this.#body.append(this.#makeRow(row, weights));
    this.#markCurrent();
  }

  #markCurrent() {
    [...this.#body.children].forEach((row, index) => {
      if (this.#listed[index].frame === this.#current) row.setAttribute("aria-current", "true");
      else row.removeAttribute("aria-current");
    });
  }

  /**
   * @param {FunctionRow} row
   * @param {Weights} weights
   */
  #makeRow({ frame, self, total }, weights) {
    const row = element(
      "tr",
      { tabindex: this.#body.firstChild ? "-1" : "0" },
      shareCell(self, weights, this.#showsAmounts),
      shareCell(total, weights, this.#showsAmounts),
      nameCell(weights.profile.frames[frame]),
    );
    row.onclick = () => this.#events.open(frame);
    row.onmouseenter = row.onfocus = () => this.#events.hover(frame);
    row.onkeydown = (event) => {
      const next = { ArrowUp: row.previousSibling, ArrowDown: row.nextSibling }[event.key];
      if (event.key === "Enter") row.click();
      else if (next === undefined) return;
      if (next instanceof HTMLElement) next.focus();
      event.preventDefault();
    };
    return row;
  }
}
