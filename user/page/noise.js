// The test of profile/noise.c, for the frames and filters that only the page knows of.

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

/**
 * How often two shares differ this much by chance: a G-test with Yates's correction.
 * @param {number} shareBefore
 * @param {number} before How many samples there were in all.
 * @param {number} shareAfter
 * @param {number} after
 */
export function chanceOfChange(shareBefore, before, shareAfter, after) {
  const pooled = (shareBefore * before + shareAfter * after) / (before + after);
  const excess = (shareBefore - pooled) * before;
  if (!(Math.abs(excess) > 0.5) || pooled <= 0 || pooled >= 1) return 1;
  /** @type {(hits: number, all: number) => number} */
  const side = (hits, all) =>
    deviance(hits, all * pooled) + deviance(all - hits, all * (1 - pooled));
  const correction = Math.sign(excess) / 2;
  const g =
    side(shareBefore * before - correction, before) + side(shareAfter * after + correction, after);
  return erfc(Math.sqrt(Math.max(g, 0) / 2));
}
