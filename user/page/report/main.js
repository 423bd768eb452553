// Ties the controls and keys to the state, and the state to what is shown.

import { frameKey, isContext } from "../data.js";
import { showSelected, showTooltip } from "./details.js";
import { bold, byId, controlById } from "../dom.js";
import { Graph } from "./graph.js";
import { showHeader } from "./header.js";
import { Listing } from "./listing.js";
import { showLegend } from "../palette.js";
import { Profile } from "../model/profile.js";
import { prefersDark, sceneOf } from "./scene.js";
import { defaultsOf, readState, stateAfterStep, writeState } from "./state.js";
import { FunctionTable } from "./table.js";
import { TimePanel } from "./time.js";
import { formatShare, typeLabel } from "../units.js";

/** @import { Page, Report } from "../data.js" */
/** @import { GraphEvents } from "./graph.js" */
/** @import { State } from "./state.js" */
/** @import { Box } from "../model/tree.js" */

const MAX_MATCHES_TO_VISIT = 1000;

/** @type {Page} */
const page = JSON.parse(byId("data").textContent ?? "");
/** @type {Map<object, Profile>} Each is made when it is first asked for. */
const profiles = new Map();
const defaults = defaultsOf(page);
let state = readState(defaults);
let scene = sceneOf(wholeProfile(), state);
let { profile } = scene;
let { frames } = profile;

/** @type {GraphEvents} */
const graphEvents = {
  zoom: zoomTo,
  hover(graph, box, event) {
    showTooltip(graph, box, event);
    outlineFunction(box ? frames[box.frame].function : -1);
  },
};
const mainGraph = new Graph(byId("graph"), false, graphEvents, scene.tree, scene.look);
const callersGraph = new Graph(byId("callers"), true, graphEvents, scene.tree, scene.look);
/** The one that keys act on. */
let activeGraph = mainGraph;

const table = new FunctionTable({
  sort: (sort) => adjust({ sort }),
  open: openFunction,
  hover: outlineFunction,
});
const listing = new Listing(page.source);
const timePanel = new TimePanel({ go, adjust, preview });
/** @type {Report["run"] | undefined} The one that the header tells of. */
let headed;

/**
 * A change during a drag. It stays out of the link, since browsers limit how often that may change.
 * @param {Partial<State>} change
 */
function preview(change) {
  state = { ...state, ...change };
  render();
}

/**
 * A change that Back does not undo.
 * @param {Partial<State>} change
 */
function adjust(change, isStep = false) {
  state = { ...state, ...change };
  writeState(state, defaults, isStep);
  render();
}

/** @param {Partial<State>} change */
function go(change) {
  adjust(change, true);
}

/**
 * @param {Graph} graph
 * @param {Box} box
 */
function zoomTo(graph, box) {
  activeGraph = graph;
  go({ [graph === mainGraph ? "zoom" : "callers"]: graph.tree.pathTo(box) });
}

/** @param {string} view */
function openView(view) {
  go({ view, function: "", zoom: [], callers: [] });
}

/** @param {number | undefined} frame */
function openFunction(frame, side = state.side) {
  if (frame !== undefined)
    go({ view: "function", function: frameKey(frames[frame]), zoom: [], callers: [], side });
}

function openSelected() {
  const { frame, members } = activeGraph.selected;
  if (isContext(frames[frame])) return openFunction(table.first());
  openFunction(frame, profile.stacks.isOfWaker[members[0]] ? "wakers" : "");
}

/** @param {number} frame */
function outlineFunction(frame) {
  mainGraph.outline(frame);
  callersGraph.outline(frame);
}

/** Goes to the nearest ancestor that is wider, since one just as wide would look the same. */
function zoomOut() {
  let box = activeGraph.zoomed;
  while (box.parent && box.size === activeGraph.zoomed.size) box = box.parent;
  zoomTo(activeGraph, box);
}

/** @param {number} step */
function zoomToMatch(step) {
  if (!scene.look.search) return;
  const matches = activeGraph.tree.matches(scene.look.search, MAX_MATCHES_TO_VISIT);
  matches.sort((a, b) => b.size - a.size);
  const index = matches.indexOf(activeGraph.zoomed);
  const next = matches.at(index < 0 ? Math.min(step, 0) : (index + step) % matches.length);
  if (next) zoomTo(activeGraph, next);
}

function isZoomed() {
  return state.zoom.length + state.callers.length > 0;
}

