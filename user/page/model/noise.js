// The test of profile/diff/noise.c, for the frames and filters that only the page knows of.

/**
 * @param {number} seen
 * @param {number} expected
 */
function deviance(seen, expected) {
  const excess = seen - expected;
  return 2 * ((seen > 0 ? seen * Math.log1p(excess / expected) : 0) - excess);
}

/**
 * By Laplace's continued fraction, which is accurate in the tail, where the limit lies.
 * @param {number} x
 */
function erfc(x) {
  let rest = x;
  for (let term = 40; term > 0; term--) rest = x + term / 2 / rest;
  return x < 1 ? 1 : Math.exp(-x * x) / Math.sqrt(Math.PI) / rest;
}

/** @typedef {{ value: number, squares: number }} Sum As struct stack_sum. */

/**
 * The mean value of a sample, where each counts in proportion to its value.
 * @param {number} value
 * @param {number} squares
 */
function grain(value, squares) {
  return value > 0 ? Math.max(squares, 0) / value : 0;
}

/**
 * How often a part changes this much by chance: a G-test with Yates's correction.
 * @param {[part: Sum, all: Sum]} before
 * @param {[part: Sum, all: Sum]} after
 * @param {number} [scale] By time: how many times the earlier total the later one is.
 */
export function chanceOfChange([part1, all1], [part2, all2], scale) {
  const part = part1.value + part2.value;
  const all = all1.value + all2.value;
  const inside = part1.squares + part2.squares;
  const outside = grain(all - part, all1.squares + all2.squares - inside);
  const share = scale ? 0 : part / all;
  const step = (1 - share) * grain(part, inside) + share * outside;
  if (!all1.value || !all2.value || !(step > 0)) return 1;
  const [n1, n2] = [all1, all2].map(
    (sum) => sum.value / Math.max(grain(sum.value, sum.squares), step),
  );
  const hits1 = (n1 * part1.value) / all1.value;
  const hits2 = (n2 * part2.value) / all2.value;
  const pooled = (hits1 + hits2) / (n1 + n2 / (scale ?? 1));
  const excess = hits1 - n1 * pooled;
  if (!(Math.abs(excess) > 0.5) || (!scale && pooled >= 1)) return 1;
  /** @type {(hits: number, n: number) => number} */
  const side = (hits, n) =>
    deviance(hits, n * pooled) + (scale ? 0 : deviance(n - hits, n * (1 - pooled)));
  const correction = Math.sign(excess) / 2;
  const g = side(hits1 - correction, n1) + side(hits2 + correction, n2 / (scale ?? 1));
  return erfc(Math.sqrt(Math.max(g, 0) / 2));
}
