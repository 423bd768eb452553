/*
 * Walks the chain of PHP's frames, in BPF and in userspace alike, and writes the items of
 * wire/php_tables.h. Each step is bounded, and trusts nothing that it reads.
 *
 * The includer first includes a host (walk/side_walk.h), and afterwards defines php_walker_of().
 * Older kernels allow 8 nested calls in BPF, and the deepest SIDE_STEP here is the seventh.
 */
#pragma once

#include "wire/php_tables.h"

#define PHP_PAGE_BYTES 4096
/* How many steps a walk of this depth can take: some frames stand for no call. */
#define PHP_FRAME_STEPS(depth) (2 * (depth) + 2)

struct php_walker {
	struct php_layout layout;
	__u32 calls_left;
	__u64 frameless_addr;
	__u64 leaf_op;	 /* as given to php_begin(), until the first frame has been read */
	__u64 frame;	 /* the next to add */
	__u64 callee;	 /* the last that had a function */
	__u64 generator; /* the next that is in `yield from`, or 0 */
	__u64 frame_words[PHP_FRAME_BYTES / 8];
	__u64 function; /* the one in `function_words`, or 0 */
	__u64 function_words[32];
	struct php_op_end op; /* where the frame stands; zeroed if that is not known */
	struct side_part part;
};

SIDE_INLINE struct php_walker *php_walker_of(side_handle handle);

/* Returns the item's offset, or minus an enum side_stack_end. */
SIDE_INLINE int php_add_word(side_handle handle, __u32 tag, __u64 addr)
{
	struct php_walker *walker = php_walker_of(handle);
	__u64 *word = walker ? side_item(handle, &walker->part, sizeof(*word)) : 0;

	if (!word)
		return -SIDE_STACK_OUT_OF_ROOM;
	*word = addr << PHP_TAG_BITS | tag;
	side_item_done(handle, &walker->part, sizeof(*word));
	return (int)(walker->part.used_bytes - sizeof(*word));
}

SIDE_INLINE int php_add_mark(side_handle handle, __u32 tag, __u64 addr)
{
	return php_add_word(handle, tag, addr) < 0 ? SIDE_STACK_OUT_OF_ROOM : SIDE_STACK_GOES_ON;
}

SIDE_INLINE int php_copy_string(side_handle handle, struct php_walker *walker, __u64 addr,
				bool keeps_end)
{
	__u64 length, end;
	__u8 last;

	if (!side_read(handle, &length, sizeof(length), addr + PHP_STRING_LENGTH))
		return php_add_word(handle, PHP_ABSENT_STRING, addr);
	if (length >> 24)
		return -SIDE_STACK_BROKEN;
	end = addr + PHP_STRING_DATA + length;
	if ((addr ^ end) >= PHP_PAGE_BYTES && !side_read(handle, &last, sizeof(last), end))
		return php_add_word(handle, PHP_ABSENT_STRING, addr);
	return side_add_text(handle, &walker->part, addr + PHP_STRING_DATA, length, keeps_end);
}

/* Adds the text in one of a function's fields, unless the part has it. Returns as above, or 0. */
SIDE_STEP int php_add_text(side_handle handle, __u32 field)
{
	struct php_walker *walker = php_walker_of(handle);
	__u64 addr, string, *seen;
	int offset;

	if (!walker)
		return -SIDE_STACK_BROKEN;
	addr = string = side_field(walker->function_words, (__u8)field);
	if (!addr)
		return 0;
	seen = side_seen_set(&walker->part, addr);
	offset = side_find_seen(seen, addr);
	if (offset)
		return offset;
	if (field == PHP_FUNCTION_CLASS &&
	    !side_read(handle, &string, sizeof(string), addr + PHP_CLASS_NAME))
		offset = php_add_word(handle, PHP_ABSENT_CLASS, addr);
	else
		offset = php_copy_string(handle, walker, string, field > PHP_FUNCTION_CLASS);
	if (offset > 0)
		side_note_seen(seen, addr, (__u16)offset);
	return offset;
}

SIDE_INLINE bool php_is_built_in(const struct php_walker *walker)
{
	return (__u8)walker->function_words[0] == PHP_TYPE_BUILT_IN;
}

