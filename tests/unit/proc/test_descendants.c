#include <fcntl.h>

#include "base/cleanup.h"
#include "proc/descendants.h"
#include "unit.h"

#define PIDS 64
#define KPROF 50

struct set {
	bool has[PIDS];
	uint32_t forks_before_added[PIDS]; /* a child that the process gets at the last moment */
};

static void start(uint32_t pid, uint32_t parent_pid)
{
	unit_write_text(unit_format("%u/status", pid),
			unit_format("Name:\tx\nTgid:\t%u\nPPid:\t%u\n", pid, parent_pid));
}

static void connect_pipe(uint32_t pid, int fd, int inode)
{
	unit_write_text(unit_format("%u/fd/2", pid), "");
	REQUIRE(!symlink(unit_format("pipe:[%d]", inode),
			 unit_path(unit_format("%u/fd/%d", pid, fd))));
}

static bool has(void *ctx, uint32_t pid)
{
	return ((struct set *)ctx)->has[pid];
}

static void add(void *ctx, uint32_t pid)
{
	struct set *set = ctx;

	if (set->forks_before_added[pid])
		start(set->forks_before_added[pid], pid);
	set->has[pid] = true;
}

static const char *members_after_search(struct set *set)
{
	auto_close int proc_fd = open(unit_tmpdir(), O_RDONLY | O_DIRECTORY);
	const char *list = "";

	REQUIRE_OK(descendants_add(proc_fd, KPROF, &(struct pid_members){ has, add, set }));
	for (uint32_t pid = 0; pid < PIDS; pid++)
		list = set->has[pid] ? unit_format("%s %u", list, pid) : list;
	return list;
}

TEST(descendants_are_found_whatever_their_pids_and_however_late_they_fork)
{
	struct set set = { .has[20] = true, .forks_before_added = { [5] = 2, [2] = 40 } };

	start(1, 0);
	start(20, 1);
	start(21, 1);
	start(30, 20);
	start(5, 30);
	start(7, 8); /* a circle, as reused PIDs could seem to form */
	start(8, 7);
	CHECK_STR(members_after_search(&set), " 2 5 20 30 40");
}

TEST(kprof_its_children_and_its_pipeline_are_left_out_of_an_ancestors_descendants)
{
	struct set set = { .has[20] = true };

	for (uint32_t pid = KPROF - 1; pid <= KPROF + 3; pid++)
		start(pid, 20);
	start(60, KPROF);
	connect_pipe(KPROF, 1, 100);
	connect_pipe(KPROF + 1, 0, 100);
	connect_pipe(KPROF + 1, 1, 101);
	connect_pipe(KPROF + 2, 0, 101);
	connect_pipe(KPROF + 3, 0, 1000);
	CHECK_STR(members_after_search(&set), " 20 49 53");
}
