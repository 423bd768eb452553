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

#include "fields.h"
#include "walk/mapping_tree.h"

struct user_mapping {
	__u64 start, end; /* equal if no mapping is known */
	__u64 is_device;
	__u64 vma; /* the kernel's struct for it, which may be freed at any time */
};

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

/* What a search leads to counts only if it says itself that it is this process's, at `addr`. */
static __always_inline bool user_mapping_accept(struct user_mapping *mapping, struct mm_struct *mm,
						__u64 addr, struct vm_area_struct *vma)
{
	user_mapping_read(mapping, vma);
	mapping->vma = (__u64)vma;
	if (BPF_CORE_READ(vma, vm_mm) == mm && user_mapping_holds(mapping, addr))
		return true;
	mapping->end = mapping->start;
	return false;
}

#if OLD_KERNEL

/* Before Linux 5.12, only a function that takes numbers can be verified once for all callers. */
__noinline __u64 user_mapping_search(__u64 addr)
{
	return (__u64)mapping_tree_search(FIELD(current_task(), mm), addr);
}

static __always_inline int user_mapping_find(struct user_mapping *mapping, __u64 addr)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): only for reads through a helper */
	struct vm_area_struct *vma = (struct vm_area_struct *)user_mapping_search(addr);

	return user_mapping_accept(mapping, FIELD(current_task(), mm), addr, vma);
}

static __always_inline bool user_mapping_find_locked(struct task_struct *task,
						     struct user_mapping *mapping, __u64 addr)
{
	return false;
}

#else

/* Finds the mapping that holds `addr`, and returns whether there is one. */
__noinline int user_mapping_find(struct user_mapping *mapping, __u64 addr)
{
	struct task_struct *task = current_task();
	struct mm_struct *mm = BPF_CORE_READ(task, mm);

	return mapping && user_mapping_accept(mapping, mm, addr, mapping_tree_search(mm, addr));
}

static long note_vma(struct task_struct *task, struct vm_area_struct *vma,
		     struct user_mapping *mapping)
{
	user_mapping_read(mapping, vma);
	return 0;
}

/* The helper knows every kernel's tree, but needs a lock and works once in an interrupt. */
static __always_inline bool user_mapping_find_locked(struct task_struct *task,
						     struct user_mapping *mapping, __u64 addr)
{
	return !bpf_find_vma(task, addr, note_vma, mapping, 0);
}

#endif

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
	const __u64 thread = FIELD(task, start_time) ^ FIELD(task, self_exec_id) << 56;

	return ((thread * odd + mapping->start) * odd + mapping->end) * odd + mapping->is_device;
}

/* As user_mapping_find(), for a stack pointer. */
__noinline int user_mapping_of_stack(struct user_mapping *mapping, __u64 sp)
{
	struct task_struct *task = current_task();
	/* A device that takes the very place of private memory changes only the last of these. */
	const __u64 shape = MM_FIELD(task, map_count) ^ MM_FIELD(task, total_vm) << 12 ^
			    MM_FIELD(task, data_vm) << 38;
	const __u32 index = (__u32)FIELD(task, pid) % KNOWN_STACKS;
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
	if (user_mapping_find(&found, sp) || user_mapping_find_locked(task, &found, sp)) {
		*known = (struct known_stack){ found, known_stack_seal(task, &found), shape };
		*mapping = found;
		return true;
	}
	if (!is_known)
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
