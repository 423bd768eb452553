/** Calls batch, wrapper and leaf for ever. */
public class Chain {
    static long sink;

    static long leaf(long x) {
        for (int i = 0; i < 1000; i++) x = x * 31 + i;
        return x;
    }

    static long wrapper(long x) {
        return leaf(x) + 1;
    }

    static void batch() {
        for (int i = 0; i < 10; i++) sink += wrapper(sink);
    }

    public static void main(String[] args) {
        for (int i = 0; i < 1000; i++) batch();
        System.out.println("ready");
        while (true) batch();
    }
}
