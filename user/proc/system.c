#include "proc/system.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"

static int open_pidfd(const struct system *system UNUSED, uint32_t pid)
{
	const int fd = (int)syscall(SYS_pidfd_open, pid, 0);

	return fd < 0 ? neg_errno() : fd;
}

struct system system_live(int proc_fd)
{
	return (struct system){ .clock = &clock_live,
				.memory = &memory_reader_live,
				.proc_fd = proc_fd,
				.root = "/",
				.watch_process = open_pidfd };
}
