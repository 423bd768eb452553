/*
 * Walks a thread's Python frames, in BPF and in userspace alike. Each step is bounded, and trusts
 * nothing that it reads.
 *
 * The includer first defines python_handle, which names one walk, and PYTHON_STEP, the linkage of
 * the functions that BPF verifies one by one. Afterwards it defines the functions declared here.
 */
#pragma once

#include "interp_tables.h"
#include "records.h"

#define PYTHON_INLINE static inline __attribute__((always_inline))

#define PYTHON_THREADS_MAX 2048 /* searched for one sample */
#define PYTHON_HINTS 4096
#define PYTHON_SEEN_TEXTS 64
/* Until a part is this large, it takes as much of each line table as it is likely to need. */
#define PYTHON_ROOMY_BYTES 8192
/* pthread_self() is the thread pointer on x86-64, and at most this far below it on arm64. */
#define PYTHON_THREAD_ID_REACH 4096
#define PYTHON_THREAD_STATE_BYTES 512 /* no version's is larger */

struct python_walker {
	struct python_layout layout;
	__u32 pid, used_bytes, frames_left;
	__u32 first_thread_id; /* as it sees itself, if the thread is its process's first; else 0 */
	__u64 thread_pointer;

	__u64 interpreter, thread; /* the next to search */
	__u64 frame;		   /* the next to add */
	__u64 state;		   /* the sampled thread's */
	__u64 cframe, cframe_previous;

	__u64 code; /* whose header is in `code_words` */
	__u64 words[34], code_words[32], small_words[5];
	__u64 seen[PYTHON_SEEN_TEXTS]; /* an object's address, and below it its text's offset */
};

PYTHON_INLINE struct python_walker *python_walker_of(python_handle handle);
PYTHON_INLINE bool python_read(python_handle handle, void *data, __u64 size, __u64 addr);
/* Room for a constant size at the end of the part, or NULL; and how much of it was written. */
PYTHON_INLINE void *python_room(python_handle handle, __u64 size);
PYTHON_INLINE void python_commit(python_handle handle, __u32 size);
/* One of PYTHON_HINTS words that last from walk to walk, or NULL. */
PYTHON_INLINE __u64 *python_hint(python_handle handle, __u32 index);

/* A field of any width, in the low bits. */
PYTHON_INLINE __u64 python_field(const __u64 *words, __u8 offset)
{
	return words[offset / 8] >> (offset % 8 * 8);
}

PYTHON_INLINE void *python_item(python_handle handle, struct python_walker *walker, __u64 size)
{
	return walker->used_bytes + size > SAMPLE_INTERP_BYTES_MAX ? 0 : python_room(handle, size);
}

PYTHON_INLINE void python_item_done(python_handle handle, struct python_walker *walker, __u32 size)
{
	walker->used_bytes += size;
	python_commit(handle, size);
}

/* Where a thread's state was last found, so that a sample need not search all threads. */
PYTHON_INLINE __u64 *python_hint_for(python_handle handle, struct python_walker *walker, __u64 id)
{
	const __u64 hash = ((id >> 14) + ((__u64)walker->pid << 36)) * 0x9e3779b97f4a7c15ULL;

	return python_hint(handle, (hash >> 40) % PYTHON_HINTS);
}

/* Up to 3.12, each call of the evaluation function keeps one of these on the native stack. */
PYTHON_INLINE bool python_load_cframe(python_handle handle, struct python_walker *walker,
				      __u64 addr)
{
	walker->cframe = addr;
	if (!python_read(handle, walker->small_words, (walker->layout.cframe_previous & 24) + 8,
			 addr))
		return false;
	/* A thread's first one lies in its state, and 3.10 leaves that one's link unset. */
	walker->cframe_previous =
		addr - walker->state < PYTHON_THREAD_STATE_BYTES
			? 0
			: python_field(walker->small_words, walker->layout.cframe_previous & 24);
	return true;
}

PYTHON_INLINE __u64 python_cframe_frame(const struct python_walker *walker)
{
	return python_field(walker->small_words, walker->layout.cframe_frame & 24);
}

PYTHON_INLINE void python_aim(struct python_walker *walker, const struct interp_layout *layout,
			      const struct sample_record *sample, __u32 max_depth)
{
	walker->layout = layout->python;
	walker->pid = sample->pid;
	walker->first_thread_id = sample->tid == sample->pid ? sample->inner_pid : 0;
	walker->thread_pointer = sample->thread_pointer;
	walker->frames_left = max_depth;
}

