// The top of the page: the views, the type of profile and the window of time.

import { splitLabel, TYPE_KEY } from "./answers.js";
import { fixedTimes, toWindow, withoutKey } from "./choice.js";
import { byId, controlById } from "../dom.js";
import { periodsToCompare } from "./explore.js";
import { askLabels } from "./facets.js";
import { whenAnswered } from "./panel.js";
import { periodText, typedText, withZone } from "./times.js";

/** @import { Stage } from "./choice.js" */

export const TABS = ["explore", "compare", "function", "hosts"];

/** @param {Stage} stage */
function showTabs(stage) {
  const { chosen, go } = stage;
  const sideKeys = /** @type {const} */ ([
    "before.label",
    "after.label",
    "before.range",
    "after.range",
  ]);
  const hasSides = sideKeys.some((key) => chosen[key].length);
  for (const tab of TABS) {
    byId(`tab-${tab}`).ariaPressed = `${chosen.tab === tab}`;
    byId(`tab-${tab}`).onclick = () =>
      go({ tab, ...(tab === "compare" && !hasSides && periodsToCompare(stage)) });
  }
}

/** @param {Stage} stage */
function showTypes(stage) {
  const { chosen, go } = stage;
  const menu = controlById("type");
  const label = withoutKey(chosen.label, TYPE_KEY);
  const wanted = chosen.label.map(splitLabel).find(({ key }) => key === TYPE_KEY)?.value;
  menu.onchange = () => go({ label: [...label, `${TYPE_KEY}=${menu.value}`] });
  if (chosen.tab === "hosts") menu.hidden = true;
  else
    whenAnswered(
      menu,
      askLabels({ ...stage, chosen: { ...chosen, label } }),
      ({ types }) => {
        const names = [...new Set([...types.map(({ value }) => value), wanted ?? []].flat())];
        menu.replaceChildren(...names.map((name) => new Option(name)));
        menu.value = wanted ?? names[0];
        menu.hidden = names.length < 2;
      },
      () => {},
    );
}

/**
 * Works without a window, so that a mistyped time can be typed again.
 * @param {Stage["go"]} go
 */
export function connectTimeControls(go) {
  for (const preset of byId("presets").querySelectorAll("button"))
    preset.onclick = () => go(toWindow({ since: preset.value, until: "" }));
  byId("window-form").onsubmit = (event) => {
    const [since, until] = ["since", "until"].map((id) => withZone(controlById(id).value.trim()));
    event.preventDefault();
    byId("window-form").hidePopover();
    go(toWindow({ since, until }));
  };
}

/** @param {Stage} stage */
function showWindow({ chosen, window, go }) {
  const { since, until, step } = window;
  const half = Math.ceil((until - since) / 2 / step) * step;
  // A last step that ends within an interval would show a false peak.
  const interval = Math.max(1, Math.round(window.interval));
  const now = until + Math.floor((window.now - until) / interval) * interval;
  /** @type {(from: number, to: number) => () => void} */
  const moveTo = (from, to) => () => go(toWindow(fixedTimes([Math.max(1, from), to])));
  const length = `${Math.ceil(until - since)}s`;

  byId("window").textContent = periodText([since, until]);
  controlById("since").value = typedText(since);
  controlById("until").value = typedText(until);
  for (const preset of byId("presets").querySelectorAll("button"))
    preset.ariaPressed = `${preset.value === chosen.last}`;
  byId("earlier").onclick = moveTo(since - half, until - half);
  byId("later").onclick = () =>
    until + half < Date.now() / 1000
      ? moveTo(since + half, until + half)()
      : go(toWindow({ since: length, until: "" }));
  byId("wider").onclick = moveTo(since - half, Math.max(until, Math.min(now, until + half)));
}

/** @param {Stage} stage */
export function showBar(stage) {
  const { chosen, window } = stage;
  const subject = chosen.label.map((label) => splitLabel(label).value).join(", ");
  byId("source").textContent = byId("source").title = window.source;
  document.title = `${subject || window.source} – kprof`;
  showTabs(stage);
  showTypes(stage);
  showWindow(stage);
}
