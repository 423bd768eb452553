#include "unwind/arm64/instruction.h"

/* The field of `count` bits that starts at bit `low`. */
static int64_t signed_field(uint32_t word, unsigned int low, unsigned int count)
{
	return (int32_t)(word << (32 - low - count)) >> (32 - count);
}

enum arm64_flow arm64_flow_of(uint32_t word, int64_t *distance)
{
	static const struct {
		uint32_t mask, bits;
		enum arm64_flow flow;
		uint8_t distance_low, distance_bits;
	} forms[] = {
		{ 0xfc000000, 0x14000000, ARM64_JUMP, 0, 26 },	       /* b */
		{ 0xff000000, 0x54000000, ARM64_BRANCH, 5, 19 },       /* b.cond */
		{ 0x7e000000, 0x34000000, ARM64_BRANCH, 5, 19 },       /* cbz, cbnz */
		{ 0x7e000000, 0x36000000, ARM64_BRANCH, 5, 14 },       /* tbz, tbnz */
		{ 0xfc000000, 0x94000000, ARM64_CALL, 0, 0 },	       /* bl */
		{ 0xfefff000, 0xd63f0000, ARM64_CALL, 0, 0 },	       /* blr, blraa */
		{ 0xffbfffff, 0xd61f03c0, ARM64_RETURN, 0, 0 },	       /* ret, br x30 */
		{ 0xfffffbff, 0xd65f0bff, ARM64_RETURN, 0, 0 },	       /* retaa, retab */
		{ 0xffffffdf, 0xd61f0200, ARM64_RETURN, 0, 0 },	       /* br x16, br x17 */
		{ 0xfebff000, 0xd61f0000, ARM64_COMPUTED_JUMP, 0, 0 }, /* br, braa, ret xN */
		{ 0xffe0001f, 0xd4200000, ARM64_STOP, 0, 0 },	       /* brk */
		{ 0xffff0000, 0x00000000, ARM64_STOP, 0, 0 },	       /* udf */
	};

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		if ((word & forms[i].mask) != forms[i].bits)
			continue;
		if (forms[i].distance_bits)
			*distance = 4 * signed_field(word, forms[i].distance_low,
						     forms[i].distance_bits);
		return forms[i].flow;
	}
	return ARM64_NEXT;
}

/* In two bits of each form with a signed offset. The other values leave the base alone. */
enum indexing {
	POST_INDEX = 1,
	PRE_INDEX = 3,
};

static void set_offset(struct arm64_access *access, uint32_t indexing, int64_t offset)
{
	access->offset = indexing == POST_INDEX ? 0 : offset;
	access->base_change = indexing == POST_INDEX || indexing == PRE_INDEX ? offset : 0;
}

bool arm64_access_of(uint32_t word, struct arm64_access *access)
{
	const bool is_vector = word >> 26 & 1;
	const uint32_t size = word >> 30;

	*access = (struct arm64_access){ .base = word >> 5 & 31,
					 .regs = { word & 31, word >> 10 & 31 },
					 .is_load = word >> 22 & 1 };
	if ((word & 0x3a000000) == 0x28000000) { /* ldp, stp */
		access->reg_count = !is_vector && size == 2 ? 2 : 0;
		set_offset(access, word >> 23 & 3,
			   signed_field(word, 15, 7) * (4 << (is_vector ? size : size / 2)));
		return true;
	}
	access->reg_count = (word & 0xc4800000) == 0xc0000000;
	if ((word & 0x3b200000) == 0x38000000) /* ldur, stur; ldr and str that change the base */
		set_offset(access, word >> 10 & 3, signed_field(word, 12, 9));
	else if ((word & 0x3b000000) == 0x39000000) /* ldr, str */
		access->offset = (word >> 10 & 0xfff) << size;
	else
		return false;
	return true;
}
