/* Runs the walk of walk/ruby/walk.h from outside a live process. */
#pragma once

#include "runtime/side_live.h"

#include "walk/ruby/walk.h"

/* Zeroed is ready. */
struct ruby_live {
	struct side_live host;
	struct ruby_walker walker;
};

/* A side stack like the one that BPF makes. It holds until the next call. */
struct cursor ruby_live_walk(struct ruby_live *live, const struct runtime_sample *sample,
			     uint32_t max_depth);

/* Appends the text of the object at `addr`. False if that is no string. */
bool ruby_live_string(struct ruby_live *live, const struct runtime_sample *sample, uint64_t addr,
		      struct buf *out);

SIDE_INLINE struct ruby_walker *ruby_walker_of(side_handle host)
{
	return &((struct ruby_live *)host)->walker;
}