/* Whether the state in `words` is the sampled thread's. */
PYTHON_INLINE bool python_is_sampled_thread(const struct python_walker *walker)
{
	const struct python_layout *layout = &walker->layout;

	if (walker->thread_pointer - python_field(walker->words, layout->thread_id) <
	    PYTHON_THREAD_ID_REACH)
		return true;
	/* On arm64 the kernel learns a new program's thread pointer only at a context switch. */
	return walker->first_thread_id && layout->thread_native_id &&
	       python_field(walker->words, layout->thread_native_id) == walker->first_thread_id;
}

/*
 * INTERP_WHOLE if this is the sampled thread's state, and it has frames. A state without them
 * proves nothing: a new thread's has its parent's ID at first, and each interpreter has its own.
 */
PYTHON_STEP int python_try_thread(python_handle handle, __u64 addr)
{
	struct python_walker *walker = python_walker_of(handle);
	const struct python_layout *layout;

	if (!walker)
		return INTERP_BROKEN;
	layout = &walker->layout;
	if (!python_read(handle, walker->words, layout->thread_id + 16, addr))
		return INTERP_BROKEN;
	if (!python_is_sampled_thread(walker))
		return INTERP_GOES_ON;
	walker->state = addr;
	if (layout->thread_cframe &&
	    !python_load_cframe(handle, walker, python_field(walker->words, layout->thread_cframe)))
		return INTERP_GOES_ON;
	walker->frame = layout->thread_frame ? python_field(walker->words, layout->thread_frame)
					     : python_cframe_frame(walker);
	return walker->frame ? INTERP_WHOLE : INTERP_GOES_ON;
}

/* Looks at one more thread or interpreter. INTERP_WHOLE once the thread is found. */
PYTHON_STEP int python_search_step(python_handle handle)
{
	struct python_walker *walker = python_walker_of(handle);
	__u64 addr, *hint;
	int end;

	if (!walker)
		return INTERP_BROKEN;
	if (!walker->thread) {
		addr = walker->interpreter;
		if (!addr)
			return INTERP_NO_FRAMES;
		if (!python_read(handle, &walker->thread, 8,
				 addr + walker->layout.interpreter_threads) ||
		    !python_read(handle, &walker->interpreter, 8,
				 addr + walker->layout.interpreter_next))
			return INTERP_BROKEN;
		return INTERP_GOES_ON;
	}
	addr = walker->thread;
	end = python_try_thread(handle, addr);
	if (end == INTERP_BROKEN)
		return end;
	walker->thread = python_field(walker->words, walker->layout.thread_next);
	hint = python_hint_for(handle, walker,
			       end == INTERP_WHOLE
				       ? walker->thread_pointer
				       : python_field(walker->words, walker->layout.thread_id));
	if (hint)
		*hint = addr;
	return end;
}

/* Follows python_aim(). Returns as python_search_step(). */
PYTHON_STEP int python_begin(python_handle handle, __u64 root_addr)
{
	struct python_walker *walker = python_walker_of(handle);
	const __u64 *hint;

	if (!walker)
		return INTERP_BROKEN;
	walker->used_bytes = sizeof(struct interp_part);
	walker->thread = walker->code = 0;
	__builtin_memset(walker->seen, 0, sizeof(walker->seen));
	hint = python_hint_for(handle, walker, walker->thread_pointer);
	if (hint && *hint && python_try_thread(handle, *hint) == INTERP_WHOLE)
		return INTERP_WHOLE;
	return python_read(handle, &walker->interpreter, 8, root_addr) ? INTERP_GOES_ON
								       : INTERP_BROKEN;
}

/* Fills in a text's sizes from its object's header. Returns where its bytes start, or 0. */
PYTHON_INLINE __u64 python_measure_text(const struct python_walker *walker,
					struct python_text *text)
{
	const __u64 length = python_field(walker->small_words, PYTHON_OBJECT_SIZE);
	const __u32 state = (__u32)python_field(walker->small_words, PYTHON_STRING_STATE);
	const __u32 char_bytes = PYTHON_STRING_CHAR_BYTES(state);

