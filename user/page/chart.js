// What the charts of time share: a canvas, the chosen time drawn over it, and the drag, click and
// keys that choose.

import { element, placeTooltip } from "./dom.js";
import { Painter } from "./painter.js";

/** @import { Choice, Moments, Range } from "./model/moments.js" */
/** @import { Palette } from "./palette.js" */
/** @import { Profile } from "./model/profile.js" */

/**
 * All that a chart's picture depends on.
 * @typedef {object} Subject
 * @property {Profile} profile Of the whole run.
 * @property {Moments} moments
 * @property {Range} window The time that fills the width.
 * @property {number | undefined} lane One that is a flame chart, however little it ran.
 * @property {(stack: number) => boolean} isKept
 * @property {((stack: number) => boolean) | undefined} isMatch
 * @property {Palette} palette
 *
 * An arrow key. With Shift it moves only the end of the range.
 * @typedef {{ across: number, down: number, onlyEnd: boolean }} Arrow
 *
 * A picture of a subject at one width.
 * @typedef {object} Picture
 * @property {number} height
 * @property {(painter: Painter, choice: Choice | null) => void} draw
 * @property {(x: number, y: number) => Range} timeAt What a pixel stands for.
 * @property {(x: number, y: number) => (Node | string)[]} [describe] For the tooltip.
 * @property {(x: number, y: number) => Choice | undefined} [pick] What a click chooses.
 * @property {(choice: Choice | null, arrow: Arrow) => Choice | undefined} [move]
 * @property {(choice: Choice) => number | undefined} [topOf] Where to scroll to, to see it.
 */

/** @typedef {(subject: Subject, width: number) => Picture} Maker */

const DRAG_PX = 3;
/** Of the window: the range that an arrow key starts with. */
const FIRST_RANGE_SHARE = 1 / 20;
const GROWTH = 1.25;

/** @type {Record<string, [across: number, down: number] | undefined>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/**
 * Moves a range by its length, or only its end by a part of that.
 * @param {Range} window
 * @param {Choice | null} choice
 * @param {Arrow} arrow
 * @returns {Choice | undefined}
 */
export function moveRange([first, last], choice, { across, onlyEnd }) {
  if (!across) return undefined;
  if (!choice) return { range: [first, first + (last - first) * FIRST_RANGE_SHARE] };
  const [start, end] = choice.range;
  const length = end - start;
  const from = onlyEnd ? start : Math.max(first, Math.min(start + across * length, last - length));
  const to = from + length * (onlyEnd ? GROWTH ** across : 1);
  return from < last ? { ...choice, range: [from, Math.min(to, last)] } : undefined;
}

/**
 * For a picture in which time runs from left to right, over `width` pixels from `left`.
 * @param {Range} window
 * @param {number} left
 * @param {number} width
 */
export function timeAxis([from, to], left, width) {
  const perPx = (to - from) / width;
  /** @param {number} time */
  const xOf = (time) => left + Math.min(width, Math.max(0, (time - from) / perPx));
  return {
    xOf,
    /** @type {Picture["timeAt"]} */
    timeAt(x) {
      const start = from + Math.min(width - 1, Math.max(0, x - left)) * perPx;
      return [start, start + perPx];
    },
    /** @type {(painter: Painter, range: Range | null | undefined, height: number, palette: Pick<Palette, "page" | "accent">) => void} */
    shade({ pen }, range, height, palette) {
      if (!range) return;
      const [start, end] = range.map(xOf);
      pen.globalAlpha = 0.55;
      pen.fillStyle = palette.page;
      pen.fillRect(left, 0, start - left, height);
      pen.fillRect(end, 0, left + width - end, height);
      pen.globalAlpha = 1;
      pen.fillStyle = palette.accent;
      for (const x of [start - 1, end]) pen.fillRect(x, 0, 1, height);
    },
  };
}

/**
 * Paints once what no choice changes, so that a drag only copies it.
 * @param {number} width
 * @param {number} height
 * @param {(painter: Painter) => void} paint
 * @returns {(painter: Painter) => void}
 */
