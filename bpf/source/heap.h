/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * --alloc and --leaks: uprobes on the allocators' functions (capture/source/heap.c).
 *
 * A call's entry notes its size, and its return counts it, since only then is it known to have
 * succeeded. So a sample's leaf is the function that called the allocator. A call that comes within
 * another, as when calloc() calls malloc() or malloc() calls mmap(), is passed over.
 *
 * For --leaks, each sampled block is in a table until it is freed. Userspace reports only those
 * that are still there, so no lost record can make a freed block a leak. A sign that blocks
 * are freed with no probed call (enum unseen_free_cause) ends the run.
 *
 * Samples are not thinned, which could drop the one that holds most of the bytes. Their walks run
 * on the target's own time, and the sampler and --max-overhead bound that.
 */
#pragma once

#include "sample.h"
#include "text.h"
#include "uprobe.h"
#include "walk/heap_sampler.h"
#include "walk/user_memory.h"
#include "walk/user_stack.h"

#define HEAP_THREADS_MAX 8192 /* inside an allocator at once */
#define PENDING_RETURNS_MAX 8 /* that are looked through for the outer call's */

#define PROT_WRITE 0x2
#define MAP_FIXED 0x10
#define MAP_ANONYMOUS 0x20
#define MAP_NORESERVE 0x4000
#define ERRNO_MAX 4095

/* The numbers of "arena.N.reset" and "arena.N.destroy" in jemalloc 5. The first grew in 5.1. */
#define MIB_ARENA_IN_5_0 7
#define MIB_ARENA 8
#define MIB_RESET 3
#define MIB_DESTROY 4
#define CONTROL_NAME_BYTES 32

/* A thread's outermost call. */
struct heap_call {
	__u64 sp; /* at its entry; 0 if there is none */
	__u64 bytes, out_addr;
	__u64 old_addr, old_ns; /* the sampled block that it frees, unless it fails */
	union heap_signature signature;
};

/* By the kernel's TID. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, HEAP_THREADS_MAX);
	__type(key, __u32);
	__type(value, struct heap_call);
} heap_calls SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1 << HEAP_STRATA_BITS);
	__type(key, __u32);
	__type(value, struct heap_stratum);
} heap_strata SEC(".maps");

/* The time of each live block's sample. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, HEAP_BLOCKS_MAX);
	__type(key, struct heap_key);
	__type(value, __u64);
} heap_blocks SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct heap_pace);
} heap_pacing SEC(".maps");

bool has_mapped_blocks = false;

HEAP_INLINE __u64 heap_random(void)
{
	return (__u64)bpf_get_prandom_u32() << 32 | bpf_get_prandom_u32();
}

static __always_inline struct heap_key heap_key_of(__u64 addr)
{
	struct task_struct *task = bpf_get_current_task_btf();

	return (struct heap_key){ addr, task_pid(task),
				  task->group_leader->start_time ^ task->self_exec_id };
}

/* Returns the time of the block's sample, or 0 if it has none. */
__noinline __u64 heap_forget(__u64 addr)
{
	const struct heap_key key = heap_key_of(addr);
	__u64 *found = settings.follows_blocks ? bpf_map_lookup_elem(&heap_blocks, &key) : NULL;
	__u64 sample_ns;

	if (!found)
		return 0;
	sample_ns = *found;
	*found = 0; /* in case the table is locked, and the entry stays */
	bpf_map_delete_elem(&heap_blocks, &key);
	return sample_ns;
}

__noinline int heap_remember(__u64 addr, __u64 sample_ns)
{
	const struct heap_key key = heap_key_of(addr);

	return !bpf_map_update_elem(&heap_blocks, &key, &sample_ns, BPF_ANY);
}

