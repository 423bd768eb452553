/* Asking a source of many profiles, a store directory or ClickHouse, for their sum. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/* The agent gives every sample this label, and LABEL_HOST. */
#define LABEL_SERVICE "service_name"

struct store_query {
	/*
	 * The intervals that start at or after `since_ns` and before `until_ns`, so that ranges
	 * which meet share none. Both count from 1970, and 0 means no limit.
	 */
	uint64_t since_ns, until_ns;

	/*
	 * "KEY=VALUE". A sample must match every key, by any of the values given for that key.
	 * Values of LABEL_TYPE are never added together: of several, one is chosen, with a warning.
	 */
	const char *const *labels;
	size_t label_count;

	/* Samples keep these labels, and the process and state. The rest are summed over. */
	const char *const *group_by;
	size_t group_by_count;
};

/* Whether `source` is a directory or has a back end's scheme, rather than being one profile. */
bool store_is_source(const char *source);

/* Whether `path` is where the store directory `source` keeps, or would keep, a recording. */
bool store_holds_recording(const char *source, const char *path);

/*
 * The sum of what matches, which the caller owns. It has no samples if nothing does. A damaged file
 * is logged as a warning and skipped. An error never holds a secret.
 */
int store_query(const char *source, const struct store_query *query, struct profile **profile,
		struct error *err);
