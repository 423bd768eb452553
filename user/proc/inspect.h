/* Finds out from /proc what a live process has mapped. */
#pragma once

#include "proc/object_store.h"

/*
 * Gives an empty process its root, its program and its mappings. -ESRCH if it has ended, or
 * another -errno.
 */
int process_inspect(struct object_store *store, struct process *process);
