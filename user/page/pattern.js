// What a search matches, in the report and in the SVG.

/**
 * A pattern is a regular expression, which ignores case unless it has a capital. What is not a
 * valid one, like "operator[", is plain text, and so is what some name holds as it stands, like
 * "[waiting for CPU]".
 * @param {string} pattern
 * @param {{ name: string }[]} frames
 * @returns {(name: string) => boolean}
 */
export function matcherOf(pattern, frames) {
  const flags = /[A-Z]/.test(pattern.replace(/\\./g, "")) ? "" : "i";
  const plain = pattern.replace(/\W/g, "\\$&");
  let expression;
  try {
    expression = new RegExp(
      frames.some(({ name }) => name.includes(pattern)) ? plain : pattern,
      flags,
    );
  } catch {
    expression = new RegExp(plain, flags);
  }
  return (name) => expression.test(name);
}
