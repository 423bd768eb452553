/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Resident growth: the pages that a fault adds to its process's resident set.
 *
 * A fault may add no page (the zero page, a copy on write), one, or hundreds (fault-around, huge
 * pages). Only the kernel's counters of resident pages tell how many. The rss_stat tracepoint fires
 * after each change, but does not give its size. So the last values are kept here, and compared.
 *
 * There is a counter for each kind of page. Each has a total and parts, which take small changes
 * and are now and then added to the total. Only a part's owner changes it, so threads that fault at
 * once are told apart.
 *
 * - From Linux 6.2 on, each CPU has a part. The total changes only as a part is set to zero.
 * - Before that, each thread has one, and changes it without the tracepoint. So a second program
 *   looks at the end of each fault.
 *
 * An owner's first small change is missed, since there is nothing to compare it with.
 */
#pragma once

#include "atomic.h"
#include "source/hook_sample.h"

#define RSS_SYNC_FAULTS 65	     /* a thread's part is added to the total after this many */
#define RSS_FAULT_AROUND_BYTES 65536 /* the most that one fault adds to a thread's part */

struct rss_totals {
	__u64 serial; /* tells apart processes that had one address in turn */
	__s64 pages[NR_MM_COUNTERS];
};

/* By the address of a target's mm_struct. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, struct rss_totals);
} rss_totals SEC(".maps");

struct rss_part_key {
	__u64 serial;
	__u64 owner; /* a CPU or a thread */
};

struct rss_part {
	__s32 pages[NR_MM_COUNTERS];
	bool lost_file_page; /* at its last change */
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, struct rss_part_key);
	__type(value, struct rss_part);
} rss_parts SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} cpu_offsets SEC(".maps");

#define kernel_read(type, addr)                                                                    \
	({                                                                                         \
		type value_ = 0;                                                                   \
		/* NOLINTNEXTLINE(performance-no-int-to-ptr) */                                    \
		bpf_probe_read_kernel(&value_, sizeof(value_), (const void *)(addr));              \
		value_;                                                                            \
	})

/*
 * What the kernel adds to a per-CPU pointer on this CPU. A per-CPU map shows it: the map holds such
 * a pointer, and a lookup gives the sum. Arithmetic is allowed only on copies of the two.
 */
static __always_inline __u64 cpu_offset(void)
{
	__u64 *offset = only_value(&cpu_offsets);
	void *const pointers[] = { offset, &cpu_offsets };

	if (!offset)
		return 0;
	if (!*offset)
		*offset =
			kernel_read(__u64, &pointers[0]) -
			kernel_read(__u64, kernel_read(__u64, &pointers[1]) +
						   bpf_core_field_offset(struct bpf_array, pptrs));
	return *offset;
}

static __always_inline bool rss_is_split_by_cpu(void)
{
	return bpf_core_field_exists(struct mm_struct___percpu, rss_stat[0].counters);
}

static __always_inline __u64 rss_percpu_counter(__u64 mm, __u64 kind)
{
	return mm + bpf_core_field_offset(struct mm_struct___percpu, rss_stat) +
	       kind * bpf_core_type_size(struct percpu_counter);
}

static __always_inline __s64 rss_read_total(__u64 mm, __u64 kind)
{
	if (rss_is_split_by_cpu())
		return kernel_read(__s64,
				   rss_percpu_counter(mm, kind) +
					   bpf_core_field_offset(struct percpu_counter, count));
	return kernel_read(__s64,
			   mm + bpf_core_field_offset(struct mm_struct___atomic, rss_stat.count) +
				   kind * sizeof(__s64));
}

/* The current CPU's or thread's part. */
__noinline int rss_read_part(__u64 mm, __u64 kind)
{
	if (rss_is_split_by_cpu())
		return kernel_read(__s32, kernel_read(__u64, rss_percpu_counter(mm, kind) +
								     bpf_core_field_offset(
									     struct percpu_counter,
									     counters)) +
						  cpu_offset());
	if (!bpf_core_field_exists(struct task_struct___cached_rss, rss_stat))
		return 0;
	return kernel_read(__s32, bpf_get_current_task() + kind * sizeof(__s32) +
					  bpf_core_field_offset(struct task_struct___cached_rss,
								rss_stat.count));
}

/* How far the total has moved since it was last seen. Of two callers at once, one gets it all. */
static __always_inline __s64 rss_claim_total(struct rss_totals *totals, __u64 mm, __u64 kind)
{
	__s64 *kept = &totals->pages[kind % NR_MM_COUNTERS];
	const __s64 before = *(volatile __s64 *)kept, now = rss_read_total(mm, kind);

	return atomic_replace((__u64 *)kept, before, now) ? now - before : 0;
}

static __always_inline struct rss_totals *rss_totals_add(__u64 mm)
{
	struct rss_totals totals = { .serial = bpf_ktime_get_ns() ^ mm << 24 };

	for (int kind = 0; kind < NR_MM_COUNTERS; kind++)
		totals.pages[kind] = rss_read_total(mm, kind);
	bpf_map_update_elem(&rss_totals, &mm, &totals, BPF_NOEXIST);
	return bpf_map_lookup_elem(&rss_totals, &mm);
}

static __always_inline struct rss_part *rss_part_of(const struct rss_totals *totals, __u64 mm)
{
	const struct rss_part_key key = { totals->serial, rss_is_split_by_cpu()
								  ? bpf_get_smp_processor_id()
								  : bpf_get_current_pid_tgid() };
	struct rss_part *part = bpf_map_lookup_elem(&rss_parts, &key);
	struct rss_part first = { 0 };

	if (part)
		return part;
	for (int kind = 0; kind < NR_MM_COUNTERS; kind++)
		first.pages[kind] = rss_read_part(mm, kind);
	bpf_map_update_elem(&rss_parts, &key, &first, BPF_NOEXIST);
	return bpf_map_lookup_elem(&rss_parts, &key);
}

