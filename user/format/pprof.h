/*
 * pprof's profile.proto. A recording is the same message in a checksummed zstd frame. What the
 * format has no place for goes in fields that other readers skip: see profile.proto.
 */
#pragma once

#include "base/buf.h"
#include "format/format.h"

enum packing {
	PACKING_NONE,
	PACKING_GZIP,
	PACKING_ZSTD
};

struct pprof_options {
	enum packing packing;
	/*
	 * For servers: none of kprof's own fields, every string clean UTF-8, and every frame named.
	 * Mappings, functions and locations are numbered from 1 in order either way.
	 */
	bool standard_only;
	size_t max_depth; /* a deeper stack loses its root end and gets "[truncated]"; 0 for any */
};

/*
 * Appends the whole profile to `out`. To encode a part of it, or other labels, copy it with
 * profile_merge_with() first. `plain_bytes`, which may be NULL, gets the size before packing.
 */
int pprof_encode(const struct profile *profile, const struct pprof_options *options,
		 struct buf *out, size_t *plain_bytes);

format_write_fn pprof_write;
format_write_fn recording_write;
