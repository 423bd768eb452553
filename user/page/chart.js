// What the charts of time share: a canvas, the chosen range drawn over it, and the drag that chooses.

import { element } from "./dom.js";
import { Painter } from "./painter.js";

/** @import { Moments, Range } from "./moments.js" */
/** @import { Palette } from "./palette.js" */
/** @import { Profile } from "./profile.js" */

/**
 * All that a chart's picture depends on.
 * @typedef {object} Subject
 * @property {Profile} profile Of the whole run.
 * @property {Moments} moments
 * @property {Range} window The time that fills the width.
 * @property {(stack: number) => boolean} isKept
 * @property {((stack: number) => boolean) | undefined} isMatch
 * @property {Palette} palette
 *
 * A picture of a subject at one width.
 * @typedef {object} Picture
 * @property {number} height
 * @property {(painter: Painter, range: Range | null) => void} draw
 * @property {(x: number, y: number) => Range} timeAt What a pixel stands for.
 * @property {(x: number, y: number) => string} [describe]
 * @property {(x: number, y: number) => Range | undefined} [pick] What a click chooses.
 */

/** @typedef {(subject: Subject, width: number) => Picture} Maker */

const DRAG_PX = 3;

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
    /** @type {(painter: Painter, range: Range | null, height: number, palette: Palette) => void} */
    shade({ pen }, range, height, palette) {
      if (!range) return;
      const [start, end] = range.map(xOf);
      pen.globalAlpha = 0.62;
      pen.fillStyle = palette.page;
      pen.fillRect(left, 0, start - left, height);
      pen.fillRect(end, 0, left + width - end, height);
      pen.globalAlpha = 1;
      pen.fillStyle = palette.accent;
      for (const x of [start - 1, end]) pen.fillRect(x, 0, 1, height);
    },
  };
}

export class Chart {
  #canvas = element("canvas");
  #painter = new Painter(this.#canvas);
  /** @type {{ make: Maker, subject: Subject, width: number, picture: Picture } | undefined} */
  #made;
  /** @type {Range | null} */
  #range = null;
  #holder;

  /**
   * @param {HTMLElement} holder
   * @param {(range: Range | null, isFirst: boolean) => void} choose Called throughout a drag.
   */
  constructor(holder, choose) {
    const canvas = this.#canvas;
    /** @type {{ x: number, y: number, hasMoved: boolean } | null} */
    let drag = null;
    this.#holder = holder;
    holder.append(canvas);
    canvas.onpointerdown = ({ offsetX, offsetY, pointerId, button }) => {
      if (button) return;
      drag = { x: offsetX, y: offsetY, hasMoved: false };
      canvas.setPointerCapture(pointerId);
    };
    canvas.onpointermove = ({ offsetX, offsetY }) => {
      const picture = this.#made?.picture;
      canvas.title = picture?.describe?.(offsetX, offsetY) ?? "";
      if (!drag || !picture) return;
      if (!drag.hasMoved && Math.hypot(offsetX - drag.x, offsetY - drag.y) < DRAG_PX) return;
      const ends = [...picture.timeAt(drag.x, drag.y), ...picture.timeAt(offsetX, offsetY)];
      choose([Math.min(...ends), Math.max(...ends)], !drag.hasMoved);
      drag.hasMoved = true;
    };
    canvas.onpointerup = ({ offsetX, offsetY }) => {
      if (drag && !drag.hasMoved)
        choose(this.#made?.picture.pick?.(offsetX, offsetY) ?? null, true);
      drag = null;
    };
    canvas.onpointercancel = () => (drag = null);
    new ResizeObserver(() => {
      const made = this.#made;
      if (made && made.width !== holder.clientWidth)
        this.show(made.make, made.subject, this.#range);
    }).observe(holder);
  }

  /**
   * @param {Maker} make
   * @param {Subject} subject
   * @param {Range | null} range
   */
  show(make, subject, range) {
    const width = this.#holder.clientWidth;
    let made = this.#made;
    if (!width) return;
    if (made?.make !== make || made.subject !== subject || made.width !== width)
      this.#made = made = { make, subject, width, picture: make(subject, width) };
    this.#range = range;
    this.#painter.clear(width, made.picture.height);
    made.picture.draw(this.#painter, range);
  }
}
