import java.io.InputStream;
import java.util.concurrent.FutureTask;
import java.util.function.LongUnaryOperator;

/** Runs a new class for each few milliseconds and unloads it, so that code addresses are reused. */
public class Churn {
    public static class XXXXX implements LongUnaryOperator {
        public long applyAsLong(long x) {
            for (int i = 0; i < 2000; i++) x = x * 31 + (x >> 7);
            return x;
        }
    }

    static class Loader extends ClassLoader {
        LongUnaryOperator load(String name) throws Exception {
            try (InputStream in = getResourceAsStream("Churn$XXXXX.class")) {
                byte[] code = new String(in.readAllBytes(), "ISO-8859-1").replace("XXXXX", name)
                    .getBytes("ISO-8859-1");
                return (LongUnaryOperator) defineClass("Churn$" + name, code, 0, code.length)
                    .getConstructor().newInstance();
            }
        }
    }

    static long steady(long x) {
        for (int i = 0; i < 2000; i++) x = x * 41 + (x >> 5);
        return x;
    }

    /** The name of the thread tells which class runs. */
    static Void churn() throws Exception {
        System.out.println("ready");
        for (long round = 0, x = 1; x != 0; round++) {
            String name = Long.toString(10000 + round % 90000);
            Thread.currentThread().setName(name);
            LongUnaryOperator work = new Loader().load(name);
            for (int i = 0; i < 3000; i++) x = steady(work.applyAsLong(x)) | 1;
            work = null;
            System.gc();
        }
        return null;
    }

    public static void main(String[] args) {
        new Thread(new FutureTask<>(Churn::churn)).start();
    }
}