/* It comes before the system call, after which another thread can be given the addresses. */
__noinline int heap_tell_of_unmap(__u64 addr, __u64 bytes)
{
	struct unmap_record record = { record_header_now(RECORD_UNMAP, SOURCE_LEAKS),
				       { heap_key_of(addr), bytes } };

	if (has_mapped_blocks && uprobes_are_open() &&
	    !ring_send(&record.header, sizeof(record), false))
		COUNT(lost_unmaps, 1);
	return 0;
}

static __always_inline void heap_tell_of_unseen_free(struct task_struct *task,
						     enum unseen_free_cause cause)
{
	const union unseen_free unseen = { .pid = task_pid(task), .cause = cause };

	if (uprobes_are_open())
		shared.uprobes.unseen_free.word = unseen.word;
}

__noinline int heap_name_destroys(__u64 name_addr)
{
	char name[CONTROL_NAME_BYTES] = { 0 };

	/* NOLINTNEXTLINE(performance-no-int-to-ptr): a user address */
	bpf_probe_read_user_str(name, sizeof(name), (const void *)name_addr);
	if (!TEXT_STARTS_WITH(name, "arena."))
		return false;
	for (__u32 i = sizeof("arena."); i <= sizeof(name) - sizeof(".destroy"); i++) {
		if (name[i] == '.')
			return TEXT_EQUALS(name + i, ".reset") || TEXT_EQUALS(name + i, ".destroy");
	}
	return false;
}

__noinline int heap_mib_destroys(__u64 mib_addr, __u64 length, __u64 result_addr)
{
	__u64 mib[3] = { 0 };

	if (length != sizeof(mib) / sizeof(*mib) || result_addr)
		return false;
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): a user address */
	bpf_probe_read_user(mib, sizeof(mib), (const void *)mib_addr);
	return (mib[0] == MIB_ARENA || mib[0] == MIB_ARENA_IN_5_0) &&
	       (mib[2] == MIB_RESET || mib[2] == MIB_DESTROY);
}

static __always_inline bool heap_call_destroys(struct saved_regs *ctx, enum heap_action action)
{
	if (action == HEAP_CONTROL)
		return heap_name_destroys(uprobe_argument(ctx, 1));
	if (action == HEAP_CONTROL_BY_MIB)
		return heap_mib_destroys(uprobe_argument(ctx, 1), uprobe_argument(ctx, 2),
					 uprobe_argument(ctx, 3));
	return action == HEAP_DESTROY;
}

/* The kernel's list tells a call that is under way from one whose return was missed. */
__noinline int heap_awaits_return(__u64 entry_sp)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct return_instance *pending = bpf_core_field_exists(task->utask)
						  ? BPF_CORE_READ(task, utask, return_instances)
						  : NULL;

	for (int i = 0; i < PENDING_RETURNS_MAX && pending; i++) {
		if (BPF_CORE_READ(pending, stack) == entry_sp)
			return true;
		pending = BPF_CORE_READ(pending, next);
	}
	return false;
}

/* An operator new that has thrown looks like one under way, so any allocation takes its place. */
static __always_inline bool heap_is_nested(const struct heap_call *outer, __u64 sp, bool is_mapping)
{
	if (sp > outer->sp)
		return false;
	return outer->signature.action == HEAP_NEW ? is_mapping : heap_awaits_return(outer->sp);
}

/* Reservations, and what is mapped into them, are the raw material of heaps and pools. */
static __always_inline bool heap_map_is_allocation(__u64 protection, __u64 flags)
{
	return protection & PROT_WRITE &&
	       (flags & (MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE)) == MAP_ANONYMOUS;
}

static __always_inline struct heap_call *heap_call_of(struct task_struct *task)
{
	const __u32 tid = task->pid;
	struct heap_call *call = bpf_map_lookup_elem(&heap_calls, &tid);

	if (call)
		return call;
	bpf_map_update_elem(&heap_calls, &tid, &(struct heap_call){ 0 }, BPF_NOEXIST);
	return bpf_map_lookup_elem(&heap_calls, &tid);
}

