/**
 * Brief CALLS [pause]: main() calls work() that often; a call takes up to a millisecond. With
 * "pause" it then prints "ready", works until it has input, and makes as many calls again.
 */
public class Brief {
    static volatile long sink;

    static long work(int count, long seed) {
        // More live values than registers, so that the frame pointer's is used if it may be.
        long a = seed, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, h = 8;
        long j = 9, k = 10, l = 11, m = 12, n = 13, o = 14, p = 15;
        for (int i = 0; i < count; i += 4) {
            a += b; b ^= c; c += d; d ^= e; e += f; f ^= g; g += h; h ^= j;
            j += k; k ^= l; l += m; m ^= n; n += o; o ^= p; p += a;
        }
        return a + b + c + d + e + f + g + h + j + k + l + m + n + o + p;
    }

    public static void main(String[] args) throws java.io.IOException {
        for (int i = 0; i < 20000; i++)
            sink = work(100, sink + 1);
        for (int i = Integer.parseInt(args[0]); i > 0; i--)
            sink = work(1000000, sink + 1);
        if (args.length > 1) {
            System.out.println("ready");
            while (System.in.available() == 0)
                sink = work(1000000, sink + 1);
            main(new String[] { args[0] });
        }
    }
}
