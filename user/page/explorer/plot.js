// The picture of series over time, stacked, for a Chart.

import { seriesName } from "./answers.js";
import { timeAxis } from "../chart.js";
import { bold, element } from "../dom.js";
import { measureOf } from "./measure.js";
import { clockTicks, periodText } from "./times.js";

/** @import { Arrow, Picture } from "../chart.js" */
/** @import { Series, SeriesAnswer } from "./answers.js" */
/** @import { Period } from "./times.js" */

/** @typedef {{ answer: SeriesAnswer, colours: string[], height: number, highest?: number }} Plotted */

const PLOT_TOP_PX = 8;
const PLOT_AXIS_PX = 20;
const PLOT_TICK_PX = 90;
const TOOLTIP_ROWS = 8;
const KEY_STRIDES_ACROSS = 20;

/** @param {string} name Of a custom property. */
export function themeColour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/** @param {string} colour */
export function dot(colour) {
  return element("span", { class: "swatch", style: `background: ${colour}` });
}

/**
 * @param {SeriesAnswer} answer
 * @param {number} index
 * @returns {Period}
 */
export function stepAt({ since, until, step }, index) {
  return [since + index * step, Math.min(until, since + (index + 1) * step)];
}

/**
 * The whole steps that a period lies in. It may have been chosen on a chart with finer ones.
 * @param {SeriesAnswer} answer
 * @param {Period} period
 * @returns {Period}
 */
export function stepsAround(answer, period) {
  const [from, to] = period.map((time) => Math.max(0, (time - answer.since) / answer.step));
  const [start, end] = [stepAt(answer, Math.floor(from))[0], stepAt(answer, Math.ceil(to) - 1)[1]];
  return start < end ? [start, end] : period;
}

/**
 * The weight of a series in the steps that start within a period.
 * @param {SeriesAnswer} answer
 * @param {Series} series
 * @param {Period} period
 */
export function weightDuring({ since, step }, { points }, period) {
  const [first, end] = period.map((time) => Math.max(0, Math.ceil((time - since) / step)));
  return points.slice(first, end).reduce((sum, weight) => sum + weight, 0);
}

/**
 * The rate of all series together, in each step.
 * @param {SeriesAnswer} answer
 */
export function stackedRates(answer) {
  const { rate } = measureOf(answer);
  return (answer.series[0]?.points ?? []).map((_, index) => {
    const [start, end] = stepAt(answer, index);
    const weight = answer.series.reduce((sum, { points }) => sum + points[index], 0);
    return rate(weight, end - start);
  });
}

/**
 * A round distance between the lines of the grid.
 * @param {number} least
 * @param {number} base
 */
function gridStep(least, base) {
  const unit = base ** Math.max(0, Math.floor(Math.log(least) / Math.log(base)));
  const power = unit * 10 ** Math.floor(Math.log10(least / unit));
  return power * ([1, 2, 2.5, 5].find((factor) => power * factor >= least) ?? 10);
}

/**
 * @param {Plotted} plotted
 * @param {number} index
 */
function describeStep({ answer, colours }, index) {
  const { rate, text } = measureOf(answer);
  const [start, end] = stepAt(answer, index);
  const parts = answer.series
    .map((series, at) => ({ series, at, value: rate(series.points[index], end - start) }))
    .filter(({ value }) => value > 0)
    .sort((a, b) => b.value - a.value);
  const rows = parts
    .slice(0, answer.series.length > 1 ? TOOLTIP_ROWS : 0)
    .map(({ series, at, value }) => {
      const name = element("td", {}, dot(colours[at]), seriesName(series));
      return element("tr", {}, name, element("td", {}, text(value)));
    });
  const all = parts.reduce((sum, { value }) => sum + value, 0);
  const heading = bold(all ? text(all) : "No samples");
  return [heading, ` ${periodText([start, end])}`, element("table", {}, ...rows)];
}

/**
 * Moves a period, or its end, by whole steps.
 * @param {SeriesAnswer} answer
 * @param {Period | undefined} period
 * @param {Arrow} arrow
 * @returns {Period}
 */
