/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Searches the kernel's tree of a process's mappings. No lock is taken, so the tree may change
 * meanwhile, and the result may be any address: the caller must check what it finds there.
 */
#pragma once

#include "common.h"

/*
 * Since Linux 6.1 the mappings are in a maple tree. A node is its parent's address, then the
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

static __always_inline struct vm_area_struct *maple_search(struct mm_struct *mm, __u64 addr)
{
	struct maple_pivots *pivots = only_value(&maple_pivots);
	__u64 node = (__u64)BPF_CORE_READ(mm, mm_mt.ma_root);

	if (!pivots)
		return NULL;
#pragma nounroll
	for (int depth = 0; depth < MAPLE_DEPTH_MAX; depth++) {
		const __u64 type = MAPLE_TYPE_OF(node);

		node = maple_child(pivots, node, addr);
		if (type <= MAPLE_LEAF)
			/* NOLINTNEXTLINE(performance-no-int-to-ptr): a leaf's child has no tag */
			return (struct vm_area_struct *)node;
	}
	return NULL;
}

#define RED_BLACK_DEPTH_MAX 40 /* enough for a million mappings */

static __always_inline struct vm_area_struct *red_black_search(struct mm_struct *mm, __u64 addr)
{
	struct rb_node *node = BPF_CORE_READ(mm, mm_rb.rb_node);

#pragma nounroll
	for (int depth = 0; depth < RED_BLACK_DEPTH_MAX && node; depth++) {
		struct vm_area_struct *vma =
			(void *)node - bpf_core_field_offset(struct vm_area_struct, vm_rb);

		if (addr >= BPF_CORE_READ(vma, vm_end))
			node = BPF_CORE_READ(node, rb_right);
		else if (addr < BPF_CORE_READ(vma, vm_start))
			node = BPF_CORE_READ(node, rb_left);
		else
			return vma;
	}
	return NULL;
}

static __always_inline struct vm_area_struct *mapping_tree_search(struct mm_struct *mm, __u64 addr)
{
	if (bpf_core_field_exists(mm->mm_mt))
		return maple_search(mm, addr);
	return bpf_core_field_exists(mm->mm_rb) ? red_black_search(mm, addr) : NULL;
}
