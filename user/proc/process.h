/*
 * One process between two execs, and the code that it has mapped. It is counted by reference, and
 * never changes once a second thread has it: that one sees it as it was at one moment.
 */
#pragma once

#include "base/error.h"
#include "object/object.h"

/* A range of executable memory. */
struct mapping {
	uint64_t start, end;   /* runtime addresses */
	uint64_t file_off;     /* of `start` */
	uint64_t since_ns;     /* when it was mapped; 0 if before kprof looked */
	struct object *object; /* NULL for anonymous memory */
};

struct process {
	uint64_t serial;    /* new at each fork and exec, and never used twice: a key for caches */
	uint32_t pid;	    /* as kprof sees it */
	uint32_t inner_pid; /* as it sees itself */
	uint32_t live_tid;  /* a thread to reach it by: `pid`, unless the first thread has ended */
	uint32_t uid;
	uint32_t exec_count;	/* as its samples carry it */
	uint64_t start_time_ns; /* on the monotonic clock */
	uint64_t ended_ns;	/* 0 while it lives */

	struct root *root;	      /* NULL if it had ended before that could be opened */
	struct object *main;	      /* the program; may be NULL */
	VEC(struct mapping) mappings; /* sorted, and without overlap */
	uint32_t generation;	      /* changes whenever they do */
	atomic_uint refs;
};

/* The mapping that holds an address, or NULL. It holds until the mappings change. */
const struct mapping *process_find_mapping(const struct process *process, uint64_t runtime_addr);

static inline uint64_t mapping_file_off(const struct mapping *mapping, uint64_t runtime_addr)
{
	return runtime_addr - mapping->start + mapping->file_off;
}

/* Generated code lies in anonymous memory, or in a file that is not ELF (.NET's memfd). */
static inline bool mapping_is_jit(const struct mapping *mapping)
{
	return !mapping->object || !object_is_elf(mapping->object);
}

/* Lays a mapping over what was there, with a new reference to its object. 0 or -ENOMEM. */
int process_map(struct process *process, const struct mapping *mapping);

/* Takes every mapping away, and the program. */
void process_unmap_all(struct process *process);

/* Reads a live process's memory without stopping it. -EFAULT unless all of it could be read. */
int process_read_memory(const struct process *process, uint64_t runtime_addr, void *data,
			size_t size);

/* A live process as it is now, for use outside a recording. `proc_fd` is the directory /proc. */
int process_open(int proc_fd, uint32_t pid, struct process **process, struct error *err);

/* One with no mappings; NULL if out of memory. */
struct process *process_new(uint32_t pid, uint64_t serial);
struct process *process_copy(const struct process *process);

/* Both accept NULL. The second gives up one reference. */
struct process *process_ref(struct process *process);
void process_free(struct process *process);
DEFINE_CLEANUP(struct process *, process_free);
