/*
 * Asks a HotSpot JVM to write its perf map, as `jcmd PID Compiler.perfmap` does. The JVM listens on
 * /tmp/.java_pidPID once it has had SIGQUIT while /tmp/.attach_pidPID exists.
 */
#pragma once

#include "symbols/jit.h"

/*
 * Returns when the map is written, or after a few seconds. -EAGAIN or -ETIMEDOUT if it is worth
 * another try, -ENOTSUP before Java 16, what jvm_probe() says, or another -errno.
 */
int jvm_request_perf_map(struct jit_target *target);