	if (length >> 28)
		return 0;
	if (text->tag == PYTHON_LINES) {
		text->char_bytes = 1;
		text->full_bytes = (__u32)length;
		return text->addr + PYTHON_BYTES_DATA;
	}
	if (!PYTHON_STRING_IS_COMPACT(state) || !(1 << char_bytes & (1 << 1 | 1 << 2 | 1 << 4)))
		return 0;
	text->char_bytes = char_bytes;
	text->full_bytes = (__u32)length * char_bytes;
	return text->addr + (PYTHON_STRING_IS_ASCII(state) ? walker->layout.ascii_bytes
							   : walker->layout.compact_bytes);
}

/* Adds up to `limit` bytes of an object. Returns the text's offset, or minus an interp_end. */
PYTHON_STEP int python_add_text(python_handle handle, __u64 addr, __u32 tag, __u32 limit)
{
	struct python_walker *walker = python_walker_of(handle);
	struct python_text *text;
	__u64 *seen, from, size;

	if (!walker || !addr)
		return -INTERP_BROKEN;
	seen = &walker->seen[(addr >> 4 ^ addr >> 10) % PYTHON_SEEN_TEXTS];
	if (*seen >> 16 == addr)
		return (__u16)*seen;
	text = python_item(handle, walker, sizeof(*text) + PYTHON_TEXT_BYTES_MAX);
	if (!text)
		return -INTERP_OUT_OF_ROOM;
	*text = (struct python_text){ .tag = (__u16)tag, .addr = addr };
	if (python_read(handle, walker->small_words, sizeof(walker->small_words), addr)) {
		from = python_measure_text(walker, text);
		size = text->full_bytes < limit ? text->full_bytes : limit;
		__asm__ volatile("" : "+r"(size)); /* the verifier must see this very check */
		if (!from || size > PYTHON_TEXT_BYTES_MAX)
			return -INTERP_BROKEN;
		if (tag == PYTHON_FILE)
			from += text->full_bytes - size;
		if (python_read(handle, text + 1, size, from))
			text->size_bytes = (__u16)size;
		else
			text->char_bytes = 0;
	}
	*seen = addr << 16 | walker->used_bytes;
	python_item_done(handle, walker, sizeof(*text) + ((text->size_bytes + 7U) & ~7U));
	return (__u16)*seen;
}

PYTHON_INLINE int python_add_code_text(python_handle handle, struct python_walker *walker,
				       __u8 field, __u32 tag, __u32 limit)
{
	return python_add_text(handle, python_field(walker->code_words, field), tag, limit);
}

PYTHON_STEP int python_add_frame_item(python_handle handle, __s32 instruction)
{
	struct python_walker *walker = python_walker_of(handle);
	__u32 limit = PYTHON_LINES_BYTES_MIN + 4 * (__u32)(instruction + 1);
	const struct python_layout *layout;
	struct python_frame *frame;
	int name, file, lines;

	if (!walker)
		return INTERP_BROKEN;
	layout = &walker->layout;
	if (limit > PYTHON_TEXT_BYTES_MAX)
		limit = PYTHON_TEXT_BYTES_MAX;
	if (walker->used_bytes > PYTHON_ROOMY_BYTES)
		limit = PYTHON_LINES_BYTES_MIN;
	name = python_add_code_text(handle, walker, layout->code_name, PYTHON_NAME,
				    PYTHON_TEXT_BYTES_MAX);
	if (name < 0)
		return -name;
	file = python_add_code_text(handle, walker, layout->code_file, PYTHON_FILE,
				    PYTHON_TEXT_BYTES_MAX);
	if (file < 0)
		return -file;
	lines = python_add_code_text(handle, walker, layout->code_lines, PYTHON_LINES, limit);
	if (lines < 0)
		return -lines;
	frame = python_item(handle, walker, sizeof(*frame));
	if (!frame)
		return INTERP_OUT_OF_ROOM;
	*frame = (struct python_frame){
		PYTHON_FRAME, (__u16)name,
		(__u16)file,  (__u16)lines,
		instruction,  (__s32)python_field(walker->code_words, layout->code_first_line)
	};
	python_item_done(handle, walker, sizeof(*frame));
	return INTERP_GOES_ON;
}

