/*
 * One function that has an alias, and pairs whose code is identical: within this unit, and across
 * two. Compile it a second time with -DSECOND. main() runs only the video functions and `lone`.
 */
#define KEEP __attribute__((noinline))
#define INLINE static inline __attribute__((always_inline))
#define STIR(mix, factor)                                                                          \
	for (int i = 0; i < 1000000; i++)                                                          \
		x = mix(x * (factor));                                                             \
	return x

typedef unsigned long word;

word audio(word x), video(word x), far_audio(word x), far_video(word x), lone(word x);

INLINE word mix_video(word x)
{
	return x + (x >> 7);
}

#ifdef SECOND
KEEP word far_video(word x)
{
	STIR(mix_video, 55);
}
#else
INLINE word mix_audio(word x)
{
	return x + (x >> 7);
}

KEEP word audio(word x)
{
	STIR(mix_audio, 77);
}

KEEP word video(word x)
{
	STIR(mix_video, 77);
}

KEEP word far_audio(word x)
{
	STIR(mix_audio, 55);
}

static KEEP word own_audio(word x)
{
	STIR(mix_audio, 99);
}

static KEEP word own_video(word x)
{
	STIR(mix_video, 99);
}

KEEP word lone(word x)
{
	STIR(mix_video, 111);
}

#ifdef __cplusplus
word lone_alias(word x) __attribute__((alias("_Z4lonem")));
#else
word lone_alias(word x) __attribute__((alias("lone")));
#endif

int main(int argc, char **argv)
{
	word x = (word)argv;

	if (argc > 5)
		x = lone_alias(own_audio(far_audio(audio(x))));
	for (int i = 0; i < 20; i++)
		x = lone(own_video(far_video(video(x))));
	return x == 1;
}
#endif
