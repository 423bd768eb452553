/* What a process's mappings tell of the runtime that generates its code. */
#pragma once

#include "proc/process.h"

struct runtime {
	enum cause without_map; /* names the flag that would give it one */
	bool is_jvm;
	struct object *jitdump; /* borrowed from the process; NULL if it has mapped none */
};

/* Looks at what was mapped after generation `since`. `known` is an earlier `without_map`. */
struct runtime runtime_detect(const struct process *process, uint64_t since, enum cause known);
