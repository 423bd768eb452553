/* Whether a process is a HotSpot JVM that takes SIGQUIT as a request to attach. */
#pragma once

#include <sys/types.h>

#include "base/macros.h"

/*
 * `pid_fd` is the process's directory in /proc, and `tmp_fd` its /tmp. 0 if it is ready, or:
 *   -EAGAIN   starting, ending, stopped, run with -Xrs, or no HotSpot of Java 9 or later
 *   -EPERM    attaching is turned off, so the signal would print a thread dump
 *   -ENOEXEC  another program embeds the JVM, and may take the signal as an order to quit
 */
int jvm_probe(int pid_fd, int tmp_fd);

/* Its effective user and group. 0 or -errno. */
int jvm_read_owner(int pid_fd, uid_t *uid, gid_t *gid);
