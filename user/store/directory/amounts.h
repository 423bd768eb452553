/*
 * A profile without its stacks: how much each set of labels has of each source. Series, lists of
 * labels and the totals of a summary are all added up from these.
 */
#pragma once

#include "profile/labels.h"
#include "store/series.h"

struct amount {
	uint64_t start_ns;	 /* of the recording that it is from */
	uint32_t labels, source; /* the profile's numbers */
	struct series_point value;
};

typedef VEC(struct amount) amount_vec;

/* Zeroed takes every sample. */
struct amount_filter {
	const label_vec *labels; /* as for labels_match(); or NULL */
	struct series_code code;
};

/*
 * These replace the contents of `amounts`, and give none that is zero. 0 or -ENOMEM. The first
 * adds up samples, and dates them all `start_ns`. The second gives an amount for each event of the
 * timeline, and cannot go by code.
 */
int amounts_of_samples(amount_vec *amounts, const struct profile *profile,
		       const struct amount_filter *filter, uint64_t start_ns);
int amounts_of_events(amount_vec *amounts, const struct profile *profile,
		      const struct amount_filter *filter);
