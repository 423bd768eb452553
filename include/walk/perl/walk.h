/*
 * Walks Perl's contexts, in BPF and in userspace alike, and writes the items of wire/perl_tables.h.
 * Each step is bounded, and trusts nothing that it reads.
 *
 * The includer first includes a host (walk/side_walk.h), and afterwards defines the two functions
 * that walker.h declares.
 */
#pragma once

#include "walk/perl/walker.h"

/* How many steps a walk of this depth can take: a stack info or an eval block is no frame. */
#define PERL_FRAME_STEPS(depth) (4 * (depth) + 4)

/* glibc's thread on x86-64 points to blocks of keys. Each key has a count and then its value. */
#define PERL_GLIBC_KEY_BLOCKS 0x510
#define PERL_GLIBC_KEYS_PER_BLOCK 32
#define PERL_GLIBC_KEY_BYTES 16

SIDE_STEP int perl_add_entry(side_handle handle, __u32 tag)
{
	struct perl_walker *walker = perl_walker_of(handle);
	struct perl_frame *item = walker ? side_item(handle, &walker->part, sizeof(*item)) : 0;

	if (!item)
		return SIDE_STACK_OUT_OF_ROOM;
	*item = (struct perl_frame){ .tag = (__u16)tag };
	side_item_done(handle, &walker->part, sizeof(*item));
	return SIDE_STACK_GOES_ON;
}

/* Adds a frame that stands at the walker's statement. */
SIDE_STEP int perl_add_frame(side_handle handle, __u32 tag, __u32 sub)
{
	struct perl_walker *walker = perl_walker_of(handle);
	struct perl_frame *item;
	__u32 line = 0;
	int file = 0;

	if (!walker)
		return SIDE_STACK_BROKEN;
	if (!walker->frames_left)
		return SIDE_STACK_AT_MAX_DEPTH;
	walker->frames_left--;
	walker->is_at_leaf = false;
	/* The compiler's own statement, and one that has been optimised away, have no type. */
	if (side_read(handle, walker->words, PERL_COP_BYTES, walker->cop)) {
		line = (__u32)side_field(walker->words, PERL_AT_COP_LINE);
		file = perl_add_cop_file(handle, walker);
	}
	if (file < 0)
		return -file;
	item = side_item(handle, &walker->part, sizeof(*item));
	if (!item)
		return SIDE_STACK_OUT_OF_ROOM;
	*item = (struct perl_frame){
		.tag = (__u16)tag, .sub = (__u16)sub, .file = (__u16)file, .line = line
	};
	side_item_done(handle, &walker->part, sizeof(*item));
	return SIDE_STACK_GOES_ON;
}

SIDE_INLINE __u64 perl_context_addr(const struct perl_walker *walker, __s32 index)
{
	return walker->contexts + (__u64)(__u32)index * PERL_CONTEXT_BYTES;
}

/* Until a sub starts its first statement, the current one is its caller's. */
SIDE_INLINE bool perl_is_at_caller(side_handle handle, const struct perl_walker *walker, __u64 code)
{
	if (walker->cop != side_field(walker->context, PERL_AT_CONTEXT_CALLER_COP))
		return false;
	return walker->call < 0 || perl_word(handle, perl_context_addr(walker, walker->call) +
							     PERL_AT_CONTEXT_CODE) != code;
}

