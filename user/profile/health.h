/* How far a profile can be trusted, and what it cost. All of it adds up when profiles merge. */
#pragma once

#include "base/cause.h"

/* A thinned sample counts as all those that it stands for, here as in the profile. */
struct health {
	uint64_t samples; /* kept */
	uint64_t lost;
	uint64_t taken;	  /* as BPF counted them; once sampling has stopped, samples + lost */
	uint64_t thinned; /* of `samples`: those that were not walked, and that a walked one stands
			     for */
	uint64_t complete_stacks;
	uint64_t kernel_only_stacks; /* of the complete ones: those with no user stack to find */
	uint64_t frames, named_frames;
	uint64_t copied_samples, walked_samples; /* by the stack copy alone; with the walk in BPF */
	uint64_t sent_bytes;			 /* through the ring buffer */

	uint64_t sampling_ns;	/* wall time */
	uint64_t target_cpu_ns; /* used meanwhile, by the scheduler's account; 0 if not known */
	uint64_t bpf_ns;	/* in the BPF program, over the samples that were timed */
	uint64_t bpf_timed_samples;
	uint64_t switches,
		switch_ns; /* context switches timed for waits, and about what that took */
	uint64_t collector_cpu_ns;
	uint64_t peak_rss_bytes; /* merges as the larger */

	uint64_t causes[CAUSE_COUNT];
};

void health_add(struct health *sum, const struct health *more);

/* The members before `causes`. Recordings store them by these names, so those never change. */
struct health_field {
	const char *name;
	size_t offset;
	bool is_peak;
};

extern const struct health_field health_fields[];
extern const size_t health_field_count;

uint64_t health_get(const struct health *health, const struct health_field *field);
void health_set(struct health *health, const struct health_field *field, uint64_t value);
