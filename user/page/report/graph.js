// A flame graph on a canvas the size of its window, which draws only what can be seen.

import { element } from "../dom.js";
import { Painter, ROW_PX } from "../painter.js";

/** @import { Look } from "../painter.js" */
/** @import { Box, Tree } from "../model/tree.js" */

/** @typedef {{ start: number, size: number }} Span */

/**
 * @typedef {object} GraphEvents
 * @property {(graph: Graph, box: Box) => void} zoom
 * @property {(graph: Graph, box: Box | null, event: MouseEvent) => void} hover
 */

const NARROWEST_PX = 1;
const GLIDE_MS = 180;
const ANCESTORS_IN_VIEW = 4;

export class Graph {
  #canvas = element("canvas");
  #content = element("div", {}, this.#canvas);
  #painter = new Painter(this.#canvas);
  /** @type {{ from: Span, since: number } | null} */
  #glide = null;
  #isDue = false;
  /** A function whose every frame is outlined, or -1. */
  #outlined = -1;

  /**
   * @param {HTMLElement} scroller
   * @param {boolean} growsUp
   * @param {GraphEvents} events
   * @param {Tree} tree
   * @param {Look} look
   */
  constructor(scroller, growsUp, events, tree, look) {
    this.scroller = scroller;
    this.growsUp = growsUp;
    this.tree = tree;
    this.look = look;
    this.zoomed = this.selected = tree.root;

    scroller.append(this.#content);
    scroller.addEventListener("scroll", () => this.redraw());
    new ResizeObserver(() => this.#fit()).observe(scroller);
    this.#canvas.addEventListener("click", (event) => {
      const box = this.#boxAt(event);
      if (box) events.zoom(this, box);
    });
    this.#canvas.addEventListener("pointermove", (event) => {
      const box = this.#boxAt(event);
      this.#canvas.style.cursor = box ? "pointer" : "";
      events.hover(this, box, event);
    });
    this.#canvas.addEventListener("pointerleave", (event) => events.hover(this, null, event));
  }

  /**
   * @param {Tree} tree
   * @param {Box} zoomed
   * @param {Look} look
   */
  show(tree, zoomed, look) {
    this.look = look;
    this.redraw();
    if (tree === this.tree && zoomed === this.zoomed) return;
    const glides = tree === this.tree && !matchMedia("(prefers-reduced-motion)").matches;
    this.#glide = glides ? { from: this.#span(), since: performance.now() } : null;
    this.tree = tree;
    this.zoomed = this.selected = zoomed;
    this.#fit();
    const top = Math.max(0, zoomed.depth - ANCESTORS_IN_VIEW) * ROW_PX;
    const isWellPlaced =
      top >= this.#offset && top < this.#offset + this.scroller.clientHeight / 3 && glides;
    if (!isWellPlaced) this.#offset = top;
  }

  /** @param {number} frame */
  outline(frame) {
    if (frame !== this.#outlined) this.redraw();
    this.#outlined = frame;
  }

  /**
   * Selects a frame nearby, within the zoom.
   * @param {number} across -1 for left, 1 for right.
   * @param {number} down On the screen.
   */
  move(across, down) {
    const { selected, zoomed, tree } = this;
    let next;
    if (across) next = selected.depth > zoomed.depth ? this.#beside(selected, across) : null;
    else if (down < 0 !== this.growsUp) next = selected.parent;
    else if (selected.depth >= zoomed.depth) next = tree.childrenOf(selected)[0];
    else for (next = zoomed; next.parent && next.parent !== selected;) next = next.parent;
    if (!next) return;
    this.selected = next;
    const top = next.depth * ROW_PX;
    this.#offset = Math.min(top, Math.max(this.#offset, top + ROW_PX - this.scroller.clientHeight));
    this.redraw();
  }

  /**
   * The next box in the same row that is drawn, or else the next sibling.
   * @param {Box} box
   * @param {number} across
   */
  #beside(box, across) {
    const siblings = this.tree.childrenOf(box.parent ?? box);
    let best = siblings[siblings.indexOf(box) + across];
    if (best) return best;
    this.#visit(this.zoomed, box.depth, (other) => {
      if (other.depth !== box.depth || (other.start - box.start) * across <= 0) return;
      if (!best || (other.start - best.start) * across < 0) best = other;
    });
    return best;
  }

  /** How far the view is scrolled from the root. */
  get #offset() {
    const { scrollTop, scrollHeight, clientHeight } = this.scroller;
    return this.growsUp ? scrollHeight - clientHeight - scrollTop : scrollTop;
  }

  set #offset(px) {
    const { scrollHeight, clientHeight } = this.scroller;
    this.scroller.scrollTop = this.growsUp ? scrollHeight - clientHeight - px : px;
  }

  /** Makes room to scroll to the deepest frame that is drawn. */
  #fit() {
    if (this.scroller.hidden) return;
    const offset = this.#offset;
    let rows = 0;
    this.#visit(this.zoomed, Infinity, (box) => (rows = Math.max(rows, box.depth + 2)));
    this.#content.style.height = `${Math.max(rows * ROW_PX, this.scroller.clientHeight)}px`;
    this.#offset = offset;
    this.redraw();
  }

  /**
   * The part of the tree that fills the width at this moment.
   * @returns {Span}
   */
  #span() {
    const progress = this.#glide ? (performance.now() - this.#glide.since) / GLIDE_MS : 1;
    if (!this.#glide || progress >= 1) {
      this.#glide = null;
      return this.zoomed;
    }
    const { from } = this.#glide;
    const left = (1 - progress) ** 3;
    return {
      start: from.start * left + this.zoomed.start * (1 - left),
      size: from.size * left + this.zoomed.size * (1 - left),
    };
  }

  /**
   * Goes through the boxes in a span that are wide enough to draw, and the runs of those that
   * are not.
   * @param {Span} span
   * @param {number} maxDepth
   * @param {(box: Box) => void} onBox
   * @param {(crumbs: Span & { count: number }, depth: number) => void} [onCrumbs]
   */
  #visit(span, maxDepth, onBox, onCrumbs) {
    const narrowest = (span.size * NARROWEST_PX) / Math.max(1, this.#content.clientWidth);
    const [from, to] = [span.start + narrowest / 100, span.start + span.size - narrowest / 100];
    const pending = span.size ? [this.tree.root] : [];
    for (let box; (box = pending.pop());) {
      onBox(box);
      if (box.depth >= maxDepth) continue;
      let crumbs = null;
      for (const child of this.tree.childrenOf(box)) {
        if (child.start + child.size <= from) continue;
        if (child.start >= to) break;
        if (child.size < narrowest) {
          crumbs ??= { start: child.start, size: 0, count: 0 };
          crumbs.count++;
          crumbs.size += child.size;
          continue;
        }
        if (crumbs) onCrumbs?.(crumbs, child.depth);
        crumbs = null;
        pending.push(child);
      }
      if (crumbs) onCrumbs?.(crumbs, box.depth + 1);
    }
  }

  /** @param {MouseEvent} event */
  #boxAt({ offsetX, offsetY }) {
    const y = this.growsUp ? this.scroller.clientHeight - 1 - offsetY : offsetY;
    const depth = Math.floor((y + this.#offset) / ROW_PX);
    const perPx = this.zoomed.size / this.#content.clientWidth;
    const at = this.zoomed.start + (offsetX + 0.5) * perPx;
    /** @type {Box | undefined} */
    let box = this.tree.root;
    while (box && box.depth < depth) {
      if (box.size < NARROWEST_PX * perPx) return null;
      box = this.tree.childrenOf(box).find(({ start, size }) => at < start + size);
    }
    return box?.size ? box : null;
  }

  redraw() {
    if (this.#isDue) return;
    this.#isDue = true;
    requestAnimationFrame(() => {
      this.#isDue = false;
      if (!this.scroller.hidden) this.#draw();
      if (this.#glide && !this.scroller.hidden) this.redraw();
    });
  }

  #draw() {
    const [fullWidth, height] = [this.#content.clientWidth, this.scroller.clientHeight];
    const [span, offset, painter] = [this.#span(), this.#offset, this.#painter];
    const { frames } = this.tree.profile;
    const firstRow = Math.floor(offset / ROW_PX);
    /** @param {number} at */
    const toPx = (at) =>
      Math.round(Math.min(1, Math.max(0, (at - span.start) / span.size)) * fullWidth);
    /** @type {(part: Span, depth: number) => Parameters<Painter["box"]>[1]} */
    const place = ({ start, size }, depth) => {
      const [x, y] = [toPx(start), depth * ROW_PX - offset];
      const width = toPx(start + size) - x;
      return {
        x,
        y: this.growsUp ? height - y - ROW_PX : y,
        width: width > 2 ? width - 1 : width,
        isAncestor: depth < this.zoomed.depth,
      };
    };

    painter.clear(fullWidth, height);
    this.#visit(
      span,
      (offset + height) / ROW_PX,
      (box) => {
        if (box.depth < firstRow) return;
        const where = place(box, box.depth);
        painter.box(box, where, this.tree.options, this.look);
        if (frames[box.frame].function === this.#outlined) painter.outline(where, 1, this.look);
      },
      (crumbs, depth) => painter.crumbs(place(crumbs, depth), crumbs.count, this.look),
    );
    if (this.selected !== this.zoomed)
      painter.outline(place(this.selected, this.selected.depth), 2, this.look);
  }
}
