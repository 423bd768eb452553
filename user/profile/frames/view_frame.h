/* What a view is asked to show, and the frames that it shows. frames.h makes them for view.h. */
#pragma once

#include "base/macros.h"

struct view_options {
	uint32_t source; /* the index of the profile's source that is shown */
	bool user_only, kernel_only;
	bool threads, pids, lines;
	bool threads_never_match; /* focus and ignore do not see thread frames */
	bool no_inline, no_demangle;
	bool no_runtime; /* hide a runtime's plumbing (plumbing.h) */
	bool runtime;	 /* show it even where view_options_for_people() would hide it */
	bool running_only;
	bool plain; /* for writers: no suffixes */
	bool reverse;
	const char *focus, *ignore;  /* extended regular expressions, or NULL */
	const char *const *group_by; /* keys of labels, each of which adds a root frame */
	size_t group_by_count;
};

/* The options with the defaults of what a person reads, as opposed to what a program does. */
static inline struct view_options view_options_for_people(struct view_options options)
{
	options.no_runtime = !options.runtime;
	return options;
}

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

/* Whether it is code, and not a mark, group, process or thread. */
static inline bool view_frame_is_code(const struct view_frame *frame)
{
	return frame->kind < VIEW_MARK;
}

/* "_[k]", "_[j]", "_[i]" or "". */
static inline const char *view_frame_suffix(const struct view_frame *frame,
					    const struct view_options *options)
{
	static const char *const suffixes[VIEW_THREAD + 1] = {
		[VIEW_INLINED] = "_[i]",
		[VIEW_KERNEL] = "_[k]",
		[VIEW_JIT] = "_[j]",
	};

	return options->plain ? "" : suffixes[frame->kind] ?: "";
}
