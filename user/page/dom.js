// Builds the page's elements. Strings only ever become text nodes, so no name can become markup.

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id Of an input or a select. */
export function controlById(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {(Node | string)[]} children
 */
export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** @param {string} text */
export function bold(text) {
  return element("b", {}, text);
}

/** @param {string} text */
export function faint(text) {
  return element("span", { class: "faint" }, text);
}

/** @param {string} colour The name of a colour in theme.css. */
export function swatch(colour) {
  return element("span", { class: "swatch", style: `background: hsl(var(--${colour}))` });
}

/**
 * Shows the page's tooltip beside the pointer, or hides it if there is nothing to show.
 * @param {(Node | string)[]} content
 * @param {MouseEvent} event
 */
export function placeTooltip(content, { clientX, clientY }) {
  const tooltip = byId("tooltip");
  tooltip.hidden = !content.length;
  if (tooltip.hidden) return;
  tooltip.replaceChildren(...content);
  const { offsetWidth, offsetHeight } = tooltip;
  const gap = 16;
  const x = Math.max(0, Math.min(clientX + gap, innerWidth - offsetWidth - gap));
  const fitsBelow = clientY + gap + offsetHeight < innerHeight;
  const y = fitsBelow ? clientY + gap : Math.max(0, clientY - gap - offsetHeight);
  tooltip.style.transform = `translate(${x}px, ${y}px)`;
}
