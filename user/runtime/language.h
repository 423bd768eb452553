/*
 * What kprof needs of one kind of interpreter. Another takes a folder here, a row in finder.c, a
 * layout in interp_tables.h and a walk in bpf/runtime/interp.h.
 */
#pragma once

#include "base/container/buf.h"
#include "runtime/interp.h"
#include "wire/interp_tables.h"

/* An interpreter's file. Its addresses are ELF addresses, until it is found in a process. */
struct interp_image {
	const struct interp_language *language; /* NULL if the file holds none */
	enum cause unsupported;			/* why it cannot be read, or CAUSE_NONE */
	struct interp_layout layout;
	/* The evaluation function, less any part that the compiler has moved out of it. */
	uint64_t eval_start, eval_end;
	uint64_t start, end; /* of all the file's segments */
	uint64_t object_id, eval_file_off;
};

/* One sample of a process that has an interpreter. */
struct interp_subject {
	const struct interp_image *image;
	const struct process *process;
	const struct sample_record *sample;
	const struct unwind_result *native;
};

/* One call of the evaluation function. */
struct interp_place {
	uint64_t stack_addr; /* within its native frame */
	size_t frames_end;   /* it runs the frames from the last place's end up to this one */
};

/* Named frames, leaf first, before they are placed among the native ones. */
struct interp_draft {
	VEC(struct interp_frame) frames;
	VEC(struct interp_place) places;
	struct buf text;
	bool lacks_line;
};

struct interp_language {
	bool (*is_likely)(const char *file_name);

	/* Whether the file is such an interpreter. If so, fills in all up to `eval_end`. */
	bool (*probe)(const struct elf_file *file, const char *file_name,
		      struct interp_image *image);

	/* The `reader` of the calls below; NULL if out of memory. */
	void *(*reader_new)(void);
	void (*reader_free)(void *reader);

	/*
	 * Does for a waiting thread what BPF does for a running one, and gives the sample's part: a
	 * struct interp_part and its items. That holds until the next call.
	 */
	struct cursor (*walk)(void *reader, const struct interp_subject *subject,
			      uint32_t max_depth);

	/* Names the items that follow the cursor. 0, -EINVAL or -ENOMEM. */
	int (*decode)(void *reader, const struct interp_subject *subject, struct cursor part,
		      enum interp_end end, struct interp_draft *draft);
};
