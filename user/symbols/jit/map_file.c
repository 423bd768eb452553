#include "symbols/jit/map_file.h"

#include "base/clock.h"
#include "base/io/file.h"

/* File times lag by up to a tick, and a process's start is known to a hundredth of a second. */
#define TIME_SLACK_NS (30 * NS_PER_MS)

/* Root's will do, as a process may have dropped its rights, if the process could read it itself. */
static bool is_own(const struct map_owner *owner, const struct stat *st)
{
	return st->st_uid == owner->uid || (!st->st_uid && st->st_mode & S_IROTH);
}

static bool was_written_in_its_life(const struct map_owner *owner, const struct stat *st)
{
	/* The monotonic clock stops during suspend, so the time of boot has two bounds. */
	uint64_t now_ns = clock_realtime_ns(owner->clock), written_ns = timespec_ns(st->st_mtim);
	uint64_t earliest_boot_ns = now_ns - clock_boot_ns(owner->clock);
	uint64_t latest_boot_ns = now_ns - clock_monotonic_ns(owner->clock);
	uint64_t slack_ns = st->st_mtim.tv_nsec ? TIME_SLACK_NS : NS_PER_SEC;

	if (written_ns + slack_ns < earliest_boot_ns + owner->start_time_ns)
		return false;
	return !owner->ended_ns || written_ns <= latest_boot_ns + owner->ended_ns + NS_PER_SEC;
}

enum cause map_file_open(const struct map_owner *owner, int *fd)
{
	auto_close int opened = -1;
	struct stat st;
	char path[32];

	snprintf(path, sizeof(path), "/tmp/perf-%u.map", owner->inner_pid);
	opened = file_open_in_root(owner->root_fd, path, false, &st);
	if (opened == -ELOOP || opened == -ENOTSUP)
		return CAUSE_JIT_MAP_NOT_FILE;
	if (opened < 0)
		return opened == -ENOENT ? CAUSE_JIT_NO_MAP : CAUSE_JIT_MAP_UNREADABLE;
	if (!is_own(owner, &st))
		return CAUSE_JIT_MAP_FOREIGN;
	if (!was_written_in_its_life(owner, &st))
		return CAUSE_JIT_MAP_STALE;
	*fd = take_fd(opened);
	return CAUSE_NONE;
}
