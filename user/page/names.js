// Long names made to fit. Their ends tell functions apart, so their starts go first.

/**
 * Splits a name after the packages or namespaces that matter least: "a::" and "b<c::d>::e", or
 * "a/b/" and "c.d". What is in brackets stays whole, and so does a name with a space outside them.
 * @param {string} name
 * @param {number} parts How many to keep at the end.
 */
export function splitName(name, parts) {
  let depth = 0;
  let cut = 0;
  for (let at = name.length - 1; at >= 0; at--) {
    const char = name[at];
    depth += ">)]".includes(char) ? 1 : "<([".includes(char) ? -1 : 0;
    if (depth) continue;
    if (char === " ") return ["", name];
    const endsPart =
      char === "." ? /^[a-z(<]/i.test(name.slice(at + 1)) : char === ":" && name[at - 1] === ":";
    const isClone = /^\.(isra|part|cold|constprop|lto_priv|llvm)\b/.test(name.slice(at, at + 12));
    if (!cut && (char === "/" || (endsPart && !isClone && --parts === 0))) cut = at + 1;
  }
  return cut < name.length ? [name.slice(0, cut), name.slice(cut)] : ["", name];
}

/**
 * The name, and ever shorter forms of it.
 * @param {string} name
 */
export function shortForms(name) {
  let bare = name;
  for (let pass = 0; pass < 8; pass++) bare = bare.replace(/(?<=\w)<[^<>]*>/g, "");
  return [name, bare, splitName(bare, 2)[1], splitName(bare, 1)[1]];
}
