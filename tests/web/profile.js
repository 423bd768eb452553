// The page's model of a profile, which needs no browser.

import assert from "node:assert/strict";
import { cpSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";

/** Node takes the page's files for modules only beside a package.json that says so. */
async function importPage(...names) {
  const folder = mkdtempSync(join(tmpdir(), "kprof-page-"));
  cpSync(new URL("../../user/page", import.meta.url), folder, { recursive: true });
  writeFileSync(join(folder, "package.json"), '{ "type": "module" }');
  const modules = await Promise.all(names.map((name) => import(join(folder, `${name}.js`))));
  rmSync(folder, { recursive: true });
  return Object.assign({}, ...modules);
}

/** The first name calls each of the others, which have the values. */
function reportOf(unit, names, values) {
  return {
    unit,
    run: { scale: 1 },
    frames: names.map((name, frame) => [name, "user", "", frame]),
    stacks: values.flatMap((value, at) => [...(at ? [1, 1] : [0, 2, 0]), at + 1, value, 0, 0]),
  };
}

test("two profiles in one page keep their own frames, weights and units", async () => {
  const { Profile, Search, Tree } = await importPage("model/profile", "model/search", "model/tree");
  const cpu = new Profile(reportOf("samples", ["main", "parse", "write"], [30, 10]));
  const heap = new Profile(reportOf("bytes", ["run", "write"], [2048]));

  const widest = ({ all, everything }) => {
    const tree = new Tree(all, false, { weights: everything, sizeOf: ({ value }) => value });
    return tree.pathTo(tree.childrenOf(tree.childrenOf(tree.root)[0])[0]);
  };
  const inWrite = ({ units, everything }) =>
    units.amount(new Search("write", everything, false).weights.total.value);
  assert.deepEqual([cpu, heap].map(widest), [
    ["main", "parse"],
    ["run", "write"],
  ]);
  assert.deepEqual([cpu, heap].map(inWrite), ["10 samples", "2 KiB"]);
});
