/* Turns the items of a walk, which are untrusted copies of a target's memory, into frames. */
#pragma once

#include "runtime/python/line_cache.h"
#include "runtime/python/live.h"

struct python_decoder {
	struct line_cache lines;
	struct python_live live; /* for texts that BPF could not read */
};

/* It must have been zeroed. */
void python_decoder_init(struct python_decoder *decoder);
void python_decoder_free(struct python_decoder *decoder);

/* As in struct interp_language. */
int python_decode(struct python_decoder *decoder, const struct interp_subject *subject,
		  struct cursor part, enum interp_end end, struct interp_draft *draft);
