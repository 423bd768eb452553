/*
 * Walks a thread's Ruby frames, in BPF and in userspace alike. Each step is bounded, and trusts
 * nothing that it reads. Include a host of walk/side_walk.h first.
 *
 * A thread-local variable points to the execution context of the thread's current fiber. Its
 * control frames are an array, which ends with the outermost. Each frame has an instruction
 * sequence, unless it is a C method's, and an environment. That holds the frame's flags, and leads
 * to the method that the code was written in. Compiled code keeps all of these too.
 */
#pragma once

#include "walk/ruby/objects.h"

/* Words of an execution context. */
enum {
	RUBY_CONTEXT_STACK,
	RUBY_CONTEXT_STACK_WORDS,
	RUBY_CONTEXT_FRAME,
	RUBY_CONTEXT_TAG, /* the innermost setjmp() */
	RUBY_CONTEXT_THREAD = 6,
	RUBY_CONTEXT_WORDS
};

/* Words of a control frame, an environment, a method entry and its definition. */
enum {
	RUBY_FRAME_PC = 0,
	RUBY_FRAME_SEQUENCE = 2,
	RUBY_FRAME_ENV = 4,
	RUBY_ENV_METHOD = 0,
	RUBY_ENV_PARENT = 1,
	RUBY_ENV_FLAGS = 2, /* to which a frame points */
	RUBY_METHOD_DEFINITION = 2,
	RUBY_METHOD_OWNER = 4,
	RUBY_DEFINITION_FUNCTION = 1,
	RUBY_DEFINITION_ID = 4,
	RUBY_DEFINITION_WORDS = 5,
};

/* Offsets in the body of an instruction sequence. The last two count from `body_lines`. */
enum {
	RUBY_BODY_TYPE = 0,
	RUBY_BODY_LENGTH = 4,
	RUBY_BODY_INSTRUCTIONS = 8,
	RUBY_BODY_PATH = 64,
	RUBY_BODY_LABEL = 80,
	RUBY_BODY_FIRST_LINE = 88,
	RUBY_LINES_COUNT = 16,
	RUBY_LINES_INDEX = 24,
};

#define RUBY_MAGIC(flags) ((flags)&0x7fff0001)
#define RUBY_MAGIC_TOP 0x44440001
#define RUBY_MAGIC_C_METHOD 0x55550001
#define RUBY_MAGIC_C_BLOCK 0x66660001
#define RUBY_MAGIC_HANDLER 0x78880001
#define RUBY_MAGIC_DUMMY 0x79990001
#define RUBY_FLAG_OUTERMOST_ENV 0x02
#define RUBY_FLAG_FINISH 0x20

/* The types of sequence from `rescue`, by way of `ensure`, to an evaluated string. */
#define RUBY_TYPE_IS_INNER(type) ((__u32)(type)-4 < 3)

#define RUBY_THREAD_VM 32
#define RUBY_HEAP_COLLECTS 0x20

#define RUBY_NESTED_BLOCKS_MAX 32
#define RUBY_LINE_ENTRY_BYTES 12

/*
 * How many entries of a line table start at or before a position; 0 if that cannot be read. The
 * index has the first 54 answers in 7 bits each. Then come blocks of 512 positions: a count of the
 * earlier entries, 9 bits of count for each further word of the block, and a bit for each position.
 */
SIDE_INLINE __u64 ruby_line_rank(side_handle handle, struct ruby_walker *walker, __u64 index_addr,
				 __u64 position)
{
	__u64 word, bit;

	if (position < 54)
		return ruby_word(handle, index_addr + position / 9 * 8) >> position % 9 * 7 & 0x7f;
	position -= 54;
	if (!side_read(handle, walker->words, 80, index_addr + 48 + position / 512 * 80))
		return 0;
	word = position / 64 % 8;
	bit = position % 64;
	return (__u32)walker->words[0] + (word ? walker->words[1] >> (word - 1) * 9 & 0x1ff : 0) +
	       (__u64)__builtin_popcountll(walker->words[2 + word] << (63 - bit));
}

