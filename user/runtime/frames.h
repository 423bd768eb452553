/*
 * The frames that runtimes name: functions of their languages, as opposed to native code.
 *
 * Such a frame does not stand alone. It takes the place of a native frame: the compiled method
 * that it is, or the call of the interpreter that ran it. Several may replace one, as inlined calls
 * do. A runtime appends to a `frame_list`; the lists of a process's runtimes are then merged into
 * the `runtime_frames` of the sample.
 */
#pragma once

#include "base/cause.h"
#include "base/container/buf.h"
#include "base/container/vec.h"

struct runtime_frame {
	uint32_t function, file; /* offsets of strings in the text */
	uint32_t line;		 /* 0 if it is not known */
	/* The native frame that it replaces; their count, if they ended before that one. */
	uint32_t native_index;
	uint32_t is_folded; /* it has no name, and only takes that frame away */
};

/* Ties a run of side-stack frames to the native call of the evaluator that runs them. */
struct frame_anchor {
	/* An address within that native frame. 0 stands for the next frame with ROLE_EVALUATOR. */
	uint64_t stack_addr;
	size_t frames_end; /* the run goes from the previous anchor's end up to this index */
};

/* What a runtime is doing, where no symbol need tell. It is shown as a callee of a native frame. */
enum runtime_mark {
	RUNTIME_MARK_GIL_WAIT,
	RUNTIME_MARK_GC,
	RUNTIME_MARK_JIT,
	RUNTIME_MARKS
};

/* One runtime's frames and anchors, leaf first. It leaves each `native_index` to its caller. */
struct frame_list {
	VEC(struct runtime_frame) frames;
	VEC(struct frame_anchor) anchors;
	struct buf text;   /* strings, each with its NUL; other runtimes' may come first */
	bool lacks_line;   /* a line that the runtime has could not be read */
	bool retries_wait; /* the thread waits for a lock, and tries again if the wait times out */
	uint32_t marks[RUNTIME_MARKS]; /* the index of each one's native frame plus 1, or 0 */
};

static inline void frame_list_mark(struct frame_list *list, enum runtime_mark mark,
				   size_t native_index)
{
	list->marks[mark] = (uint32_t)native_index + 1;
}

/* Appends a frame, with copies of its strings. 0 or -ENOMEM. */
int frame_list_add(struct frame_list *list, const char *function, const char *file, uint32_t line);

/* For a native frame that is only a part of its caller's function. 0 or -ENOMEM. */
int frame_list_fold(struct frame_list *list);

/* Leaves it empty and usable. */
void frame_list_free(struct frame_list *list);

/* All runtimes' frames of one sample, in the order of the native frames that they replace. */
struct runtime_frames {
	const struct runtime_frame *frames;
	size_t count;
	const char *text;
	size_t text_bytes;
	uint32_t marks[RUNTIME_MARKS]; /* as in a frame_list, like the next */
	bool retries_wait;
	uint32_t thread_name; /* its offset in the text plus 1, or 0 if the kernel's has to do */
	enum cause note;      /* why frames or lines are missing, or CAUSE_NONE */
	const char
		*note_subject; /* the release that cannot be read, if that is the note; or NULL */
	bool is_in_place; /* some were read just now, and are right only if the thread still waits
			   */
};

/* A thread that wants the GIL does so too, every few milliseconds. */
static inline bool runtime_frames_retry_wait(const struct runtime_frames *frames)
{
	return frames->retries_wait || frames->marks[RUNTIME_MARK_GIL_WAIT];
}
