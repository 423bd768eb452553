/*
 * Finds samples that the kernel never offered.
 *
 * The kernel skips a perf event's BPF program while its CPU is inside a kprobe or tracepoint
 * program or a BPF map call, and counts that nowhere. Such time is missing from the profile, though
 * no sample is lost. It shows only as a clock's samples falling short of the target's CPU time.
 */
#pragma once

#include "capture/plan.h"
#include "profile/health.h"

/* What happened between two readings. */
struct shortfall_span {
	uint64_t target_cpu_ns; /* by the scheduler's account */
	uint64_t taken, bpf_ns; /* as clock_taken and bpf_ns in struct counters */
	bool was_thinned, was_throttled;
};

/* Counts the missing samples under their likely cause, if chance cannot explain them. */
void shortfall_count(const struct capture_plan *plan, struct shortfall_span span,
		     struct health *health);
