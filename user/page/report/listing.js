// The hot source lines of the selected function, below the table.

import { bold, byId, element, faint } from "../dom.js";
import { heatOfLines } from "../model/lines.js";
import { formatCount } from "../units.js";

/** @import { Graph } from "./graph.js" */
/** @import { Heat, Source, SourceFile } from "../model/lines.js" */

/** @typedef {(heat: Heat | undefined, number: string, text: Node | string) => HTMLElement} MakeRow */

const CONTEXT_LINES = 2;
/** Of a function with more, only the hottest are listed. */
const LINES_MAX = 300;

/**
 * @param {SourceFile} file
 * @param {Map<number, Heat>} heats By the number of the line.
 * @param {MakeRow} makeRow
 * @param {boolean} wasEmbedded
 */
function rowsOfFile({ path, text, isNewer }, heats, makeRow, wasEmbedded) {
  const remark = isNewer
    ? " (newer than the profile, so its lines may have moved)"
    : wasEmbedded && !text
      ? " (could not be read)"
      : "";
  const reach = text ? CONTEXT_LINES : 0;
  /** @type {Set<number>} In the order of the file. */
  const numbers = new Set();
  for (const hot of heats.keys())
    for (let line = Math.max(1, hot - reach); line <= hot + reach; line++) numbers.add(line);
  const texts = [...numbers].map((line) => text?.[line] ?? "");
  const indent = Math.min(...texts.map((line) => line.search(/\S/)).filter((at) => at >= 0));
  const rows = [...numbers].map((line, index) => {
    const row = makeRow(heats.get(line), `${line}`, texts[index].slice(indent));
    row.classList.toggle("parted", Boolean(text && index && !numbers.has(line - 1)));
    return row;
  });
  const heading = element("td", { colspan: "4", class: "path" }, path, faint(remark));
  return [element("tr", {}, heading), ...rows];
}

export class Listing {
  #source;
  /** @type {unknown[]} */
  #shown = [];
  #hasLines = false;

  /** @param {Source} source */
  constructor(source) {
    this.#source = source;
  }

  /**
   * @param {Graph} graph
   * @param {boolean} isWanted
   */
  show(graph, isWanted) {
    const shown = [graph.selected, graph.look.showsAmounts];
    if (isWanted && shown.some((part, index) => part !== this.#shown[index])) {
      this.#shown = shown;
      this.#hasLines = this.#fill(graph);
    }
    byId("lines").hidden = !isWanted || !this.#hasLines;
  }

  /** @param {Graph} graph */
  #fill({ tree, selected, look }) {
    const { frames, units, all } = tree.profile;
    const { files, isEmbedded } = this.#source;
    if (selected.frame === all) return false;
    const heats = heatOfLines(tree, selected);
    const unknown = heats.get(0);
    heats.delete(0);
    if (!heats.size) return false;
    const ranked = [...heats].sort(([, a], [, b]) => b.total - a.total);
    const listed = new Map(ranked.slice(0, LINES_MAX));
    const [, hottest] = ranked[0];

    /** @param {number} value */
    const cell = (value) => {
      if (!value) return element("td");
      const style = `--share: ${(100 * value) / selected.amount.value}%`;
      const share = units.part(value, tree.options.weights.total.value, look.showsAmounts);
      return element("td", { title: units.amount(value), style }, share);
    };
    /** @type {MakeRow} */
    const makeRow = (heat, number, text) =>
      element(
        "tr",
        { class: heat === hottest ? "hottest" : heat ? "" : "faint" },
        cell(heat?.self ?? 0),
        cell(heat?.total ?? 0),
        element("td", { class: "faint" }, number),
        element("td", { class: "code" }, text),
      );
    const rows = files.flatMap((file) => {
      /** @type {Map<number, Heat>} */
      const own = new Map();
      for (let at = 0; at < file.lines.length; at += 2) {
        const heat = listed.get(file.lines[at]);
        if (heat) own.set(file.lines[at + 1], heat);
      }
      return own.size ? rowsOfFile(file, own, makeRow, isEmbedded) : [];
    });
    if (unknown) rows.push(makeRow(unknown, "?", ""));

    const more = heats.size - listed.size;
    byId("lines-title").replaceChildren(
      "Lines of ",
      bold(frames[selected.frame].name),
      selected.parent ? ", in this frame" : "",
    );
    byId("lines-note").textContent = [
      more ? `Not listed: ${formatCount(more, "colder lines")}.` : "",
      isEmbedded ? "" : "For their text, write the report with --embed-source.",
    ]
      .join(" ")
      .trim();
    byId("line-rows").replaceChildren(...rows);
    byId("lines").hidden = false;
    const scroller = byId("line-list");
    const top = rows.find((row) => row.matches(".hottest"))?.offsetTop ?? 0;
    scroller.scrollTop = top < 0.8 * scroller.clientHeight ? 0 : top - scroller.clientHeight / 2;
    return true;
  }
}
