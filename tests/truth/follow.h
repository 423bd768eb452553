/*
 * Single-steps one thread for all of a run's stops, which are a random number of steps apart.
 *
 * This is for code with no tables whose frames take too long to return for stepping.h. A stop's
 * callers are the calls that were seen to be made. Those from before the first step become known
 * as they are returned to, so the stepping goes on until the tables know the rest.
 */
#pragma once

#include "truth/stepping.h"
#include "truth/stops.h"

struct following {
	struct stops *stops; /* none waits yet */
	struct oracle *oracle;
	struct stepping *stepping;
	struct tracee *tracee;
	int trigger_fd;
	unsigned short *random;
	bool is_at_entry; /* the thread is stopped in its exec, and so has no callers */
};

void follow(const struct following *following);
