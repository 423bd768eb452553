import java.io.DataInputStream;
import java.lang.management.ManagementFactory;
import java.util.function.LongUnaryOperator;

/**
 * Loads, runs and drops classes of one shape, so that each takes the memory of an earlier one:
 * Unloads SECONDS. A class whose name ends in 0, 1 or 2 is called only by via0, via1 or via2.
 */
public class Unloads {
    static volatile long sink;

    public static class Gen00000 implements LongUnaryOperator {
        public long applyAsLong(long x) {
            for (int i = 0; i < 300; i++)
                x = x * 6364136223846793005L + (x >>> 29);
            return x;
        }
    }

    static class Loader extends ClassLoader {
        Class<?> define(byte[] bytes) {
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    static void work(LongUnaryOperator made) {
        for (int i = 0; i < 6000; i++)
            sink = made.applyAsLong(sink);
    }

    static void via0(LongUnaryOperator made) {
        work(made);
    }

    static void via1(LongUnaryOperator made) {
        work(made);
    }

    static void via2(LongUnaryOperator made) {
        work(made);
    }

    public static void main(String[] args) throws Exception {
        DataInputStream file = new DataInputStream(Unloads.class.getResourceAsStream("Unloads$Gen00000.class"));
        byte[] bytes = new byte[file.available()];
        file.readFully(bytes);
        String template = new String(bytes, "ISO-8859-1");
        long endNs = (long) (Double.parseDouble(args[0]) * 1e9);
        for (int n = 1; ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() < endNs; n++) {
            String name = "Gen" + (10000 + n / 3 * 10 + n % 3);
            LongUnaryOperator made = (LongUnaryOperator) new Loader()
                .define(template.replace("Gen00000", name).getBytes("ISO-8859-1"))
                .getConstructor().newInstance();
            if (n % 3 == 0)
                via0(made);
            else if (n % 3 == 1)
                via1(made);
            else
                via2(made);
            if (n % 4 == 0)
                System.gc();
        }
        System.err.println("unloaded " + ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount());
    }
}
