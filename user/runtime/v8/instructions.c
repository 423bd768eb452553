#include "runtime/v8/instructions.h"

#include "unwind/arm64/instruction.h"
#include "unwind/x86/instruction.h"
#include "wire/arch.h"

#define INSTRUCTIONS_MAX 512
#define BRANCHES_MAX 32
#define CALL_BYTES_MAX 8

enum effect {
	GOES_ON,
	BRANCHES, /* to `distance` from its end, or goes on */
	JUMPS,
	JUMPS_ANYWHERE, /* a tail call, or a switch */
	STOPS,
	CALLS,
	NEEDS_FRAME,
	NEEDS_NO_FRAME,
};

#ifdef ARCH_X86_64

static enum effect effect_of_move(const struct x86_instruction *move)
{
	const uint8_t to = move->opcode == 0x8b ? move->reg : move->rm;
	const uint8_t from = move->opcode == 0x8b ? move->rm : move->reg;

	if (to == X86_RBP)
		return from == X86_RSP ? NEEDS_NO_FRAME : NEEDS_FRAME;
	return to == X86_RSP && from == X86_RBP ? NEEDS_FRAME : GOES_ON;
}

static enum effect read_effect(struct cursor *code, int64_t *distance)
{
	struct x86_instruction read;

	if (!x86_instruction_read(code, &read))
		return STOPS;
	*distance = read.immediate;
	switch (read.opcode) {
	case 0x55: /* push */
		return read.opcode_reg == X86_RBP ? NEEDS_NO_FRAME : GOES_ON;
	case 0x5d: /* pop */
		return read.opcode_reg == X86_RBP ? NEEDS_FRAME : GOES_ON;
	case 0x89:
	case 0x8b:
		return effect_of_move(&read);
	case 0xc9: /* leave */
		return NEEDS_FRAME;
	case 0xc2: /* ret */
	case 0xc3:
		return NEEDS_NO_FRAME;
	case 0xe8:
		return CALLS;
	case 0xe9:
	case 0xeb:
		return JUMPS;
	case 0x70 ... 0x7f:
	case X86_TWO_BYTE + 0x80 ... X86_TWO_BYTE + 0x8f:
		return BRANCHES;
	case 0xff:
		return read.reg % 8 == 2 ? CALLS : read.reg % 8 == 4 ? JUMPS_ANYWHERE : GOES_ON;
	case 0xcc: /* int3 */
		return STOPS;
	default:
		return GOES_ON;
	}
}

#else

#define ARM64_FP 29
#define ADD_TO_SP_INTO_FP 0x910003fdU /* with any constant */
#define ADD_CONSTANT_MASK 0x003ffc00U
#define RET 0xd65f03c0U

static enum effect read_effect(struct cursor *code, int64_t *distance)
{
	const uint32_t word = cursor_u32(code);
	const enum arm64_flow flow = arm64_flow_of(word, distance);
	struct arm64_access access;

	*distance -= (int64_t)sizeof(word);
	if (code->failed || flow == ARM64_STOP)
		return STOPS;
	if (word == RET || (word & ~ADD_CONSTANT_MASK) == ADD_TO_SP_INTO_FP)
		return NEEDS_NO_FRAME;
	if (arm64_access_of(word, &access) && access.is_load) {
		for (size_t i = 0; i < access.reg_count; i++) {
			if (access.regs[i] == ARM64_FP)
				return NEEDS_FRAME;
		}
	}
	if (flow == ARM64_RETURN || flow == ARM64_COMPUTED_JUMP)
		return JUMPS_ANYWHERE;
	return flow == ARM64_CALL     ? CALLS
	       : flow == ARM64_BRANCH ? BRANCHES
	       : flow == ARM64_JUMP   ? JUMPS
				      : GOES_ON;
}

#endif

bool v8_has_frame_at(struct cursor code)
{
	size_t branches[BRANCHES_MAX], branch_count = 0;
	bool may_leave = false;

	for (int i = 0; i < INSTRUCTIONS_MAX; i++) {
		int64_t distance = 0;
		const enum effect effect = read_effect(&code, &distance);
		const size_t target = code.pos + (size_t)distance;

		if (effect == CALLS || effect == NEEDS_FRAME || effect == NEEDS_NO_FRAME)
			return effect != NEEDS_NO_FRAME;
		if (effect == JUMPS && target >= code.size)
			return false;
		if (effect == BRANCHES && target < code.size && branch_count < BRANCHES_MAX)
			branches[branch_count++] = target;
		may_leave |= effect == JUMPS_ANYWHERE;
		if (effect == JUMPS) {
			code.pos = target;
		} else if (effect == JUMPS_ANYWHERE || effect == STOPS) {
			if (!branch_count)
				break;
			code.failed = false;
			code.pos = branches[--branch_count];
		}
	}
	return !may_leave;
}

bool v8_next_branch(struct cursor *code, size_t *target)
{
	while (cursor_left(code)) {
		const size_t start = code->pos;
		int64_t distance = 0;
		const enum effect effect = read_effect(code, &distance);

		*target = code->pos + (size_t)distance;
		if ((effect == BRANCHES || effect == JUMPS) && *target < code->size)
			return true;
		/* Tables of data lie among the instructions. */
		code->pos = MAX(code->pos, start + 1);
	}
	return false;
}

bool v8_follows_call(struct cursor code)
{
	for (size_t bytes = 2; !code.failed && bytes <= MIN(code.pos, CALL_BYTES_MAX); bytes++) {
		struct cursor call = cursor_at(code, code.pos - bytes);
		int64_t distance = 0;

		if (read_effect(&call, &distance) == CALLS && call.pos == code.pos)
			return true;
	}
	return false;
}
