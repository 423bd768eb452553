#include <errno.h>

#include "base/clock.h"
#include "symbols/elf/find/download.h"
#include "unit.h"

/* The second at which a download is given up, or 0, if each second adds `step` and no total. */
static uint64_t end_without_total(long step, int *why)
{
	struct download_watch watch = { .deadline_ns = 100 * NS_PER_SEC };

	for (long second = 1; second < 1000; second++) {
		*why = download_watch_note(&watch, second * step, 0, (uint64_t)second * NS_PER_SEC);
		if (*why)
			return (uint64_t)second;
	}
	return 0;
}

TEST(a_download_of_unknown_size_is_watched_like_any_other)
{
	int why;

	CHECK_EQ(end_without_total(4096, &why), 101);
	CHECK_ERR(why, -ETIME);
	CHECK_EQ(end_without_total(1, &why), DOWNLOAD_SILENT_SECONDS_MAX + 1);
	CHECK_EQ(end_without_total(0, &why), DOWNLOAD_SILENT_SECONDS_MAX + 1);
	CHECK_EQ(end_without_total(GIB, &why), 9);
	CHECK_ERR(why, -EFBIG);
}
