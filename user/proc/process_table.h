/*
 * The processes of a recording, each with its address space as of the record being handled.
 *
 * A sample holds only addresses, and by the time it is read its process may have mapped other code,
 * called exec or ended. So the table is told of forks, execs, mappings, exits and samples in time
 * order, and process_table_sample() returns the process as it was at that sample. A process that
 * the table has not seen start is read from /proc. One thread owns a table.
 *
 * No call fails: a process that could not be kept up to date is read again before its next use.
 */
#pragma once

#include "proc/object_store.h"
#include "wire/records.h"

/* What has already happened to a process, but comes later in the order. */
struct process_future {
	bool is_replaced; /* by an exec, or by another process of that PID */
	struct address_space mapped;
};

struct process_table_hooks {
	/* Called right after /proc was read, since that shows the present and not the past. */
	void (*look_ahead)(void *ctx, uint32_t pid, struct process_future *future);
	/* A process leaves the table, since it has ended or called exec. It is borrowed. */
	void (*ended)(void *ctx, struct process *process);
	void *ctx;
};

struct process_table;

/* `system` is borrowed. NULL if out of memory. */
struct process_table *process_table_new(const struct system *system,
					const struct process_table_hooks *hooks);
void process_table_free(struct process_table *table);

bool process_table_has(const struct process_table *table, uint32_t pid);

/* The process as it is now, or NULL. Take a reference to keep it so. */
struct process *process_table_get(const struct process_table *table, uint32_t pid);

/* Reads a process now, unless it is known. */
void process_table_add(struct process_table *table, uint32_t pid, uint64_t time_ns);

/* A child that is not `followed` only takes the PID away from an earlier process. */
void process_table_fork(struct process_table *table, uint32_t parent_pid, uint32_t pid,
			bool followed, uint64_t time_ns);
void process_table_exec(struct process_table *table, uint32_t pid, uint64_t time_ns);

/* These two pass over a process that is not known. */
void process_table_map(struct process_table *table, uint32_t pid, uint32_t tid,
		       const struct map_entry *entry);
void process_table_exit(struct process_table *table, uint32_t pid, uint32_t tid, uint64_t time_ns);

/* Side-band events were lost, so each process is read again before it is next used. */
void process_table_distrust(struct process_table *table);

/*
 * The process of a sample that has a user stack; NULL if out of memory. Take a reference to keep
 * it as it is now.
 */
struct process *process_table_sample(struct process_table *table,
				     const struct sample_record *sample);

/* Lets go of processes that had ended by `time_ns`, and of idle files. Call it often. */
void process_table_tend(struct process_table *table, uint64_t time_ns);
