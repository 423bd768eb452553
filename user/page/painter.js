// Draws single frames on a canvas.

import { isContext } from "./data.js";
import { shortForms } from "./names.js";
import { formatChange, formatCount, shareOf } from "./units.js";

/** @import { Frame } from "./data.js" */
/** @import { Palette } from "./palette.js" */
/** @import { Search } from "./model/search.js" */
/** @import { Box, TreeOptions } from "./model/tree.js" */

/**
 * @typedef {object} Look
 * @property {Palette} palette
 * @property {Search | null} search
 * @property {boolean} showsAmounts In place of shares.
 */

export const ROW_PX = 20;
const BOX_PX = ROW_PX - 1;
const STRIP_PX = 3;
const PADDING_PX = 4;
const LABEL_MIN_PX = 26;
const CRUMBS_LABEL_MIN_PX = 160;

export class Painter {
  /** @type {WeakMap<Frame, { text: string, width: number }[]>} */
  #labels = new WeakMap();

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    this.canvas = canvas;
    this.pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  }

  /**
   * @param {number} width
   * @param {number} height
   */
  clear(width, height) {
    const { canvas, pen } = this;
    canvas.style.height = `${height}px`;
    const size = [width, height].map((px) => Math.round(px * devicePixelRatio));
    if (canvas.width !== size[0] || canvas.height !== size[1]) [canvas.width, canvas.height] = size;
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.clearRect(0, 0, width + 1, height + 1);
    pen.font = "12px system-ui, sans-serif";
    pen.textBaseline = "middle";
  }

  /**
   * @param {string} colour
   * @param {number} x
   * @param {number} y
   * @param {number} width
   * @param {number} height
   */
  #fill(colour, x, y, width, height) {
    this.pen.fillStyle = colour;
    this.pen.fillRect(x, y, width, height);
  }

  /**
   * @param {Box} box
   * @param {{ x: number, y: number, width: number, isAncestor: boolean }} place
   * @param {TreeOptions} options
   * @param {Look} look
   */
  box(box, { x, y, width, isAncestor }, { weights, sizeOf }, { palette, search, showsAmounts }) {
    const { frames, report, units } = weights.profile;
    const { frame, amount } = box;
    const isHit = search?.hits[frame];
    const isPale = search ? !isHit : isAncestor;
    const colour = report.before ? palette.change(amount, weights) : palette.running(frame);

    this.pen.globalAlpha = isPale ? 0.35 : 1;
    if (isHit) {
      this.#fill(palette.match, x, y, width, BOX_PX);
    } else {
      // The waiting part keeps a strip of its kind's colour, so kernel and user still differ.
      const isPlain = report.before || weights.profile.stacks.isOfWaker[box.members[0]];
      const waitingPx = isPlain ? 0 : width * shareOf(amount.waiting, amount.value);
      const split = x + width - waitingPx;
      this.#fill(colour, x, y, width - waitingPx, BOX_PX);
      if (waitingPx) {
        this.#fill(colour, split, y + BOX_PX - STRIP_PX, waitingPx, STRIP_PX);
        this.#fill(palette.waiting(frame), split, y, waitingPx, BOX_PX - STRIP_PX);
      }
    }
    this.pen.globalAlpha = 1;

    // This strip leads the eye to matches that are too narrow or too deep to see.
    const matched = search && !isHit ? sizeOf(box.matchedAmount(search)) / box.size : 0;
    if (matched) this.#fill(palette.match, x, y + BOX_PX - 2, Math.max(1, width * matched), 2);

    if (width < LABEL_MIN_PX) return;
    const note = report.before
      ? formatChange(weights.change(amount))
      : units.part(amount.value, weights.total.value, showsAmounts);
    this.pen.fillStyle = isPale ? palette.text : palette.label;
    this.label(frames[frame], note, x + PADDING_PX, y + ROW_PX / 2, width - 2 * PADDING_PX);
  }

  /**
   * A box of a flame chart.
   * @param {Frame} frame
   * @param {string} colour
   * @param {Palette} palette
   * @param {{ x: number, y: number, width: number }} place
   */
  span(frame, colour, palette, { x, y, width }) {
    this.#fill(colour, x, y, width, BOX_PX);
    this.pen.fillStyle = palette.label;
    if (width >= LABEL_MIN_PX)
      this.label(frame, "", x + PADDING_PX, y + ROW_PX / 2, width - 2 * PADDING_PX);
  }

  /**
   * @param {Frame} frame
   * @param {string} note Shown after the name if there is room.
   * @param {number} x
   * @param {number} y
   * @param {number} room
   */
  label(frame, note, x, y, room) {
    const { pen } = this;
    let forms = this.#labels.get(frame);
    if (!forms) {
      const name = frame.name.slice(0, 1000);
      forms = (isContext(frame) ? [name] : shortForms(name)).map((text) => ({
        text,
        width: pen.measureText(text).width,
      }));
      this.#labels.set(frame, forms);
    }
    const { text, width } = forms.find((form) => form.width <= room) ?? forms[forms.length - 1];
    if (width > room) {
      let length = Math.floor((text.length * room) / width);
      while (length > 0 && pen.measureText(`${text.slice(0, length)}…`).width > room) length--;
      if (length > 1) pen.fillText(`${text.slice(0, length)}…`, x, y);
      return;
    }
    pen.fillText(text, x, y);
    if (room - width < 64) return;
    pen.globalAlpha = 0.62;
    pen.fillText(note, x + width + 8, y);
    pen.globalAlpha = 1;
  }

  /**
   * A run of frames that are each too narrow to draw.
   * @param {{ x: number, y: number, width: number }} place
   * @param {number} count
   * @param {Look} look
   */
  crumbs({ x, y, width }, count, { palette }) {
    this.pen.globalAlpha = 0.16;
    this.#fill(palette.text, x, y, width, BOX_PX);
    this.pen.globalAlpha = 0.7;
    if (width > CRUMBS_LABEL_MIN_PX)
      this.pen.fillText(formatCount(count, "narrow frames"), x + PADDING_PX, y + ROW_PX / 2);
    this.pen.globalAlpha = 1;
  }

  /**
   * @param {{ x: number, y: number, width: number }} place
   * @param {number} linePx
   * @param {Look} look
   */
  outline({ x, y, width }, linePx, { palette }) {
    this.pen.strokeStyle = palette.text;
    this.pen.lineWidth = linePx;
    this.pen.strokeRect(x + linePx / 2, y + linePx / 2, width - linePx, BOX_PX - linePx);
  }
}
