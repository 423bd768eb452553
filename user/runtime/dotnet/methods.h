/*
 * The names of .NET's methods.
 *
 * A step leaves a MethodDesc, or for precompiled code a function, whose MethodDesc the runtime
 * keeps in a hash table. That leads to a type, its module, and rows of the module's metadata. All
 * instantiations of a generic method have the same rows, and so one name. A method that was made at
 * run time carries its own name.
 */
#pragma once

#include "base/container/cache.h"
#include "runtime/dotnet/versions.h"

/* What is remembered of all processes: addresses with their frames, and names. */
#define DOTNET_FRAMES_MAX 32768
#define DOTNET_NAMES_BYTES_MAX (4 * MIB)

#define DOTNET_FUNCLETS_MAX 1024 /* of one precompiled method */
#define DOTNET_PROBES_MAX 64	 /* in the hash table */

struct dotnet_name {
	bool is_funclet; /* of precompiled code */
	uint32_t module_offset;
	char text[]; /* the function, and at `module_offset` its module */
};

/* For all processes. */
struct dotnet_names {
	struct cache cache;
	struct buf text;
};

void dotnet_names_init(struct dotnet_names *names);
void dotnet_names_free(struct dotnet_names *names);

/* It holds until the next call. NULL if the note has no method, or that cannot be read. */
const struct dotnet_name *dotnet_names_find(struct dotnet_names *names,
					    const struct process *process,
					    const struct dotnet_version *version,
					    const struct frame_note *note);
