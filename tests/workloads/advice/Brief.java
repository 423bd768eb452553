/** main() calls work() as often as the argument says; a call takes about a millisecond. */
public class Brief {
    static volatile long sink;

    static long work(int count, long seed) {
        for (int i = 0; i < count; i++)
            seed = seed * 6364136223846793005L + (seed >>> 17);
        return seed;
    }

    public static void main(String[] args) {
        for (int i = 0; i < 20000; i++)
            sink = work(100, sink + 1);
        for (int i = Integer.parseInt(args[0]); i > 0; i--)
            sink = work(1000000, sink + 1);
    }
}
