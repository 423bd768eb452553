/* How far a profile can be trusted, and what it cost. All of it adds up when profiles merge. */
#pragma once

#include "base/cause.h"

#define HEALTH_SUBJECTS_MAX 8 /* of all causes together; later ones are counted, but not named */

/* What a cause was about, such as "CPython 3.15.0". The text is clean (base/text/text.h). */
struct health_subject {
	enum cause cause;
	char text[CAUSE_SUBJECT_BYTES];
};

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
	uint64_t probe_hits,
		probe_ns;	 /* of uprobes, and about what those took of the target's CPU */
	uint64_t probe_delay_ns; /* by which that held the target up */
	uint64_t probe_off_ns;	 /* while they were off, to keep to --max-overhead */
	uint64_t collector_cpu_ns;
	uint64_t peak_rss_bytes; /* merges as the larger */

	uint64_t causes[CAUSE_COUNT];
	struct health_subject subjects[HEALTH_SUBJECTS_MAX]; /* the unused ones have no cause */
};

/* Multiplies all that adds up. */
void health_scale(struct health *health, double factor);

void health_add(struct health *sum, const struct health *more);

/* Names a subject of a cause, unless it is named already. A NULL or empty text is none. */
void health_add_subject(struct health *health, enum cause cause, const char *text);

bool health_has_subject(const struct health *health, enum cause cause);

/* How well a source's total is known. Those of uprobes are scaled for the time that they were off.
 */
enum total_kind {
	TOTAL_MEASURED,
	TOTAL_ESTIMATED,
	TOTAL_UNKNOWN
};

enum total_kind health_total_kind(const struct health *health, const char *source_type);

struct cause_description {
	char text[256 + HEALTH_SUBJECTS_MAX * (CAUSE_SUBJECT_BYTES + 2)];
};

/* A cause's description, followed by its subjects. */
struct cause_description health_describe(const struct health *health, enum cause cause);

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
