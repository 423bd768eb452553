#include <fcntl.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "recorder/task_filter.h"
#include "unit.h"

#define HIERARCHY 900 /* no host has it mounted */

static void follow(struct task_filter *filter, enum side_kind kind, uint32_t pid, uint32_t parent,
		   const char *name)
{
	union {
		struct side_event event;
		char bytes[sizeof(struct side_event) + 64];
	} made = { .event = { .kind = kind,
			      .pid = pid,
			      .tid = pid,
			      .parent_pid = parent,
			      .parent_tid = parent,
			      .inode = 1 } };

	snprintf(made.bytes + offsetof(struct side_event, name), 64, "%s", name);
	task_filter_follow(filter, &made.event);
}

static bool has(struct task_filter *filter, uint32_t pid, uint64_t time_ns)
{
	return task_filter_has(filter, pid, pid, time_ns);
}

TEST(a_program_is_followed_through_fork_exec_and_renaming)
{
	auto_close int proc_fd = open(unit_tmpdir(), O_RDONLY | O_DIRECTORY);
	const struct target target = { .named = &(struct capture_target){ .name = "shop" },
				       .system = &(struct system){ .proc_fd = proc_fd } };
	struct task_filter filter;

	unit_write_text("7/comm", "shop\n");
	unit_write_text("8/comm", "shopper\n");
	REQUIRE(!task_filter_init(&filter, &target, &(struct capture_setup){ 0 }));
	CHECK(has(&filter, 7, 0) && !has(&filter, 8, 0) && !has(&filter, 0, 0));
	follow(&filter, SIDE_FORK, 9, 7, "");
	CHECK(has(&filter, 9, 0));

	/* A library of that name does not count. */
	follow(&filter, SIDE_EXEC, 9, 0, "ls");
	follow(&filter, SIDE_MMAP, 9, 0, "/bin/ls");
	follow(&filter, SIDE_MMAP, 9, 0, "/lib/shop");
	CHECK(!has(&filter, 9, 0));

	follow(&filter, SIDE_EXEC, 9, 0, "alias");
	follow(&filter, SIDE_MMAP, 9, 0, "/bin/shop (deleted)");
	follow(&filter, SIDE_NAME, 9, 0, "worker");
	CHECK(has(&filter, 9, 0));

	/* Its PID is used again. */
	follow(&filter, SIDE_FORK, 9, 8, "");
	CHECK(!has(&filter, 9, 0));
	task_filter_free(&filter);
}

TEST(a_thread_is_in_the_cgroup_that_proc_shows_or_else_in_its_parents)
{
	auto_close int proc_fd = open(unit_tmpdir(), O_RDONLY | O_DIRECTORY);
	const struct target target = { .named = &(struct capture_target){ .cgroup = "unit" },
				       .system = &(struct system){ .proc_fd = proc_fd },
				       .cgroup = { .hierarchy = HIERARCHY, .path = "/unit" } };
	struct sample_record living = { .pid = 7, .tid = 7 }, ended = { .pid = 9, .tid = 9 };
	struct task_filter filter;

	unit_write_text("7/cgroup", "900:name=systemd:/unit/part\n");
	unit_write_text("8/cgroup", "900:name=systemd:/unit2\n");
	REQUIRE(!task_filter_init(&filter, &target,
				  &(struct capture_setup){ .cgroup_hierarchy = HIERARCHY }));
	follow(&filter, SIDE_FORK, 9, 7, "");
	follow(&filter, SIDE_FORK, 10, 8, "");
	CHECK(has(&filter, 7, 0) && has(&filter, 9, 0));
	CHECK(!has(&filter, 8, 0) && !has(&filter, 10, 0));
	CHECK(task_filter_set_cgroup(&filter, &living));
	CHECK(!task_filter_set_cgroup(&filter, &ended));
	CHECK(ended.cgroup_id & CGROUP_ID_V1 && ended.cgroup_id == living.cgroup_id);

	unit_write_text("8/cgroup", "900:name=systemd:/unit\n");
	CHECK(has(&filter, 8, NS_PER_SEC));
	task_filter_free(&filter);
}
