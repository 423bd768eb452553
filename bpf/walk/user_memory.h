/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Reads of the current task's memory that stay out of devices.
 *
 * A process may map a device's registers, and a register that is no frame pointer may point there.
 * bpf_probe_read_user() would read them like memory, which can change the device's state or stop
 * the host. So each read is first checked against the mapping that holds it:
 *
 *	struct user_mapping mapping;
 *	user_mapping_of_stack(&mapping, sp);
 *	user_read(&mapping, data, size, addr);	any number of times
 *
 * A read within `mapping` costs one comparison. Any other moves `mapping` to its address.
 */
#pragma once

#include "common.h"

struct user_mapping {
	__u64 start, end; /* equal if no mapping is known */
	__u64 is_device;
	__u64 vma; /* the kernel's struct for it, which may be freed at any time */
};

/*
 * The kernel keeps a process's mappings in a maple tree. A node is its parent's address, then the
 * last address under each child but the final one (the pivots), then the children. A pointer to a
 * node has the node's type in its low bits.
 */
#define MAPLE_NODE_MASK 0xffULL
#define MAPLE_TYPE_OF(pointer) ((pointer) >> 3 & 0xf)
#define MAPLE_LEAF 1
#define MAPLE_WITH_GAPS 3
#define MAPLE_PIVOTS 15
#define MAPLE_PIVOTS_WITH_GAPS 9
#define MAPLE_DEPTH_MAX 8 /* enough for millions of mappings */

struct maple_pivots {
	__u64 last[MAPLE_PIVOTS];
};

/* Too large for the stack of a walk. A program that interrupts a search only makes it fail. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct maple_pivots);
} maple_pivots SEC(".maps");

/* All ones if a <= b, for numbers below 2^63. With no branch, a search is one path to verify. */
static __always_inline __u64 mask_if_at_most(__u64 a, __u64 b)
{
	__s64 difference = (__s64)(a - b - 1);

	barrier_var(difference);
	return difference >> 63;
}

/* The child of a node that covers `addr`. */
static __always_inline __u64 maple_child(struct maple_pivots *pivots, __u64 node, __u64 addr)
{
	const __u64 has_gaps = mask_if_at_most(MAPLE_WITH_GAPS, MAPLE_TYPE_OF(node));
	const __u64 count = MAPLE_PIVOTS - (has_gaps & (MAPLE_PIVOTS - MAPLE_PIVOTS_WITH_GAPS));
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): a tagged pointer */
	const __u64 *first_pivot = (const __u64 *)(node & ~MAPLE_NODE_MASK) + 1;
	__u64 index = 0, is_before = ~0ULL, child = 0;

	bpf_probe_read_kernel(pivots, sizeof(*pivots), first_pivot);
#pragma unroll
	for (int i = 0; i < MAPLE_PIVOTS; i++) {
		if (i == MAPLE_PIVOTS_WITH_GAPS)
			is_before &= ~has_gaps;
		/* A mapping ends at an odd address, so the lowest bit decides nothing. */
		is_before &= ~mask_if_at_most(addr >> 1, pivots->last[i] >> 1);
		index -= is_before;
		barrier_var(index); /* or the sums wait on the stack, which a walk is short of */
	}
	bpf_probe_read_kernel(&child, sizeof(child), first_pivot + count + index);
	return child;
}

static __always_inline void user_mapping_read(struct user_mapping *mapping,
					      struct vm_area_struct *vma)
{
	mapping->start = BPF_CORE_READ(vma, vm_start);
	mapping->end = BPF_CORE_READ(vma, vm_end);
	mapping->is_device = BPF_CORE_READ(vma, vm_flags) & (VM_IO | VM_PFNMAP);
}

static __always_inline bool user_mapping_holds(const struct user_mapping *mapping, __u64 addr)
{
	return addr - mapping->start < mapping->end - mapping->start;
}

/*
 * Finds the mapping that holds `addr`, and returns whether there is one. It takes no lock, so the
 * tree may change meanwhile: whatever the search leads to counts only if it says itself that it is
 * this process's, at this address.
 */
