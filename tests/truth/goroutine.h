/*
 * Where a Go thread's goroutine was left when the thread moved to its system stack. No table tells
 * of that move, so this reads the runtime's structures, at the offsets that their DWARF gives.
 */
#pragma once

#include <elfutils/libdwfl.h>

#include "truth/tracee.h"

struct go_offsets {
	uint64_t m, current_g, saved_sp, saved_ip; /* all 0 until they are first needed */
};

/* Sets the stack pointer and instruction pointer in `saved`; false if no goroutine is running. */
bool goroutine_saved_regs(struct go_offsets *offsets, Dwfl_Module *module,
			  const struct tracee *tracee, struct user_regs_struct *saved);