function matchedText() {
  const { weights, look } = scene;
  if (!look.search) return "";
  const { total } = look.search.weights;
  if (!total.value && !total.before) return "no match";
  const share = formatShare(weights.share(total));
  if (profile.report.before) return `${formatShare(weights.shareBefore(total))} → ${share}`;
  const { zoomed } =
    scene.callers && state.callers.length && !state.zoom.length ? callersGraph : activeGraph;
  if (zoomed.size === weights.total.value || !zoomed.size) return `${share} matched`;
  const ofZoom = formatShare(zoomed.matchedAmount(look.search).value / zoomed.size);
  return `${share} matched, ${ofZoom} of the zoom`;
}

/** Why the graph is not what the state asks for. */
function remark() {
  const { total } = wholeProfile().everything;
  if (!total.value && !total.before) return "This profile has no samples.";
  if (state.view === "function" && state.function && !scene.callers)
    return `This profile has no function “${state.function}”.`;
  if (scene.tree.root.size > 0) return "";
  if (profile.isOfWakers) return "No wait with a waker fits this choice.";
  const isPause = profile.choice && profile.report.run.type === "cpu";
  return isPause && !profile.everything.total.value
    ? "No samples fit this choice: nothing was seen on a CPU then."
    : "No samples fit this choice.";
}

function renderControls() {
  const pressed = {
    "view-flame": !scene.callers && state.view !== "inverted",
    "view-inverted": state.view === "inverted",
    "view-function": Boolean(scene.callers),
    wakers: profile.isOfWakers,
    numbers: state.numbers !== "amounts",
    runtime: state.runtime !== "hidden",
    order: state.order === "name",
    "table-toggle": state.table === "shown",
  };
  for (const [id, isOn] of Object.entries(pressed))
    byId(id).setAttribute("aria-pressed", `${isOn}`);
  controlById("reset").disabled = !isZoomed();
  controlById("type").value = profile.report.run.type;
  byId("wakers").hidden = !profile.stacks.marks.length;
  byId("runtime").hidden = !profile.report.other;
  controlById("width").value = state.width;
  byId("width").hidden = !profile.report.before;
  byId("numbers").hidden = Boolean(profile.report.before);
  if (controlById("search").value !== state.search) controlById("search").value = state.search;
  byId("matched").textContent = matchedText();
  byId("empty").textContent = remark();
  byId("empty").hidden = !byId("empty").textContent;
}

/** The state's sample type, with or without the runtime's own frames. */
function wholeProfile() {
  const report = page.types.find(({ run }) => run.type === state.type) ?? page.types[0];
  const { other, run, before, timeScale, unit } = report;
  const data = (state.runtime === "hidden") === other?.hidesRuntime ? other : report;
  const made = profiles.get(data) ?? new Profile({ run, before, timeScale, unit, other, ...data });
  profiles.set(data, made);
  return made;
}

/** A zoom is a path of frames, and the other stacks have other paths. */
function toggleRuntime() {
  if (profile.report.other)
    go({ runtime: state.runtime === "hidden" ? "shown" : "hidden", zoom: [], callers: [] });
}

function toggleWakers() {
  if (profile.stacks.marks.length)
    go({ side: profile.isOfWakers ? "" : "wakers", zoom: [], callers: [] });
}

function render() {
  scene = sceneOf(wholeProfile(), state);
  ({ profile } = scene);
  ({ frames } = profile);
  if (headed !== profile.report.run) showHeader(wholeProfile());
  headed = profile.report.run;
  showLegend(profile);
  timePanel.show(scene.time, profile.choice, state);
  const { weights, tree, callers, look } = scene;

  byId("functions").hidden = state.table !== "shown";
  byId("callers").hidden = byId("callers-title").hidden = !callers;
  byId("tooltip").hidden = true;
  if (callers) {
    const { name } = frames[callers.root.frame];
    byId("callers-title").replaceChildren("Callers above, callees below: ", bold(name));
    callersGraph.show(callers, callers.find(state.callers), look);
  } else {
    activeGraph = mainGraph;
  }
  mainGraph.show(tree, tree.find(state.zoom), look);
  table.show(weights, look, state.sort, callers?.root.frame ?? profile.all);
  renderSelected();
  renderControls();
}

function renderSelected() {
  showSelected(activeGraph);
  listing.show(activeGraph, state.lines === "shown");
}

/**
 * @param {number} across
 * @param {number} down
 */
function moveSelection(across, down) {
  const isAtRoot = scene.callers && !activeGraph.selected.parent;
  if (isAtRoot && down) activeGraph = down < 0 ? callersGraph : mainGraph;
  activeGraph.scroller.focus();
  activeGraph.move(across, down);
  renderSelected();
}