/* Adds the frame that is in `words`. */
PYTHON_STEP int python_add_frame(python_handle handle)
{
	struct python_walker *walker = python_walker_of(handle);
	const struct python_layout *layout;
	__s64 instruction, length;
	__u64 code;

	if (!walker)
		return INTERP_BROKEN;
	if (!walker->frames_left)
		return INTERP_AT_MAX_DEPTH;
	walker->frames_left--;
	layout = &walker->layout;
	code = python_field(walker->words, layout->frame_code);
	if (!code || (code != walker->code &&
		      !python_read(handle, walker->code_words, layout->code_bytes, code)))
		return INTERP_BROKEN;
	walker->code = code;
	instruction = (__s64)python_field(walker->words, layout->frame_instruction);
	if (layout->minor == 10)
		return (__s32)instruction < -1 || (__s32)instruction >> 28 > 0
			       ? INTERP_BROKEN
			       : python_add_frame_item(handle, (__s32)instruction);
	instruction = (__s64)((__u64)instruction - code - layout->code_bytes) >> 1;
	length = (__s64)python_field(walker->code_words, PYTHON_OBJECT_SIZE);
	if (instruction < -1 || instruction >= length || length >> 28)
		return INTERP_BROKEN;
	/* 3.13 puts a helper's frame under __init__, and hides it by making none of it traceable.
	 */
	if ((__s32)python_field(walker->code_words, layout->code_first_traceable) >= length)
		return INTERP_GOES_ON;
	return python_add_frame_item(handle, (__s32)instruction);
}

PYTHON_STEP int python_add_place(python_handle handle, __u64 stack_addr)
{
	struct python_walker *walker = python_walker_of(handle);
	__u64 *place = walker ? python_item(handle, walker, sizeof(*place)) : 0;

	if (!place)
		return INTERP_OUT_OF_ROOM;
	*place = stack_addr << PYTHON_PLACE_SHIFT | PYTHON_PLACE;
	python_item_done(handle, walker, sizeof(*place));
	return INTERP_GOES_ON;
}

/* Adds the place of the current cframe, and moves to the one before. */
PYTHON_STEP int python_leave_cframe(python_handle handle)
{
	struct python_walker *walker = python_walker_of(handle);
	int end;

	if (!walker)
		return INTERP_BROKEN;
	if (!walker->cframe_previous)
		return INTERP_GOES_ON;
	end = python_add_place(handle, walker->cframe);
	if (end != INTERP_GOES_ON)
		return end;
	if (!python_load_cframe(handle, walker, walker->cframe_previous))
		return INTERP_BROKEN;
	/* A cframe is linked in before it is filled in, so it can point to a frame that is gone. */
	if (walker->layout.minor == 11 && python_cframe_frame(walker) != walker->frame)
		return INTERP_BROKEN;
	return INTERP_GOES_ON;
}

/*
 * Adds one frame. A call of the evaluation function runs one frame in 3.10, and later a whole run
 * of them, whose first is marked in 3.11, and follows a frame on the native stack from 3.12 on.
 */
PYTHON_STEP int python_frame_step(python_handle handle)
{
	struct python_walker *walker = python_walker_of(handle);
	const struct python_layout *layout;
	__u64 addr;
	int end;

	if (!walker)
		return INTERP_BROKEN;
	layout = &walker->layout;
	addr = walker->frame;
	if (!addr)
		return (layout->minor == 10 ? python_leave_cframe(handle) : 0) ?: INTERP_WHOLE;
	if (!python_read(handle, walker->words, layout->frame_bytes, addr))
		return INTERP_BROKEN;
	walker->frame = python_field(walker->words, layout->frame_previous);
	if (layout->frame_owner &&
	    (__u8)python_field(walker->words, layout->frame_owner) == PYTHON_OWNED_BY_C_STACK)
		return python_add_place(handle, addr);
	end = python_add_frame(handle);
	if (end != INTERP_GOES_ON || layout->frame_owner)
		return end;
	if (layout->frame_is_entry && !(__u8)python_field(walker->words, layout->frame_is_entry))
		return INTERP_GOES_ON;
	return python_leave_cframe(handle);
}

/* How many steps a walk of this depth can take. */
#define PYTHON_FRAME_STEPS(depth) (2 * (depth) + 2)

/* A hint that led to a bad walk may be a state that has been freed. */
PYTHON_INLINE void python_end(python_handle handle, struct python_walker *walker, int end)
{
	__u64 *hint =
		end == INTERP_BROKEN ? python_hint_for(handle, walker, walker->thread_pointer) : 0;

	if (hint)
		*hint = 0;
}
