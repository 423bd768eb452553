/*
 * One process between two execs: who it is, and the code that it has mapped.
 *
 * A sample is unwound some time after it was taken, and needs the mappings of its own moment. So a
 * process is counted by reference, and is never changed while it is shared: the table of processes
 * changes a copy instead. All the copies have the same serial.
 */
#pragma once

#include "base/error.h"
#include "proc/address_space.h"
#include "proc/memory.h"

struct process {
	uint64_t serial;     /* new at each fork and exec, and never used twice: a key for caches */
	uint32_t pid;	     /* as kprof sees it */
	uint32_t inner_pid;  /* as it sees itself */
	uint32_t live_tid;   /* a thread to reach it by: `pid`, unless the first thread has ended */
	uint32_t uid;	     /* the effective one */
	uint32_t exec_count; /* the kernel's count of its execs, from its samples */
	uint64_t start_time_ns; /* on the monotonic clock */
	uint64_t ended_ns;	/* 0 while it lives */

	const struct memory_reader *memory; /* borrowed; the live one unless it is replaced */

	struct root *root;   /* NULL if it had ended before that could be opened */
	struct object *main; /* the program; may be NULL */
	struct address_space mappings;
	atomic_uint refs;
};

/* Removes every mapping, and `main`. */
void process_unmap_all(struct process *process);

/* Reads the process's memory as it is now. -EFAULT unless all of it could be read. */
static inline int process_read_memory(const struct process *process, uint64_t runtime_addr,
				      void *data, size_t size)
{
	return process->memory->read(process->memory->ctx, process, runtime_addr, data, size);
}

/* A live process as it is now, for use outside a recording. `proc_fd` is the directory /proc. */
int process_open(int proc_fd, uint32_t pid, struct process **process, struct error *err);

/* One with no mappings; NULL if out of memory. */
struct process *process_new(uint32_t pid, uint64_t serial);
struct process *process_copy(const struct process *process);

/* Both accept NULL. The second gives up one reference. */
struct process *process_ref(struct process *process);
void process_free(struct process *process);
DEFINE_CLEANUP(struct process *, process_free);
