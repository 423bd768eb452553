/* perf_map_append FILE: reads a perf map, then prints the CPU seconds that one more line costs. */
#include <fcntl.h>

#include "base/clock.h"
#include "symbols/jit/perf_map.h"

#define LINES 10000

int main(int argc, char **argv)
{
	auto_close int fd = argc == 2 ? open(argv[1], O_RDWR | O_APPEND | O_CLOEXEC) : -1;
	struct perf_map map with_cleanup(perf_map_free) = { 0 };
	uint64_t spent_ns = 0, entries;

	if (perf_map_update(&map, fd, PERF_MAP_MAX_BYTES, monotonic_ns()))
		return 1;
	entries = map.entries;
	for (int i = 0; i < LINES; i++) {
		uint64_t start_ns;

		dprintf(fd, "%x 40 appended by %d\n", 0x1000 + i * 0x40, getpid());
		start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
		perf_map_update(&map, fd, MIB, monotonic_ns());
		spent_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
	}
	printf("%.9f\n", (double)spent_ns / LINES / 1e9);
	return map.entries != entries + LINES;
}
