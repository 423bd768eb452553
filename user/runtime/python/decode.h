/*
 * Turns the items of a walk (wire/python_tables.h) into named frames and their anchors. The items
 * are copies of a target's memory, and are not trusted.
 */
#pragma once

#include "runtime/python/line_cache.h"
#include "runtime/python/live.h"

struct python_decoder {
	struct cache lines;	     /* see line_cache.h */
	struct python_live live;     /* for texts that BPF could not read */
	struct python_thread thread; /* of the last stack; zeroed if it had none */
};

/* It must have been zeroed. */
void python_decoder_init(struct python_decoder *decoder);
void python_decoder_free(struct python_decoder *decoder);

/* As name_side_stack() in struct runtime. */
int python_decode(struct python_decoder *decoder, const struct runtime_sample *sample,
		  struct cursor part, enum side_stack_end end, struct frame_list *list);

/* Reads a string object of the live process into `out`, as UTF-8. NULL if it cannot. */
const char *python_decode_string(struct python_decoder *decoder,
				 const struct runtime_sample *sample, uint64_t addr,
				 struct buf *out);
