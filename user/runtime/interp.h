/*
 * Interpreted functions in a sample's stack. This finds each process's interpreter, tells BPF its
 * layout, and names the frames that come back. One thread owns a set of interpreters.
 */
#pragma once

#include "unwind/unwinder.h"

struct interp_frame {
	uint32_t function, file; /* offsets in the stack's text */
	uint32_t line;		 /* 0 if it is not known */
	/* The native frame that it stands in for; their count, if they ended before that one. */
	uint32_t native_index;
};

struct interp_stack {
	/* Leaf first. They and the text hold until the next call. */
	const struct interp_frame *frames;
	size_t count;
	const char *text;
	size_t text_bytes;
	enum cause note;  /* why frames or lines are missing, or CAUSE_NONE */
	bool is_in_place; /* it was read just now, and is right only if the thread still waits */
};

struct interps_options {
	int layouts_fd; /* the BPF map; it and the next are borrowed */
	int proc_fd;
	uint32_t max_depth;
};

struct interps;

/* NULL if out of memory. */
struct interps *interps_new(const struct interps_options *options);
void interps_free(struct interps *interps);
DEFINE_CLEANUP(struct interps *, interps_free);

/* Whether a file's name makes it worth calling interps_prepare() at once. For any thread. */
bool interp_is_likely(const char *path);

/* Tells BPF of the process's interpreter, if it has one, without waiting for a sample. */
void interps_prepare(struct interps *interps, const struct process *process);

/*
 * The interpreted frames of a sample whose native frames are `native`. It shortens those where the
 * two together are too deep. On any failure the stack is empty, and its note says why.
 */
void interps_read(struct interps *interps, const struct process *process,
		  const struct sample_record *sample, struct unwind_result *native,
		  struct interp_stack *stack);

/* The process has ended, or has replaced its program. */
void interps_forget(struct interps *interps, const struct process *process);
