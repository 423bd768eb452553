/*
 * The state of a walk of Perl's contexts, and how it copies names. Include it through walk.h.
 *
 * Functions that add an item return its offset, 0 if there is none to add, or minus an enum
 * side_stack_end.
 */
#pragma once

#include "wire/perl_tables.h"

#define PERL_PATH_BYTES 4096
#define PERL_FILE_GLOB_PREFIX_BYTES 2

struct perl_walker {
	struct perl_process process;
	__u64 cop;	/* the statement of the next frame */
	__u64 contexts; /* of the current stack info */
	__u64 next_info;
	__s32 call;	 /* the index of the next context to add, or -1 */
	__u32 info_type; /* 0 before the first */
	__u32 frames_left;
	__u32 is_at_leaf;
	__u64 context[PERL_CONTEXT_BYTES / 8];
	__u64 code[(PERL_CODE_BYTES + 7) / 8];
	__u64 words[PERL_COP_BYTES / 8];
	char path[PERL_PATH_BYTES];
	struct side_part part;
};

SIDE_INLINE struct perl_walker *perl_walker_of(side_handle handle);
/* The length of a C string, at most PERL_PATH_BYTES - 1, or a negative number. May use `path`. */
SIDE_INLINE long perl_string_length(side_handle handle, struct perl_walker *walker, __u64 addr);

/* 0 if it cannot be read. */
SIDE_INLINE __u64 perl_word(side_handle handle, __u64 addr)
{
	__u64 word;

	return side_read(handle, &word, sizeof(word), addr) ? word : 0;
}

/* The body of a value of that type, or 0. Its head is left in `words`. */
SIDE_INLINE __u64 perl_body(side_handle handle, struct perl_walker *walker, __u64 addr, __u8 type)
{
	if (!side_read(handle, walker->words, PERL_AT_SV_ARRAY + 8, addr) ||
	    (__u8)side_field(walker->words, PERL_AT_SV_FLAGS) != type)
		return 0;
	return walker->words[0];
}

/* Adds a hash key, which is how Perl holds names. One with a prefix to skip is a path. */
SIDE_STEP int perl_add_key(side_handle handle, __u64 addr, __u32 skipped_bytes)
{
	struct perl_walker *walker = perl_walker_of(handle);
	__u32 length;
	__u64 *seen;
	int offset;

	if (!walker || !addr)
		return -SIDE_STACK_BROKEN;
	seen = side_seen_set(&walker->part, addr);
	offset = side_find_seen(seen, addr);
	if (offset)
		return offset;
	if (!side_read(handle, &length, sizeof(length), addr + PERL_AT_KEY_LENGTH) ||
	    length >> 24 || length < skipped_bytes)
		return -SIDE_STACK_BROKEN;
	offset = side_add_text(handle, &walker->part, addr + PERL_AT_KEY_TEXT + skipped_bytes,
			       length - skipped_bytes, skipped_bytes);
	if (offset > 0)
		side_note_seen(seen, addr, (__u16)offset);
	return offset;
}

SIDE_STEP int perl_add_path(side_handle handle, __u64 addr)
{
	struct perl_walker *walker = perl_walker_of(handle);
	__u64 *seen;
	long length;
	int offset;

	if (!walker || !addr)
		return 0;
	seen = side_seen_set(&walker->part, addr);
	offset = side_find_seen(seen, addr);
	if (offset)
		return offset;
	length = perl_string_length(handle, walker, addr);
	if (length < 0)
		return 0;
	offset = side_add_text(handle, &walker->part, addr, (__u64)length, true);
	if (offset > 0)
		side_note_seen(seen, addr, (__u16)offset);
	return offset;
}

