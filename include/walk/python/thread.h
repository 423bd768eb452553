/* Finds the sampled thread's state among those of a process. Include it through walk.h. */
#pragma once

#include "walk/python/walker.h"

#define PYTHON_THREADS_MAX 2048 /* searched for one sample */
/* pthread_self() is the thread pointer on x86-64, and at most this far below it on arm64. */
#define PYTHON_THREAD_ID_REACH 4096
#define PYTHON_THREAD_STATE_BYTES 512 /* no version's is larger */

/* Where a thread's state was last found, so that a sample need not search all threads. */
SIDE_INLINE __u64 *python_hint_for(side_handle handle, struct python_walker *walker, __u64 id)
{
	const __u64 hash = ((id >> 14) + ((__u64)walker->pid << 36)) * 0x9e3779b97f4a7c15ULL;

	return python_hint(handle, (hash >> 40) % PYTHON_HINTS);
}

/* Up to 3.12, each call of the evaluation function keeps one of these on the native stack. */
SIDE_INLINE bool python_load_cframe(side_handle handle, struct python_walker *walker, __u64 addr)
{
	walker->cframe = addr;
	if (!side_read(handle, walker->small_words, (walker->layout.cframe_previous & 24) + 8,
		       addr))
		return false;
	/* A thread's first one lies in its state, and 3.10 leaves that one's link unset. */
	walker->cframe_previous =
		addr - walker->state < PYTHON_THREAD_STATE_BYTES
			? 0
			: side_field(walker->small_words, walker->layout.cframe_previous & 24);
	return true;
}

SIDE_INLINE __u64 python_cframe_frame(const struct python_walker *walker)
{
	return side_field(walker->small_words, walker->layout.cframe_frame & 24);
}

/* Whether the state in `words` is the sampled thread's. */
SIDE_INLINE bool python_is_sampled_thread(const struct python_walker *walker)
{
	const struct python_layout *layout = &walker->layout;

	if (walker->thread_pointer - side_field(walker->words, layout->thread_id) <
	    PYTHON_THREAD_ID_REACH)
		return true;
	/* On arm64 the kernel learns a new program's thread pointer only at a context switch. */
	return walker->first_thread_id && layout->thread_native_id &&
	       side_field(walker->words, layout->thread_native_id) == walker->first_thread_id;
}

/*
 * SIDE_STACK_WHOLE if this is the sampled thread's state, and it has frames. A state without them
 * proves nothing: a new thread's has its parent's ID at first, and each interpreter has its own.
 */
SIDE_STEP int python_try_thread(side_handle handle, __u64 addr)
{
	struct python_walker *walker = python_walker_of(handle);
	const struct python_layout *layout;

	if (!walker)
		return SIDE_STACK_BROKEN;
	layout = &walker->layout;
	if (!side_read(handle, walker->words, layout->thread_id + 16, addr))
		return SIDE_STACK_BROKEN;
	if (!python_is_sampled_thread(walker))
		return SIDE_STACK_GOES_ON;
	walker->state = addr;
	if (layout->thread_cframe &&
	    !python_load_cframe(handle, walker, side_field(walker->words, layout->thread_cframe)))
		return SIDE_STACK_GOES_ON;
	walker->frame = layout->thread_frame ? side_field(walker->words, layout->thread_frame)
					     : python_cframe_frame(walker);
	return walker->frame ? SIDE_STACK_WHOLE : SIDE_STACK_GOES_ON;
}

/* Looks at one more thread or interpreter. SIDE_STACK_WHOLE once the thread is found. */
SIDE_STEP int python_search_step(side_handle handle)
{
	struct python_walker *walker = python_walker_of(handle);
	__u64 addr, *hint;
	int end;

	if (!walker)
		return SIDE_STACK_BROKEN;
	if (!walker->thread) {
		addr = walker->interpreter;
		if (!addr)
			return SIDE_STACK_NO_FRAMES;
		if (!side_read(handle, &walker->thread, 8,
			       addr + walker->layout.interpreter_threads) ||
		    !side_read(handle, &walker->interpreter, 8,
			       addr + walker->layout.interpreter_next))
			return SIDE_STACK_BROKEN;
		return SIDE_STACK_GOES_ON;
	}
	addr = walker->thread;
	end = python_try_thread(handle, addr);
	if (end == SIDE_STACK_BROKEN)
		return end;
	walker->thread = side_field(walker->words, walker->layout.thread_next);
	hint = python_hint_for(handle, walker,
			       end == SIDE_STACK_WHOLE
				       ? walker->thread_pointer
				       : side_field(walker->words, walker->layout.thread_id));
	if (hint)
		*hint = addr;
	return end;
}

/* Follows python_aim(). Returns as python_search_step(). */
SIDE_STEP int python_begin(side_handle handle, __u64 root_addr)
{
	struct python_walker *walker = python_walker_of(handle);
	const __u64 *hint;

	if (!walker)
		return SIDE_STACK_BROKEN;
	side_begin(&walker->part);
	walker->thread = walker->code = walker->window_bytes = 0;
	walker->wants_window = walker->layout.minor > 10;
	hint = python_hint_for(handle, walker, walker->thread_pointer);
	if (hint && *hint && python_try_thread(handle, *hint) == SIDE_STACK_WHOLE)
		return SIDE_STACK_WHOLE;
	return side_read(handle, &walker->interpreter, 8, root_addr) ? SIDE_STACK_GOES_ON
								     : SIDE_STACK_BROKEN;
}

/* Follows the last step. A hint that led to a bad walk may be a state that has been freed. */
SIDE_INLINE void python_end(side_handle handle, struct python_walker *walker, int end)
{
	__u64 *hint = end == SIDE_STACK_BROKEN
			      ? python_hint_for(handle, walker, walker->thread_pointer)
			      : 0;

	if (hint)
		*hint = 0;
	if (end == SIDE_STACK_WHOLE)
		python_add_thread(handle);
}
