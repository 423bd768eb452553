// A lane for each thread, coloured by its state. Zoomed in, a lane becomes a flame chart. A chosen
// wait gets an arrow from the lane of its waker.

import { backdrop, moveRange, timeAxis } from "../chart.js";
import { bold, element, faint } from "../dom.js";
import { BLOCKED, RUNNING, wakerLaneOf } from "../model/moments.js";
import { ROW_PX } from "../painter.js";
import { visitSpans } from "../model/spans.js";
import { marginOf } from "./strip.js";
import { formatCount, formatTime } from "../units.js";

/** @import { Picture, Subject } from "../chart.js" */
/** @import { Choice, Moments, Range } from "../model/moments.js" */
/** @import { Painter } from "../painter.js" */
/** @import { Profile } from "../model/profile.js" */

/**
 * @typedef {{ frame: number, depth: number, range: Range, isWaiting: boolean }} Span
 * @typedef {object} Lane
 * @property {number} frame
 * @property {number} running The value of its moments on a CPU.
 * @property {number} count Of all its moments.
 * @property {number} top
 * @property {number} height
 * @property {Span[]} spans
 */

const LANE_PX = 16;
const LANES_MAX = 200;
const CHARTS_MAX = 4;
const CHART_ROWS_MAX = 40;
const CHART_MOMENTS_PER_PX = 8;
/** The three states, and the matches of a search. */
const LAYERS = 4;
const MATCH_LAYER = 3;
const LANE_MARK_PX_MIN = 3;
const ARROWHEAD_PX = 4;

/**
 * The threads that have moments in the window, the busiest first.
 * @param {Subject} subject
 */
function findLanes({ profile, moments, window, isKept }) {
  /** By frame plus one. */
  const [counts, running] = [0, 1].map(() => new Float64Array(profile.frames.length + 1));
  moments.visit({ range: window }, (at, value) => {
    const stack = moments.stack[at];
    if (!isKept(stack)) return;
    counts[moments.lane[stack] + 1]++;
    if (moments.state[at] === RUNNING) running[moments.lane[stack] + 1] += value;
  });
  /** @type {Lane[]} */
  const lanes = moments.lanes.map((frame) => ({
    frame,
    running: running[frame + 1],
    count: counts[frame + 1],
    top: 0,
    height: LANE_PX,
    spans: [],
  }));
  return lanes
    .filter(({ count }) => count)
    .sort((a, b) => b.running - a.running || b.count - a.count);
}

/**
 * A lane's calls in the window. The outer rows that never change are left out, but for the last two.
 * @param {Subject} subject
 * @param {Lane} lane
 */
function spansOf({ profile: { stacks }, moments, window: [from, to], isKept }, lane) {
  /** @type {Span[]} */
  const spans = [];
  /** @type {number[]} A row's only node, or -1. */
  const inRow = [];
  /** @param {number} at */
  const isWanted = (at) =>
    moments.time[at] < to &&
    moments.lane[moments.stack[at]] === lane.frame &&
    moments.time[at] + moments.lengthOf(at) > from &&
    isKept(moments.stack[at]);
  visitSpans(stacks, moments, isWanted, false, (node, start, end, value, waiting) => {
    let depth = -1;
    for (let up = node; up > 0 && stacks.frame[up] !== lane.frame; up = stacks.parent[up]) depth++;
    inRow[depth] = (inRow[depth] ?? node) === node ? node : -1;
    const isWaiting = waiting === value;
    spans.push({ frame: stacks.frame[node], depth, range: [start, end], isWaiting });
  });
  const steady = inRow.indexOf(-1);
  const skipped = Math.max(0, (steady < 0 ? inRow.length - CHART_ROWS_MAX : steady) - 2);
  for (const span of spans) span.depth -= skipped;
  return spans.filter(({ depth }) => depth >= 0 && depth < CHART_ROWS_MAX);
}

/**
 * The words for a wait, and for what ended it.
 * @param {Profile} profile
 * @param {Moments} moments
 * @param {number} wait
 */
export function describeWait(profile, moments, wait) {
  const { frames, stacks } = profile;
  const what = moments.state[wait] === BLOCKED ? "Blocked" : "Waiting for a CPU";
  const blamed = stacks.blamed[moments.stack[wait]];
  if (blamed < 0) return { what, waker: "" };
  let mark = blamed;
  while (stacks.isOfWaker[stacks.parent[mark]]) mark = stacks.parent[mark];
  const thread = frames[wakerLaneOf(profile, wait) ?? -1]?.name;
  const who = thread ? `woken by ${thread}` : frames[stacks.frame[mark]].name.slice(1, -1);
  return { what, waker: mark === blamed ? who : `${who} in ${frames[stacks.frame[blamed]].name}` };
}

