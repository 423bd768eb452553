// The subsecond heat map: a column for each second, read upwards. Work that repeats within a second
// shows as a pattern, and a pause as pale cells.

import { backdrop } from "../chart.js";
import { bold, element } from "../dom.js";
import { formatMoment, marginOf } from "./strip.js";
import { formatTime } from "../units.js";

/** @import { Picture, Subject } from "../chart.js" */
/** @import { Range } from "../model/moments.js" */

const HEAT_PX = 150;
const HEAT_ROWS_MAX = 50;
const HEAT_COLUMN_PX_MIN = 4;
const HEAT_COLUMNS_MIN = 4;
const HEAT_MARK_PX_MIN = 2;

/**
 * @param {Subject} subject
 * @param {number} fullWidth
 * @returns {Picture}
 */
export function heatOf({ profile, moments, window, isKept, isMatch, palette }, fullWidth) {
  const left = marginOf(fullWidth);
  const [from, length] = [window[0], window[1] - window[0]];
  const width = Math.max(HEAT_COLUMN_PX_MIN, fullWidth - left);
  // A short window gets a tenth or a hundredth of a second for a column, and a long one several.
  const perColumn = Math.max(
    Math.min(1e6, 10 ** Math.floor(Math.log10(length / HEAT_COLUMNS_MIN))),
    1e6 * Math.floor((length * HEAT_COLUMN_PX_MIN) / width / 1e6),
  );
  const columns = Math.ceil(length / perColumn);
  const rows = Math.max(1, Math.min(HEAT_ROWS_MAX, Math.round(perColumn / moments.step / 2)));
  const [cells, perCell] = [columns * rows, perColumn / rows];
  const [cellWidth, cellHeight] = [(width * perColumn) / length, HEAT_PX / rows];
  /** The main state's other moments, its matches, and the other states' matches. */
  const sums = moments.bin([from, from + columns * perColumn], cells, 3, (at) => {
    const stack = moments.stack[at];
    const isMain = moments.state[at] === moments.mainState;
    if (!isKept(stack)) return -1;
    return isMatch?.(stack) ? (isMain ? 1 : 2) : isMain ? 0 : -1;
  });
  /** @param {number} cell */
  const sumOf = (cell) => sums[cell] + sums[cells + cell];
  let highest = 0;
  for (let cell = 0; cell < cells; cell++) highest = Math.max(highest, sumOf(cell));

  /** @param {number} cell */
  const clamp = (cell) => Math.min(cells - 1, Math.max(0, cell));
  /** @type {(first: number, last?: number) => Range} */
  const rangeOf = (first, last = first) => [from + first * perCell, from + (last + 1) * perCell];
  /** @type {(range: Range) => number[]} The first and the last. Links round a range's ends. */
  const cellsOf = ([start, end]) =>
    [start + 1, end - 2].map((time) => Math.floor((time - from) / perCell));
  /** @type {(x: number, y: number) => number} */
  const cellAt = (x, y) =>
    rows * Math.min(columns - 1, Math.max(0, Math.floor((x - left) / cellWidth))) +
    Math.min(rows - 1, Math.max(0, Math.floor((HEAT_PX - y) / cellHeight)));
  /** @type {(cell: number) => [x: number, y: number]} */
  const cornerOf = (cell) => [
    left + Math.floor(cell / rows) * cellWidth,
    HEAT_PX - ((cell % rows) + 1) * cellHeight,
  ];

  const drawCells = backdrop(fullWidth, HEAT_PX, ({ pen }) => {
    for (let cell = 0; cell < cells; cell++) {
      const matched = sums[cells + cell] + sums[2 * cells + cell];
      pen.globalAlpha = highest && sumOf(cell) / highest;
      pen.fillStyle = palette.accent;
      pen.fillRect(...cornerOf(cell), cellWidth - 0.5, cellHeight);
      if (!matched) continue;
      const part = ((cellWidth - 0.5) * matched) / (matched + sums[cell]);
      pen.globalAlpha = 1;
      pen.fillStyle = palette.match;
      pen.fillRect(...cornerOf(cell), Math.max(HEAT_MARK_PX_MIN, part), cellHeight);
    }
  });

  /** @type {(range: Range, onColumn: (x: number, y: number, height: number) => void) => void} */
  const visitColumns = (range, onColumn) => {
    const [first, last] = cellsOf(range);
    for (let cell = Math.max(0, first); cell <= Math.min(last, cells - 1);) {
      const top = Math.min(last, cell - (cell % rows) + rows - 1);
      onColumn(...cornerOf(top), (top - cell + 1) * cellHeight);
      cell = top + 1;
    }
  };

  return {
    height: HEAT_PX,
    timeAt: (x, y) => rangeOf(cellAt(x, y)),
    pick: (x, y) => (x < left ? undefined : { range: rangeOf(cellAt(x, y)) }),
    move(choice, { across, down, onlyEnd }) {
      if (!choice) return { range: rangeOf(0) };
      const [first, last] = cellsOf(choice.range).map(clamp);
      const step = across * rows - down;
      if (onlyEnd) return { range: rangeOf(first, Math.max(first, clamp(last + step))) };
      const fits = first + step >= 0 && last + step < cells;
      return fits ? { range: rangeOf(first + step, last + step) } : undefined;
    },
    describe(x, y) {
      const cell = cellAt(x, y);
      const amount = profile.units.amount(Math.round(sumOf(cell)));
      const lines = [element("div", {}, `${amount} in ${formatTime(1e3 * perCell)}`)];
      return x < left ? [] : [bold(formatMoment(rangeOf(cell)[0], perCell)), ...lines];
    },
    draw(painter, choice) {
      const { pen } = painter;
      pen.globalAlpha = choice ? 0.35 : 1;
      drawCells(painter);
      pen.globalAlpha = 1;
      if (choice) {
        const chosen = new Path2D();
        visitColumns(choice.range, (x, y, height) => chosen.rect(x, y, cellWidth, height));
        pen.save();
        pen.clip(chosen);
        pen.clearRect(0, 0, fullWidth, HEAT_PX);
        drawCells(painter);
        pen.restore();
      }
      pen.fillStyle = palette.faint;
      pen.textAlign = "right";
      pen.fillText(`+${formatTime(perColumn * 1e3)}`, left - 6, 8);
      pen.fillText(`+${formatTime(perColumn * 500)}`, left - 6, HEAT_PX / 2);
      pen.fillText("+0", left - 6, HEAT_PX - 8);
      pen.textAlign = "start";
      pen.strokeStyle = palette.text;
      pen.lineWidth = 1;
      const brief = choice && choice.range[1] - choice.range[0] < perColumn ? [choice] : [];
      for (const { range } of [...profile.bursts, ...brief])
        visitColumns(range, (x, y, height) => pen.strokeRect(x, y, cellWidth - 0.5, height));
    },
  };
}
