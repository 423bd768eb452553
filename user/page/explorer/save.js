// Saves the view as one file: this page as it came, with the address and the answers that drew it.
// Or saves the samples, in one of kprof's formats.

import { answersOfRound, request, urlOf } from "./api.js";
import { addressOf } from "./choice.js";
import { diffParameters } from "./compare.js";
import { byId, element } from "../dom.js";
import { sumParameters } from "./explore.js";
import { typedText } from "./times.js";

/** @import { Stage } from "./choice.js" */

/** @type {Record<string, string>} */
const FILE_ENDINGS = { view: "html", pprof: "pb.gz", folded: "folded", svg: "svg" };
const DOWNLOAD_MS = 60_000;

/** @param {Stage} stage */
async function viewFile({ chosen, window }) {
  const page = new DOMParser().parseFromString(await (await request(".")).text(), "text/html");
  const saved = { address: addressOf(chosen), window, answers: await answersOfRound() };
  const data = JSON.stringify(saved).replaceAll("<", "\\u003c");
  page.head.append(element("script", { id: "saved", type: "application/json" }, data));
  // eslint-disable-next-line no-restricted-properties -- It is only read.
  return new Blob(["<!doctype html>\n", page.documentElement.outerHTML], { type: "text/html" });
}

/**
 * @param {Stage} stage
 * @param {string} format
 */
async function samplesFile(stage, format) {
  const url =
    stage.chosen.tab === "compare"
      ? urlOf("diff", { ...diffParameters(stage), format })
      : urlOf("profile", { ...sumParameters(stage), format });
  return (await request(url)).blob();
}

/**
 * @param {() => Stage} current The flame graph's view changes without a new drawing.
 * @param {(error: unknown) => void} fail
 */
export function showSaveMenu(current, fail) {
  const { tab } = current().chosen;
  for (const item of byId("save-menu").querySelectorAll("button")) {
    const format = item.value;
    item.hidden = tab === "hosts" ? format !== "view" : tab === "compare" && format === "pprof";
    item.onclick = () => {
      const stage = current();
      const time = typedText(stage.window.since).slice(0, 16).replace(" ", "-").replace(":", "");
      byId("save-menu").hidePopover();
      (format === "view" ? viewFile(stage) : samplesFile(stage, format)).then((file) => {
        const href = URL.createObjectURL(file);
        element("a", { href, download: `kprof-${time}.${FILE_ENDINGS[format]}` }).click();
        setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_MS);
      }, fail);
    };
  }
}