/* Reads a function into `function_words`. A built-in one is shorter, and may end its page. */
SIDE_STEP int php_load_function(side_handle handle, __u64 addr)
{
	struct php_walker *walker = php_walker_of(handle);

	if (!walker)
		return false;
	if (addr != walker->function &&
	    !side_read(handle, walker->function_words, PHP_FUNCTION_BYTES_MAX, addr)) {
		const __u64 size = (walker->layout.function_handler & 127) + sizeof(__u64);

		if (!side_read(handle, walker->function_words, size, addr) ||
		    !php_is_built_in(walker))
			addr = 0;
	}
	walker->function = addr;
	return addr != 0;
}

/* Adds a call of the function in `function_words`. */
SIDE_STEP int php_add_call(side_handle handle, __u32 kind)
{
	struct php_walker *walker = php_walker_of(handle);
	int name, class_name, file;
	struct php_call *call;
	__u8 file_field;

	if (!walker)
		return SIDE_STACK_BROKEN;
	if (!walker->calls_left)
		return SIDE_STACK_AT_MAX_DEPTH;
	walker->calls_left--;
	file_field = walker->layout.function_file;
	name = php_add_text(handle, PHP_FUNCTION_NAME);
	if (name < 0)
		return -name;
	class_name = php_add_text(handle, PHP_FUNCTION_CLASS);
	if (class_name < 0)
		return -class_name;
	file = php_is_built_in(walker) ? 0 : php_add_text(handle, file_field);
	if (file < 0)
		return -file;
	call = side_item(handle, &walker->part, sizeof(*call));
	if (!call)
		return SIDE_STACK_OUT_OF_ROOM;
	*call = (struct php_call){
		.tag = PHP_CALL,
		.name = (__u16)name,
		.class_name = (__u16)class_name,
		.file = (__u16)file,
		.line = file ? walker->op.line : 0,
		.first_line = (__u32)side_field(walker->function_words, (__u8)(file_field + 8)),
		.kind = kind,
	};
	side_item_done(handle, &walker->part, sizeof(*call));
	return SIDE_STACK_GOES_ON;
}

/* Reads an instruction into `op`, if it is one of the function's. A new frame's is garbage. */
SIDE_STEP int php_load_op(side_handle handle, __u64 addr)
{
	struct php_walker *walker = php_walker_of(handle);
	__u64 offset, count;

	if (!walker)
		return false;
	offset = addr - side_field(walker->function_words, walker->layout.function_ops);
	count = (__u32)side_field(walker->function_words, walker->layout.function_op_count);
	if (offset % PHP_OP_BYTES == 0 && offset / PHP_OP_BYTES < count &&
	    side_read(handle, &walker->op, sizeof(walker->op),
		      addr + PHP_OP_BYTES - sizeof(walker->op)))
		return true;
	walker->op = (struct php_op_end){ 0 };
	return false;
}

/* From 8.4 on, some built-in functions run without a frame. Only `op` tells of such a call. */
SIDE_INLINE int php_add_frameless_call(side_handle handle, struct php_walker *walker)
{
	__u64 caller, table, function;
	int end;

	if (!walker->frameless_addr || walker->op.opcode < PHP_OP_FRAMELESS_FIRST ||
	    walker->op.opcode > PHP_OP_FRAMELESS_LAST)
		return SIDE_STACK_GOES_ON;
	caller = walker->function;
	if (!side_read(handle, &table, sizeof(table), walker->frameless_addr) ||
	    !side_read(handle, &function, sizeof(function),
		       table + sizeof(function) * walker->op.extended_value) ||
	    !php_load_function(handle, function) || !php_is_built_in(walker))
		return SIDE_STACK_BROKEN;
	end = php_add_call(handle, PHP_CALL_FRAMELESS);
	return php_load_function(handle, caller) ? end : SIDE_STACK_BROKEN;
}

/* Adds the call of the frame in `frame_words`. */
SIDE_STEP int php_add_frame(side_handle handle, __u32 kind, __u32 has_built_in_callee)
{
	struct php_walker *walker = php_walker_of(handle);
	__u64 function;
	__u8 type;

	if (!walker)
		return SIDE_STACK_BROKEN;
	function = side_field(walker->frame_words, PHP_FRAME_FUNCTION);
	if (!php_load_function(handle, function))
		return php_add_mark(handle, PHP_ABSENT_FUNCTION, function);
	type = (__u8)walker->function_words[0];
	if (type == PHP_TYPE_BUILT_IN) {
		if (side_field(walker->function_words, PHP_FUNCTION_NAME))
			return php_add_call(handle, PHP_CALL_BUILT_IN);
		/* With no name it is a fiber's first frame, or stands for a missing constructor. */
		return side_field(walker->function_words, walker->layout.function_handler)
			       ? SIDE_STACK_GOES_ON
			       : php_add_mark(handle, PHP_FIBER, 0);
	}
	if (type != PHP_TYPE_USER && type != PHP_TYPE_EVAL)
		return SIDE_STACK_BROKEN;
	if (!walker->leaf_op || !php_load_op(handle, walker->leaf_op))
		php_load_op(handle, side_field(walker->frame_words, PHP_FRAME_OP));
	/* For an extension that observes calls, PHP gives those a frame after all. */
	return (has_built_in_callee ? 0 : php_add_frameless_call(handle, walker))
		       ?: php_add_call(handle, kind);
}

