// Moments, in seconds since 1970, as the reader's own clock shows them.

/** @typedef {[since: number, until: number]} Period */

const DAY_SECONDS = 86400;
const TICK_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600];
const DAY_FORMAT = new Intl.DateTimeFormat("en", { month: "short", day: "numeric" });

/** @param {number} number */
const twoDigits = (number) => String(number).padStart(2, "0");
/** @param {number} time */
const dateAt = (time) => new Date(time * 1000);
/** @param {number} time */
const zoneSeconds = (time) => -60 * dateAt(time).getTimezoneOffset();
/** @param {number} time */
const dayText = (time) => DAY_FORMAT.format(dateAt(time));

/** @param {number} time */
export function clockText(time, hasSeconds = time % 60 !== 0) {
  const date = dateAt(time);
  const parts = [date.getHours(), date.getMinutes(), ...(hasSeconds ? [date.getSeconds()] : [])];
  return parts.map(twoDigits).join(":");
}

/** @param {number} time */
export function momentText(time) {
  return `${dayText(time)}, ${clockText(Math.floor(time))}`;
}

/** @param {Period} period */
export function periodText([since, until]) {
  const hasSeconds = until - since < 3600 && (since % 60 !== 0 || until % 60 !== 0);
  const endDay = dayText(since) === dayText(until) ? "" : `${dayText(until)}, `;
  const [start, end] = [since, until].map((time) => clockText(time, hasSeconds));
  return `${dayText(since)}, ${start} – ${endDay}${end}`;
}

/** @param {number} seconds */
export function lengthText(seconds) {
  if (seconds >= 2 * DAY_SECONDS) return `${Math.round(seconds / DAY_SECONDS)} days`;
  if (seconds >= 7200) return `${Math.round(seconds / 3600)} h`;
  return seconds >= 120 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds)} s`;
}

/** @param {number} time */
function zoneText(time) {
  const minutes = Math.abs(zoneSeconds(time)) / 60;
  const sign = zoneSeconds(time) < 0 ? "-" : "+";
  return `${sign}${twoDigits(Math.floor(minutes / 60))}:${twoDigits(minutes % 60)}`;
}

/**
 * In a form that the server takes back.
 * @param {number} time
 */
export function typedText(time) {
  const local = dateAt(time + zoneSeconds(time)).toISOString();
  return `${local.slice(0, 10)} ${local.slice(11, 19)} ${zoneText(time)}`;
}

/**
 * A day or a time of day without a zone is the reader's, and the server would take it for its own.
 * @param {string} text
 */
export function withZone(text) {
  const match = /^(\d{4}-\d\d-\d\d|today|yesterday)?[ T]*(\d\d?:\d\d(?::[\d.]+)?)?$/i.exec(text);
  if (!match || !text) return text;
  const then = Date.parse(`${match[1]}T${match[2] ?? "00:00"}`) || Date.now();
  return `${text} ${zoneText(then / 1000)}`;
}

/**
 * At most `most` round moments, each with its label.
 * @param {Period} period
 * @param {number} most
 */
export function clockTicks([since, until], most) {
  const least = (until - since) / Math.max(1, most);
  const step =
    [...TICK_SECONDS, DAY_SECONDS / 2].find((seconds) => seconds >= least) ??
    Math.ceil(least / DAY_SECONDS) * DAY_SECONDS;
  const ticks = [];
  let local = Math.ceil((since + zoneSeconds(since)) / step) * step;
  for (let time; (time = local - zoneSeconds(local - zoneSeconds(local))) < until; local += step)
    ticks.push({ time, label: local % DAY_SECONDS ? clockText(time, step < 60) : dayText(time) });
  return ticks;
}
