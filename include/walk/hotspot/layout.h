/*
 * What the step over HotSpot's frames is told of one JVM, and what it notes of each frame.
 *
 * Userspace makes the layout from the JVM's description of itself (runtime/hotspot/vm_structs.h).
 * A note holds an address and a cookie. The JVM frees methods and code and uses their memory again,
 * so a name that is read later counts only if the cookie still fits.
 */
#pragma once

#include "walk/code_claim.h"

#define HOTSPOT_HEAPS_MAX 4
#define HOTSPOT_HEADER_BYTES_MAX 512	  /* of a compiled method */
#define HOTSPOT_CONST_METHOD_BYTES_MAX 64 /* before the bytecodes */

/* A member of one of the JVM's structs. Several have been both pointers and offsets. */
struct hotspot_field {
	__u16 offset, bytes;
};

/* A part of the code cache. Its map has a byte for each segment, which leads to the blob's start.
 */
struct hotspot_heap {
	__u64 start, end, segment_map;
};

struct hotspot_layout {
	__u64 identity;
	__u64 jvm_start, jvm_end;   /* libjvm.so */
	__u64 code_start, code_end; /* the code cache */
	__u64 interpreter_start, interpreter_end;
	__u64 call_stub_return; /* where a Java method returns to if C++ called it */
	__u64 symbol_mask;	/* the bits of a Symbol's first word that never change */
	struct hotspot_heap heaps[HOTSPOT_HEAPS_MAX];

	/* Of a CodeBlob, and from `verified_entry` on of an nmethod: a compiled method. */
	struct hotspot_field name, size, header_size, code_begin, frame_size, frame_complete;
	struct hotspot_field verified_entry, deopt_handler, deopt_mh_handler, orig_pc, compile_id;

	struct hotspot_field const_method;		       /* of a Method */
	struct hotspot_field constants, code_size, name_index; /* of a ConstMethod */
	struct hotspot_field pool_holder;		       /* of a ConstantPool */
	struct hotspot_field class_name;		       /* of a Klass */

	__u16 block_bytes, nmethod_bytes, const_method_bytes, pool_bytes; /* of the headers */
	__u8 segment_shift;
	__u8 bcp_slot;	    /* words from an interpreted frame's FP down to its bytecode pointer */
	__u8 sender_sp_reg; /* has the caller's stack pointer as the interpreter enters a method */
};

enum hotspot_frame_kind {
	HOTSPOT_FRAME_UNKNOWN,
	HOTSPOT_FRAME_INTERPRETED, /* the address is a Method's, and the position a bytecode's */
	HOTSPOT_FRAME_COMPILED,	   /* an nmethod's, and an offset in its code */
	HOTSPOT_FRAME_STUB,	   /* the address is that of a name */
	HOTSPOT_FRAME_INTERPRETER, /* the interpreter, between two methods */
	HOTSPOT_FRAME_CALL_STUB,   /* C++ calls Java */
	HOTSPOT_FRAME_UNMOUNTED,   /* a virtual thread's callers, which lie in the Java heap */
};

/* The position of compiled code that builds or removes its frame, and so runs no inlined call. */
#define HOTSPOT_NO_POSITION 0xffffffffU

enum hotspot_note {
	HOTSPOT_NOTE_ADDRESS,
	HOTSPOT_NOTE_COOKIE,
	HOTSPOT_NOTE_KIND, /* and in the upper half, the position */
};

UNWIND_INLINE void hotspot_note(struct frame_note *note, enum hotspot_frame_kind kind, __u64 addr,
				__u64 cookie, __u32 position)
{
	note->words[HOTSPOT_NOTE_ADDRESS] = addr;
	note->words[HOTSPOT_NOTE_COOKIE] = cookie;
	note->words[HOTSPOT_NOTE_KIND] = kind | (__u64)position << 32;
}

UNWIND_INLINE bool hotspot_in_code_cache(const struct hotspot_layout *layout, __u64 addr)
{
	return addr - layout->code_start < layout->code_end - layout->code_start;
}

UNWIND_INLINE bool hotspot_in_interpreter(const struct hotspot_layout *layout, __u64 addr)
{
	return addr - layout->interpreter_start <
	       layout->interpreter_end - layout->interpreter_start;
}

UNWIND_INLINE bool hotspot_in_jvm(const struct hotspot_layout *layout, __u64 addr)
{
	return addr - layout->jvm_start < layout->jvm_end - layout->jvm_start;
}
