// A lane for each thread, coloured by its state. Zoomed in, a lane becomes a flame chart.

import { timeAxis } from "./chart.js";
import { ROW_PX } from "./painter.js";
import { visitSpans } from "./spans.js";
import { marginOf } from "./strip.js";
import { formatCount, formatTime } from "./units.js";

/** @import { Picture, Subject } from "./chart.js" */
/** @import { Range } from "./moments.js" */

/** @typedef {{ frame: number, depth: number, range: Range }} Span */
/** @typedef {{ frame: number, running: number, count: number, top: number, spans: Span[] }} Lane */

/** A thread that was not seen for this many steps did something else meanwhile. */
const GAP_STEPS = 4;
const LANE_PX = 16;
const LANES_MAX = 200;
const CHARTS_MAX = 4;
const CHART_ROWS_MAX = 40;
/** The three states, and the matches of a search. */
const LAYERS = 4;
const MATCH_LAYER = 3;

/**
 * The threads that have moments in the window, the busiest first.
 * @param {Subject} subject
 */
function findLanes({ moments, window: [from, to], isKept }) {
  /** @type {Map<number, Lane>} */
  const lanes = new Map();
  for (let at = 0; at < moments.count && moments.time[at] < to; at++) {
    const stack = moments.stack[at];
    if (moments.time[at] + moments.duration[at] < from || !isKept(stack)) continue;
    const frame = moments.lane[stack];
    let lane = lanes.get(frame);
    if (!lane) lanes.set(frame, (lane = { frame, running: 0, count: 0, top: 0, spans: [] }));
    lane.count++;
    if (!moments.state[at]) lane.running += moments.value[at];
  }
  return [...lanes.values()].sort((a, b) => b.running - a.running || b.count - a.count);
}

/**
 * A lane's calls in the window. Of a deep chart, the outer rows that never change are left out.
 * @param {Subject} subject
 * @param {Lane} lane
 */
function spansOf({ profile, moments, window: [from, to], isKept }, lane) {
  const { stacks } = profile;
  /** @type {Span[]} */
  const spans = [];
  /** @type {number[]} */
  const inRow = [];
  /** @param {number} at */
  const isWanted = (at) =>
    moments.time[at] < to &&
    moments.time[at] + (moments.duration[at] || moments.step) > from &&
    moments.lane[moments.stack[at]] === lane.frame &&
    isKept(moments.stack[at]);
  visitSpans(profile, moments, isWanted, GAP_STEPS * moments.step, (node, start, end) => {
    let depth = -1;
    for (let up = node; up > 0 && stacks.frame[up] !== lane.frame; up = stacks.parent[up]) depth++;
    inRow[depth] = (inRow[depth] ?? 0) + 1;
    spans.push({ frame: stacks.frame[node], depth, range: [start, end] });
  });
  const steady = inRow.findIndex((count) => count > inRow[0]);
  const skipped = Math.max(0, (steady < 0 ? inRow.length - CHART_ROWS_MAX : steady) - 2);
  for (const span of spans) span.depth -= skipped;
  return spans.filter(({ depth }) => depth >= 0 && depth < CHART_ROWS_MAX);
}

/**
 * @param {Subject} subject
 * @param {number} fullWidth
 * @returns {Picture}
 */
export function lanesOf(subject, fullWidth) {
  const { profile, moments, window, isKept, isMatch, palette } = subject;
  const left = marginOf(fullWidth);
  const width = Math.max(1, fullWidth - left);
  const { xOf, timeAt, shade } = timeAxis(window, left, width);
  const all = findLanes(subject);
  const lanes = all.slice(0, LANES_MAX);
  const rowOf = new Map(lanes.map(({ frame }, row) => [frame, row]));
  const sums = moments.bin(window, width, lanes.length * LAYERS, (at) => {
    const stack = moments.stack[at];
    const row = isKept(stack) ? rowOf.get(moments.lane[stack]) : undefined;
    if (row === undefined) return -1;
    return row * LAYERS + (isMatch?.(stack) ? MATCH_LAYER : moments.state[at]);
  });
  const colours = [...palette.states, palette.match];
  const perStep = moments.value[moments.state.indexOf(0)] || moments.step;
  const full = (perStep * (window[1] - window[0])) / width / moments.step;
  let height = 0;
  lanes.forEach((lane, row) => {
    const isChart = window !== moments.whole && row < CHARTS_MAX && lane.count <= 2 * width;
    lane.spans = isChart ? spansOf(subject, lane) : [];
    lane.top = height;
    height +=
      LANE_PX + ROW_PX * lane.spans.reduce((rows, { depth }) => Math.max(rows, depth + 1), 0);
  });

  /** @param {number} y */
  const laneAt = (y) => lanes.filter(({ top }) => top <= y).pop();
  /** @type {(x: number, y: number) => Span | undefined} */
  const spanAt = (x, y) => {
    const lane = laneAt(y);
    const row = Math.floor((y - (lane?.top ?? 0) - LANE_PX) / ROW_PX);
    return lane?.spans.find(
      ({ depth, range }) => depth === row && xOf(range[0]) <= x && x < xOf(range[1]),
    );
  };

  return {
    height: height + (all.length > lanes.length ? LANE_PX : 0),
    timeAt,
    pick: (x, y) => spanAt(x, y)?.range,
    describe(x, y) {
      const span = spanAt(x, y);
      if (!span) return profile.frames[laneAt(y)?.frame ?? -1]?.name ?? "";
      return `${profile.frames[span.frame].name}: ${formatTime(1e3 * (span.range[1] - span.range[0]))}`;
    },
    draw(painter, range) {
      const { pen } = painter;
      lanes.forEach(({ frame, top, spans }, row) => {
        pen.fillStyle = palette.faint;
        if (frame >= 0) painter.label(profile.frames[frame], "", 0, top + LANE_PX / 2, left - 8);
        for (let x = 0; x < width; x++) {
          const at = row * LAYERS * width + x;
          const sum = sums[at] + sums[at + width] + sums[at + 2 * width] + sums[at + 3 * width];
          for (let layer = 0, y = top + LANE_PX - 1; sum && layer < LAYERS; layer++) {
            const part = (sums[at + layer * width] * (LANE_PX - 2)) / Math.max(sum, full);
            pen.fillStyle = colours[layer];
            if (part) pen.fillRect(left + x, (y -= part), 1, part);
          }
        }
        for (const span of spans) {
          const [start, end] = span.range.map(xOf);
          painter.span(profile.frames[span.frame], palette.running(span.frame), palette, {
            x: start,
            y: top + LANE_PX + span.depth * ROW_PX,
            width: Math.max(1, end - start - 1),
          });
        }
      });
      shade(painter, range, height, palette);
      pen.fillStyle = palette.faint;
      const more = `and ${formatCount(all.length - lanes.length, "more threads")}`;
      if (all.length > lanes.length) pen.fillText(more, 0, height + LANE_PX / 2);
    },
  };
}
