/* Summing the recordings of a store directory, which its agent may be writing to meanwhile. */
#pragma once

#include "store/store.h"

/* Past either, a query ends with -E2BIG. 0 is no limit. */
struct query_limits {
	uint64_t deadline_ns; /* by monotonic_ns() */
	size_t max_stacks;
};

/* As store_query(). Only the files in range are opened. */
int directory_query(const char *path, const struct store_query *query,
		    const struct query_limits *limits, struct profile **profile, struct error *err);
