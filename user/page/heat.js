// The subsecond heat map: a column for each second, read upwards. Work that repeats within a second
// shows as a pattern, and a stall as a pale cell.

import { BLOCKED, RUNNING } from "./moments.js";
import { marginOf } from "./strip.js";
import { formatTime } from "./units.js";

/** @import { Picture, Subject } from "./chart.js" */

const HEAT_PX = 150;
const HEAT_ROWS_MAX = 50;
const HEAT_COLUMN_PX_MIN = 4;
const HEAT_COLUMNS_MIN = 4;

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
  const rows = Math.max(1, Math.min(HEAT_ROWS_MAX, Math.floor(perColumn / moments.step / 2)));
  const [cells, perCell] = [columns * rows, perColumn / rows];
  const [cellWidth, cellHeight] = [(width * perColumn) / length, HEAT_PX / rows];
  const { total } = profile.everything;
  const state = total.waiting < total.value ? RUNNING : BLOCKED;
  const sums = moments.bin([from, from + columns * perColumn], cells, 2, (at) => {
    const stack = moments.stack[at];
    return isKept(stack) && moments.state[at] === state ? Number(Boolean(isMatch?.(stack))) : -1;
  });
  let highest = 0;
  for (let cell = 0; cell < cells; cell++)
    highest = Math.max(highest, sums[cell] + sums[cells + cell]);

  /** @type {Picture["timeAt"]} */
  const timeAt = (x, y) => {
    const column = Math.min(columns - 1, Math.max(0, Math.floor((x - left) / cellWidth)));
    const row = Math.min(rows - 1, Math.max(0, Math.floor((HEAT_PX - y) / cellHeight)));
    const start = from + (column * rows + row) * perCell;
    return [start, start + perCell];
  };

  return {
    height: HEAT_PX,
    timeAt,
    pick: timeAt,
    draw({ pen }, range) {
      for (let cell = 0; cell < cells && highest; cell++) {
        const [start, matched] = [from + cell * perCell, sums[cells + cell]];
        const isOutside = range && (start + perCell <= range[0] + 1 || start >= range[1] - 1);
        const x = left + Math.floor(cell / rows) * cellWidth;
        pen.globalAlpha = ((sums[cell] + matched) / highest) * (isOutside ? 0.3 : 1);
        pen.fillStyle = matched > sums[cell] / 2 ? palette.match : palette.accent;
        pen.fillRect(x, HEAT_PX - ((cell % rows) + 1) * cellHeight, cellWidth - 0.5, cellHeight);
      }
      pen.globalAlpha = 1;
      pen.fillStyle = palette.faint;
      pen.fillText(`+${formatTime(perColumn * 1e3)}`, 0, 8);
      pen.fillText("+0", 0, HEAT_PX - 8);
    },
  };
}