export function backdrop(width, height, paint) {
  const painter = new Painter(element("canvas"));
  painter.clear(width, Math.max(1, height));
  paint(painter);
  return ({ pen }) => pen.drawImage(painter.canvas, 0, 0, width, Math.max(1, height));
}

/** @template [Shown=Subject] */
export class Chart {
  #canvas = element("canvas");
  #painter = new Painter(this.#canvas);
  /** @type {{ make: (subject: Shown, width: number) => Picture, subject: Shown } | undefined} */
  #shown;
  #width = 0;
  /** @type {Picture | undefined} */
  #picture;
  /** @type {Choice | null} */
  #choice = null;
  #holder;

  /**
   * @param {HTMLElement} holder
   * @param {(choice: Choice | null, isDone: boolean) => void} choose Also called throughout a drag.
   */
  constructor(holder, choose) {
    this.#holder = holder;
    holder.append(this.#canvas);
    this.#followPointer(choose);
    holder.addEventListener("keydown", (event) => {
      const [across, down] = ARROWS[event.key] ?? [0, 0];
      if (across === down || event.altKey || !this.#picture?.move) return;
      const next = this.#picture.move(this.#choice, { across, down, onlyEnd: event.shiftKey });
      if (next) choose(next, true);
      event.preventDefault();
    });
    new ResizeObserver(() => {
      const shown = this.#shown;
      if (shown && this.#width !== holder.clientWidth)
        this.show(shown.make, shown.subject, this.#choice);
    }).observe(holder);
  }

  /** @param {(choice: Choice | null, isDone: boolean) => void} choose */
  #followPointer(choose) {
    const canvas = this.#canvas;
    /** @type {{ x: number, y: number, choice?: Choice } | null} */
    let drag = null;
    canvas.onpointerdown = ({ offsetX, offsetY, pointerId, button }) => {
      if (button) return;
      drag = { x: offsetX, y: offsetY };
      canvas.setPointerCapture(pointerId);
    };
    canvas.onpointermove = (event) => {
      const { offsetX, offsetY } = event;
      const picture = this.#picture;
      if (picture?.describe) placeTooltip(drag ? [] : picture.describe(offsetX, offsetY), event);
      if (!drag || !picture) return;
      if (!drag.choice && Math.hypot(offsetX - drag.x, offsetY - drag.y) < DRAG_PX) return;
      const ends = [...picture.timeAt(drag.x, drag.y), ...picture.timeAt(offsetX, offsetY)];
      drag.choice = { range: [Math.min(...ends), Math.max(...ends)] };
      choose(drag.choice, false);
    };
    canvas.onpointerup = () => {
      if (drag) choose(drag.choice ?? this.#picture?.pick?.(drag.x, drag.y) ?? null, true);
      drag = null;
    };
    canvas.onpointercancel = () => {
      if (drag?.choice) choose(drag.choice, true);
      drag = null;
    };
    canvas.onpointerleave = (event) => this.#picture?.describe && placeTooltip([], event);
  }

  /**
   * @param {(subject: Shown, width: number) => Picture} make
   * @param {Shown} subject
   * @param {Choice | null} choice
   */
  show(make, subject, choice) {
    const holder = this.#holder;
    const width = holder.clientWidth;
    const isSame =
      this.#shown?.make === make && this.#shown.subject === subject && this.#width === width;
    const mayHaveMoved = !isSame || choice?.lane !== this.#choice?.lane;
    [this.#shown, this.#width, this.#choice] = [{ make, subject }, width, choice];
    if (!width) return;
    if (!isSame || !this.#picture) this.#picture = make(subject, width);
    this.#painter.clear(width, this.#picture.height);
    this.#picture.draw(this.#painter, choice);
    const top = choice && mayHaveMoved ? this.#picture.topOf?.(choice) : undefined;
    const room = holder.clientHeight;
    if (top !== undefined && (top < holder.scrollTop || top > holder.scrollTop + 0.9 * room))
      holder.scrollTop = top - room / 4;
  }
}
