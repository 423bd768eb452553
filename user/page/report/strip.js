// The strip of activity over time, with its axis, a pointer at each burst and a mark at each match.

import { backdrop, moveRange, timeAxis } from "../chart.js";
import { bold, element } from "../dom.js";
import { RUNNABLE, RUNNING } from "../model/moments.js";
import { formatTime, typeLabel } from "../units.js";

/** @import { Burst } from "../model/bursts.js" */
/** @import { Picture, Subject } from "../chart.js" */
/** @import { Range } from "../model/moments.js" */
/** @import { Profile } from "../model/profile.js" */

/** The lanes below have their names in this margin, and the strip keeps in line with them. */
export const marginOf = (/** @type {number} */ width) => (width > 600 ? 150 : 70);

const POINTER_PX = 8;
const BARS_PX = 36;
const MATCH_PX = 3;
const AXIS_PX = 16;
const TICK_PX = 70;
/** The rows of sums. The first three are stacked. */
const [MATCHED, MAIN, QUEUED, MATCHED_ELSEWHERE] = [0, 1, 2, 3];

/**
 * A time of the run, to the digit that tells it from one that is `precision` away.
 * @param {number} us
 * @param {number} precision
 */
export function formatMoment(us, precision = 1000) {
  const places = Math.max(0, Math.min(6, 6 - Math.floor(Math.log10(precision))));
  return `${(us / 1e6).toFixed(places)} s`;
}

/**
 * Round times about TICK_PX apart, each with its label.
 * @param {Range} window
 * @param {number} width
 */
function ticksOf([from, to], width) {
  const least = ((to - from) * TICK_PX) / width;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => power * factor >= least) ?? 10);
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, index) => {
    const time = (first + index) * step;
    return { time, label: formatMoment(time, step) };
  });
}

/**
 * @param {Profile} profile
 * @param {Burst} burst
 */
export function describeBurst({ frames }, { frame, lane, range }) {
  const length = formatTime(1e3 * (range[1] - range[0]));
  const who = frames[lane]?.name ?? "The target";
  return frame < 0
    ? `${who} was not seen on a CPU for ${length}`
    : `${who} was in ${frames[frame].name} for ${length}`;
}

/** @param {Subject} subject */
function labelOf({ profile, moments }) {
  const { type } = profile.report.run;
  if (moments.mainState !== RUNNING) return "Waiting";
  if (moments.state.includes(RUNNABLE)) return "Runnable";
  return type === "cpu" || type === "wall" ? "On a CPU" : typeLabel(type);
}

/**
 * @param {Subject} subject
 * @param {number} fullWidth
 * @returns {Picture}
 */
export function stripOf(subject, fullWidth) {
  const { profile, moments, window, isKept, isMatch, palette } = subject;
  const left = marginOf(fullWidth);
  const width = Math.max(1, fullWidth - left);
  const bottom = POINTER_PX + BARS_PX;
  const height = bottom + AXIS_PX;
  const { xOf, timeAt, shade } = timeAxis(window, left, width);
  const { mainState } = moments;
  const sums = moments.bin(window, width, 4, (at) => {
    const stack = moments.stack[at];
    const state = moments.state[at];
    const isShown = state === mainState || state === RUNNABLE;
    if (!isKept(stack)) return -1;
    if (isMatch?.(stack)) return isShown ? MATCHED : MATCHED_ELSEWHERE;
    return !isShown ? -1 : state === mainState ? MAIN : QUEUED;
  });
  const colours = [palette.match, palette.states[mainState], palette.states[RUNNABLE]];
  let highest = 0;
  for (let x = 0; x < width; x++)
    highest = Math.max(highest, sums[x] + sums[MAIN * width + x] + sums[QUEUED * width + x]);
  const bursts = profile.bursts.filter(({ range }) => range[1] > window[0] && range[0] < window[1]);
  /** @type {(x: number) => Burst | undefined} */
  const burstAt = (x) => bursts.find(({ range }) => x > xOf(range[0]) - 6 && x < xOf(range[1]) + 6);

  const drawBars = backdrop(fullWidth, height, ({ pen }) => {
    for (let x = 0; x < width; x++) {
      for (let row = 0, y = bottom; row < colours.length && highest; row++) {
        const part = (sums[row * width + x] * BARS_PX) / highest;
        pen.fillStyle = colours[row];
        pen.fillRect(left + x, (y -= part), 1, part);
      }
      // One sample among thousands is too low to see in its bar.
      pen.fillStyle = palette.match;
      if (sums[x] || sums[MATCHED_ELSEWHERE * width + x])
        pen.fillRect(left + x, bottom, 1, MATCH_PX);
    }
    pen.fillStyle = palette.faint;
    pen.fillText(labelOf(subject), 0, POINTER_PX + BARS_PX / 2, left - 4);
    for (const { time, label } of ticksOf(window, width)) {
      pen.fillRect(Math.floor(xOf(time)), bottom + MATCH_PX, 1, 5);
      if (xOf(time) + pen.measureText(label).width + 3 < fullWidth)
        pen.fillText(label, xOf(time) + 3, bottom + AXIS_PX / 2 + 2);
    }
  });

  return {
    height,
    timeAt,
    pick: burstAt,
    move: (choice, arrow) => moveRange(window, choice, arrow),
    describe(x, y) {
      const [from, to] = timeAt(x, y);
      const burst = burstAt(x);
      const lines = burst ? [element("div", {}, describeBurst(profile, burst))] : [];
      return x < left ? [] : [bold(formatMoment(from, to - from)), ...lines];
    },
    draw(painter, choice) {
      const { pen } = painter;
      drawBars(painter);
      shade(painter, choice?.range, bottom, palette);
      for (const { range, frame } of bursts) {
        const [start, end] = range.map(xOf);
        pen.fillStyle = frame < 0 ? palette.faint : palette.accent;
        pen.fillRect(start, POINTER_PX, Math.max(1, end - start), 3);
        pen.fill(new Path2D(`M${(start + end) / 2 - 5} 0h10l-5 ${POINTER_PX}z`));
      }
    },
  };
}
