/*
 * /proc shows a process as it is now, but samples are handled some time after they were taken. This
 * takes out of a fresh reading what was mapped since then.
 */
#pragma once

#include "proc/address_space.h"

/*
 * Makes `present` what it was at `time_ns`, as far as that can be told. `known` is the space before
 * the reading, and `later` has the ranges that were mapped after `time_ns`. 0 or -ENOMEM.
 */
int address_space_rewind(struct address_space *present, const struct address_space *known,
			 const struct address_space *later, uint64_t time_ns);
