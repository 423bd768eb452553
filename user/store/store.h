/*
 * Queries over many recordings. A source is the path of an agent's store, or the URL of a back end
 * that can be read, such as ClickHouse. Both give the same answers for the same recordings.
 *
 * A query chooses samples by time and by label. Five questions can be asked about them:
 *
 *	store_query()    their sum, as one profile
 *	store_series()   their amount over time, or one function's, split by a label
 *	store_labels()   the names and values of their labels
 *	store_span()     when the first and the last recording started
 *	store_hosts()    how well each host recorded
 *
 * Each call opens the source and closes it again, so any number of threads may ask at once. A bad
 * query gives -EINVAL, and one that passes a limit -E2BIG. A damaged file is logged as a warning
 * and skipped. An error never holds a secret.
 */
#pragma once

#include "base/error.h"
#include "profile/profile.h"
#include "store/host_list.h"
#include "store/label_list.h"
#include "store/series.h"

/* The agent gives every sample this label, and LABEL_HOST. */
#define LABEL_SERVICE "service_name"

struct store_query {
	/*
	 * The intervals that start at or after `since_ns` and before `until_ns`, so that ranges
	 * which meet share none. Both count from 1970, and 0 means no limit.
	 */
	uint64_t since_ns, until_ns;

	/*
	 * "KEY=VALUE". A sample must match every key, by any of the values given for that key. A
	 * sample that lacks a label has the empty value for it. Weights of different LABEL_TYPEs
	 * are never added together: if several match, "cpu" is chosen, or else the first by name.
	 */
	const char *const *labels;
	size_t label_count;

	/* In a sum, samples keep these labels, and the process and state. The rest are dropped. */
	const char *const *group_by;
	size_t group_by_count;

	/* For speed, named frames in a sum may lack their addresses, as ClickHouse's do. */
	bool needs_no_addresses;
	bool takes_folder; /* the source may also be a folder of recordings (folder.h) */

	/* Limits, of which 0 means none. */
	uint64_t deadline_ns; /* by monotonic_ns() */
	size_t max_stacks;    /* in a sum, where a stack counts once for each set of labels */
	int asker_fd;	      /* a socket: the query ends when its peer hangs up */
};

/* For sources, between their steps: 0, -E2BIG past the deadline, or -ECANCELED without an asker. */
int store_query_may_go_on(const struct store_query *query);

/* All are 0 if there is no recording. */
struct store_span {
	uint64_t first_ns, last_ns;
	uint64_t interval_ns; /* about how long most of them are; 0 if that cannot be told */
};

/* Whether `source` is a directory or has a back end's scheme, rather than being one profile. */
bool store_is_source(const char *source);

/* Whether `path` is where the store directory `source` keeps, or would keep, a recording. */
bool store_holds_recording(const char *source, const char *path);

/*
 * The caller owns the sum, which has no samples if nothing matches. If a type was passed over, a
 * warning is logged. If labels chose among the samples, its health is of that choice.
 */
int store_query(const char *source, const struct store_query *query, struct profile **profile,
		struct error *err);

/* The query needs both ends of its range. `set` starts zeroed; free it after a failure, too. */
int store_series(const char *source, const struct store_query *query,
		 const struct series_options *options, struct series_set *set, struct error *err);

/*
 * Covers every type that the query allows, and lists LABEL_TYPE like any other label. `list` starts
 * zeroed; free it after a failure, too.
 */
int store_labels(const char *source, const struct store_query *query,
		 const struct label_list_options *options, struct label_list *list,
		 struct error *err);

/* Goes by the query's range alone, and adds up no samples. */
int store_span(const char *source, const struct store_query *query, struct store_span *span,
	       struct error *err);

/* Goes by the query's range alone. `list` starts zeroed; free it after a failure, too. */
int store_hosts(const char *source, const struct store_query *query, struct host_list *list,
		struct error *err);
