/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Reads a waker's kernel stack, to tell a thread from an interrupt that happened to land on it.
 *
 * The preempt count would not do: a thread that sends on a loopback socket runs the receiver's
 * softirq itself, and is the true waker. So an interrupt is known by its entry code in the stack.
 * The kernel names each frame for BPF, which works also where kallsyms hides its addresses.
 */
#pragma once

#include "sample.h"
#include "text.h"

enum frame_role {
	FRAME_ROLE_OTHER,
	FRAME_ROLE_WAKE_UP, /* the frames below it are the tracepoint's */
	FRAME_ROLE_INTERRUPT_ENTRY,
	FRAME_ROLE_UNKNOWN,
};

#define FRAME_ROLE_BITS 2
#define FRAME_ROLES_LOG2 12

/* An entry is one word, so no CPU sees half of one: the address, shifted left, and its role. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1 << FRAME_ROLES_LOG2);
	__type(key, __u32);
	__type(value, __u64);
} frame_roles SEC(".maps");

static __always_inline bool name_is_interrupt_entry(const char *name)
{
#ifdef ARCH_X86_64
	return TEXT_STARTS_WITH(name, "asm_sysvec_") ||
	       TEXT_STARTS_WITH(name, "asm_common_interrupt") ||
	       TEXT_STARTS_WITH(name, "asm_spurious_interrupt") ||
	       TEXT_STARTS_WITH(name, "fred_extint") ||
	       TEXT_STARTS_WITH(name, "xen_pv_evtchn_do_upcall");
#else
	return TEXT_STARTS_WITH(name, "el1h_64_irq") || TEXT_STARTS_WITH(name, "el0t_64_irq") ||
	       TEXT_STARTS_WITH(name, "el0t_32_irq") || TEXT_STARTS_WITH(name, "el1h_64_fiq") ||
	       TEXT_STARTS_WITH(name, "el0t_64_fiq");
#endif
}

/* An enum frame_role. No module's code has one, so a module that is replaced outdates nothing. */
__noinline int frame_role_of(__u64 return_addr)
{
	static const char as_symbol[] = "%ps";
	const __u32 index = return_addr * 0x9e3779b97f4a7c15ULL >> (64 - FRAME_ROLES_LOG2);
	volatile __u64 *entry = bpf_map_lookup_elem(&frame_roles, &index);
	const __u64 known = entry ? *entry ^ return_addr << FRAME_ROLE_BITS : ~0ULL;
	__u64 call_addr = return_addr - 1;
	enum frame_role role = FRAME_ROLE_OTHER;
	char name[32] = "";

	if (known < 1 << FRAME_ROLE_BITS)
		return (int)known;
	if (bpf_snprintf(name, sizeof(name), as_symbol, &call_addr, sizeof(call_addr)) <= 0)
		return FRAME_ROLE_UNKNOWN;
	if (TEXT_STARTS_WITH(name, "try_to_wake_up"))
		role = FRAME_ROLE_WAKE_UP;
	else if (name_is_interrupt_entry(name))
		role = FRAME_ROLE_INTERRUPT_ENTRY;
	if (entry)
		*entry = return_addr << FRAME_ROLE_BITS | role;
	return role;
}

/* Where a helper may write KERNEL_STACK_BYTES of frames, for waker_frames_keep() to choose from. */
static __always_inline __u64 *waker_frames_room(struct scratch *scratch)
{
	return sample_kernel_room(scratch) + KERNEL_STACK_BYTES;
}

/* The index of the first frame, from `from` on, that has a role; else `count`. */
__noinline __u32 waker_frames_find(__u32 slot, __u32 from, __u32 count)
{
	struct scratch *scratch = scratch_at(slot);

	for (__u32 i = 0; scratch && i < SAMPLE_KERNEL_FRAMES_MAX && i < count; i++) {
		if (i >= from && frame_role_of(waker_frames_room(scratch)[i]))
			return i;
	}
	return count;
}

static __always_inline int waker_frames_role_at(struct scratch *scratch, __u64 index, __u32 count)
{
	barrier_var(index);
	if (index >= SAMPLE_KERNEL_FRAMES_MAX || index >= count)
		return FRAME_ROLE_OTHER;
	return frame_role_of(waker_frames_room(scratch)[index]);
}

enum waker_kind {
	WAKER_THREAD,
	WAKER_INTERRUPT,
	WAKER_NOT_KNOWN,
};

struct waker_frames {
	__u64 bytes;
};

/*
 * Moves the waker's own frames to sample_kernel_room(): none of the tracepoint's, and none of the
 * code that an interrupt landed on. Returns an enum waker_kind.
 */
__noinline int waker_frames_keep(__u32 slot, __u32 count, struct waker_frames *kept)
{
	const bool is_exiting = FIELD(current_task(), flags) & PF_EXITING;
	struct scratch *scratch = scratch_at(slot);
	__u64 first, last, bytes;
	int last_role;

	if (!scratch || !kept)
		return WAKER_NOT_KNOWN;
	first = waker_frames_find(slot, 0, count);
	last = waker_frames_find(slot, first + 1, count);
	last_role = waker_frames_role_at(scratch, last, count);
	if (waker_frames_role_at(scratch, first, count) != FRAME_ROLE_WAKE_UP ||
	    (last_role != FRAME_ROLE_INTERRUPT_ENTRY &&
	     (last_role || count >= SAMPLE_KERNEL_FRAMES_MAX)))
		return WAKER_NOT_KNOWN;
	bytes = (last + !!last_role - first) * sizeof(__u64);
	barrier_var(bytes);
	barrier_var(first);
	if (bytes > KERNEL_STACK_BYTES || first >= SAMPLE_KERNEL_FRAMES_MAX)
		return WAKER_NOT_KNOWN;
	bpf_probe_read_kernel(sample_kernel_room(scratch), bytes,
			      waker_frames_room(scratch) + first);
	kept->bytes = bytes;
	/* A thread that is killed may exit on its way back from an interrupt to its own code. */
	return last_role && !(is_exiting && last + 1 == count) ? WAKER_INTERRUPT : WAKER_THREAD;
}
