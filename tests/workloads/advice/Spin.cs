// Main() calls Work() for about a second of CPU time.
public static class Spin
{
    [System.Runtime.CompilerServices.MethodImpl(System.Runtime.CompilerServices.MethodImplOptions.NoInlining)]
    static long Work(long seed)
    {
        for (int i = 0; i < 1000000; i++)
            seed = seed * 6364136223846793005L + (seed >> 17);
        return seed;
    }

    public static int Main()
    {
        long seed = 1;
        for (int i = 0; i < 300; i++)
            seed = Work(seed);
        return seed == 0 ? 1 : 0;
    }
}
