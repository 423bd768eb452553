/*
 * The tables that userspace fills for the BPF programs: unwind rules, where each process's code
 * lies, and what the runtimes' BPF parts need.
 *
 * This is only the handle, which hides the maps and their descriptors. What goes in them is decided
 * by steering/steering.h, their only writer. A capture that runs no BPF has no tables. One thread
 * at a time may use them.
 */
#pragma once

#include "base/io/cursor.h"
#include "wire/runtime_tables.h"

/* wire/walk_tables.h and wire/runtime_tables.h have their keys and values. */
enum bpf_table {
	TABLE_WALK_RULES,
	TABLE_WALK_BLOCKS,
	TABLE_WALK_PROCESSES,
	TABLE_WALK_SLOTS,
	TABLE_SIDE_STACK_READERS,
	TABLE_COUNT,
};

/* A runtime's BPF part, as it is built into the program. */
struct bpf_part {
	const char *name; /* the runtime's, for messages; NULL if there is no part */
	uint32_t runtime; /* its number */
	struct cursor object, old_object; /* the second is for old kernels (old_build.h) */
};

/* Only capture/bpf, and tests that make maps of their own, look inside. */
struct bpf_tables {
	int fds[TABLE_COUNT];
	struct runtime_parts *parts;
	uint32_t walked_processes_max; /* for anyone to read; 0 stands for WALK_PROCESSES_MAX */
};

/* Each returns whether it succeeded. */
bool bpf_tables_put(const struct bpf_tables *tables, enum bpf_table table, const void *key,
		    const void *value);
bool bpf_tables_get(const struct bpf_tables *tables, enum bpf_table table, const void *key,
		    void *value);
bool bpf_tables_remove(const struct bpf_tables *tables, enum bpf_table table, const void *key);

/*
 * Gives a runtime's BPF part the layout of a process. The first call for a runtime loads `part`,
 * which takes milliseconds. A part that the kernel has refused is not tried again.
 */
bool bpf_tables_put_layout(const struct bpf_tables *tables, const struct bpf_part *part,
			   const struct runtime_key *key, const void *layout, size_t layout_bytes);
