#include <fcntl.h>

#include "base/io/file.h"
#include "proc/cgroup.h"
#include "unit.h"

/* No cgroup has an ID this high, so the path comes from the process's file. */
#define FIRST_ID (1ULL << 62)

TEST(a_cgroups_path_is_remembered_until_the_table_is_full)
{
	auto_close int proc_fd = open(unit_tmpdir(), O_RDONLY | O_DIRECTORY);
	struct cgroup_names *names = cgroup_names_new(proc_fd);

	REQUIRE(names && !mkdirat(proc_fd, "7", 0700));
	unit_write_text("7/cgroup", "1:cpu:/other\n0::/before\n");
	CHECK_STR(cgroup_names_get(names, FIRST_ID, 7), "/before");
	unit_write_text("7/cgroup", "0::/after\n");
	for (uint64_t i = 1; i < CGROUP_NAMES_MAX; i++)
		cgroup_names_get(names, FIRST_ID + i, 7);
	CHECK_STR(cgroup_names_get(names, FIRST_ID, 7), "/before");
	CHECK_STR(cgroup_names_get(names, FIRST_ID + CGROUP_NAMES_MAX, 7), "/after");
	CHECK_STR(cgroup_names_get(names, FIRST_ID, 7), "/after");
	CHECK(!cgroup_names_get(names, FIRST_ID + 1, 8));
	cgroup_names_free(names);
}