function movePeriod(answer, period, { across, onlyEnd }) {
  /** @param {number} time */
  const indexOf = (time) => Math.ceil((time - answer.since) / answer.step);
  const count = indexOf(answer.until);
  const stride = Math.ceil(count / KEY_STRIDES_ACROSS);
  let [first, end] = across > 0 ? [0, stride] : [count - stride, count];
  if (period) {
    [first, end] = period.map(indexOf);
    const move = Math.max(-first, Math.min(count - end, across * stride));
    if (onlyEnd) end = Math.max(first + 1, Math.min(count, end + across * stride));
    else [first, end] = [first + move, end + move];
  }
  return [stepAt(answer, first)[0], stepAt(answer, end - 1)[1]];
}

/**
 * @param {Plotted} plotted
 * @param {number} fullWidth
 * @returns {Picture}
 */
export function plotOf(plotted, fullWidth) {
  const { answer, colours, height } = plotted;
  const measure = measureOf(answer);
  const left = measure.base === 1024 ? 70 : 42;
  const width = Math.max(1, fullWidth - left);
  const bottom = height - PLOT_AXIS_PX;
  const { xOf, timeAt, shade } = timeAxis([answer.since, answer.until], left, width);
  const rates = stackedRates(answer);
  const highest = Math.max(0, plotted.highest ?? 0, ...rates) || 1;
  const grid = gridStep(highest / (height > 120 ? 4 : 2), measure.base);
  const lines = Math.ceil(highest / grid);
  /** @param {number} value */
  const yOf = (value) => bottom - ((bottom - PLOT_TOP_PX) * value) / (lines * grid);
  /** @param {number} x */
  const indexAt = (x) => Math.floor((timeAt(x, 0)[0] - answer.since) / answer.step);

  /** @param {CanvasRenderingContext2D} pen */
  function drawAxes(pen) {
    pen.textAlign = "right";
    for (let line = 0; line <= lines; line++) {
      const y = Math.round(yOf(line * grid));
      pen.fillStyle = themeColour("line");
      pen.fillRect(left, y, width, 1);
      pen.fillStyle = themeColour("faint");
      pen.fillText(line ? measure.figure(line * grid) : "0", left - 6, y);
    }
    pen.textAlign = "center";
    for (const { time, label } of clockTicks([answer.since, answer.until], width / PLOT_TICK_PX)) {
      const x = Math.floor(xOf(time));
      pen.fillRect(x, bottom, 1, 4);
      if (x + pen.measureText(label).width / 2 < fullWidth) pen.fillText(label, x, bottom + 13);
    }
  }

  /** @param {CanvasRenderingContext2D} pen */
  function drawBars(pen) {
    const gap = width / rates.length > 8 ? 1 : 0;
    rates.forEach((_, index) => {
      const [start, end] = stepAt(answer, index);
      const [x, right] = [start, end].map((time) => Math.round(xOf(time)));
      let sum = 0;
      answer.series.forEach(({ points }, at) => {
        const floor = Math.round(yOf(sum));
        const top = Math.round(yOf((sum += measure.rate(points[index], end - start))));
        pen.fillStyle = colours[at];
        pen.fillRect(Math.min(x, fullWidth - 1), top, Math.max(1, right - x - gap), floor - top);
      });
    });
  }

  return {
    height,
    timeAt: (x) => stepAt(answer, indexAt(x)),
    pick: (x) => ({ range: stepAt(answer, indexAt(x)) }),
    move: (choice, arrow) =>
      arrow.across ? { range: movePeriod(answer, choice?.range, arrow) } : undefined,
    describe: (x) => (x < left ? [] : describeStep(plotted, indexAt(x))),
    draw(painter, choice) {
      drawAxes(painter.pen);
      drawBars(painter.pen);
      const palette = { page: themeColour("page"), accent: themeColour("accent") };
      shade(painter, choice?.range ?? null, bottom, palette);
    },
  };
}