/* Adds the name of a package. One that has been deleted may have none. */
SIDE_STEP int perl_add_package(side_handle handle, __u64 stash)
{
	struct perl_walker *walker = perl_walker_of(handle);
	__u64 body, aux, key;

	if (!walker || !stash)
		return 0;
	body = perl_body(handle, walker, stash, PERL_TYPE_HASH);
	if (!body)
		return -SIDE_STACK_BROKEN;
	if (!(side_field(walker->words, PERL_AT_SV_FLAGS) & PERL_HASH_HAS_AUX))
		return 0;
	aux = body + walker->process.layout.hash_aux;
	if (!walker->process.layout.hash_aux)
		aux = side_field(walker->words, PERL_AT_SV_ARRAY) +
		      (perl_word(handle, body + PERL_AT_HASH_MAX) + 1) * 8;
	if (!side_read(handle, walker->words, PERL_AT_AUX_NAME_COUNT + 4, aux))
		return -SIDE_STACK_BROKEN;
	key = walker->words[0];
	if (key && (__u32)side_field(walker->words, PERL_AT_AUX_NAME_COUNT))
		key = perl_word(handle, key);
	return key ? perl_add_key(handle, key, 0) : 0;
}

/* Reads a COP into `words`. False if that is no COP, or no longer one. */
SIDE_INLINE bool perl_load_cop(side_handle handle, struct perl_walker *walker, __u64 addr)
{
	__u64 type;

	if (!side_read(handle, walker->words, PERL_COP_BYTES, addr))
		return false;
	type = side_field(walker->words, PERL_AT_OP_TYPE) & PERL_OP_TYPE_MASK;
	return type - walker->process.layout.statement_op <= 1;
}

/* Adds the sub whose body is in `code`. */
SIDE_STEP int perl_add_sub(side_handle handle)
{
	struct perl_walker *walker = perl_walker_of(handle);
	__u64 flags, key, stash, body;
	int name, package, file;
	__u32 first_line = 0;
	struct perl_sub *sub;

	if (!walker)
		return -SIDE_STACK_BROKEN;
	flags = side_field(walker->code, PERL_AT_CODE_FLAGS);
	key = side_field(walker->code, PERL_AT_CODE_GLOB);
	stash = side_field(walker->code, PERL_AT_CODE_STASH);
	if (!(flags & PERL_CODE_HAS_KEY)) {
		body = perl_body(handle, walker, key, PERL_TYPE_GLOB);
		if (!body || !side_read(handle, walker->words, PERL_AT_GLOB_STASH + 8, body))
			return -SIDE_STACK_BROKEN;
		key = side_field(walker->words, PERL_AT_GLOB_NAME);
		stash = side_field(walker->words, PERL_AT_GLOB_STASH);
	}
	name = perl_add_key(handle, key, 0);
	if (name < 0)
		return name;
	package = perl_add_package(handle, stash);
	if (package < 0)
		return package;
	file = perl_add_path(handle, side_field(walker->code, PERL_AT_CODE_FILE));
	if (file < 0)
		return file;
	if (flags & PERL_CODE_IS_ANONYMOUS &&
	    perl_load_cop(handle, walker, side_field(walker->code, PERL_AT_CODE_START)))
		first_line = (__u32)side_field(walker->words, PERL_AT_COP_LINE);
	sub = side_item(handle, &walker->part, sizeof(*sub));
	if (!sub)
		return -SIDE_STACK_OUT_OF_ROOM;
	*sub = (struct perl_sub){
		.tag = PERL_ITEM_SUB,
		.name = (__u16)name,
		.package = (__u16)package,
		.file = (__u16)file,
		.first_line = first_line,
		.is_lexical = (__u32)flags & PERL_CODE_IS_LEXICAL,
	};
	side_item_done(handle, &walker->part, sizeof(*sub));
	return (int)(walker->part.used_bytes - sizeof(*sub));
}

/* Adds the file of the COP in `words`. */
SIDE_INLINE int perl_add_cop_file(side_handle handle, struct perl_walker *walker)
{
	const __u64 file = side_field(walker->words, PERL_AT_COP_FILE);
	__u64 body;

	if (walker->process.root != PERL_ROOT_GLOBALS)
		return perl_add_path(handle, file);
	body = perl_body(handle, walker, file, PERL_TYPE_GLOB);
	return body ? perl_add_key(handle, perl_word(handle, body + PERL_AT_GLOB_NAME),
				   PERL_FILE_GLOB_PREFIX_BYTES)
		    : 0;
}
