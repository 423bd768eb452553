/* A profile as it is shown: filtered, and reduced to stacks of named frames. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

struct view_options {
	bool user_only, kernel_only;
	bool threads, pids, lines;
	bool threads_never_match; /* focus and ignore do not see thread frames */
	bool no_inline, no_demangle;
	bool plain; /* for writers: no suffixes */
	bool reverse;
	const char *focus, *ignore; /* extended regular expressions, or NULL */
	const char *const *group_by;
	size_t group_by_count;
};

enum view_frame_kind {
	VIEW_USER,
	VIEW_INLINED,
	VIEW_KERNEL,
	VIEW_JIT,
	VIEW_INTERP,
	VIEW_MARK,
	VIEW_GROUP,
	VIEW_PROCESS,
	VIEW_THREAD,
};

struct view_frame {
	const char *name;   /* clean text, without a suffix */
	const char *module; /* clean text: the file's base name, or "" */
	enum view_frame_kind kind;
};

/* A sum over stacks. */
struct stack_sum {
	int64_t value;
	double squares; /* of the single samples' values, which tells how noisy the sum is */
};

static inline void stack_sum_add(struct stack_sum *sum, struct stack_sum more)
{
	sum->value += more.value;
	sum->squares += more.squares;
}

struct view_stack {
	const uint32_t *frames; /* indexes of the view's frames; root first unless reversed */
	uint32_t depth;
	int64_t value;	 /* in the view's unit */
	int64_t waiting; /* the part of it that was spent off the CPU */
	int64_t count;	 /* of samples */
	double squares;	 /* as in struct stack_sum; 0 except in a comparison */
};

struct view {
	const struct profile *profile; /* borrowed */
	struct view_options options;
	const char *unit; /* "samples", "microseconds", "nanoseconds", "bytes", ... */
	int64_t total;
	int64_t total_weight;	       /* of the same samples, in the profile's unit */
	VEC(struct view_frame) frames; /* distinct by name and kind, and sorted so */
	VEC(struct view_stack) stacks; /* distinct, sorted by their frames; none is empty or 0 */

	struct strtab names, frame_lists; /* what those point into */
};

/*
 * -U and -K drop frames, never samples. --focus and --ignore see the frames that those drop too.
 * -EINVAL for a bad expression.
 */
int view_new(const struct profile *profile, const struct view_options *options, struct view **view,
	     struct error *err);
void view_free(struct view *view);
DEFINE_CLEANUP(struct view *, view_free);

/* "_[k]", "_[j]", "_[i]" or "", by the frame's kind and the view's options. */
const char *view_suffix(const struct view *view, const struct view_frame *frame);

/* Whether it is code, and not a mark, group, process or thread. */
static inline bool view_frame_is_code(const struct view_frame *frame)
{
	return frame->kind < VIEW_MARK;
}

/* The orders of a view's frames and stacks. */
int view_frame_compare(const struct view_frame *a, const struct view_frame *b);
int view_stack_compare(const struct view_stack *a, const struct view_stack *b);

/* The unit that a view of the profile has. */
const char *view_unit(const struct profile *profile);
