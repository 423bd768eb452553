/*
 * Finds the runtimes of a process. This is the only place that does.
 *
 * A file's name is enough to tell whose generated code a process runs. To read a runtime's frames,
 * its recognise() must accept the file, which is asked once for each file, and its attach() must
 * accept the process. The finder keeps a process's instances in step with its mappings.
 */
#pragma once

#include "base/container/cache.h"
#include "runtime/runtime.h"

#define FINDER_FILES_MAX 1024

/* Bit N stands for row N of a table of runtimes. */
typedef uint32_t runtime_rows;

/* What is known of one process. Zeroed, nothing has been looked at. */
struct process_runtimes {
	VEC(struct runtime_instance *) instances; /* in the table's order; some may be unattached */
	VEC(struct code_claim) claims;		  /* of those that are attached */
	const struct generated_code *generated;	  /* of the first row that it has */
	bool prefers_bpf_step;			  /* one of the attached runtimes does */

	runtime_rows rows;   /* whose files it has mapped, by name or by content */
	uint64_t generation; /* of the mappings that were looked at */
	bool is_waiting;     /* an instance is not ready to be attached */
};

struct runtime_finder {
	const struct runtime *const *table; /* ends with NULL */
	bool reads_frames;		    /* else it goes by names, and makes no instances */
	struct cache files;		    /* what recognise() said, by object */
	void *shared[RUNTIMES_MAX];	    /* by row: what open() returned */
};

void runtime_finder_init(struct runtime_finder *finder, const struct runtime *const *table,
			 bool reads_frames);
/* Every process's runtimes must have been freed. */
void runtime_finder_free(struct runtime_finder *finder);

/*
 * Brings `found` up to date with the process's mappings, and tries again to attach what was not
 * ready. Without memory, a runtime is not found.
 */
void runtime_finder_update(struct runtime_finder *finder, const struct process *process,
			   uint64_t time_ns, struct process_runtimes *found);

/* Detaches its instances, and leaves it zeroed. */
void process_runtimes_free(struct process_runtimes *found);

/* Of the rows that are asked, those whose frames can be read in this main program. */
runtime_rows runtime_finder_in_program(struct runtime_finder *finder, struct object *program,
				       runtime_rows asked);

/* The rows with a pattern for the base name of this path. Any thread may call it. */
runtime_rows runtime_rows_by_name(const struct runtime *const *table, const char *path);

/* Who writes a process's perf map, by the names of its files. Any thread may call it. */
const struct jit_writer *runtime_find_jit_writer(const struct process *process);