__noinline int user_mapping_find(struct user_mapping *mapping, __u64 addr)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct mm_struct *mm = BPF_CORE_READ(task, mm);
	struct maple_pivots *pivots = only_value(&maple_pivots);
	struct vm_area_struct *vma = NULL;
	__u64 node;

	if (!mapping || !pivots || !bpf_core_field_exists(mm->mm_mt))
		return false;
	node = (__u64)BPF_CORE_READ(mm, mm_mt.ma_root);
#pragma nounroll
	for (int depth = 0; depth < MAPLE_DEPTH_MAX; depth++) {
		const __u64 type = MAPLE_TYPE_OF(node);

		node = maple_child(pivots, node, addr);
		if (type <= MAPLE_LEAF) {
			/* NOLINTNEXTLINE(performance-no-int-to-ptr): a leaf's child has no tag */
			vma = (struct vm_area_struct *)node;
			break;
		}
	}
	user_mapping_read(mapping, vma);
	mapping->vma = (__u64)vma;
	if (BPF_CORE_READ(vma, vm_mm) == mm && user_mapping_holds(mapping, addr))
		return true;
	mapping->end = mapping->start;
	return false;
}

/* The mapping of each thread's stack, kept so that an ordinary sample needs no search. */
#define KNOWN_STACKS 4096

struct known_stack {
	struct user_mapping mapping;
	__u64 seal;  /* of the thread and the mapping, since two CPUs may write an entry at once */
	__u64 shape; /* of the address space when the mapping was found */
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, KNOWN_STACKS);
	__type(key, __u32);
	__type(value, struct known_stack);
} known_stacks SEC(".maps");

static __always_inline __u64 known_stack_seal(struct task_struct *task,
					      const struct user_mapping *mapping)
{
	const __u64 odd = 0x9e3779b97f4a7c15ULL;
	const __u64 thread = task->start_time ^ task->self_exec_id << 56;

	return ((thread * odd + mapping->start) * odd + mapping->end) * odd + mapping->is_device;
}

static long note_vma(struct task_struct *task, struct vm_area_struct *vma,
		     struct user_mapping *mapping)
{
	user_mapping_read(mapping, vma);
	return 0;
}

/* As user_mapping_find(), for a stack pointer. */
__noinline int user_mapping_of_stack(struct user_mapping *mapping, __u64 sp)
{
	struct task_struct *task = bpf_get_current_task_btf();
	/* A device that takes the very place of private memory changes only the last of these. */
	const __u64 shape =
		task->mm->map_count ^ task->mm->total_vm << 12 ^ task->mm->data_vm << 38;
	const __u32 index = (__u32)task->pid % KNOWN_STACKS;
	struct known_stack *known = bpf_map_lookup_elem(&known_stacks, &index);
	struct user_mapping found = { 0 };
	bool is_known;

	if (!mapping || !known)
		return false;
	*mapping = known->mapping;
	is_known =
		known->seal == known_stack_seal(task, mapping) && user_mapping_holds(mapping, sp);
	if (is_known && known->shape == shape)
		return true;
	/* The helper knows every kernel's tree, but needs a lock and works once in an interrupt. */
	if (user_mapping_find(&found, sp) ||
	    (settings.has_find_vma && !bpf_find_vma(task, sp, note_vma, &found, 0))) {
		*known = (struct known_stack){ found, known_stack_seal(task, &found), shape };
		*mapping = found;
		return true;
	}
	/* A kernel that is too old for either search cannot tell devices from memory. */
	if (!settings.has_find_vma)
		*mapping = (struct user_mapping){ .end = ~0ULL };
	else if (!is_known)
		mapping->end = mapping->start;
	return is_known;
}

/* Whether a read may be made. One that would span two mappings may not. */
static __always_inline bool user_mapping_allows(struct user_mapping *mapping, __u64 addr,
						__u64 size)
{
	if (!user_mapping_holds(mapping, addr) && !user_mapping_find(mapping, addr))
		return false;
	return !mapping->is_device && size <= mapping->end - addr;
}

static __always_inline bool user_read_unchecked(void *data, __u64 size, __u64 addr)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): a user address */
	return !bpf_probe_read_user(data, size, (const void *)addr);
}

static __always_inline bool user_read(struct user_mapping *mapping, void *data, __u64 size,
				      __u64 addr)
{
	return user_mapping_allows(mapping, addr, size) && user_read_unchecked(data, size, addr);
}
