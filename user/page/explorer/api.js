// Asks the server, and remembers its answers. Each drawing of the page is a round: a request that
// the new round does not ask for again is dropped, and a saved page holds the answers of one round.

/** @import { RangeAnswer } from "./answers.js" */

/** @typedef {Record<string, string | number | string[]>} Query */
/** @typedef {{ text: Promise<string>, round: number, stop: AbortController, isDone: boolean }} Asked */

const REMEMBERED_MAX = 24;
const RETRIES = 4;
const RETRY_MS = 500;

/**
 * What a saved page holds.
 * @type {{ address: string, window: RangeAnswer, answers: Record<string, string> } | null}
 */
export const savedPage = JSON.parse(document.getElementById("saved")?.textContent ?? "null");

/** @type {Map<string, Asked>} The least recently used comes first. */
const asked = new Map();
let round = 0;

export class Refusal extends Error {
  /**
   * @param {string} message
   * @param {number} status
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/**
 * Relative, so that a proxy may serve the page under any path.
 * @param {string} route
 * @param {Query} parameters
 */
export function urlOf(route, parameters) {
  const query = new URLSearchParams();
  for (const [key, values] of Object.entries(parameters))
    for (const value of [values].flat()) if (value !== "") query.append(key, `${value}`);
  return `api/${route}?${query}`;
}

/**
 * Waits out a server that is busy, or that has no connection to spare.
 * @param {string} url
 * @param {AbortSignal} [signal]
 */
export async function request(url, signal) {
  for (let attempt = 0; ; attempt++) {
    // Chromium refuses a relative URL in a page whose own holds a password.
    const response = await fetch(new URL(url, location.origin + location.pathname), {
      signal,
    }).catch(() => null);
    signal?.throwIfAborted();
    if (response?.ok) return response;
    if (response && (response.status !== 429 || attempt === RETRIES))
      throw new Refusal((await response.text()).trim(), response.status);
    if (attempt === RETRIES) throw new Refusal("the server does not answer", 0);
    await new Promise((done) => setTimeout(done, RETRY_MS * (attempt + 1)));
  }
}

/**
 * @param {string} url
 * @param {AbortSignal} signal
 */
async function fetchText(url, signal) {
  if (!savedPage) return (await request(url, signal)).text();
  if (url in savedPage.answers) return savedPage.answers[url];
  throw new Refusal("this file holds only the view that was saved", 404);
}

/**
 * @param {string} route
 * @param {Query} parameters
 */
export function askText(route, parameters) {
  const url = urlOf(route, parameters);
  let entry = asked.get(url);
  if (!entry) {
    const stop = new AbortController();
    /** @type {Asked} */
    const made = { text: fetchText(url, stop.signal), round, stop, isDone: false };
    entry = made;
    made.text.then(
      () => (made.isDone = true),
      () => asked.get(url) === made && asked.delete(url),
    );
  }
  entry.round = round;
  asked.delete(url);
  asked.set(url, entry);
  return entry.text;
}

/**
 * @template Answer
 * @param {string} route
 * @param {Query} parameters
 * @returns {Promise<Answer>}
 */
export async function askJson(route, parameters) {
  return JSON.parse(await askText(route, parameters));
}

export function beginRound() {
  round++;
  setTimeout(() => {
    for (const [url, entry] of asked) {
      if (entry.round === round || (entry.isDone && asked.size <= REMEMBERED_MAX)) continue;
      entry.stop.abort();
      asked.delete(url);
    }
  });
}

export function forgetAnswers() {
  for (const entry of asked.values()) entry.stop.abort();
  asked.clear();
}

/** @returns {Promise<Record<string, string>>} */
export async function answersOfRound() {
  const entries = [...asked].filter(([, entry]) => entry.round === round);
  const texts = await Promise.allSettled(entries.map(([, entry]) => entry.text));
  return Object.fromEntries(
    texts.flatMap((text, at) =>
      text.status === "fulfilled" ? [[entries[at][0], text.value]] : [],
    ),
  );
}
