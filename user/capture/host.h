/* What this host lets kprof do. `kprof doctor` shows these checks, and a capture makes them. */
#pragma once

#include "base/error.h"

/* Privileges, BTF, lockdown and the like. The error says what is missing and how to get it. */
int host_check_sampling(struct error *err);

/* Against kernel.perf_event_max_sample_rate. */
int host_check_frequency(uint64_t frequency_hz, struct error *err);

/* Whether bpf_probe_read_user can deadlock the running kernel. */
bool host_user_reads_unsafe(void);
