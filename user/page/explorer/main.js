// Ties the address to the choice, and the choice to what is shown.

import { beginRound, forgetAnswers, request, savedPage, urlOf } from "./api.js";
import { connectTimeControls, showBar, TABS } from "./bar.js";
import { addressOf, applyChange, fixedTimes, parseChosen } from "./choice.js";
import { showCompare } from "./compare.js";
import { byId, controlById } from "../dom.js";
import { showExplore, showFollow } from "./explore.js";
import { showFacets } from "./facets.js";
import { ReportFrame } from "./frames.js";
import { showHosts } from "./hosts.js";
import { problemOf, showChips, whenAnswered } from "./panel.js";
import { showSaveMenu } from "./save.js";

/** @import { RangeAnswer } from "./answers.js" */
/** @import { Chosen, Stage } from "./choice.js" */

const TYPING_PAUSE_MS = 200;
const COPIED_MS = 1500;

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
let chosenTheme = "";
let chosenNow = readAddress();
/** @type {RangeAnswer | undefined} */
let windowNow;
/** The URL that would give it. */
let knownWindow = "";

function readAddress() {
  const chosen = parseChosen(savedPage?.address ?? location.search + location.hash);
  if (!TABS.includes(chosen.tab)) chosen.tab = TABS[0];
  return { ...chosen, last: history.state?.last ?? null };
}

/** @param {boolean} isStep Whether Back should return to the choice before. */
function writeAddress(isStep) {
  const address = addressOf(chosenNow);
  const isNew = isStep && address !== location.search + location.hash;
  if (!savedPage)
    history[isNew ? "pushState" : "replaceState"]({ last: chosenNow.last }, "", address);
}

function themeNow() {
  return chosenTheme || (systemIsDark.matches ? "dark" : "light");
}

/** @returns {Stage} */
function stageNow() {
  return {
    chosen: chosenNow,
    window: /** @type {RangeAnswer} */ (windowNow),
    go: choose,
    theme: themeNow(),
  };
}

/** @param {unknown} error */
function showNotice(error) {
  byId("notice").replaceChildren(problemOf(error).textContent ?? "");
  byId("notice").hidden = false;
}

function draw() {
  const stage = stageNow();
  const { tab, label } = chosenNow;
  document.body.dataset.tab = tab;
  showChips(byId("chips"), label, (labels) => choose({ label: labels }));
  showSaveMenu(stageNow, showNotice);
  if (tab === "hosts") showHosts(stage);
  else (tab === "compare" ? showCompare : showExplore)(stage);
  if (tab !== "hosts") showFacets(stage);
  showBar(stage);
}

/**
 * Times such as "1h" become fixed ones before anything is drawn or goes into the address.
 * @param {boolean} isStep
 */
function update(isStep) {
  const { since, until } = chosenNow;
  const isFixed = since.startsWith("@") && until.startsWith("@");
  /** @param {RangeAnswer} window */
  const show = (window) => {
    const times = fixedTimes([window.since, window.until]);
    const last = !until || until === "now" ? since : null;
    if (!isFixed) chosenNow = { ...chosenNow, ...times, last };
    windowNow = window;
    knownWindow = urlOf("range", times);
    byId("notice").hidden = true;
    writeAddress(isStep);
    beginRound();
    draw();
  };
  document.documentElement.dataset.theme = themeNow();
  const url = urlOf("range", { since, until });
  const known = savedPage?.window ?? (url === knownWindow ? windowNow : undefined);
  const answer = known ? Promise.resolve(known) : request(url).then((reply) => reply.json());
  whenAnswered(byId("window"), answer, show, (error) => {
    showNotice(error);
    if (windowNow) chosenNow = readAddress();
  });
}

/** @param {Partial<Chosen>} change */
function choose(change) {
  const needsNoQuery = Object.keys(change).every((key) => key === "view" || key === "layout");
  if (savedPage && !needsNoQuery) return;
  chosenNow = applyChange(chosenNow, change);
  update(true);
}

/** A window that ended at the present moves on to it. */
function refresh() {
  forgetAnswers();
  knownWindow = "";
  if (chosenNow.last !== null)
    chosenNow = applyChange(chosenNow, { since: chosenNow.last, until: "" });
  update(false);
}

/** @param {string} theme */
function setTheme(theme) {
  chosenTheme = theme;
  try {
    localStorage.setItem("kprof-theme", theme);
  } catch {
    // Without storage the theme lasts as long as the page.
  }
  update(false);
}

async function copyLink() {
  const link = location.origin + location.pathname + addressOf(chosenNow);
  const { textContent } = byId("link");
  try {
    await navigator.clipboard.writeText(link);
  } catch {
    // Browsers keep the clipboard from a page that came over plain HTTP from another machine.
    return void prompt("The link to this view:", link);
  }
  byId("link").textContent = "Copied";
  if (textContent !== "Copied")
    setTimeout(() => (byId("link").textContent = textContent), COPIED_MS);
}

function focusSearch() {
  const id = { function: "code", hosts: "host-search" }[chosenNow.tab] ?? "facet-search";
  /** @type {HTMLDetailsElement} */ (byId("facets-fold")).open ||= id === "facet-search";
  controlById(id).select();
}

/** @type {Record<string, string | (() => void)>} What a key does, or the button that it presses. */
const SHORTCUTS = {
  ...Object.fromEntries(TABS.map((tab, index) => [index + 1, `tab-${tab}`])),
  ...{ "[": "earlier", "]": "later", "-": "wider", z: "zoom", t: "window", r: "refresh" },
  ...{ s: "save", d: "theme", "?": "help", escape: "unchoose", "/": focusSearch },
  g: () => ReportFrame.all.some((frame) => frame.focus()),
};

/** @param {KeyboardEvent} event */
function onShortcut(event) {
  const action = SHORTCUTS[event.key?.toLowerCase()];
  const isTyping = /** @type {Element} */ (event.target).closest(
    "input[type=search], form, select",
  );
  const isOthers = event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented;
  if (!action || isTyping || isOthers || document.querySelector(":popover-open")) return;
  event.preventDefault();
  if (typeof action === "function") action();
  else if (byId(action).offsetParent) byId(action).click();
  if (action === "save") byId("save-menu").querySelector("button")?.focus();
}

ReportFrame.onView = (view, theme, isStep) => {
  // Handlers hold this object, so they see the view that the flame graph has now.
  chosenNow.view = view;
  writeAddress(isStep);
  showFollow(stageNow());
  if (theme && theme !== themeNow()) setTheme(theme);
  for (const frame of ReportFrame.all) frame.follow(view, themeNow());
};

let typingPause = 0;
byId("facet-search").oninput = () => {
  clearTimeout(typingPause);
  typingPause = setTimeout(() => windowNow && showFacets(stageNow()), TYPING_PAUSE_MS);
};
byId("host-search").oninput = () => windowNow && showHosts(stageNow());
byId("refresh").onclick = refresh;
byId("link").onclick = copyLink;
byId("theme").onclick = () => setTheme(themeNow() === "dark" ? "light" : "dark");
systemIsDark.onchange = () => update(false);
document.onkeydown = onShortcut;
addEventListener("popstate", () => {
  chosenNow = readAddress();
  update(false);
});
connectTimeControls(choose);

try {
  chosenTheme = localStorage.getItem("kprof-theme") ?? "";
} catch {
  // The system's theme holds.
}
document.body.classList.toggle("saved", Boolean(savedPage));
/** @type {HTMLDetailsElement} */ (byId("facets-fold")).open = innerWidth > 800;
if (savedPage) update(false);
else refresh();
