/*
 * Adding one profile, or a part of it, to another; merging into an empty one makes a copy. This is
 * also where two profiles are made to agree on their units and on how they name a process, since
 * folded text differs from a recording in both.
 *
 * The main sources of the two must measure the same thing. Further sources are matched by type, and
 * added if they are new.
 */
#pragma once

#include "base/error.h"
#include "profile/labels.h"

/* Edits one distinct set of labels. Strings that it adds must hold until its next call. */
typedef int relabel_fn(void *ctx, label_vec *labels);

/* Zeroed takes everything as it is. The steps are taken in this order. */
struct merge_options {
	size_t first_sample, sample_count;		 /* a slice; a count of 0 is all the rest */
	const bool *dropped_samples, *dropped_locations; /* NULL, or one for each in the profile */
	const char *only_source; /* a type: keeps that source alone, as the main one; or NULL */
	bool adds_sources; /* the main source too may be a new one, as when a run joins its tallies
			    */
	bool no_inline;
	bool root_is_process;	  /* each stack's first frame becomes its process label */
	const struct label *only; /* keeps samples that labels_match() these */
	size_t only_count;
	relabel_fn *relabel; /* or NULL; returns 0 or -errno */
	void *ctx;
	const struct label *add; /* set on every sample */
	size_t add_count;
};

/*
 * Adds samples, their timeline and health, and widens the time range. A profile with no type yet
 * takes the other's description; else what differs between them, such as the host, is left empty.
 * Samples taken at different rates are from then on measured by weight. -EINVAL, with both named,
 * if their units differ. After any other failure `into` holds a part of the samples.
 */
int profile_merge(struct profile *into, const struct profile *from, struct error *err);

/* The same. Only what the chosen samples use is copied, but health is added whole. */
int profile_merge_with(struct profile *into, const struct profile *from,
		       const struct merge_options *options, struct error *err);

/* -EINVAL, with both named, unless the main sources measure the same thing in one unit. */
int profile_check_units(const struct profile *a, const struct profile *b, struct error *err);

/* Replaces `profile` with a copy that was made with these options. */
int profile_replace_with_copy(struct profile **profile, const struct merge_options *options,
			      struct error *err);

/*
 * Folded text has its process as a frame, and a recording has it as a label. If `profile` is the
 * one and `other` the other, this replaces `profile` with a copy that is like `other`.
 */
int profile_align_processes(struct profile **profile, const struct profile *other,
			    struct error *err);

/* Gives the main sources, which have one unit, the same measure and decimals. 0 or -EOVERFLOW. */
int profile_align_scales(struct profile *a, struct profile *b);

/* Multiplies every value so that meta.decimals rises to this. -EOVERFLOW leaves it as it was. */
int profile_set_decimals(struct profile *profile, unsigned int decimals);

/* The count that one sample has: 1, unless the profile was read from text with fractions. */
int64_t profile_count_of_one(const struct profile *profile);

/* The unit of its counts: UNIT_COUNT, or "thousandths" and so on. */
const char *profile_count_unit(const struct profile *profile);
