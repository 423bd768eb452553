/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Undoes what uprobes have done to a thread, as its sample shows it. The return addresses that
 * uretprobes have replaced are sent as PART_RETURN_PROBES (include/walk/return_probes.h).
 */
#pragma once

#include "fields.h"
#include "loop.h"
#include "scratch.h"
#include "walk/return_probes.h"

/* The kernel runs a probed instruction in a slot of its own, which no unwind table covers. */
#define UPROBE_INSTRUCTION_BYTES_MAX 16

struct probe_loop {
	struct return_instance *next;
	__u32 slot;
};

static long return_probe_add(__u32 index, struct probe_loop *loop)
{
	struct scratch *scratch = scratch_at(loop->slot);
	struct return_probe *call = scratch ? scratch_room(scratch, sizeof(*call)) : NULL;
	struct return_instance *instance = loop->next;

	if (!call || !instance)
		return 1;
	call->return_addr = BPF_CORE_READ(instance, orig_ret_vaddr);
	call->caller_sp = BPF_CORE_READ(instance, stack);
	if (ARCH_LINK_REG == RULE_NO_REG)
		call->caller_sp += scratch->sample.flags & SAMPLE_32_BIT ? 4 : 8;
	scratch_commit(scratch, sizeof(*call));
	loop->next = BPF_CORE_READ(instance, next);
	return 0;
}
DEFINE_LOOP(return_probe_add, struct probe_loop, RETURN_PROBES_MAX, LOOP_BATCH_SMALL);

/* A function that is verified on its own cannot take the kernel's pointers but as numbers. */
__noinline int uprobes_undo(__u32 slot, __u64 state_addr, __u64 trampoline_addr)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	struct uprobe_task *state = (struct uprobe_task *)state_addr;
	struct probe_loop loop = { BPF_CORE_READ(state, return_instances), slot };
	struct scratch *scratch = scratch_at(slot);
	struct return_probes *probes;
	__u64 offset;

	if (!scratch)
		return 0;
	offset = scratch->sample.regs.r[ARCH_REG_IP] - BPF_CORE_READ(state, xol_vaddr);
	if (offset < UPROBE_INSTRUCTION_BYTES_MAX && BPF_CORE_READ(state, active_uprobe))
		scratch->sample.regs.r[ARCH_REG_IP] = BPF_CORE_READ(state, vaddr) + offset;
	offset = scratch->sample.regs.r[ARCH_REG_IP] - trampoline_addr;
	if (!loop.next && offset > RETURN_TRAMPOLINE_RETURN)
		return 0;
	scratch_begin_part(scratch);
	scratch->state.probes_offset = scratch->state.used_bytes;
	probes = scratch_room(scratch, sizeof(*probes));
	if (probes)
		probes->trampoline_addr = trampoline_addr;
	scratch_commit(scratch, sizeof(*probes));
	LOOP(return_probe_add, slot, RETURN_PROBES_MAX, &loop);
	scratch->state.probes_bytes = scratch_end_part(scratch, PART_RETURN_PROBES);
	return 0;
}

/* Call it once the sample has its registers and its kernel frames. */
static __always_inline void sample_undo_uprobes(struct task_struct *task, __u32 slot)
{
	if (bpf_core_field_exists(task->utask) && FIELD(task, utask))
		uprobes_undo(slot, (__u64)BPF_CORE_READ(task, utask),
			     BPF_CORE_READ(task, mm, uprobes_state.xol_area, vaddr));
}

/* The start of the sample's PART_RETURN_PROBES, or NULL. */
static __always_inline const struct return_probes *sample_return_probes(struct scratch *scratch)
{
	return scratch->state.probes_bytes ? scratch_room_at(scratch, scratch->state.probes_offset,
							     sizeof(struct return_probes))
					   : NULL;
}

/* Its `index`th call, or NULL. */
static __always_inline const struct return_probe *sample_return_probe(struct scratch *scratch,
								      __u32 index)
{
	const __u32 offset = sizeof(struct return_probes) + index * sizeof(struct return_probe);

	return offset < scratch->state.probes_bytes
		       ? scratch_room_at(scratch, scratch->state.probes_offset + offset,
					 sizeof(struct return_probe))
		       : NULL;
}
