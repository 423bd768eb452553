/*
 * Asks a HotSpot JVM to write its perf map, as `jcmd PID Compiler.perfmap` does. The JVM listens on
 * /tmp/.java_pidPID once it has had SIGQUIT while /tmp/.attach_pidPID exists.
 */
#pragma once

#include "base/macros.h"

struct jvm_target {
	int pid_fd;  /* its directory in /proc, which no later process with that PID can take */
	int root_fd; /* both are borrowed */
	uint32_t pid, inner_pid;
	bool was_signalled; /* it is signalled once at most */
};

/*
 * Returns when the map is written, or after a few seconds. -EAGAIN or -ETIMEDOUT if it is worth
 * another try, -ENOTSUP before Java 16, what jvm_probe() says, or another -errno.
 */
int jvm_request_perf_map(struct jvm_target *target);
