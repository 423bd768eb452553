// steady.js SECONDS: as steady.c, in JavaScript.
const FRAMES = 25;
const GAP_MIN_MS = 0.001;
const GAP_MAX_MS = 1;
const times = new Float64Array(3); // a variable would allocate at each change
const [LAST, INTERRUPTED, RAN] = [0, 1, 2];

function watch() {
  for (let i = 0; i < 1000; i++) {
    const now = performance.now();
    const gap = now - times[LAST];
    times[LAST] = now;
    times[RAN] += gap > GAP_MAX_MS ? 0 : gap;
    times[INTERRUPTED] += gap > GAP_MAX_MS || gap < GAP_MIN_MS ? 0 : gap;
  }
}

function descend(frames) {
  return frames > 0 ? descend(frames - 1) : watch();
}

while (times[RAN] < 1000 * Number(process.argv[2])) descend(FRAMES);
console.error(`interrupted ${Math.round(times[INTERRUPTED] * 1e6)} of ${Math.round(times[RAN] * 1e6)}`);
