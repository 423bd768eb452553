// What a search matches, in the report and in the SVG.

/**
 * A pattern is a regular expression, which ignores case unless it has a capital. What is not a
 * valid one, like "operator[", is plain text. A name always matches itself.
 * @param {string} pattern
 * @returns {(name: string) => boolean}
 */
export function matcherOf(pattern) {
  const flags = /[A-Z]/.test(pattern.replace(/\\./g, "")) ? "" : "i";
  let expression;
  try {
    expression = new RegExp(pattern, flags);
  } catch {
    expression = new RegExp(pattern.replace(/\W/g, "\\$&"), flags);
  }
  return (name) => name === pattern || expression.test(name);
}
