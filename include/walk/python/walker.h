/*
 * The state of one walk of a thread's Python frames, and what the walk needs of its host: BPF or
 * userspace. Include it through walk.h.
 */
#pragma once

#include "wire/python_tables.h"
#include "wire/records.h"

#define PYTHON_HINTS 4096
#define PYTHON_PAGE_BYTES 4096 /* a read within such a unit cannot fail in part */
#define PYTHON_WINDOW_BYTES 2048
#define PYTHON_TEXT_HEAD_BYTES 32 /* from a text's length to its first ASCII character, at most */

struct python_walker {
	struct python_layout layout;
	__u32 pid, frames_left;
	__u32 first_thread_id; /* as it sees itself, if the thread is its process's first; else 0 */
	__u64 thread_pointer;

	__u64 interpreter, thread; /* the next to search */
	__u64 frame;		   /* the next to add */
	__u64 state;		   /* the sampled thread's */
	__u64 cframe, cframe_previous;
	__u64 added; /* the frame that was added last */
	/* Its item, unless `code` has changed since: then that has no tag. */
	struct python_frame item;

	/*
	 * A read costs far more than its bytes do. From 3.11 on a caller's frame mostly lies just
	 * below its callee's, so one read takes many.
	 */
	__u64 window_addr, window_bytes;
	__u64 wants_window; /* the next frame lies just below the last */
	__u64 window[(PYTHON_WINDOW_BYTES + PYTHON_FRAME_BYTES_MAX) / 8];

	__u64 words[34];      /* the start of the thread state or frame that was read last */
	__u64 code;	      /* the code object that was read last */
	__u64 code_words[32]; /* its start */
	__u64 small_words[4]; /* a cframe, or one word */
	__u64 text_words[(PYTHON_TEXT_HEAD_BYTES + PYTHON_TEXT_BYTES_MAX) /
			 8]; /* from its length */
	struct side_part part;
};

/* The host's includer defines these. */
SIDE_INLINE struct python_walker *python_walker_of(side_handle handle);
/* One of PYTHON_HINTS words that last from walk to walk, or NULL. */
SIDE_INLINE __u64 *python_hint(side_handle handle, __u32 index);
/* The thread's ID in its own PID namespace; 0 if the thread cannot end during the walk. */
SIDE_INLINE __u32 python_own_tid(side_handle handle);

SIDE_INLINE void python_aim(struct python_walker *walker, const struct python_process *process,
			    const struct sample_record *sample, __u32 max_depth)
{
	walker->layout = process->layout;
	walker->pid = sample->pid;
	walker->first_thread_id = sample->tid == sample->pid ? sample->inner_pid : 0;
	walker->thread_pointer = sample->thread_pointer;
	walker->frames_left = max_depth;
}
