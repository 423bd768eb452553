/*
 * The main BPF object. All of it goes with the process, even at kill -9.
 *
 * programs_open() chooses the programs that every source needs. The sources then add their own by
 * name, with programs_want() and programs_size_map(), and programs_load() loads them all and
 * attaches the common ones. A source attaches and detaches its own when it likes.
 */
#pragma once

#include <linux/bpf.h>

#include "base/container/buf.h"
#include "capture/bpf/tables.h"
#include "capture/plan.h"

enum pid_set_name {
	PID_SET_TARGET_PIDS,
	PID_SET_TARGET_TIDS,
	PID_SET_CGROUP_PIDS,
	PID_SET_COUNT,
};

struct programs;

/* It first fills in the settings that depend on the kernel. Nothing is a target yet. */
int programs_open(struct capture_plan *plan, const struct capture_options *options,
		  struct programs **programs, struct error *err);
void programs_want(struct programs *programs, const char *name);
void programs_size_map(struct programs *programs, const char *name, uint32_t entries);
void programs_omit_map(struct programs *programs, const char *name);
void programs_want_map(struct programs *programs, const char *name); /* undoes that */
int programs_load(struct programs *programs, struct error *err);
void programs_free(struct programs *programs);

/* The attach type that the programs of uprobes are loaded with; 0 unless it is set before that. */
void programs_set_uprobe_type(struct programs *programs, enum bpf_attach_type type);
enum bpf_attach_type programs_uprobe_type(const struct programs *programs);

/* Loads the BPF parts of the runtimes that are expected. Others are loaded through the tables. */
void programs_load_runtimes(struct programs *programs, const struct capture_setup *setup);

/* These are for a program that was wanted. Detaching one that is not attached does nothing. */
int programs_attach(struct programs *programs, const char *name, struct error *err);
/* To a tracepoint's or a probe's perf event, whose descriptor it takes; any number of times. */
int programs_attach_event(struct programs *programs, const char *name, int event_fd,
			  uint64_t cookie);
void programs_detach(struct programs *programs, const char *name);
int programs_fd(const struct programs *programs, const char *name);

/* Runs an attached iterator over every task. */
int programs_iterate(struct programs *programs, const char *name);

/* The same, and it appends what the program writes. Any thread may call it. */
int programs_read_iterator(struct programs *programs, const char *name, struct buf *out);

int programs_map_fd(const struct programs *programs, const char *name);

/* Empties a hash table with keys of up to 32 bytes, which no attached program adds to. */
void programs_clear_map(struct programs *programs, const char *name);

int programs_ring_fd(const struct programs *programs, unsigned int index);

const struct bpf_tables *programs_tables(const struct programs *programs);

struct shared_state *programs_shared(const struct programs *programs);

/* A set that the run does not use stays empty. */
bool programs_set_has(const struct programs *programs, enum pid_set_name set, uint32_t pid);
void programs_set_add(struct programs *programs, enum pid_set_name set, uint32_t pid);

/* Summed over the CPUs. Any thread may call it. */
int programs_read_counters(const struct programs *programs, struct counters *sum);

/* The CPU time of all target threads so far, where they are named by PID or TID. */
int programs_read_target_cpu(struct programs *programs, uint64_t *cpu_ns);

/* Whether the wait that the sample of `stack_ns` shows still lasts. Any thread may call it. */
bool programs_wait_lasts(const struct programs *programs, uint32_t tid, uint64_t stack_ns);
