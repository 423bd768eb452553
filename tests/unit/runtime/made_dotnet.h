/*
 * A made-up CoreCLR: the structures that kprof reads, laid out in 64 KiB by the offsets that the
 * runtimes' own descriptors give. It uses none of kprof's definitions.
 *
 * It has one assembly, Shop.dll, and a heap for compiled code. Unit tests and the fuzzer read it
 * as a process's memory, and tests/workloads/dotnet/made_clr.c runs its code.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MADE_CLR_ADDR 0x10000 /* low, so that a fuzzer's mutations find pointers */
#define MADE_CLR_BYTES 0x10000
#define MADE_CLR_HEAP_ADDR 0x1c000

/* Rows of the metadata. */
enum made_clr_method {
	MADE_TOTAL = 1, /* Shop.Cart.Total */
	MADE_ADD,	/* Shop.Cart.Add */
	MADE_PRICE,	/* Shop.Cart.Line.Price */
	MADE_MAIN,	/* Program.Main */
};

struct made_clr_options {
	unsigned int major;
	bool is_flat;	     /* the image lies as in its file */
	bool is_emitted;     /* the module has metadata, but no image */
	bool is_wide;	     /* the metadata has indexes of 4 bytes */
	bool is_collectible; /* the heap is */
};

/* A method's body or a funclet: its instructions, and the slots of its unwind information. */
struct made_clr_function {
	const char *code;
	size_t code_bytes; /* with no `code`, so many zeros */
	uint16_t slots[12];
	uint8_t slot_count, frame_reg_and_offset;
};

#define MADE_CODE(text) .code = (text), .code_bytes = sizeof(text) - 1
#define MADE_SLOTS(...)                                                                            \
	.slots = { __VA_ARGS__ }, .slot_count = sizeof((uint16_t[]){ __VA_ARGS__ }) / 2
#define MADE_SLOT(end, op, info) ((end) | (op) << 8 | (info) << 12)

struct made_clr {
	struct made_clr_options options;
	unsigned char *bytes; /* at MADE_CLR_ADDR, whose first word points to the tree of code */
	uint64_t data_end, image_end, heap_end; /* of what is used of each */
	uint64_t tree_slot, module, metadata, nibble_map, functions, function_count, buckets;
};

/* `bytes` are MADE_CLR_BYTES of zeros. */
void made_clr_start(struct made_clr *clr, void *bytes, struct made_clr_options options);

void made_clr_put(struct made_clr *clr, uint64_t addr, uint64_t value, size_t size);

/* These two give a MethodDesc. */
uint64_t made_clr_method(struct made_clr *clr, enum made_clr_method row);
uint64_t made_clr_dynamic_method(struct made_clr *clr, const char *name);

/* These give the address of the first function, which the others follow at once. */
uint64_t made_clr_compile(struct made_clr *clr, uint64_t method,
			  const struct made_clr_function *functions, size_t count);
uint64_t made_clr_precompile(struct made_clr *clr, uint64_t method,
			     const struct made_clr_function *functions, size_t count);
uint64_t made_clr_stub(struct made_clr *clr, const struct made_clr_function *stub);
