/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The start of a sample in scratch space (scratch.h): who the task is, its user registers, and its
 * kernel stack. A source calls sample_begin(), has a helper write to sample_kernel_room(), passes
 * the result to sample_note_kernel_stack(), and goes on with walk/user_stack.h.
 */
#pragma once

#include "code_marks.h"
#include "registers.h"
#include "scratch.h"
#include "target.h"
#include "walk/kernel_entry.h"

#define KERNEL_STACK_BYTES (SAMPLE_KERNEL_FRAMES_MAX * sizeof(__u64))

/* Walking the user stack of a task that is exiting can meet memory that was freed. */
static __always_inline bool task_has_user_stack(struct task_struct *task)
{
	return FIELD(task, mm) && !(FIELD(task, flags) & (PF_KTHREAD | PF_EXITING)) &&
	       !task_in_execve(task);
}

/* Two loads cost less than a helper. The kernel pads a name with zeros. */
static __always_inline void sample_copy_name(char *name, struct task_struct *task)
{
	if (OLD_KERNEL) {
		bpf_probe_read_kernel(name, SAMPLE_NAME_BYTES, task->comm);
		return;
	}
	((__u64 *)name)[0] = ((const __u64 *)task->comm)[0];
	((__u64 *)name)[1] = ((const __u64 *)task->comm)[1];
}

static __always_inline void sample_begin_empty(struct scratch *scratch, enum source_id source,
					       __u64 time_ns)
{
	scratch->state.used_bytes = scratch->state.is_urgent = 0;
	scratch->state.probes_bytes = scratch->state.far_count = 0;
	scratch->sample = (struct sample_record){
		.header = { .time_ns = time_ns, .kind = RECORD_SAMPLE, .source = source },
	};
}

/* Starts a sample that says only who the task is. */
static __always_inline void sample_identify(struct scratch *scratch, struct task_struct *task,
					    enum source_id source, __u64 time_ns)
{
	struct sample_record *sample = &scratch->sample;

	sample_begin_empty(scratch, source, time_ns);
	sample->start_time_ns = LEADER_FIELD(task, start_time);
	sample->cgroup_id = task_cgroup_id(task);
	sample->pid = task_pid(task);
	sample->tid = task_tid(task);
	sample->inner_pid = task_inner_pid(task);
	sample->uid = FIELD_OR_ZERO(FIELD(task, real_cred), euid.val);
	sample->exec_count = FIELD(task, self_exec_id);
	sample->thread_pointer = task_thread_pointer(task);
	sample_copy_name(sample->thread_name, task);
	sample_copy_name(sample->process_name, FIELD(task, group_leader));
}

static __always_inline void sample_begin(struct scratch *scratch, struct task_struct *task,
					 enum source_id source, __u64 time_ns)
{
	struct sample_record *sample = &scratch->sample;

	sample_identify(scratch, task, source, time_ns);
	if (task_has_user_stack(task))
		sample_read_regs(sample, task);
	/* The kernel's workers within a process, such as io_uring's, have no stack pointer. */
	if (!sample->regs.r[ARCH_REG_SP])
		sample->flags |= SAMPLE_NO_USER_STACK;
	else
		scratch->state.is_urgent = has_new_code(task);
}

/* For a sample that interrupted kernel code, whose stack pointer was `kernel_sp`. */
static __always_inline void sample_drop_half_saved_regs(struct sample_record *sample,
							struct task_struct *task, __u64 kernel_sp)
{
#ifdef ARCH_X86_64
	const struct saved_regs *saved = task_saved_regs(task);

	if (!settings.has_event || sample->flags & SAMPLE_NO_USER_STACK)
		return;
	if (x86_is_entering_kernel(kernel_sp, address_of(saved), sizeof(*saved)))
		sample->flags |= SAMPLE_NO_USER_STACK | SAMPLE_REGS_HALF_SAVED;
#endif
}

/* Where a helper may write KERNEL_STACK_BYTES of kernel frames, as the sample's first part. */
static __always_inline void *sample_kernel_room(struct scratch *scratch)
{
	return scratch->tail + sizeof(struct part_header);
}

/* Takes that helper's result. */
static __always_inline void sample_note_kernel_stack(struct scratch *scratch, long size)
{
	scratch->sample.flags |= SAMPLE_IN_KERNEL;
	if (size <= 0 || size >= (long)KERNEL_STACK_BYTES)
		scratch->sample.flags |= SAMPLE_KERNEL_STACK_CUT;
	if (size > 0) {
		*(struct part_header *)scratch->tail =
			(struct part_header){ PART_KERNEL_FRAMES, size };
		scratch->state.used_bytes = sizeof(struct part_header) + size;
	}
}
