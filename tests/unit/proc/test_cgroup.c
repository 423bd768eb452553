#include <fcntl.h>

#include "base/io/file.h"
#include "proc/cgroup.h"
#include "unit.h"

/* No cgroup has an ID this high, so the path comes from the process's file. */
#define FIRST_ID (1ULL << 62)

TEST(a_cgroups_path_is_remembered_while_it_is_in_use)
{
	auto_close int proc_fd = open(unit_tmpdir(), O_RDONLY | O_DIRECTORY);
	struct cgroup_names *names = cgroup_names_new(proc_fd, 0);

	REQUIRE(names && !mkdirat(proc_fd, "7", 0700));
	unit_write_text("7/cgroup", "1:cpu:/other\n0::/before\n");
	CHECK_STR(cgroup_names_get(names, FIRST_ID, 7), "/before");
	unit_write_text("7/cgroup", "0::/after\n");
	for (uint64_t i = 1; i <= CGROUP_NAMES_MAX; i++) {
		CHECK_STR(cgroup_names_get(names, FIRST_ID + i, 7), "/after");
		CHECK_STR(cgroup_names_get(names, FIRST_ID, 7), "/before");
	}
	/* Process 8 does not exist, so only what is remembered has a path. */
	CHECK(!cgroup_names_get(names, FIRST_ID + 1, 8));
	CHECK_STR(cgroup_names_get(names, FIRST_ID + 2, 8), "/after");
	cgroup_names_free(names);
}
