/* Reads as much of an arm64 instruction as finding a frame needs. */
#pragma once

#include "base/macros.h"

enum arm64_flow {
	ARM64_NEXT,
	ARM64_CALL,
	ARM64_BRANCH, /* to `distance`, or to the next */
	ARM64_JUMP,
	ARM64_RETURN, /* or a jump through x16 or x17, as a PLT entry or a tail call has */
	ARM64_COMPUTED_JUMP,
	ARM64_STOP,
};

/* `distance` is in bytes from the instruction, and set only for a branch or a jump. */
enum arm64_flow arm64_flow_of(uint32_t word, int64_t *distance);

/* A load or store at a constant offset from a register, where 31 is the stack pointer. */
struct arm64_access {
	uint8_t base;
	uint8_t regs[2], reg_count; /* none, unless it moves whole general registers */
	bool is_load;
	int64_t offset;	     /* of the first register's word */
	int64_t base_change; /* what it adds to `base` */
};

/* False for any other instruction. */
bool arm64_access_of(uint32_t word, struct arm64_access *access);
