#include "cli/terminal/figure.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/macros.h"

#define FIGURE(...)                                                                                \
	({                                                                                         \
		struct figure figure_;                                                             \
		snprintf(figure_.text, sizeof(figure_.text), __VA_ARGS__);                         \
		figure_;                                                                           \
	})

struct figure figure_count(uint64_t count)
{
	if (count < 1000)
		return FIGURE("%" PRIu64, count);
	return FIGURE("%.24s,%03" PRIu64, figure_count(count / 1000).text, count % 1000);
}

struct figure figure_time(uint64_t ns)
{
	uint64_t seconds = ns / NS_PER_SEC;

	if (ns < 100 * NS_PER_MS)
		return FIGURE("%.*f ms", ns < 10 * NS_PER_MS, (double)ns / NS_PER_MS);
	if (seconds < 60)
		return FIGURE("%.*f s", seconds ? 1 : 2, (double)ns / NS_PER_SEC);
	if (seconds < 3600)
		return FIGURE("%" PRIu64 "m%02" PRIu64 "s", seconds / 60, seconds % 60);
	return FIGURE("%" PRIu64 "h%02" PRIu64 "m", seconds / 3600, seconds / 60 % 60);
}

struct figure figure_share(uint64_t part, uint64_t whole)
{
	double percent = whole ? 100.0 * (double)part / (double)whole : 0;

	if (!part || !whole || part == whole)
		return FIGURE("%.0f%%", percent);
	if (percent < 0.05)
		return FIGURE("<0.1%%");
	return FIGURE("%.1f%%", part < whole ? MIN(percent, 99.9) : percent);
}