static __always_inline __s64 rss_change_by_cpu(struct rss_totals *totals, __u64 mm, __u64 kind)
{
	struct rss_part *part = rss_part_of(totals, mm);
	const __s32 now = rss_read_part(mm, kind);
	__s64 pages = now ? 0 : rss_claim_total(totals, mm, kind);
	bool is_copy;

	if (!part)
		return 0;
	pages += now - part->pages[kind % NR_MM_COUNTERS];
	part->pages[kind % NR_MM_COUNTERS] = now;
	/* A write to a private page of a file takes that page away, and then adds its copy. */
	is_copy = part->lost_file_page && kind == MM_ANONPAGES && pages == 1;
	part->lost_file_page = kind != MM_ANONPAGES && pages == -1;
	return is_copy ? 0 : pages;
}

/* For the process's own thread, which has just changed the total by `pages`. */
static __always_inline __s64 rss_change_by_thread(const struct rss_totals *totals, __u64 mm,
						  __u64 kind, __s64 pages)
{
	struct task_struct___cached_rss *task = (void *)current_task();
	struct rss_part *part = rss_part_of(totals, mm);
	const __s32 cached = rss_read_part(mm, kind);
	bool is_in_fault;

	if (!bpf_core_field_exists(task->rss_stat) || !part)
		return pages;
	is_in_fault = FIELD(task, rss_stat.events) > RSS_SYNC_FAULTS;
	if (!is_in_fault && pages != cached)
		return pages;
	/* The part is being emptied. What is new in it came from faults that the kernel raised. */
	pages = cached - part->pages[kind % NR_MM_COUNTERS];
	part->pages[kind % NR_MM_COUNTERS] = 0;
	return is_in_fault ? pages : 0;
}

/* The pages that the current task has just gained, if it is a target. */
__noinline long rss_follow_change(__u64 mm, __u64 kind)
{
	struct task_struct *task = current_task();
	struct rss_totals *totals = bpf_map_lookup_elem(&rss_totals, &mm);
	bool is_own = task_is_target(task) && (__u64)BPF_CORE_READ(task, mm) == mm;
	__s64 pages;

	/* Or the compiler tests pointer and flag in one, which the verifier refuses. */
	barrier_var(is_own);
	if (!totals && is_own)
		totals = rss_totals_add(mm);
	if (!totals)
		return 0;
	if (!is_own &&
	    !kernel_read(__s32, mm + bpf_core_field_offset(struct mm_struct___users, mm_users))) {
		bpf_map_delete_elem(&rss_totals, &mm);
		return 0;
	}
	/* Other tasks' changes, such as reclaim, are followed so as not to be taken for its own. */
	if (rss_is_split_by_cpu()) {
		pages = rss_change_by_cpu(totals, mm, kind);
		return is_own ? pages : 0;
	}
	pages = rss_claim_total(totals, mm, kind);
	return is_own ? rss_change_by_thread(totals, mm, kind, pages) : 0;
}

/* The pages that the current thread's part has gained in the fault that now ends. */
__noinline long rss_follow_fault(void)
{
	const __u64 mm = (__u64)BPF_CORE_READ(current_task(), mm);
	const __s64 pages_max = RSS_FAULT_AROUND_BYTES >> settings.page_shift;
	struct rss_totals *totals = mm ? bpf_map_lookup_elem(&rss_totals, &mm) : NULL;
	struct rss_part *part;
	__s64 pages = 0;

	if (!mm || rss_is_split_by_cpu())
		return 0;
	totals = totals ?: rss_totals_add(mm);
	part = totals ? rss_part_of(totals, mm) : NULL;
	if (!part)
		return 0;
	for (int kind = 0; kind < NR_MM_COUNTERS; kind++) {
		const __s32 now = rss_read_part(mm, kind);

		pages += kind == MM_SWAPENTS ? 0 : now - part->pages[kind];
		part->pages[kind] = now;
	}
	/* More is left over from a system call that filled a mapping, and is not this fault's. */
	return pages > pages_max ? 1 : pages;
}

/* It has no kernel frames, so that the leaf is the code that touched the memory. */
static __always_inline void resident_sample(void *ctx, struct part_array *parts, long pages)
{
	const __u64 period = settings.resident_period_bytes;
	struct scratch *scratch;
	__u64 bytes;
	__u32 slot;

	bytes = pages > 0 ? hook_pick(SOURCE_RESIDENT, pages << settings.page_shift, period) : 0;
	if (!bytes)
		return;
	slot = hook_sample_begin(ctx, SOURCE_RESIDENT, bytes, bytes > 2 * period);
	scratch = scratch_at(slot);
	if (scratch)
		hook_sample_send(ctx, parts, scratch, slot);
}

struct rss_stat_args {
	__u64 mm, kind;
};

SEC("raw_tp/rss_stat")
int kprof_rss(struct rss_stat_args *ctx)
{
	const __u32 kind = ctx->kind;

	if (kind != MM_SWAPENTS && kind < NR_MM_COUNTERS)
		resident_sample(ctx, &parts_at_raw, rss_follow_change(ctx->mm, kind));
	return 0;
}

SEC("perf_event")
int kprof_rss_fault(struct bpf_perf_event_data *ctx)
{
	if (task_is_target(current_task()))
		resident_sample(ctx, &parts_at_event, rss_follow_fault());
	return 0;
}
