/*
 * The search for how to step over a frame of .NET code, and for which method it runs.
 *
 * CoreCLR indexes all of its code for its own stack walks, and keeps Windows' unwind information
 * for each method, also on Linux. code_map.h follows that index from an address to a function, and
 * unwind_info.h reduces the function's information to a `struct dotnet_frame`, which step.h
 * applies. BPF and userspace run this same code. Nothing that it reads is trusted.
 *
 * The includer defines the type `dotnet_memory`, DOTNET_STAGE for the functions that BPF's verifier
 * should check only once, and dotnet_read(). BPF has room for stages three deep.
 */
#pragma once

#include "walk/dotnet/structures.h"
#include "walk/unwind_state.h"

#define DOTNET_MAP_CHUNK_WORDS 16
#define DOTNET_UNWIND_SLOTS_MAX 32
#define DOTNET_EPILOGUE_BYTES 16
#define DOTNET_COOKIE_NAME_BYTES 64

/* One search. It is too large for BPF's stack. */
struct dotnet_search {
	dotnet_memory memory;
	struct dotnet_layout layout;
	/*
	 * Not less one: the compiler keeps a return address within its function, and the runtime
	 * handles a fault as if the instruction, which may be a method's first, had been returned
	 * to.
	 */
	__u64 ip;
	__u64 is_interrupted; /* else `ip` is a return address */

	struct clr_fragment fragment;
	struct clr_section section;
	struct clr_code_heap heap;
	__u64 map_index; /* of the nibble map's word to look at next */
	__u32 map_chunk[DOTNET_MAP_CHUNK_WORDS];
	__u64 base; /* that the functions' addresses count from */
	__u64 functions_addr;
	__u32 low, high; /* the functions that may still hold the address */
	struct clr_function function;

	struct clr_unwind_header header;
	__u16 slots[DOTNET_UNWIND_SLOTS_MAX + 2]; /* with room for a last code's missing operand */
	__u8 code[DOTNET_EPILOGUE_BYTES];
	__u64 next;   /* index into `slots` or `code` */
	__s64 offset; /* from the frame's base register to the part undone so far */
	__s64 saved_at[DOTNET_SAVED_COUNT]; /* likewise, for the registers in `saved_mask` */
	__u64 saved_mask;

	__u8 name[DOTNET_COOKIE_NAME_BYTES];
	struct dotnet_frame frame; /* the result */
};

enum dotnet_progress {
	DOTNET_GOES_ON,
	DOTNET_FOUND,
	DOTNET_ABSENT,
	DOTNET_BROKEN, /* memory could not be read, or makes no sense */
};

UNWIND_INLINE bool dotnet_read(struct dotnet_search *search, void *data, __u64 size, __u64 addr);

#define DOTNET_READ(search, object, addr) dotnet_read(search, &(object), sizeof(object), addr)

/* Runs a stage until it has a result, which is DOTNET_BROKEN after `limit` rounds. */
#define DOTNET_REPEAT(stage, search, limit)                                                        \
	({                                                                                         \
		int progress_ = DOTNET_GOES_ON;                                                    \
                                                                                                   \
		DOTNET_LOOP                                                                        \
		for (int round_ = 0; progress_ == DOTNET_GOES_ON && round_ < (limit); round_++)    \
			progress_ = stage(search);                                                 \
		progress_ ?: DOTNET_BROKEN;                                                        \
	})

#ifdef __bpf__
#define DOTNET_LOOP _Pragma("nounroll")
#else
#define DOTNET_LOOP
#endif
