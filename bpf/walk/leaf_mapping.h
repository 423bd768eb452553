/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Notes in a sample what the kernel has mapped at the thread's instruction pointer. perf does not
 * report mremap(), so this is the only sure sign that other code has taken an address over
 * (user/proc/moved_code.h).
 *
 * Searching a process's mappings is slow beside an ordinary sample, so each CPU keeps its last few
 * answers. Linux counts each process's changes of mappings from 6.4 on, which tells when an answer
 * is out of date. Before that, every sample searches.
 */
#pragma once

#include "walk/user_memory.h"

#define KNOWN_LEAVES 4

struct known_leaves {
	__u64 version; /* of one process's mappings */
	__u64 next;
	struct leaf_mapping leaves[KNOWN_LEAVES];
};

/* One for each source, since a counter's interrupt can come within the clock's. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, SOURCE_COUNT);
	__type(key, __u32);
	__type(value, struct known_leaves);
} known_leaves SEC(".maps");

/* 0 if the kernel does not count changes. */
static __always_inline __u64 mappings_version(struct task_struct *task)
{
	struct mm_struct___number *as_number = (void *)FIELD(task, mm);
	struct mm_struct___seqcount *as_seqcount = (void *)FIELD(task, mm);
	__u32 changes;

	if (bpf_core_field_exists(as_seqcount->mm_lock_seq.sequence))
		changes = FIELD(as_seqcount, mm_lock_seq.sequence);
	else if (bpf_core_field_exists(as_number->mm_lock_seq))
		changes = FIELD(as_number, mm_lock_seq);
	else
		return 0;
	return (LEADER_FIELD(task, start_time) ^ FIELD(task, self_exec_id) << 56) *
		       0x9e3779b97f4a7c15ULL +
	       changes;
}

/* Leaves `leaf` as it is if the search fails. */
__noinline int leaf_mapping_search(struct leaf_mapping *leaf, __u64 addr)
{
	struct user_mapping mapping = { 0 };
	struct vm_area_struct___file *vma;

	if (!leaf || !user_mapping_find(&mapping, addr))
		return false;
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): only for reads through a helper */
	vma = (struct vm_area_struct___file *)mapping.vma;
	leaf->start = mapping.start;
	leaf->blocks = (mapping.end - mapping.start) / LEAF_BLOCK_BYTES;
	leaf->file_page = BPF_CORE_READ(vma, vm_pgoff);
	leaf->inode = BPF_CORE_READ(vma, vm_file, f_inode, i_ino);
	return true;
}

/* `task` is the current one, and has user registers in the sample. */
static __always_inline void sample_note_leaf_mapping(struct sample_record *sample,
						     struct task_struct *task)
{
	const __u32 source = sample->header.source;
	struct known_leaves *known = bpf_map_lookup_elem(&known_leaves, &source);
	const __u64 addr = sample->regs.r[ARCH_REG_IP], version = mappings_version(task);
	struct leaf_mapping *leaf = &sample->leaf;

	sample->exec_pages = MM_FIELD(task, exec_vm);
	if (!known)
		return;
	if (!version || known->version != version)
		*known = (struct known_leaves){ .version = version };
#pragma unroll
	for (int i = 0; i < KNOWN_LEAVES; i++)
		if ((addr - known->leaves[i].start) / LEAF_BLOCK_BYTES < known->leaves[i].blocks)
			*leaf = known->leaves[i];
	if (!leaf->blocks && leaf_mapping_search(leaf, addr))
		known->leaves[known->next++ % KNOWN_LEAVES] = *leaf;
	leaf->leaf_block = (addr - leaf->start) / LEAF_BLOCK_BYTES;
}