/* For the sequence in `body`. Compiled code sets its frame's `pc` only before it needs it. */
SIDE_STEP int ruby_find_line(side_handle handle, __u64 pc)
{
	struct ruby_walker *walker = ruby_walker_of(handle);
	__u64 position, rank;
	__u32 count;
	__u8 lines;
	int line;

	if (!walker)
		return 0;
	lines = walker->process.layout.body_lines & 0x78;
	position = (pc - side_field(walker->body, RUBY_BODY_INSTRUCTIONS)) / 8;
	if (position > (__u32)side_field(walker->body, RUBY_BODY_LENGTH))
		return (int)side_field(walker->body, RUBY_BODY_FIRST_LINE) >>
		       (walker->process.layout.version == 31); /* there it is a tagged integer */
	count = (__u32)side_field(walker->body, lines + RUBY_LINES_COUNT);
	/* The program counter has already left the instruction. */
	rank = count <= 1 ? count
			  : ruby_line_rank(handle, walker,
					   side_field(walker->body, lines + RUBY_LINES_INDEX),
					   position - !!position);
	return rank && rank <= count &&
			       side_read(handle, &line, sizeof(line),
					 side_field(walker->body, lines) +
						 (rank - 1) * RUBY_LINE_ENTRY_BYTES)
		       ? line
		       : 0;
}

SIDE_INLINE bool ruby_load_env(side_handle handle, struct ruby_walker *walker, __u64 addr)
{
	return side_read(handle, walker->env, sizeof(walker->env), addr - 8ULL * RUBY_ENV_FLAGS);
}

/* Loads the method that the code of `env` was written in. 1; 0 if there is none; or as a text. */
SIDE_STEP int ruby_load_method(side_handle handle)
{
	struct ruby_walker *walker = ruby_walker_of(handle);
	__u64 flags;

	if (!walker)
		return -SIDE_STACK_BROKEN;
	for (int i = 0; !(walker->env[RUBY_ENV_FLAGS] & RUBY_FLAG_OUTERMOST_ENV); i++) {
		if (i == RUBY_NESTED_BLOCKS_MAX)
			return 0;
		if (!ruby_load_env(handle, walker, walker->env[RUBY_ENV_PARENT] & ~3ULL))
			return -SIDE_STACK_BROKEN;
	}
	if (!walker->env[RUBY_ENV_METHOD])
		return 0;
	flags = ruby_load(handle, walker, walker->env[RUBY_ENV_METHOD]);
	/* A method that has set $~ or $_ has those in its place. */
	if (RUBY_KIND(flags) == RUBY_KIND_SPECIAL_VARIABLES && walker->object[1])
		flags = ruby_load(handle, walker, walker->object[1]);
	return flags ? RUBY_KIND(flags) == RUBY_KIND_METHOD : -SIDE_STACK_BROKEN;
}

SIDE_STEP int ruby_load_body(side_handle handle, __u64 sequence)
{
	struct ruby_walker *walker = ruby_walker_of(handle);

	return walker && RUBY_KIND(ruby_load(handle, walker, sequence)) == RUBY_KIND_SEQUENCE &&
	       side_read(handle, walker->body, RUBY_BODY_BYTES, walker->object[2]);
}

/* Adds the label of the sequence in `body`, which it may replace. */
SIDE_INLINE int ruby_add_label(side_handle handle, struct ruby_walker *walker)
{
	for (int i = 0; i < RUBY_NESTED_BLOCKS_MAX && walker->process.layout.body_parent &&
			RUBY_TYPE_IS_INNER(side_field(walker->body, RUBY_BODY_TYPE));
	     i++) {
		if (!ruby_load_body(handle,
				    side_field(walker->body, walker->process.layout.body_parent)))
			return -SIDE_STACK_BROKEN;
	}
	return ruby_add_string(handle, side_field(walker->body, RUBY_BODY_LABEL), false);
}

/* The next two fill in `item`, except for its owner, and return an enum side_stack_end. */

SIDE_STEP int ruby_name_sequence(side_handle handle, __u64 sequence, __u64 pc)
{
	struct ruby_walker *walker = ruby_walker_of(handle);
	int name, file, line;

	if (!walker || !ruby_load_body(handle, sequence))
		return SIDE_STACK_BROKEN;
	file = ruby_add_string(handle, side_field(walker->body, RUBY_BODY_PATH), true);
	if (file < 0)
		return -file;
	line = ruby_find_line(handle, pc);
	name = ruby_add_label(handle, walker);
	if (name < 0)
		return -name;
	walker->item = (struct ruby_frame){ RUBY_FRAME, (__u16)name, 0, (__u16)file,
					    line > 0 ? (__u64)line : 0 };
	return SIDE_STACK_GOES_ON;
}

