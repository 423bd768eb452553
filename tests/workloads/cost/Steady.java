/** Steady SECONDS: as steady.c, in Java. */
public class Steady {
    static final int FRAMES = 25;
    static final long GAP_MIN_NS = 1_000, GAP_MAX_NS = 1_000_000;
    static long interruptedNs, ranNs;

    static long watch(long last) {
        for (int i = 0; i < 1000; i++) {
            long now = System.nanoTime(), gap = now - last;
            last = now;
            ranNs += gap > GAP_MAX_NS ? 0 : gap;
            interruptedNs += gap > GAP_MAX_NS || gap < GAP_MIN_NS ? 0 : gap;
        }
        return last;
    }

    static long descend(int frames, long last) {
        return frames > 0 ? descend(frames - 1, last) : watch(last);
    }

    public static void main(String[] args) {
        long lengthNs = (long) (1e9 * Double.parseDouble(args[0]));
        for (long last = System.nanoTime(); ranNs < lengthNs; ) {
            last = descend(FRAMES, last);
        }
        System.err.printf("interrupted %d of %d%n", interruptedNs, ranNs);
    }
}
