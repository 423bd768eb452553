/*
 * steady SECONDS: reads the clock in a loop, 30 frames deep, and prints for how long it was
 * interrupted and for how long it ran. A gap too long for an interrupt is another task's turn.
 */
#include <stdlib.h>

#include "waits/timed.h"

#define OWN_FRAMES 24 /* the rest are main, the C library's and the vdso's */
#define GAP_MIN_NS 400
#define GAP_MAX_NS 100000

static long long interrupted_ns, ran_ns;

NOINLINE static void descend(int frames, long long length_ns)
{
	volatile char locals[48];

	locals[0] = (char)frames;
	if (locals[0] > 1) {
		descend(frames - 1, length_ns);
		return;
	}
	for (long long last = wall_ns(), now; ran_ns < length_ns; last = now) {
		now = wall_ns();
		if (now - last > GAP_MAX_NS)
			continue;
		ran_ns += now - last;
		if (now - last > GAP_MIN_NS)
			interrupted_ns += now - last;
	}
}

int main(int argc, char **argv)
{
	descend(OWN_FRAMES, (long long)(1e9 * (argc > 1 ? atof(argv[1]) : 1)));
	fprintf(stderr, "interrupted %lld of %lld\n", interrupted_ns, ran_ns);
	return 0;
}
