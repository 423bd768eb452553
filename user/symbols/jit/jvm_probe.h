/* Whether a process is a HotSpot JVM that takes SIGQUIT as a request to attach. */
#pragma once

#include <sys/types.h>

#include "base/macros.h"

enum jvm_readiness {
	JVM_READY,
	JVM_NOT_READY, /* starting, ending, stopped, run with -Xrs, or no HotSpot of Java 9 or later
			*/
	JVM_DISABLED,  /* with -XX:+DisableAttachMechanism, the signal would print a thread dump */
};

/* `pid_fd` is the process's directory in /proc, and `tmp_fd` its /tmp. */
enum jvm_readiness jvm_probe(int pid_fd, int tmp_fd);

/* Its effective user and group. 0 or -errno. */
int jvm_read_owner(int pid_fd, uid_t *uid, gid_t *gid);
