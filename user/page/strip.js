// The strip of activity over time, with its axis and a pointer at each burst.

import { timeAxis } from "./chart.js";
import { BLOCKED, RUNNABLE, RUNNING } from "./moments.js";

/** @import { Picture, Subject } from "./chart.js" */

/** The lanes below have their names in this margin, and the strip keeps in line with them. */
export const marginOf = (/** @type {number} */ width) => (width > 600 ? 150 : 70);

const POINTER_PX = 8;
const BARS_PX = 36;
const AXIS_PX = 16;
const TICK_PX = 70;

/**
 * Round times about TICK_PX apart, each with its label.
 * @param {Subject["window"]} window
 * @param {number} width
 */
function ticksOf([from, to], width) {
  const least = ((to - from) * TICK_PX) / width;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => power * factor >= least) ?? 10);
  const places = Math.max(0, 6 - Math.floor(Math.log10(step)));
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, index) => {
    const time = (first + index) * step;
    return { time, label: `${(time / 1e6).toFixed(places)} s` };
  });
}

/**
 * @param {Subject} subject
 * @param {number} fullWidth
 * @returns {Picture}
 */
export function stripOf({ profile, moments, window, isKept, isMatch, palette }, fullWidth) {
  const left = marginOf(fullWidth);
  const width = Math.max(1, fullWidth - left);
  const { xOf, timeAt, shade } = timeAxis(window, left, width);
  const { total } = profile.everything;
  // Blocked threads would bury the few that run, so they show only where none is seen to run.
  const main = total.waiting < total.value ? RUNNING : BLOCKED;
  const sums = moments.bin(window, width, 3, (at) => {
    const [stack, state] = [moments.stack[at], moments.state[at]];
    if (!isKept(stack) || (state !== main && state !== RUNNABLE)) return -1;
    return isMatch?.(stack) ? 0 : state === main ? 1 : 2;
  });
  const colours = [palette.match, palette.states[main], palette.states[RUNNABLE]];
  let highest = 0;
  for (let x = 0; x < width; x++)
    highest = Math.max(highest, sums[x] + sums[width + x] + sums[2 * width + x]);
  const bursts = profile.bursts.filter(({ range }) => range[1] > window[0] && range[0] < window[1]);
  /** @type {(x: number, y: number) => (typeof bursts)[number] | undefined} */
  const burstAt = (x, y) =>
    bursts.find(
      ({ range }) => y < 2 * POINTER_PX && x > xOf(range[0]) - 6 && x < xOf(range[1]) + 6,
    );

  return {
    height: POINTER_PX + BARS_PX + AXIS_PX,
    timeAt,
    pick: (x, y) => burstAt(x, y)?.range,
    describe(x, y) {
      const burst = burstAt(x, y);
      return burst ? profile.frames[profile.stacks.frame[burst.node]].name : "";
    },
    draw(painter, range) {
      const { pen } = painter;
      const bottom = POINTER_PX + BARS_PX;
      for (let x = 0; x < width && highest; x++)
        for (let row = 0, y = bottom; row < colours.length; row++) {
          const height = (sums[row * width + x] * BARS_PX) / highest;
          pen.fillStyle = colours[row];
          pen.fillRect(left + x, (y -= height), 1, height);
        }
      pen.fillStyle = palette.accent;
      for (const burst of bursts) {
        const [start, end] = burst.range.map(xOf);
        const x = (start + end) / 2;
        pen.fillRect(start, POINTER_PX, Math.max(1, end - start), 3);
        pen.fill(new Path2D(`M${x - 5} 0h10l-5 ${POINTER_PX}z`));
      }
      shade(painter, range, bottom, palette);
      pen.fillStyle = palette.faint;
      pen.fillText(main === RUNNING ? "On a CPU" : "Waiting", 0, POINTER_PX + BARS_PX / 2);
      for (const { time, label } of ticksOf(window, width)) {
        pen.fillRect(Math.floor(xOf(time)), bottom, 1, 5);
        if (xOf(time) + pen.measureText(label).width + 3 < fullWidth)
          pen.fillText(label, xOf(time) + 3, bottom + AXIS_PX / 2 + 1);
      }
    },
  };
}
