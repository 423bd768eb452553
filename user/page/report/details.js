// A frame's numbers: in the tooltip for the one under the pointer, below for the selected one.

import { bold, byId, element, faint, placeTooltip, swatch } from "../dom.js";
import { KIND_LABELS, colourName } from "../palette.js";
import { formatChange, formatShare, formatTime, shareOf } from "../units.js";

/** @import { Graph } from "./graph.js" */
/** @import { Box } from "../model/tree.js" */

/**
 * Rows of a label, a share and an amount.
 * @param {Graph} graph
 * @param {Box} box
 */
function figures({ tree, zoomed }, box) {
  const { report, units, all } = tree.profile;
  const { weights } = tree.options;
  const { amount } = box;
  if (report.before)
    return [
      [
        "Before",
        formatShare(weights.shareBefore(amount)),
        units.amount(amount.before, report.before),
      ],
      ["After", formatShare(weights.share(amount)), units.amount(amount.value)],
      [
        "Change",
        formatChange(weights.change(amount)),
        weights.isNoise(amount) ? "within noise" : "",
      ],
    ];

  /** @type {(label: string, value: number) => string[]} */
  const row = (label, value) => [
    label,
    formatShare(shareOf(value, weights.total.value)),
    units.amount(value),
    ...(report.run.sampleNs && value ? [`≈ ${formatTime(value * report.run.sampleNs)}`] : []),
  ];
  const isLeaf = tree.toCallers && box.depth === 1 && tree.root.frame === all;
  const rows = [row(isLeaf ? "Self" : "Total", amount.value)];
  if (!tree.toCallers && tree.profile.counts(box.members[0]))
    rows.push(row("Self", tree.selfOf(box).value));
  if (amount.waiting)
    rows.push(row("Running", amount.value - amount.waiting), row("Waiting", amount.waiting));
  if (zoomed.parent && box.depth > zoomed.depth)
    rows.push(["Of the zoom", formatShare(box.size / zoomed.size)]);
  return rows;
}

/**
 * @param {Graph} graph
 * @param {Box | null} box
 * @param {MouseEvent} event
 */
export function showTooltip(graph, box, event) {
  if (!box) return placeTooltip([], event);
  const frame = graph.tree.profile.frames[box.frame];
  const { name, kind, module } = frame;
  const origin = [KIND_LABELS[kind], module].filter(Boolean).join(" · ");
  const rows = figures(graph, box).map(([label, share, ...amounts]) => {
    const cells = [faint(label), bold(share), ...amounts];
    return element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));
  });
  const content = [
    bold(name.length > 1000 ? `${name.slice(0, 1000)}…` : name),
    element("div", {}, ...(origin ? [swatch(colourName(frame)), faint(origin)] : [])),
    element("table", {}, ...rows),
  ];
  placeTooltip(content, event);
}

/** @param {Graph} graph */
export function showSelected(graph) {
  const { frames } = graph.tree.profile;
  const parts = figures(graph, graph.selected).map(([label, share, amount]) =>
    element("span", {}, `${label} ${share}${amount ? ` (${amount})` : ""}`),
  );
  byId("selected").replaceChildren(bold(frames[graph.selected.frame].name), ...parts);
}