static __always_inline void heap_enter(struct saved_regs *ctx, struct task_struct *task,
				       union heap_signature signature)
{
	const __u64 old_addr = uprobe_argument(ctx, signature.old_arg);
	const bool is_mapping = signature.action >= HEAP_MAP;
	struct heap_call *call;
	__u64 old_ns = 0;

	if (!is_mapping && old_addr)
		old_ns = heap_forget(old_addr);
	else if (is_mapping &&
		 (signature.action != HEAP_MAP || uprobe_argument(ctx, 4) & MAP_FIXED))
		heap_tell_of_unmap(uprobe_argument(ctx, 1), uprobe_argument(ctx, 2));
	if (heap_call_destroys(ctx, signature.action))
		heap_tell_of_unseen_free(task, UNSEEN_FREE_WHOLESALE);
	if (!heap_action_allocates(signature.action))
		return;
	if (signature.may_inline_free)
		heap_tell_of_unseen_free(task, UNSEEN_FREE_INLINED);
	call = heap_call_of(task);
	if (!call || heap_is_nested(call, ctx->sp, is_mapping))
		return;
	*call = (struct heap_call){ .sp = ctx->sp,
				    .bytes = uprobe_argument(ctx, signature.size_arg),
				    .out_addr = uprobe_argument(ctx, signature.out_arg),
				    .old_addr = old_addr,
				    .old_ns = old_ns,
				    .signature = signature };
	if (signature.count_arg)
		call->bytes *= uprobe_argument(ctx, signature.count_arg);
	if (signature.action == HEAP_MAP &&
	    !heap_map_is_allocation(uprobe_argument(ctx, 3), uprobe_argument(ctx, 4)))
		call->bytes = 0;
}

SEC("uprobe")
int kprof_heap_in(struct saved_regs *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct uprobe_hit hit;

	if (!uprobe_begin(ctx, task, &hit))
		return 0;
	heap_enter(ctx, task, (union heap_signature){ .word = hit.cookie.value });
	uprobe_end(task, &hit);
	return 0;
}

__noinline int heap_maps_file(__u64 addr)
{
	struct user_mapping mapping = { 0 };
	struct vm_area_struct___file *vma;

	if (!user_mapping_find(&mapping, addr))
		return false;
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): only for reads through a helper */
	vma = (struct vm_area_struct___file *)mapping.vma;
	return BPF_CORE_READ(vma, vm_file) != NULL;
}

/* The block that the call returns; 0 if it has failed. */
static __always_inline __u64 heap_result(const struct heap_call *call, __u64 result)
{
	__u64 addr = 0;

	if (!call->signature.out_arg)
		return result >= (__u64)-ERRNO_MAX ? 0 : result;
	if (!(__u32)result) /* NOLINTNEXTLINE(performance-no-int-to-ptr): a user address */
		bpf_probe_read_user(&addr, sizeof(addr), (const void *)call->out_addr);
	return addr;
}

__noinline __u64 heap_weigh(__u64 ip, __u64 sp, __u64 bytes, __u64 now_ns)
{
	const __u32 index = heap_stratum_index(ip, sp, bytes);
	struct heap_stratum *stratum = bpf_map_lookup_elem(&heap_strata, &index);
	const struct heap_pace *pace = only_value(&heap_pacing);

	if (!stratum || !pace)
		return 0;
	return heap_sample(stratum, bytes,
			   settings.heap_sample_bytes
				   ?: heap_interval(stratum, bytes, now_ns, pace));
}

/* A sample of --leaks that lacks this part is counted as lost. */
__noinline int heap_follow_block(__u32 slot, __u64 addr, __u64 mapped_bytes)
{
	struct scratch *scratch = scratch_at(slot);
	struct heap_block *block;

	if (!scratch || (!mapped_bytes && !heap_remember(addr, scratch->sample.header.time_ns)))
		return 0;
	if (mapped_bytes)
		has_mapped_blocks = true;
	scratch_begin_part(scratch);
	block = scratch_room(scratch, sizeof(*block));
	if (block)
		*block = (struct heap_block){ heap_key_of(addr), mapped_bytes };
	scratch_commit(scratch, sizeof(*block));
	scratch_end_part(scratch, PART_BLOCK);
	return 0;
}