/**
 * The wait of a lane that starts next after, or last before, a time.
 * @param {Subject} subject
 * @param {number} lane
 * @param {number} time
 * @param {number} direction
 */
function waitBeside({ moments, window, isKept }, lane, time, direction) {
  let found = -1;
  moments.visit({ range: window, lane }, (at) => {
    const isWait = moments.state[at] === BLOCKED && moments.duration[at] > 0;
    const isBeyond = (moments.time[at] - time) * direction > 0;
    if (isWait && isBeyond && isKept(moments.stack[at]) && (direction < 0 || found < 0)) found = at;
  });
  return found < 0 ? undefined : moments.choiceOf(found);
}

/**
 * @param {Subject} subject
 * @param {Lane[]} lanes
 * @param {number} left
 * @param {number} width
 * @param {Painter} painter
 */
function paintLanes(subject, lanes, left, width, painter) {
  const { profile, moments, window, isKept, isMatch, palette } = subject;
  const { pen } = painter;
  const { xOf } = timeAxis(window, left, width);
  const rowOf = new Int32Array(profile.frames.length + 1).fill(-1);
  lanes.forEach(({ frame }, row) => (rowOf[frame + 1] = row));
  const sums = moments.bin(window, width, lanes.length * LAYERS, (at) => {
    const stack = moments.stack[at];
    const row = isKept(stack) ? rowOf[moments.lane[stack] + 1] : -1;
    return row < 0 ? -1 : row * LAYERS + (isMatch?.(stack) ? MATCH_LAYER : moments.state[at]);
  });
  const colours = [...palette.states, palette.match];
  const full = moments.perValue
    ? (window[1] - window[0]) / width / moments.perValue
    : sums.reduce((highest, sum) => Math.max(highest, sum), 0);

  lanes.forEach(({ frame, top, spans }, row) => {
    pen.fillStyle = palette.faint;
    if (frame >= 0) painter.label(profile.frames[frame], "", 0, top + LANE_PX / 2, left - 8);
    pen.fillStyle = palette.line;
    pen.fillRect(left, top + LANE_PX - 2, width, 1);
    const first = row * LAYERS * width;
    const filled = new Float32Array(width);
    for (let layer = 0; layer < LAYERS; layer++) {
      pen.fillStyle = colours[layer];
      for (let x = 0, at = first; x < width; x++, at++) {
        if (!sums[at + layer * width]) continue;
        const sum = sums[at] + sums[at + width] + sums[at + 2 * width] + sums[at + 3 * width];
        let part = (sums[at + layer * width] * (LANE_PX - 2)) / Math.max(sum, full);
        filled[x] += part;
        if (layer === MATCH_LAYER) part = Math.max(part, LANE_MARK_PX_MIN);
        pen.fillRect(left + x, top + LANE_PX - 1 - Math.max(filled[x], part), 1, part);
      }
    }
    for (const span of spans) {
      const [start, end] = span.range.map(xOf);
      const colour = span.isWaiting ? palette.waiting(span.frame) : palette.running(span.frame);
      painter.span(profile.frames[span.frame], colour, palette, {
        x: start,
        y: top + LANE_PX + span.depth * ROW_PX,
        width: end - start > 2 ? end - start - 1 : end - start,
      });
    }
  });
}

/**
 * @param {Painter} painter
 * @param {number} x
 * @param {Lane} from
 * @param {Lane} to
 */
function drawArrow({ pen }, x, from, to) {
  const [start, direction] = [from.top + LANE_PX / 2, Math.sign(to.top - from.top)];
  const tip = to.top + LANE_PX / 2;
  const back = -2 * ARROWHEAD_PX * direction;
  pen.fillRect(x - 1, start, 2, tip + back - start);
  pen.fillRect(x - 3, start - 3, 6, 6);
  pen.fill(new Path2D(`M${x} ${tip}l${-ARROWHEAD_PX} ${back}h${2 * ARROWHEAD_PX}z`));
}

/**
 * @param {Subject} subject
 * @param {number} fullWidth
 * @returns {Picture}
 */
