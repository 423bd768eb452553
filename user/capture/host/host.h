/* What this host lets kprof do. `kprof doctor` shows these checks, and a capture makes them. */
#pragma once

#include "base/error.h"

#define HOST_BTF_PATH "/sys/kernel/btf/vmlinux"

/* Facts that could not be read are those of a host that allows everything. */
struct host {
	uint64_t capabilities; /* effective: bit N is capability N */
	bool is_root, has_proc, has_btf;
	bool in_user_namespace;
	bool locked_down;      /* for confidentiality, which keeps BPF from kernel memory */
	bool ring_lock_sleeps; /* see realtime.h */
	int perf_errno;	       /* why perf_event_open() failed for a whole CPU, or 0 */
	int own_perf_errno;    /* the same for kprof's own user code */
	bool can_sample_kernel;
	int perf_paranoid; /* kernel.perf_event_paranoid */
	int kptr_restrict; /* kernel.kptr_restrict */
};

void host_read(struct host *host);

struct host_check {
	const char *name;
	const char *passed; /* what holds if `run` gives 0 */
	bool is_required;   /* for sampling by BPF; the others cost names */
	/* The error says what is missing and how to get it. */
	int (*run)(const struct host *host, struct error *err);
};

/* NULL past the last. */
const struct host_check *host_check_at(size_t index);

/* The required checks: privileges, BTF, lockdown and the like. */
int host_check_bpf(const struct host *host, struct error *err);

/* What a capture without BPF needs, for whole CPUs or else for the user's own tasks. */
int host_check_perf_events(const struct host *host, bool needs_cpus, struct error *err);

/* Whether kprof has CAP_SYS_PTRACE. */
bool host_may_trace_all(void);

/* kernel.perf_event_max_sample_rate, which the kernel lowers when samples take it too long. */
uint64_t host_max_frequency_hz(void);

/* How long a counter's interrupt may take on average before the kernel lowers that; 0 if any. */
uint64_t host_counter_interrupt_ns(void);
int host_check_frequency(uint64_t frequency_hz, struct error *err);

/* Whether bpf_probe_read_user can deadlock the running kernel. */
bool host_user_reads_unsafe(void);