SIDE_STEP int ruby_name_c_method(side_handle handle)
{
	struct ruby_walker *walker = ruby_walker_of(handle);
	int name;

	if (!walker || ruby_load_method(handle) <= 0 ||
	    !side_read(handle, walker->body, 8ULL * RUBY_DEFINITION_WORDS,
		       walker->object[RUBY_METHOD_DEFINITION]))
		return SIDE_STACK_BROKEN;
	name = ruby_add_id(handle, walker, walker->body[RUBY_DEFINITION_ID]);
	walker->item = (struct ruby_frame){ RUBY_FRAME, (__u16)name, 0, 0,
					    walker->body[RUBY_DEFINITION_FUNCTION] };
	return name < 0 ? -name : SIDE_STACK_GOES_ON;
}

/* Fills in `item` likewise. `object` is a sequence, or with `is_c_method` the method's entry. */
SIDE_STEP int ruby_name_frame(side_handle handle, __u64 object, __u64 pc, __u32 is_c_method)
{
	struct ruby_walker *walker = ruby_walker_of(handle);
	__u64 index = (pc ^ object) * 0x9e3779b97f4a7c15ULL >> 58;
	struct ruby_known_frame *known;
	int end;

	SIDE_OPAQUE(index);
	if (!walker || index >= RUBY_KNOWN_FRAMES)
		return SIDE_STACK_BROKEN;
	known = &walker->known[index];
	if (walker->used_known >> index & 1 && known->pc == pc && known->object == object) {
		walker->item = known->item;
		return SIDE_STACK_GOES_ON;
	}
	end = is_c_method ? ruby_name_c_method(handle) : ruby_name_sequence(handle, object, pc);
	if (end)
		return end;
	*known = (struct ruby_known_frame){ pc, object, walker->item };
	walker->used_known |= 1ULL << index;
	return SIDE_STACK_GOES_ON;
}

/* Adds `item`, with the owner of the method that `env` leads to. */
SIDE_STEP int ruby_add_frame(side_handle handle, __u32 name_flags)
{
	struct ruby_walker *walker = ruby_walker_of(handle);
	struct ruby_frame *frame;
	int owner;

	if (!walker)
		return SIDE_STACK_BROKEN;
	owner = walker->process.layout.singleton_flag ? ruby_load_method(handle) : 0;
	if (owner > 0)
		owner = ruby_add_owner(handle, walker->object[RUBY_METHOD_OWNER]);
	if (owner < 0)
		return -owner;
	frame = side_item(handle, &walker->part, sizeof(*frame));
	if (!frame)
		return SIDE_STACK_OUT_OF_ROOM;
	*frame = walker->item;
	frame->name |= (__u16)name_flags;
	frame->owner = owner ? (__u16)owner : RUBY_NO_OWNER;
	side_item_done(handle, &walker->part, sizeof(*frame));
	return SIDE_STACK_GOES_ON;
}

/* The words of the next control frame, or NULL. */
SIDE_INLINE const __u64 *ruby_take_frame(side_handle handle, struct ruby_walker *walker)
{
	const __u64 addr = walker->frame, frame_bytes = walker->process.layout.frame_bytes;
	__u64 offset = addr - walker->window_addr, size = walker->frames_end - addr;

	if (offset + frame_bytes > walker->window_bytes) {
		size = size < RUBY_WINDOW_BYTES ? size : RUBY_WINDOW_BYTES;
		SIDE_OPAQUE(size);
		if (size > RUBY_WINDOW_BYTES || !side_read(handle, walker->window, size, addr))
			return 0;
		walker->window_addr = addr;
		walker->window_bytes = size;
		offset = 0;
	}
	walker->frame += frame_bytes;
	SIDE_OPAQUE(offset);
	return walker->window + offset % RUBY_WINDOW_BYTES / 8;
}

