/* A process's root directory, held open so that its files can be found after it has ended. */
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
