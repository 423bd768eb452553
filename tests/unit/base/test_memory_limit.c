#include <fcntl.h>

#include "base/cleanup.h"
#include "base/memory_limit.h"
#include "unit.h"

static uint64_t room(void)
{
	auto_close int root_fd = open(unit_tmpdir(), O_PATH | O_DIRECTORY);

	return memory_room_read(root_fd);
}

TEST(room_is_what_the_tightest_cgroup_above_has_left_with_file_pages_as_free)
{
	unit_write_text("proc/self/cgroup", "0::/slice/unit\n");
	unit_write_text("proc/self/mountinfo",
			"20 1 0:5 / /proc rw - proc proc rw\n"
			"21 1 0:6 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n");
	unit_write_text("sys/fs/cgroup/slice/unit/memory.max", "max\n");
	CHECK_EQ(room(), UINT64_MAX);

	unit_write_text("sys/fs/cgroup/slice/unit/memory.max", "5000\n");
	unit_write_text("sys/fs/cgroup/slice/unit/memory.current", "1000\n");
	CHECK_EQ(room(), 4000);

	unit_write_text("sys/fs/cgroup/slice/memory.max", "9000\n");
	unit_write_text("sys/fs/cgroup/slice/memory.current", "8500\n");
	unit_write_text("sys/fs/cgroup/slice/memory.stat",
			"anon 8000\ninactive_file 200\nactive_file 30\n");
	CHECK_EQ(room(), 730);
}

TEST(a_v1_containers_mount_starts_at_its_own_cgroup)
{
	unit_write_text("proc/self/cgroup", "5:cpu,cpuacct:/other\n4:memory:/docker/abc\n0::/\n");
	unit_write_text(
		"proc/self/mountinfo",
		"21 1 0:6 /other /sys/fs/cgroup/cpu ro - cgroup cgroup rw,cpu,cpuacct\n"
		"22 1 0:7 /docker/a /mnt ro - cgroup cgroup rw,memory\n"
		"23 1 0:7 /docker/abc /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n");
	unit_write_text("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
	CHECK_EQ(room(), UINT64_MAX);

	unit_write_text("sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n");
	unit_write_text("sys/fs/cgroup/memory/memory.usage_in_bytes", "2000\n");
	unit_write_text("sys/fs/cgroup/memory/memory.stat", "cache 1\ntotal_inactive_file 500\n");
	CHECK_EQ(room(), 3500);
}
