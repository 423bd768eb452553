#include <fcntl.h>

#include "base/cgroup_mounts.h"
#include "base/cleanup.h"
#include "unit.h"

static int read_mounts(struct cgroup_mounts *mounts)
{
	auto_close int root_fd = open(unit_tmpdir(), O_PATH | O_DIRECTORY);

	return cgroup_mounts_read(root_fd, mounts);
}

TEST(mounts_of_a_hybrid_host_come_with_the_most_telling_first)
{
	struct cgroup_mounts mounts auto_cgroup_mounts = { 0 };
	const struct cgroup_mount *all;

	unit_write_text("proc/self/cgroup", "7:perf_event:/\n4:cpuset:/\n3:cpu,cpuacct:/a:b\n"
					    "1:name=systemd:/init.scope\n0::/init.scope\n");
	unit_write_text("proc/self/mountinfo",
			"20 1 0:5 / /proc rw - proc proc rw\n"
			"21 1 0:6 / /c/cpuset rw - cgroup cgroup rw,cpuset\n"
			"22 1 0:7 /a\\040b /c/c\\040p rw shared:2 - cgroup cgroup rw,cpu,cpuacct\n"
			"23 1 0:8 / /c/systemd rw - cgroup cgroup rw,xattr,name=systemd\n"
			"24 1 0:9 / /c/unified rw - cgroup2 cgroup2 rw,nsdelegate\n");
	REQUIRE(!read_mounts(&mounts) && mounts.all.len == 4);
	all = mounts.all.items;
	CHECK_STR(all[0].dir, "/c/unified");
	CHECK_EQ(all[0].hierarchy, 0);
	CHECK_EQ(all[1].hierarchy, 1);
	CHECK_EQ(all[2].hierarchy, 3);
	CHECK_STR(all[2].dir, "/c/c p");
	CHECK_STR(all[2].top, "/a b");
	CHECK_STR(all[2].own_path, "/a:b");
	CHECK(cgroup_mount_tells_of_services(&all[2]));
	CHECK_EQ(all[3].hierarchy, 4);
	CHECK(!cgroup_mount_tells_of_services(&all[3]));
	/* Its hierarchy holds the controller, though no mount shows that. */
	CHECK(!mounts.v2_has_perf_event);
}

TEST(a_path_is_below_a_cgroup_only_at_a_slash)
{
	CHECK_STR(cgroup_path_below("/a/b", "/a"), "/b");
	CHECK_STR(cgroup_path_below("/a", "/a"), "");
	CHECK_STR(cgroup_path_below("/a", "/"), "/a");
	CHECK(!cgroup_path_below("/ab", "/a"));
}