export function lanesOf(subject, fullWidth) {
  const { profile, moments, window, palette } = subject;
  const left = marginOf(fullWidth);
  const width = Math.max(1, fullWidth - left);
  const { xOf, timeAt, shade } = timeAxis(window, left, width);
  const all = findLanes(subject);
  const lanes = all.filter(({ frame }, row) => row < LANES_MAX || frame === subject.lane);
  let height = 0;
  lanes.forEach((lane, row) => {
    const isWanted = row < CHARTS_MAX || lane.frame === subject.lane;
    const isChart = window !== moments.whole && lane.count <= CHART_MOMENTS_PER_PX * width;
    if (isWanted && isChart) lane.spans = spansOf(subject, lane);
    lane.top = height;
    lane.height += ROW_PX * lane.spans.reduce((rows, { depth }) => Math.max(rows, depth + 1), 0);
    height += lane.height;
  });
  const more = all.length - lanes.length;
  const fullHeight = height + (more ? LANE_PX : 0);
  const drawLanes = backdrop(fullWidth, fullHeight, (painter) => {
    paintLanes(subject, lanes, left, width, painter);
    painter.pen.fillStyle = palette.faint;
    if (more) painter.pen.fillText(`and ${formatCount(more, "more threads")}`, 0, height + 8);
  });

  /** @param {number | undefined} frame */
  const laneOf = (frame) => lanes.find((lane) => lane.frame === frame);
  /** @type {(x: number, y: number) => { lane?: Lane, span?: Span, wait: number }} */
  const hitAt = (x, y) => {
    const lane = lanes.find((other) => y >= other.top && y < other.top + other.height);
    if (!lane || x < left) return { lane, wait: -1 };
    const row = Math.floor((y - lane.top - LANE_PX) / ROW_PX);
    const span = lane.spans.find(
      ({ depth, range }) => depth === row && xOf(range[0]) <= x && x < xOf(range[1]),
    );
    const wait = row < 0 ? moments.waitWithin({ range: timeAt(x, y), lane: lane.frame }) : -1;
    return { lane, span, wait };
  };

  return {
    height: fullHeight,
    timeAt,
    topOf: (choice) => laneOf(choice.lane)?.top,
    pick(x, y) {
      const { lane, span, wait } = hitAt(x, y);
      if (wait >= 0) return moments.choiceOf(wait);
      return span || (lane && x < left)
        ? { range: span?.range ?? window, lane: lane?.frame }
        : undefined;
    },
    move(choice, arrow) {
      const row = lanes.findIndex(({ frame }) => frame === choice?.lane);
      if (arrow.down)
        return { range: choice?.range ?? window, lane: lanes[row + arrow.down]?.frame };
      if (!choice || row < 0 || arrow.onlyEnd || !moments.state.includes(BLOCKED))
        return moveRange(window, choice, arrow);
      const isOnWait = moments.waitOf(choice) >= 0;
      const time = isOnWait ? choice.range[0] : choice.range[Number(arrow.across < 0)] - 0.5;
      return waitBeside(subject, lanes[row].frame, time, arrow.across);
    },
    describe(x, y) {
      const { lane, span, wait } = hitAt(x, y);
      const name = profile.frames[lane?.frame ?? -1]?.name;
      /** @param {Range} range */
      const lengthOf = (range) => formatTime(1e3 * (range[1] - range[0]));
      if (span)
        return [bold(profile.frames[span.frame].name), element("div", {}, lengthOf(span.range))];
      if (wait < 0) return name ? [bold(name)] : [];
      const { what, waker } = describeWait(profile, moments, wait);
      const length = lengthOf(moments.choiceOf(wait).range);
      return [bold(name ?? ""), element("div", {}, `${what} for ${length}`), faint(waker)];
    },
    draw(painter, choice) {
      const { pen } = painter;
      drawLanes(painter);
      shade(painter, choice?.range, height, palette);
      const lane = laneOf(choice?.lane);
      if (!choice || !lane) return;
      const [start, end] = choice.range.map(xOf);
      pen.strokeStyle = pen.fillStyle = palette.text;
      pen.lineWidth = 1;
      pen.strokeRect(start - 0.5, lane.top + 0.5, end - start + 1, LANE_PX - 1);
      const wait = moments.waitOf(choice);
      const waker = wait < 0 ? undefined : laneOf(wakerLaneOf(profile, wait));
      if (waker && waker !== lane) drawArrow(painter, end, waker, lane);
    },
  };
}