/* Adds one frame, unless it is one that Ruby's own backtraces leave out. */
SIDE_STEP int ruby_frame_step(side_handle handle)
{
	struct ruby_walker *walker = ruby_walker_of(handle);
	__u64 flags, magic;
	const __u64 *frame;
	int end;

	if (!walker)
		return SIDE_STACK_BROKEN;
	if (walker->frame >= walker->frames_end)
		return walker->frame == walker->frames_end ? SIDE_STACK_WHOLE : SIDE_STACK_BROKEN;
	frame = ruby_take_frame(handle, walker);
	if (!frame || !ruby_load_env(handle, walker, frame[RUBY_FRAME_ENV]))
		return SIDE_STACK_BROKEN;
	flags = walker->env[RUBY_ENV_FLAGS];
	magic = RUBY_MAGIC(flags);
	/* A C extension is loaded under a top frame that runs no instruction. */
	if (magic == RUBY_MAGIC_DUMMY || magic == RUBY_MAGIC_C_BLOCK ||
	    (magic == RUBY_MAGIC_TOP && !frame[RUBY_FRAME_PC]))
		return SIDE_STACK_GOES_ON;
	if (!walker->frames_left)
		return SIDE_STACK_AT_MAX_DEPTH;
	walker->frames_left--;
	if (magic == RUBY_MAGIC_C_METHOD)
		return ruby_name_frame(handle, walker->env[RUBY_ENV_METHOD], 0, true)
			       ?: ruby_add_frame(handle, 0);
	end = ruby_name_frame(handle, frame[RUBY_FRAME_SEQUENCE], frame[RUBY_FRAME_PC], false);
	return end
		       ?: ruby_add_frame(
				  handle,
				  (flags & RUBY_FLAG_FINISH ? RUBY_ENDS_RUN : 0) |
					  (magic == RUBY_MAGIC_HANDLER ? RUBY_IS_HANDLER : 0));
}

SIDE_INLINE bool ruby_is_collecting(side_handle handle, const struct ruby_collector *collector,
				    __u64 thread)
{
	__u64 heap;

	if (!collector->vm_heap)
		return false;
	heap = ruby_word(handle, ruby_word(handle, thread + RUBY_THREAD_VM) + collector->vm_heap);
	return ruby_word(handle, heap + collector->heap_flags) & RUBY_HEAP_COLLECTS &&
	       !ruby_word(handle, thread + collector->thread_blocking);
}

/* Finds the thread's frames, once the walker has its `process`. */
SIDE_STEP int ruby_begin(side_handle handle, __u64 thread_pointer, __u32 max_depth)
{
	struct ruby_walker *walker = ruby_walker_of(handle);
	struct ruby_context *item;
	const __u64 *context;
	__u64 addr;

	if (!walker)
		return SIDE_STACK_BROKEN;
	side_begin(&walker->part);
	walker->window_addr = walker->window_bytes = walker->used_known = 0;
	walker->frames_left = max_depth;
	addr = side_thread_local(handle, &walker->process.context, thread_pointer);
	addr = addr ? ruby_word(handle, addr) : 0;
	if (!addr)
		return SIDE_STACK_NO_FRAMES;
	context = walker->words;
	if (!side_read(handle, walker->words, 8ULL * RUBY_CONTEXT_WORDS, addr))
		return SIDE_STACK_BROKEN;
	walker->frame = context[RUBY_CONTEXT_FRAME];
	walker->frames_end = context[RUBY_CONTEXT_STACK] + 8 * context[RUBY_CONTEXT_STACK_WORDS];
	if (!context[RUBY_CONTEXT_STACK] || walker->frame < context[RUBY_CONTEXT_STACK])
		return SIDE_STACK_NO_FRAMES;
	item = side_item(handle, &walker->part, sizeof(*item));
	if (!item)
		return SIDE_STACK_OUT_OF_ROOM;
	*item = (struct ruby_context){ RUBY_CONTEXT,
				       ruby_is_collecting(handle, &walker->process.collector,
							  context[RUBY_CONTEXT_THREAD]),
				       context[RUBY_CONTEXT_THREAD], context[RUBY_CONTEXT_TAG] };
	side_item_done(handle, &walker->part, sizeof(*item));
	return SIDE_STACK_GOES_ON;
}

/* How many steps a walk of this depth can take. */
#define RUBY_FRAME_STEPS(depth) (3 * (depth) + 4)