/*
 * Generators that have delegated with `yield from` are not in the chain. One placeholder stands for
 * them all, and leads to the outermost. Each has as its "parent" the one that it delegated to.
 */
SIDE_INLINE int php_add_delegating(side_handle handle, struct php_walker *walker)
{
	const __u64 generator = walker->generator;
	__u64 frame;

	if (!side_read(handle, &frame, sizeof(frame), generator + walker->layout.generator_frame) ||
	    !side_read(handle, &walker->generator, sizeof(walker->generator),
		       generator + walker->layout.generator_parent))
		return SIDE_STACK_BROKEN;
	if (!frame || frame == walker->callee || !walker->generator) {
		walker->generator = 0;
		return SIDE_STACK_GOES_ON;
	}
	if (!side_read(handle, walker->frame_words, PHP_FRAME_BYTES, frame))
		return SIDE_STACK_BROKEN;
	return php_add_frame(handle, PHP_CALL_DELEGATING, true);
}

SIDE_STEP int php_frame_step(side_handle handle)
{
	struct php_walker *walker = php_walker_of(handle);
	__u64 frame, object;
	int end;

	if (!walker)
		return SIDE_STACK_BROKEN;
	if (walker->generator)
		return php_add_delegating(handle, walker);
	frame = walker->frame;
	if (!frame)
		return SIDE_STACK_WHOLE;
	if (!side_read(handle, walker->frame_words, PHP_FRAME_BYTES, frame))
		return SIDE_STACK_BROKEN;
	walker->frame = side_field(walker->frame_words, PHP_FRAME_PREVIOUS);
	if (!side_field(walker->frame_words, PHP_FRAME_FUNCTION)) {
		object = side_field(walker->frame_words, PHP_FRAME_THIS);
		if (frame == object + walker->layout.generator_placeholder)
			walker->generator = object;
		return SIDE_STACK_GOES_ON;
	}
	end = php_add_frame(handle, PHP_CALL_USER, walker->function && php_is_built_in(walker));
	walker->callee = frame;
	walker->leaf_op = 0;
	if (end || !(side_field(walker->frame_words, PHP_FRAME_INFO) & PHP_INFO_IS_ENTRY))
		return end;
	return php_add_mark(handle, PHP_ENTRY, side_field(walker->frame_words, PHP_FRAME_RESULT));
}

/* The address of the thread's executor_globals; 0 if the thread has none. */
SIDE_INLINE __u64 php_find_globals(side_handle handle, const struct php_process *process,
				   __u64 thread_pointer)
{
	const __u64 addr = side_variable(handle, &process->globals);
	__u64 block, offset;

	if (!process->is_threaded)
		return addr;
	if (!side_read(handle, &block, sizeof(block),
		       side_thread_local(handle, &process->thread_block, thread_pointer)) ||
	    !block || !side_read(handle, &offset, sizeof(offset), addr) || !offset)
		return 0;
	return block + offset;
}

/*
 * Steps follow, unless this ends the walk. The interpreter keeps its current instruction in a
 * register, and saves it only before a call. `leaf_op` is that register, or 0.
 */
SIDE_INLINE int php_begin(side_handle handle, struct php_walker *walker,
			  const struct php_process *process, __u64 thread_pointer, __u64 leaf_op,
			  __u32 max_depth)
{
	const __u64 globals = php_find_globals(handle, process, thread_pointer);

	side_begin(&walker->part);
	walker->layout = process->layout;
	walker->frameless_addr = process->frameless_addr;
	walker->calls_left = max_depth;
	walker->leaf_op = leaf_op;
	walker->callee = walker->generator = walker->function = 0;
	if (!globals)
		return SIDE_STACK_NO_FRAMES;
	if (!side_read(handle, &walker->frame, sizeof(walker->frame),
		       globals + process->layout.current_frame))
		return SIDE_STACK_BROKEN;
	return SIDE_STACK_GOES_ON;
}