/* Adds the call of the sub or format in `context`. */
SIDE_STEP int perl_add_call(side_handle handle, __u32 code_type)
{
	struct perl_walker *walker = perl_walker_of(handle);
	__u64 code, body, *seen;
	int sub;

	if (!walker)
		return SIDE_STACK_BROKEN;
	code = side_field(walker->context, PERL_AT_CONTEXT_CODE);
	seen = side_seen_set(&walker->part, code);
	sub = side_find_seen(seen, code);
	if (sub)
		return perl_add_frame(handle, PERL_ITEM_CALL, (__u32)sub);
	body = perl_body(handle, walker, code, (__u8)code_type);
	/* A context is linked just before it is filled, and a sub's depth rises after that. */
	if (!body || !side_read(handle, walker->code, PERL_CODE_BYTES, body) ||
	    !(__u32)side_field(walker->code, PERL_AT_CODE_DEPTH))
		return walker->is_at_leaf ? SIDE_STACK_GOES_ON : SIDE_STACK_BROKEN;
	if (walker->is_at_leaf && perl_is_at_caller(handle, walker, code))
		walker->cop = 0;
	sub = perl_add_sub(handle);
	if (sub < 0)
		return -sub;
	side_note_seen(seen, code, (__u16)sub);
	return perl_add_frame(handle, PERL_ITEM_CALL, (__u32)sub);
}

SIDE_INLINE bool perl_is_call(__u8 type)
{
	type &= PERL_CONTEXT_TYPE_MASK;
	return type >= PERL_CONTEXT_SUB && type <= PERL_CONTEXT_EVAL;
}

/* Whether a context is a call that has statements of its own. */
SIDE_INLINE bool perl_is_frame(__u8 type)
{
	const __u8 kind = type & PERL_CONTEXT_TYPE_MASK;

	return perl_is_call(type) && !(kind == PERL_CONTEXT_SUB && type & PERL_SUB_IS_FAKE) &&
	       !(kind == PERL_CONTEXT_EVAL && type & (PERL_EVAL_IS_BLOCK | PERL_EVAL_IS_TRY));
}

SIDE_INLINE int perl_add_context(side_handle handle, struct perl_walker *walker)
{
	const __s32 index = walker->call;
	__u8 type, kind;
	int end;

	if (!side_read(handle, walker->context, PERL_CONTEXT_BYTES,
		       perl_context_addr(walker, index)))
		return SIDE_STACK_BROKEN;
	type = (__u8)walker->context[0];
	kind = type & PERL_CONTEXT_TYPE_MASK;
	walker->call = (__s32)side_field(walker->context, PERL_AT_CONTEXT_PREVIOUS_CALL);
	if (walker->call >= index || !perl_is_call(type))
		return SIDE_STACK_BROKEN;
	if (!perl_is_frame(type))
		return SIDE_STACK_GOES_ON;
	if (kind != PERL_CONTEXT_EVAL)
		end = perl_add_call(handle,
				    kind == PERL_CONTEXT_SUB ? PERL_TYPE_CODE : PERL_TYPE_FORMAT);
	else if (side_field(walker->context, PERL_AT_CONTEXT_REQUIRED_NAME))
		end = perl_add_frame(handle, PERL_ITEM_REQUIRE, 0);
	else
		end = perl_add_frame(handle, PERL_ITEM_EVAL, 0);
	walker->cop = side_field(walker->context, PERL_AT_CONTEXT_CALLER_COP);
	if (end || side_field(walker->context, PERL_AT_CONTEXT_RETURN_OP) ||
	    (kind == PERL_CONTEXT_SUB && type & PERL_SUB_IS_MULTICALL))
		return end;
	return perl_add_entry(handle, PERL_ITEM_CALLED_FROM_C);
}

/* Moves on to `next_info`. */
SIDE_STEP int perl_load_info(side_handle handle)
{
	struct perl_walker *walker = perl_walker_of(handle);
	__s32 top;

	if (!walker || !side_read(handle, walker->words, PERL_INFO_BYTES, walker->next_info))
		return SIDE_STACK_BROKEN;
	walker->contexts = side_field(walker->words, PERL_AT_INFO_CONTEXTS);
	walker->next_info = side_field(walker->words, PERL_AT_INFO_PREVIOUS);
	walker->call = (__s32)side_field(walker->words, PERL_AT_INFO_TOP_CALL);
	walker->info_type = (__u32)side_field(walker->words, PERL_AT_INFO_TYPE);
	top = (__s32)side_field(walker->words, PERL_AT_INFO_TOP);
	if (top < walker->call)
		return SIDE_STACK_BROKEN;
	/* A call that returns is unlinked and freed before its caller's statement is restored. */
	if (top > walker->call &&
	    side_read(handle, walker->context, PERL_AT_CONTEXT_CALLER_COP + 8,
		      perl_context_addr(walker, top)) &&
	    perl_is_frame((__u8)walker->context[0]))
		walker->cop = side_field(walker->context, PERL_AT_CONTEXT_CALLER_COP);
	return SIDE_STACK_GOES_ON;
}

