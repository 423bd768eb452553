/* Adds one profile, or a part of it, to another. Merging into an empty one makes a copy. */
#pragma once

#include "base/error.h"
#include "profile/labels.h"

/* Edits one distinct set of labels. Strings that it adds must hold until its next call. */
typedef int relabel_fn(void *ctx, label_vec *labels);

/* Zeroed takes everything as it is. The steps are taken in this order. */
struct merge_options {
	size_t first_sample, sample_count;		 /* a slice; a count of 0 is all the rest */
	const bool *dropped_samples, *dropped_locations; /* NULL, or one for each in the profile */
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
 * Adds samples and health, and widens the time range. A profile with no type yet takes the other's
 * description; else what differs between them, such as the host, is left empty. Samples taken at
 * different rates are from then on measured by weight. -EINVAL, with both named, if their units
 * differ. After any other failure `into` holds a part of the samples.
 */
int profile_merge(struct profile *into, const struct profile *from, struct error *err);

/* The same. Only what the chosen samples use is copied, but health is added whole. */
int profile_merge_with(struct profile *into, const struct profile *from,
		       const struct merge_options *options, struct error *err);

/* -EINVAL, with both named, unless the two measure the same thing in the same unit. */
int profile_check_units(const struct profile *a, const struct profile *b, struct error *err);
