import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;
import java.util.function.IntUnaryOperator;

/** Parks a thread under each kind of frame, and prints "ready". Run it with -Xbatch. */
public class Parked {
    static final int WARM_CALLS = 20000;
    static final CountDownLatch arrived = new CountDownLatch(8);
    static volatile boolean forever = true;
    static Shape shape = new Shape();

    static class Shape {
        int area(int n) {
            return inner(n) + 1;
        }
    }

    static class Square extends Shape {
        int area(int n) {
            return n * n;
        }
    }

    static void park() {
        arrived.countDown();
        while (forever)
            LockSupport.park();
    }

    /** It is called through this, so that compiled callers have no rare branch to leave by. */
    static final IntUnaryOperator[] ends = { n -> n, n -> n + 1, n -> n + 2, n -> { park(); return n; } };

    static int inner(int n) {
        return ends[n].applyAsInt(n) + 1;
    }

    static int middle(int n) {
        return inner(n) * 3;
    }

    static int outer(int n) {
        return middle(n) ^ n;
    }

    static int assumesOneShape(int n) {
        return shape.area(n) + 2;
    }

    static int loop(int count) {
        int sum = 0;
        for (int i = count; i >= 0; i--)
            sum += inner(i % 3 + 3 * ((i - 1) >>> 31));
        return sum;
    }

    static int deep(int depth, int n, long a, long b, long c, long d, long e, long f, long g, long h) {
        if (depth == 0)
            return inner(n);
        return deep(depth - 1, n, b, c, d, e, f, g, h, a + 1) + (int) (a ^ b ^ c ^ d ^ e ^ f ^ g ^ h);
    }

    static native int throughC(int n);

    static int fromC(int n) {
        return outer(n);
    }

    static int 名前𝒳(int n) {
        return inner(n);
    }

    static void start(String name, int warmCalls, IntUnaryOperator call) throws Exception {
        long before = arrived.getCount();
        Thread thread = new Thread(() -> {
            for (int i = 0; i < warmCalls; i++)
                call.applyAsInt(i % 3);
            call.applyAsInt(3);
        }, name);
        thread.start();
        while (arrived.getCount() == before || thread.getState() != Thread.State.WAITING)
            Thread.sleep(2);
    }

    public static void main(String[] args) throws Exception {
        System.load(args[0]);
        start("interpreted", 0, Parked::outer);
        start("compiled-by-c1", 600, Parked::outer);
        start("compiled-by-c2-with-inlined-calls", WARM_CALLS, Parked::outer);
        start("replaced-on-the-stack", 0, n -> loop(15 * WARM_CALLS));
        start("through-the-native-interface", WARM_CALLS, Parked::throughC);
        start("deep-beyond-any-copy", 30, n -> deep(700, n, 1, 2, 3, 4, 5, 6, 7, 8));
        start("deoptimised", WARM_CALLS, Parked::assumesOneShape);
        start("a name with spaces, é, 名前 and 𝒳", 0, Parked::名前𝒳);
        Class.forName("Parked$Square").getDeclaredConstructor().newInstance();
        System.gc();
        System.out.println("ready");
        while (forever)
            LockSupport.park();
    }
}
