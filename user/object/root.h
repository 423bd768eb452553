/*
 * A process's root directory. A path in a container means nothing outside it, so debug files and
 * perf maps are opened relative to this. It is held open and counted by reference, so that they can
 * still be found after the process has ended.
 */
#pragma once

#include <stdatomic.h>

#include "base/macros.h"

struct root {
	int fd;		 /* for file_open_in_root() */
	bool is_foreign; /* not kprof's own root and mounts: a container or a chroot */
	atomic_uint refs;
};

/* Takes over `fd`, even when it fails and returns NULL. */
struct root *root_new(int fd, bool is_foreign);

/* Any thread may call these, and with NULL. */
struct root *root_ref(struct root *root);
void root_unref(struct root *root);
