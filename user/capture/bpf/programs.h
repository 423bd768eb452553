/* The BPF object: loaded, attached, and read. All of it goes with the process, even at kill -9. */
#pragma once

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
int programs_load(struct capture_plan *plan, const struct capture_options *options,
		  struct programs **programs, struct error *err);
void programs_free(struct programs *programs);

/* Loads the BPF parts of the runtimes that are expected. Others are loaded through the tables. */
void programs_load_runtimes(struct programs *programs, const struct capture_setup *setup);

int programs_sampler_fd(const struct programs *programs);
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

/* Runs the scan of waits over every task, as programs_shared() directs. */
int programs_scan_waits(struct programs *programs);

/* Whether the wait that the sample of `stack_ns` shows still lasts. Any thread may call it. */
bool programs_wait_lasts(const struct programs *programs, uint32_t tid, uint64_t stack_ns);
