// What the parts of the page share: waiting for an answer, and lists that work by keyboard.

import { splitLabel } from "./answers.js";
import { element, faint } from "../dom.js";

/** @import { Named } from "./answers.js" */

/** @type {WeakMap<HTMLElement, unknown>} The answer that each holder is waiting for. */
const awaited = new WeakMap();

/** @param {string} text As the server words it. */
export function asSentence(text) {
  return `${text.charAt(0).toUpperCase()}${text.slice(1)}.`;
}

/** @param {unknown} error */
export function problemOf(error) {
  const text = error instanceof Error ? error.message : `${error}`;
  return element("p", { class: "problem", role: "alert" }, asSentence(text));
}

/**
 * Marks the holder as busy until the answer is drawn. A later call for it takes this one's place.
 * @template Answer
 * @param {HTMLElement} holder
 * @param {Promise<Answer>} answer
 * @param {(answer: Answer) => void} draw
 * @param {(error: unknown) => void} fail
 */
export async function whenAnswered(
  holder,
  answer,
  draw,
  fail = (error) => holder.replaceChildren(problemOf(error)),
) {
  awaited.set(holder, answer);
  holder.setAttribute("aria-busy", "true");
  const [result] = await Promise.allSettled([answer]);
  if (awaited.get(holder) !== answer) return;
  holder.removeAttribute("aria-busy");
  if (result.status === "fulfilled") draw(result.value);
  else if (result.reason?.name !== "AbortError") fail(result.reason);
}

/**
 * @param {Record<string, string>} attributes `data-key` lets it keep the focus: see refill().
 * @param {(event: MouseEvent) => void} act
 * @param {(Node | string)[]} children
 */
export function button(attributes, act, ...children) {
  const made = element("button", { type: "button", ...attributes }, ...children);
  made.onclick = act;
  return made;
}

/**
 * Replaces a list. Tab then stops at one of its buttons, and the arrows go to the others.
 * @param {HTMLElement} holder
 * @param {(Node | string)[]} children
 */
export function refill(holder, ...children) {
  const focused = /** @type {HTMLElement | null} */ (holder.querySelector(":focus"));
  holder.replaceChildren(...children);
  const buttons = [...holder.querySelectorAll("button")];
  const stop = buttons.find(({ dataset }) => dataset.key === focused?.dataset.key) ?? buttons[0];
  for (const each of buttons) each.tabIndex = each === stop ? 0 : -1;
  if (focused) stop?.focus();
  holder.onkeydown = (event) => {
    const move = { ArrowUp: -1, ArrowLeft: -1, ArrowDown: 1, ArrowRight: 1 }[event.key];
    const from = /** @type {HTMLButtonElement} */ (event.target);
    const next = move && buttons[buttons.indexOf(from) + move];
    if (!next || event.altKey) return;
    [from.tabIndex, next.tabIndex] = [-1, 0];
    next.focus();
    event.preventDefault();
  };
}

/**
 * @param {HTMLElement} holder
 * @param {string[]} labels
 * @param {(labels: string[]) => void} change
 */
export function showChips(holder, labels, change) {
  const chips = labels.map((label) => {
    const { key, value } = splitLabel(label);
    const attributes = { "data-key": label, class: "live", "aria-label": `Without ${label}` };
    const remove = () => change(labels.filter((other) => other !== label));
    const text = element("span", {}, faint(`${key} `), value || "(none)");
    return element("li", {}, text, button(attributes, remove, "×"));
  });
  refill(holder, ...chips);
}

/**
 * @param {string[]} headings
 * @param {HTMLElement[]} rows
 */
export function tableOf(headings, rows) {
  const cells = headings.map((heading) => element("th", { scope: "col" }, heading));
  const head = element("thead", {}, element("tr", {}, ...cells));
  return element("table", {}, head, element("tbody", {}, ...rows));
}

/**
 * A row that acts as the button in its first cell does.
 * @param {HTMLElement} first
 * @param {(HTMLElement | string)[]} cells
 */
export function rowOf(first, ...cells) {
  const row = element(
    "tr",
    {},
    element("td", {}, first),
    ...cells.map((cell) => (cell instanceof HTMLTableCellElement ? cell : element("td", {}, cell))),
  );
  row.onclick = ({ target }) => /** @type {Element} */ (target).closest("button") ?? first.click();
  return row;
}

/**
 * A figure with a bar behind it.
 * @param {string} text
 * @param {number} share
 */
export function barCell(text, share, tone = "") {
  return element("td", { class: `bar ${tone}`, style: `--share: ${100 * share}%` }, text);
}

/**
 * @param {Named} named
 * @param {() => void} act
 */
export function functionButton({ name, module }, act) {
  const where = name.includes(module) ? [] : [" ", faint(module)];
  return button({ class: "name", "data-key": name, title: name }, act, name, ...where);
}
