import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.lang.reflect.Method;

/**
 * Busy in known chains of calls: Calls SCENE SECONDS [GREETING].
 * Each method named levelN... is called only by one of the level before, so a skipped or stale frame shows.
 */
public class Calls {
    static final ThreadMXBean threads = ManagementFactory.getThreadMXBean();
    static final byte[] from = new byte[600], to = new byte[600];
    static final RuntimeException failure = new RuntimeException();
    static volatile Object kept;
    static volatile long sink;

    interface Step {
        int level3(int n);
    }

    static final Step[] steps = {
        new Step() {
            public int level3(int n) {
                return level4Tiny(n) + 1;
            }
        },
        new Step() {
            public int level3(int n) {
                System.arraycopy(from, n & 7, to, 0, 200 + (n & 255));
                return level4ManyArguments(n, 1, 2, 3, 4, 5, 6, 7, 8);
            }
        },
        new Step() {
            public synchronized int level3(int n) {
                kept = new int[n & 15];
                return (int) Math.log(n + 1);
            }
        },
        new Step() {
            public int level3(int n) {
                try {
                    return level4Throws(n);
                } catch (RuntimeException e) {
                    return 0;
                }
            }
        },
    };

    static int level4Tiny(int n) {
        return n * 3;
    }

    static int level4ManyArguments(int a, int b, int c, int d, int e, int f, int g, int h, int i) {
        return a + b + c + d + e + f + g + h + i;
    }

    static int level4Throws(int n) {
        if ((n & 1023) == 3)
            throw failure;
        return n;
    }

    static int level2(int n) {
        return steps[n & 3].level3(n);
    }

    static int level1(int count) {
        int sum = 0;
        for (int i = 0; i < count; i++)
            sum += level2(i);
        return sum;
    }

    static void level0(double seconds) {
        long end = threads.getCurrentThreadCpuTime() + (long) (seconds * 1e9);
        while (threads.getCurrentThreadCpuTime() < end)
            sink += level1(20000);
    }

    static long descend(int depth, double seconds, long a, long b, long c, long d, long e, long f) {
        if (depth > 0)
            return descend(depth - 1, seconds, b, c, d, e, f, a + 1) + (a ^ b ^ c ^ d ^ e ^ f);
        level0(seconds);
        return 0;
    }

    static long churn(long x, int count) {
        for (long i = 0; i < count; i++)
            x = x * 6364136223846793005L + (x >>> 29);
        return x;
    }

    static void small() {
        sink = churn(sink, 100000);
    }

    static void medium() {
        sink = churn(sink, 300000);
    }

    static void large() {
        sink = churn(sink, 600000);
    }

    /** Prints the nanoseconds that each of three methods took. */
    static void timed(double seconds) {
        long[] spent = new long[3];
        while (spent[0] + spent[1] + spent[2] < seconds * 1e9) {
            long start = threads.getCurrentThreadCpuTime();
            small();
            long first = threads.getCurrentThreadCpuTime();
            medium();
            long second = threads.getCurrentThreadCpuTime();
            large();
            spent[0] += first - start;
            spent[1] += second - first;
            spent[2] += threads.getCurrentThreadCpuTime() - second;
        }
        System.err.println("small " + spent[0] + " medium " + spent[1] + " large " + spent[2]);
    }

    static void yieldAndWork(int depth, long endNs) {
        if (depth > 0) {
            yieldAndWork(depth - 1, endNs);
            return;
        }
        while (System.nanoTime() < endNs) {
            sink += level1(20000);
            Thread.yield();
        }
    }

    static void virtual(double seconds) throws Exception {
        long endNs = System.nanoTime() + (long) (seconds * 1e9);
        Method start = Thread.class.getMethod("startVirtualThread", Runnable.class);
        ((Thread) start.invoke(null, (Runnable) () -> yieldAndWork(50, endNs))).join();
    }

    /** The scene "stdin" plays the one that each line names, and answers with a line. */
    public static void main(String[] args) throws Exception {
        double seconds = Double.parseDouble(args[1]);
        BufferedReader lines = args[0].equals("stdin") ? new BufferedReader(new InputStreamReader(System.in)) : null;
        if (args.length > 2)
            System.out.println(args[2]);
        for (String scene = lines == null ? args[0] : lines.readLine(); scene != null; scene = lines.readLine()) {
            if (scene.equals("levels"))
                level0(seconds);
            else if (scene.equals("deep"))
                descend(600, seconds, 1, 2, 3, 4, 5, 6);
            else if (scene.equals("timed"))
                timed(seconds);
            else
                virtual(seconds);
            if (lines == null)
                break;
            System.out.println("done");
        }
    }
}
