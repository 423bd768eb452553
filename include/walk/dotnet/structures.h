/*
 * The structures by which CoreCLR finds its own code, and what kprof makes of them.
 *
 * Those named clr_ are the runtime's, as far as they are read, and are the same in .NET 8 to 10 on
 * x86-64 (vm/codeman.h). user/runtime/dotnet/versions.c compares them with what a runtime says of
 * itself, and has the offsets that differ.
 */
#pragma once

#include "walk/code_claim.h"

struct dotnet_layout {
	__u64 identity;
	__u64 start, end; /* of the runtime's own file */
	__u64 code_map_addr;
	__u64 write_barrier_addr;	  /* of its page; 0 until a sample has shown it */
	__u32 module_precompiled;	  /* from a Module to its ReadyToRunInfo */
	__u32 precompiled_functions;	  /* in that: the address of its functions */
	__u32 precompiled_function_count; /* and how many there are */
	__u32 dynamic_method_name;	  /* in a DynamicMethodDesc */
};

/* RangeSectionFragment: the part of a section that lies in one chunk of the address space. */
struct clr_fragment {
	__u64 next, start, end, section;
};

enum clr_section_flags {
	CLR_SECTION_COLLECTIBLE = 1, /* its code can be freed */
	CLR_SECTION_CODE_HEAP = 2,
	CLR_SECTION_STUBS = 4,
};

/* RangeSection: a heap of compiled methods, a block of stubs, or a ReadyToRun image. */
struct clr_section {
	__u64 start, end;
	__u32 flags, unused;
	__u64 manager, module, heap;
};

/* HeapList */
struct clr_code_heap {
	__u64 next, allocator, start, end, map_base, map;
};

/* RealCodeHeader. The word before a compiled method points to it. */
struct clr_code_header {
	__u64 debug_info, exception_info, gc_info, method;
	__u32 function_count;
	__u32 first_start; /* the functions lie here: the method's body, and then its funclets */
};

/* MethodDesc */
struct clr_method {
	__u16 token_low; /* and flags above it */
	__u8 chunk_distance, entry_flags;
	__u16 slot, flags;
};

#define CLR_METHOD_KIND_MASK 7
#define CLR_METHOD_KIND_DYNAMIC 7 /* it has a name, and no token */
#define CLR_TOKEN_PART_BITS 12
#define CLR_TOKEN_PART_MASK ((1U << CLR_TOKEN_PART_BITS) - 1)

/* RUNTIME_FUNCTION */
struct clr_function {
	__u32 start, end, unwind_info;
};

/* UNWIND_INFO. Its slots follow. */
struct clr_unwind_header {
	__u8 version_and_flags, prologue_bytes, slot_count, frame_reg_and_offset;
};

enum dotnet_code {
	DOTNET_CODE_UNKNOWN,
	DOTNET_CODE_COMPILED,	 /* by the JIT compiler, at any tier */
	DOTNET_CODE_PRECOMPILED, /* ReadyToRun */
	DOTNET_CODE_STUB,	 /* a few instructions on the way from a call to its method */
	DOTNET_CODE_WRITE_BARRIER,
};

enum dotnet_frame_flags {
	DOTNET_FRAME_COLLECTIBLE = 1, /* other code may take its address later */
	DOTNET_FRAME_FUNCLET = 2,     /* a catch, filter or finally block of compiled code */
	DOTNET_FRAME_FROM_FP = 4,
	DOTNET_FRAME_READ_LATE = 8, /* by userspace, and so after the sample */
};

#define DOTNET_SAVED_COUNT 6 /* the registers of arch_saved_reg() */

/* What holds for one address of code. */
struct dotnet_frame {
	__u64 method;  /* a MethodDesc, or for precompiled code the address of its clr_function */
	__u64 section; /* its address */
	__s64 cfa_offset; /* from the stack pointer or the frame pointer */
	__u32 cookie;	  /* of a collectible method: dotnet_method_cookie() */
	__u32 unused;
	__u8 code, flags;		/* enum dotnet_code, enum dotnet_frame_flags */
	__u8 saved[DOTNET_SAVED_COUNT]; /* in words below the CFA; 0 if it is unchanged */
};

/* The words of a struct frame_note. */
enum dotnet_note {
	DOTNET_NOTE_METHOD,
	DOTNET_NOTE_SECTION,
	DOTNET_NOTE_KIND, /* the frame's `code`, then a byte of `flags`, and in the high half
			     `cookie` */
};

UNWIND_INLINE enum dotnet_code dotnet_note_code(const struct frame_note *note)
{
	return (enum dotnet_code)(note->words[DOTNET_NOTE_KIND] & 0xff);
}

UNWIND_INLINE __u32 dotnet_note_cookie(const struct frame_note *note)
{
	return (__u32)(note->words[DOTNET_NOTE_KIND] >> 32);
}

UNWIND_INLINE bool dotnet_note_has(const struct frame_note *note, enum dotnet_frame_flags flag)
{
	return note->words[DOTNET_NOTE_KIND] >> 8 & flag;
}
