// Zoom and search for the flame graph that svg.c draws.

import { matcherOf } from "../pattern.js";

const MARGIN = 10;
const CHAR_WIDTH = 6.7;
const LABEL_PADDING = 3;
const PANEL_WIDTH = 440;
const TOLERANCE = 1e-8;
const SVG = "http://www.w3.org/2000/svg";
const HTML = "http://www.w3.org/1999/xhtml";

const root = document.documentElement;
const details = /** @type {Element} */ (document.getElementById("details"));
const boxes = [...document.querySelectorAll("#frames g")].map((node, index) => {
  const [depth, start, width, waiting] = `${node.getAttribute("data-box")}`.split(" ").map(Number);
  const title = node.firstChild?.textContent ?? "";
  const name = title.slice(0, title.lastIndexOf(" ("));
  const rects = [...node.querySelectorAll("rect")];
  const label = node.querySelector("text");
  return { node, index, depth, start, width, waiting, title, name, rects, label };
});
/** @typedef {(typeof boxes)[number]} Box */

const panel = root.appendChild(document.createElementNS(SVG, "foreignObject"));
const form = panel.appendChild(document.createElementNS(HTML, "form"));
const [matched, search, reset] = ["output", "input", "input"].map(
  (tag) => /** @type {HTMLInputElement} */ (form.appendChild(document.createElementNS(HTML, tag))),
);
let zoomed = boxes[0];

/**
 * @param {Element} node
 * @param {Record<string, number | string>} attributes
 */
function set(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, `${value}`);
}

/**
 * @param {Box} outer
 * @param {Box} inner
 */
function holds(outer, inner) {
  return (
    outer.depth <= inner.depth &&
    outer.start <= inner.start + TOLERANCE &&
    outer.start + outer.width >= inner.start + inner.width - TOLERANCE
  );
}

/**
 * @param {Box} box
 * @param {number} x
 * @param {number} width
 */
function place(box, x, width) {
  const drawn = width > 3 ? width - 1 : width;
  box.rects.forEach((rect, index) => set(rect, { x, width: drawn * (index ? box.waiting : 1) }));
  const room = Math.floor((width - 2 * LABEL_PADDING) / CHAR_WIDTH);
  if (!box.label && room < 3) return;
  box.label ??= box.node.appendChild(document.createElementNS(SVG, "text"));
  const chars = [...box.name];
  set(box.label, { x: x + LABEL_PADDING, y: box.rects[0].y.baseVal.value + 12 });
  box.label.textContent =
    chars.length <= room ? box.name : room < 3 ? "" : `${chars.slice(0, room - 2).join("")}..`;
}

function followScroll() {
  set(panel, { y: Math.max(48, scrollY + 6) });
}

function layOut() {
  const pageWidth = root.getBoundingClientRect().width;
  const full = Math.max(0, pageWidth - 2 * MARGIN);
  const scale = full / zoomed.width;
  set(panel, { x: pageWidth - PANEL_WIDTH - MARGIN, width: PANEL_WIDTH, height: 28 });
  followScroll();
  for (const box of boxes) {
    const isAncestor = box !== zoomed && holds(box, zoomed);
    const isShown = isAncestor || holds(zoomed, box);
    set(box.node, { display: isShown ? "inline" : "none" });
    box.node.classList.toggle("ancestor", isAncestor);
    if (isAncestor) place(box, MARGIN, full);
    else if (isShown) place(box, MARGIN + (box.start - zoomed.start) * scale, box.width * scale);
  }
  reset.disabled = zoomed === boxes[0];
}

function markMatches() {
  const pattern = search.value;
  const isMatch = matcherOf(pattern, boxes);
  const matches = boxes.filter(({ node, name, depth }) =>
    node.classList.toggle("match", pattern !== "" && depth > 0 && isMatch(name)),
  );
  // Each stack counts once: under its outermost match.
  const shares = [0, 0];
  let covered = 0;
  for (const { node, start, width } of matches.sort(
    (a, b) => a.start - b.start || a.depth - b.depth,
  )) {
    if (start + width <= covered + TOLERANCE) continue;
    const own = node.getAttribute("data-shares")?.split(" ").map(Number) ?? [width];
    own.forEach((share, side) => (shares[side] += share));
    covered = start + width;
  }
  const [first, second] = shares.map((share) => `${(100 * share).toFixed(1)}%`);
  const isComparison = boxes[0].node.hasAttribute("data-shares");
  // Frames that were too narrow to draw may match too.
  const hedge = root.hasAttribute("data-pruned") ? "at least " : "";
  matched.textContent =
    pattern && hedge + (isComparison ? `${first} before, ${second} after` : `${first} matched`);
}

/** @param {boolean} isStep Whether Back should undo it. */
function save(isStep) {
  const fragment = new URLSearchParams({ zoom: `${zoomed.index}`, search: search.value });
  history[isStep ? "pushState" : "replaceState"](null, "", `#${fragment}`);
}

function load() {
  const fragment = new URLSearchParams(location.hash.slice(1));
  zoomed = boxes[Number(fragment.get("zoom"))] ?? boxes[0];
  search.value = fragment.get("search") ?? "";
  layOut();
  markMatches();
}

/** @param {Box} box */
function zoom(box) {
  zoomed = box;
  layOut();
  save(true);
}

for (const box of boxes) {
  box.node.addEventListener("click", () => zoom(box));
  box.node.addEventListener("mouseover", () => (details.textContent = box.title));
  box.node.addEventListener("mouseout", () => (details.textContent = ""));
}
set(search, { type: "search", placeholder: "Search by regex ( / )" });
set(reset, { type: "button", value: "Reset zoom" });
search.oninput = () => {
  markMatches();
  save(false);
};
reset.onclick = () => zoom(boxes[0]);
form.addEventListener("submit", (event) => event.preventDefault());
addEventListener("keydown", (event) => {
  if (event.target === search && event.key === "Escape") {
    search.value = "";
    search.blur();
    search.dispatchEvent(new Event("input"));
    return;
  }
  if (event.target === search) return;
  if (event.key === "Escape") zoom(boxes[0]);
  if (event.key === "/" || (event.key === "f" && (event.ctrlKey || event.metaKey))) {
    search.select();
    event.preventDefault();
  }
});
addEventListener("resize", layOut);
addEventListener("scroll", followScroll);
addEventListener("popstate", load);

root.removeAttribute("viewBox");
set(root, { width: "100%" });
load();
// The top of a tall graph is nearly empty.
const { height } = root.getBoundingClientRect();
if (zoomed !== boxes[0]) scrollTo(0, zoomed.rects[0].y.baseVal.value - 0.7 * innerHeight);
else if (height > 1.5 * innerHeight) scrollTo(0, height);
