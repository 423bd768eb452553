/* Turns the items of a side stack (wire/perl_tables.h) into named frames. */
#pragma once

#include "runtime/runtime.h"

/* Where C code called Perl code. */
struct perl_entry {
	size_t frames_end; /* the frames within it come before this index */
	bool is_repeated;  /* PERL_ITEM_CALLED_REPEATEDLY */
};

/* Zeroed is ready. */
struct perl_stack {
	VEC(struct perl_entry) entries; /* leaf first */
	bool has_main; /* the last frame is the main program's, which only some threads run */
	struct buf name, file; /* for the decoder's own use */
};

/* Appends frames to the list, and fills `stack` anew. 0, -EINVAL or -ENOMEM. */
int perl_decode(const struct runtime_sample *sample, struct cursor items, struct perl_stack *stack,
		struct frame_list *list);

void perl_stack_free(struct perl_stack *stack);