/* At a return instruction: makes the sample's registers those that follow it. */
__noinline int heap_finish_return(__u32 slot)
{
	struct scratch *scratch = scratch_at(slot);
	__u64 *r;

	if (!scratch)
		return 0;
	r = scratch->sample.regs.r;
#ifdef ARCH_X86_64
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): a user address */
	bpf_probe_read_user(&r[ARCH_REG_IP], sizeof(*r), (const void *)r[ARCH_REG_SP]);
	r[ARCH_REG_SP] += RETURN_ADDRESS_BYTES;
#else
	r[ARCH_REG_IP] = r[ARCH_REG_LR];
#endif
	return 0;
}

/* Ends the thread's call, if this is its return. Gives its sample's slot, or SCRATCH_NONE. */
static __always_inline __u32 heap_leave(struct saved_regs *ctx, struct task_struct *task,
					const struct uprobe_hit *hit)
{
	const __u32 tid = task->pid;
	const bool is_exit = hit->cookie.trap == UPROBE_TRAP_EXIT;
	struct heap_call *call = bpf_map_lookup_elem(&heap_calls, &tid);
	struct scratch *scratch;
	__u64 addr, weight;
	__u32 slot;

	if (!call || call->sp != uprobe_entry_sp(ctx, hit) ||
	    is_exit != (call->signature.action == HEAP_NEW))
		return SCRATCH_NONE;
	call->sp = 0;
	addr = heap_result(call, UPROBE_RESULT(ctx));
	if (!addr && call->bytes && call->old_ns)
		heap_remember(call->old_addr, call->old_ns);
	if (!addr)
		return SCRATCH_NONE;
	if (heap_forget(addr))
		heap_tell_of_unseen_free(task, UNSEEN_FREE_REUSED);
	if (!call->bytes || !uprobes_are_open() || !task_is_target(task) ||
	    (call->signature.action == HEAP_REMAP && heap_maps_file(addr)))
		return SCRATCH_NONE;
	weight = heap_weigh(ctx->ip, ctx->sp, call->bytes, hit->time_ns);
	if (!weight)
		return SCRATCH_NONE;
	slot = scratch_claim(ctx, 0);
	scratch = scratch_at(slot);
	if (!scratch)
		return SCRATCH_NONE;
	sample_begin(scratch, task, settings.heap_source, hit->time_ns);
	scratch->sample.weight = weight;
	scratch->sample.flags |= SAMPLE_AT_RETURN;
	if (settings.follows_blocks)
		heap_follow_block(slot, addr, call->signature.action >= HEAP_MAP ? call->bytes : 0);
	if (is_exit)
		heap_finish_return(slot);
	return slot;
}

SEC("uprobe")
int kprof_heap_out(struct saved_regs *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct scratch *scratch;
	struct uprobe_hit hit;
	__u32 slot;

	if (!uprobe_begin(ctx, task, &hit))
		return 0;
	slot = heap_leave(ctx, task, &hit);
	scratch = slot == SCRATCH_NONE ? NULL : scratch_at(slot);
	if (scratch) {
		const __u64 weight = scratch->sample.weight;
		struct heap_pace *pace = only_value(&heap_pacing);

		user_stack_add(ctx, &parts_at_uprobe, scratch, slot);
		scratch_send_with_far_memory(scratch, slot);
		if (pace)
			heap_pay(pace, weight, hit.time_ns, bpf_ktime_get_ns() - hit.time_ns);
	}
	uprobe_end(task, &hit);
	return 0;
}