function escape() {
  if (isZoomed()) BUTTONS.reset();
  else if (state.search) adjust({ search: "" });
  else timePanel.reset();
}

function copyStack() {
  const { selected, tree } = activeGraph;
  const keys = [
    ...(tree.root.frame === profile.all ? [] : [frameKey(frames[tree.root.frame])]),
    ...tree.pathTo(selected),
  ];
  navigator.clipboard?.writeText((tree.toCallers ? keys.reverse() : keys).join("\n"));
}

/** @type {Record<string, () => void>} What the buttons do, by their IDs. */
const BUTTONS = {
  "view-flame": () => openView("flame"),
  "view-inverted": () => openView("inverted"),
  "view-function": openSelected,
  reset: () => go({ zoom: [], callers: [] }),
  numbers: () => adjust({ numbers: state.numbers === "amounts" ? "shares" : "amounts" }),
  runtime: toggleRuntime,
  wakers: toggleWakers,
  "lines-close": () => adjust({ lines: state.lines === "shown" ? "hidden" : "shown" }),
  order: () => adjust({ order: state.order === "name" ? "size" : "name" }),
  "table-toggle": () => adjust({ table: state.table === "shown" ? "hidden" : "shown" }),
  theme: () => adjust({ theme: scene.theme === "dark" ? "light" : "dark" }),
  help: () => /** @type {HTMLDialogElement} */ (byId("keys")).showModal(),
};

/** @type {Record<string, (event: KeyboardEvent) => void>} */
const KEYS = {
  arrowleft: () => moveSelection(-1, 0),
  arrowright: () => moveSelection(1, 0),
  arrowup: () => moveSelection(0, -1),
  arrowdown: () => moveSelection(0, 1),
  enter: () => zoomTo(activeGraph, activeGraph.selected),
  backspace: zoomOut,
  escape,
  "/": () => controlById("search").select(),
  n: (event) => zoomToMatch(event.shiftKey ? -1 : 1),
  f: BUTTONS["view-flame"],
  i: () => openView(state.view === "inverted" ? "flame" : "inverted"),
  c: openSelected,
  y: copyStack,
  a: BUTTONS.order,
  p: BUTTONS.numbers,
  r: toggleRuntime,
  s: BUTTONS["lines-close"],
  w: toggleWakers,
  o: () => timePanel.followWaker(),
  b: (event) => timePanel.nextBurst(event.shiftKey ? -1 : 1),
  l: () => timePanel.toggleDetail("threads"),
  h: () => timePanel.toggleDetail("heat"),
  x: () => timePanel.toggleCompare(),
  z: () => timePanel.toggleZoom(),
  t: BUTTONS["table-toggle"],
  d: BUTTONS.theme,
  "?": BUTTONS.help,
};

/** @param {KeyboardEvent} event */
function onKey(event) {
  const target = /** @type {HTMLElement} */ (event.target);
  const key = event.key?.toLowerCase();
  const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
  // The browser's own search cannot see a canvas.
  const action = hasModifier ? key === "f" && !event.altKey && KEYS["/"] : KEYS[key];
  if (!action || event.defaultPrevented) return;
  if (target.id === "search" && (key === "enter" || key === "escape")) {
    if (key === "escape") adjust({ search: "" });
    activeGraph.scroller.focus();
  } else if (!hasModifier && target.closest("input, select, dialog")) {
    return;
  } else if (key === "enter" && target.closest("button, summary")) {
    return;
  } else {
    action(event);
  }
  event.preventDefault();
}

for (const [id, action] of Object.entries(BUTTONS)) byId(id).onclick = () => action();
byId("search").oninput = () => adjust({ search: controlById("search").value });
byId("process").onchange = () =>
  go({ process: controlById("process").value, thread: state.thread === "*" ? "*" : "" });
byId("thread").onchange = () => go({ thread: controlById("thread").value });
byId("width").onchange = () => adjust({ width: controlById("width").value });
byId("type").onchange = () => go({ type: controlById("type").value });
byId("type").append(...page.types.map(({ run }) => new Option(typeLabel(run.type), run.type)));
byId("type").hidden = page.types.length < 2;
document.onkeydown = onKey;
prefersDark.onchange = render;
addEventListener("popstate", (event) => {
  state = event.state ? stateAfterStep(defaults, state) : readState(defaults);
  writeState(state, defaults, false);
  render();
});

render();
