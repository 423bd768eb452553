#include "capture/plain/sample.h"

#include <asm/perf_regs.h>

#include "base/macros.h"

#ifdef ARCH_X86_64
/* By DWARF number. */
static const uint8_t perf_regs[ARCH_REG_COUNT] = {
	PERF_REG_X86_AX,  PERF_REG_X86_DX,  PERF_REG_X86_CX,  PERF_REG_X86_BX,	PERF_REG_X86_SI,
	PERF_REG_X86_DI,  PERF_REG_X86_BP,  PERF_REG_X86_SP,  PERF_REG_X86_R8,	PERF_REG_X86_R9,
	PERF_REG_X86_R10, PERF_REG_X86_R11, PERF_REG_X86_R12, PERF_REG_X86_R13, PERF_REG_X86_R14,
	PERF_REG_X86_R15, PERF_REG_X86_IP,
};

static unsigned int perf_reg_of(unsigned int reg)
{
	return perf_regs[reg];
}
#else
static unsigned int perf_reg_of(unsigned int reg)
{
	return reg;
}
#endif

static uint64_t regs_mask(void)
{
	uint64_t mask = 0;

	for (unsigned int reg = 0; reg < ARCH_REG_COUNT; reg++)
		mask |= 1ULL << perf_reg_of(reg);
	return mask;
}

void plain_sample_describe(const struct sample_form *form, struct perf_event_attr *attr)
{
	attr->sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
			    PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	if (form->has_period)
		attr->sample_type |= PERF_SAMPLE_PERIOD;
	attr->exclude_callchain_kernel = !form->has_kernel;
	if (form->has_cgroup)
		attr->sample_type |= PERF_SAMPLE_CGROUP;
	attr->sample_regs_user = regs_mask();
	attr->sample_stack_user = form->stack_bytes;
}

/* Adds the entries of one context, if that is the next in the chain. Returns how many. */
static size_t add_frames(struct sample_record *sample, struct cursor *chain, uint64_t context,
			 enum part_tag tag)
{
	uint64_t frames[SAMPLE_KERNEL_FRAMES_MAX];
	struct cursor next = *chain;
	size_t count = 0;

	if (cursor_u64(&next) != context)
		return 0;
	for (*chain = next; cursor_left(&next); *chain = next) {
		const uint64_t entry = cursor_u64(&next);

		if (entry >= (uint64_t)PERF_CONTEXT_MAX)
			break;
		if (count < ARRAY_SIZE(frames))
			frames[count++] = entry;
	}
	sample_add_part(sample, tag, frames, count * sizeof(*frames));
	return count;
}

/*
 * Returns whether the task may have a user stack: the chain goes on with a user part only if the
 * task has memory, which one that is exiting has not.
 */
static bool add_chain(struct sample_record *sample, struct cursor *body)
{
	const uint64_t count = cursor_u64(body);
	struct cursor chain = cursor_take(body, MIN(count, UINT16_MAX) * sizeof(uint64_t));
	const size_t in_kernel =
		add_frames(sample, &chain, (uint64_t)PERF_CONTEXT_KERNEL, PART_KERNEL_FRAMES);
	const size_t in_user =
		add_frames(sample, &chain, (uint64_t)PERF_CONTEXT_USER, PART_FRAME_CHAIN);

	if (!(sample->flags & SAMPLE_IN_KERNEL))
		return true;
	if (!in_kernel || in_kernel == SAMPLE_KERNEL_FRAMES_MAX)
		sample->flags |= SAMPLE_KERNEL_STACK_CUT;
	return in_user || sample->flags & SAMPLE_KERNEL_STACK_CUT;
}

/* They come in the order of perf's numbers. A kernel thread has none. */
static void read_regs(struct sample_record *sample, struct cursor *body)
{
	const uint64_t abi = cursor_u64(body), mask = regs_mask();
	uint64_t values[ARCH_REG_COUNT];

	if (abi == PERF_SAMPLE_REGS_ABI_NONE)
		return;
	cursor_read(body, values, sizeof(values));
	for (unsigned int reg = 0; reg < ARCH_REG_COUNT; reg++)
		sample->regs.r[reg] =
			values[__builtin_popcountll(mask & ((1ULL << perf_reg_of(reg)) - 1))];
	if (abi != PERF_SAMPLE_REGS_ABI_32)
		return;
	sample->flags |= SAMPLE_32_BIT;
#ifdef ARCH_ARM64
	sample->regs.r[ARCH_REG_FP] = sample->regs.r[ARM32_REG_FP];
#endif
}

/* The copy has a fixed room, and is followed by how much of that could be read. */
static void add_stack(struct sample_record *sample, struct cursor *body)
{
	const uint64_t room = cursor_u64(body);
	const void *bytes = cursor_bytes(body, room);
	const uint64_t filled = room ? cursor_u64(body) : 0;

	if (body->failed || filled > room || sample->flags & SAMPLE_NO_USER_STACK)
		return;
	sample->stack_addr = sample->regs.r[ARCH_REG_SP];
	if (filled == room)
		sample->flags |= SAMPLE_COPY_CUT;
	if (filled)
		sample_add_part(sample, PART_STACK, bytes, ALIGN_DOWN(filled, 8));
}

bool plain_sample_convert(const struct sample_form *form, struct perf_event_header header,
			  struct cursor body, struct sample_record *sample)
{
	const bool is_in_user =
		(header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;
	struct sample_head head;
	bool has_memory;

	cursor_read(&body, &head, sizeof(head));
	/* A task that has been reaped has the IDs -1. */
	*sample = (struct sample_record){
		.header = { .time_ns = head.time_ns, .bytes = sizeof(*sample) },
		.pid = head.pid == UINT32_MAX ? 0 : head.pid,
		.tid = head.tid == UINT32_MAX ? 0 : head.tid,
		.flags = SAMPLE_BY_PERF | (is_in_user || !form->has_kernel ? 0 : SAMPLE_IN_KERNEL),
	};
	if (form->has_period)
		sample->weight = cursor_u64(&body);
	has_memory = add_chain(sample, &body);
	read_regs(sample, &body);
	/* The kernel's workers within a process, such as io_uring's, have no stack pointer. */
	if (!has_memory || !sample->regs.r[ARCH_REG_SP])
		sample->flags |= SAMPLE_NO_USER_STACK;
	add_stack(sample, &body);
	if (form->has_cgroup)
		sample->cgroup_id = cursor_u64(&body);
	return !body.failed;
}