SIDE_STEP int perl_frame_step(side_handle handle)
{
	struct perl_walker *walker = perl_walker_of(handle);

	if (!walker)
		return SIDE_STACK_BROKEN;
	if (walker->call >= 0)
		return perl_add_context(handle, walker);
	if (!walker->next_info)
		return perl_add_frame(handle, PERL_ITEM_MAIN, 0) ?: SIDE_STACK_WHOLE;
	if ((walker->info_type == PERL_INFO_SORT || walker->info_type == PERL_INFO_MULTICALL) &&
	    perl_add_entry(handle, PERL_ITEM_CALLED_REPEATEDLY))
		return SIDE_STACK_OUT_OF_ROOM;
	return perl_load_info(handle);
}

/* The interpreter that the thread has under the key at `key_addr`, or 0. */
SIDE_INLINE __u64 perl_interpreter_by_key(side_handle handle, __u64 key_addr, __u64 thread_pointer)
{
	__u64 block;
	__u32 key;

	if (!side_read(handle, &key, sizeof(key), key_addr))
		return 0;
	block = perl_word(handle, thread_pointer + PERL_GLIBC_KEY_BLOCKS +
					  (__u64)key / PERL_GLIBC_KEYS_PER_BLOCK * 8);
	return perl_word(handle,
			 block + (__u64)key % PERL_GLIBC_KEYS_PER_BLOCK * PERL_GLIBC_KEY_BYTES + 8);
}

/* Sets `cop` and `next_info`. */
SIDE_STEP int perl_find_root(side_handle handle, __u64 thread_pointer, __u32 is_first_thread)
{
	struct perl_walker *walker = perl_walker_of(handle);
	const struct perl_process *process;
	__u64 addr, interpreter = 0;

	if (!walker)
		return SIDE_STACK_BROKEN;
	process = &walker->process;
	addr = side_variable(handle, &process->variable);
	if (process->root == PERL_ROOT_GLOBALS) {
		walker->cop = perl_word(handle, side_variable(handle, &process->cop));
		walker->next_info = perl_word(handle, addr);
		return walker->next_info ? SIDE_STACK_GOES_ON : SIDE_STACK_NO_FRAMES;
	}
	if (process->root == PERL_ROOT_KEY)
		interpreter = perl_interpreter_by_key(handle, addr, thread_pointer);
	else if (is_first_thread)
		interpreter = perl_word(handle, addr);
	if (!interpreter ||
	    !side_read(handle, walker->words, 24, interpreter + process->layout.interpreter_cop))
		return SIDE_STACK_NO_FRAMES;
	walker->cop = walker->words[0];
	walker->next_info = walker->words[2];
	/* This holds only if the interpreter has the layout that is expected. */
	return walker->words[1] && perl_word(handle, walker->next_info) == walker->words[1]
		       ? SIDE_STACK_GOES_ON
		       : SIDE_STACK_BROKEN;
}

/* Steps follow, unless this ends the walk. */
SIDE_INLINE int perl_begin(side_handle handle, struct perl_walker *walker,
			   const struct perl_process *process, const struct sample_record *sample,
			   __u32 max_depth)
{
	side_begin(&walker->part);
	walker->process = *process;
	walker->frames_left = max_depth;
	walker->is_at_leaf = true;
	walker->call = -1;
	walker->info_type = 0;
	return perl_find_root(handle, sample->thread_pointer, sample->tid == sample->pid);
}
