/*
 * Some runtimes park their own tasks without the kernel: the thread goes on to other work. Waits
 * are those of threads, so a profile of waits lacks these, and its reader must be told. Such a
 * runtime is known by its frames, so any saved profile will do.
 */
#pragma once

#include "profile/profile.h"

#define PARKED_KINDS_MAX 3

/* Gives what the target's runtimes hide, such as "parked goroutines", and returns how many. */
size_t parked_find(const struct profile *profile, const char *kinds[PARKED_KINDS_MAX]);
