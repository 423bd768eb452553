#include "cli/keepsake.h"

#include <limits.h>
#include <sys/stat.h>
#include <time.h>

static const char *const extensions[] = { ".html", ".pb.zst" };

static bool is_taken(const char *stem)
{
	for (size_t i = 0; i < ARRAY_SIZE(extensions); i++) {
		char path[PATH_MAX];
		struct stat st;

		snprintf(path, sizeof(path), "%s%s", stem, extensions[i]);
		if (!lstat(path, &st))
			return true;
	}
	return false;
}

/* `dir` is empty, or ends in a slash. */
static int add_in(const char *dir, struct outputs *outputs, const char *name, struct arena *arena,
		  struct error *err)
{
	char when[32], stem[PATH_MAX - 16], path[PATH_MAX];
	time_t now = time(NULL);
	struct tm local;
	int ret = 0;

	strftime(when, sizeof(when), "%Y%m%d-%H%M%S", localtime_r(&now, &local));
	snprintf(stem, sizeof(stem), "%skprof-%s-%s", dir, name, when);
	for (unsigned int nth = 2; is_taken(stem); nth++)
		snprintf(stem, sizeof(stem), "%skprof-%s-%s-%u", dir, name, when, nth);
	for (size_t i = 0; !ret && i < ARRAY_SIZE(extensions); i++) {
		int len = snprintf(path, sizeof(path), "%s%s", stem, extensions[i]);
		const char *kept = arena_copy(arena, path, (size_t)len);

		ret = kept ? outputs_add(outputs, kept, NULL, err) : -ENOMEM;
	}
	return ret;
}

int keepsake_add(struct outputs *outputs, const char *name, bool elsewhere, struct arena *arena,
		 struct error *err)
{
	const char *temporary = getenv("TMPDIR");
	char dir[PATH_MAX / 2];

	if (!elsewhere && !add_in("", outputs, name, arena, NULL))
		return 0;
	snprintf(dir, sizeof(dir), "%s/", temporary && *temporary ? temporary : P_tmpdir);
	return add_in(dir, outputs, name, arena, err);
}
