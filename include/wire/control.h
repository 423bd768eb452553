/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What userspace and the BPF programs share apart from records: settings that are fixed before the
 * programs load, a little state that both change during a run, and counters that BPF keeps.
 */
#pragma once

#include "wire/records.h"
#include "wire/uprobes.h"

#define PID_LIMIT (1 << 22) /* the most that kernel.pid_max can be */
#define PID_SET_WORDS (PID_LIMIT / 64)
#define RINGS_MAX 8
#define NAME_WORDS 8 /* of a program, with its NUL */

/* One bit for each PID or TID of kprof's namespace. */
struct pid_set {
	__u64 words[PID_SET_WORDS];
};

/* Fixed before the programs load, so the verifier drops the code that a run does not need. */
struct settings {
	__u64 cgroup_id;		/* 0 if no cgroup is a target */
	__u64 mean_ns_max, walk_ns_max; /* limits in a hardware counter's interrupt; else 0 */
	__u64 name[NAME_WORDS]; /* with `all`, of the one program that is a target; or zeros */
	__u32 name_bytes;
	/* The number of the hierarchy of v1 that is looked at, or 0. */
	__u32 cgroup_hierarchy;
	__u32 held_pid;	  /* a child that is no target until it has exec'ed */
	__u32 max_depth;  /* of user frames */
	__u32 tail_bytes; /* a sample's room for its parts */
	__u32 ring_count; /* a power of two */
	__u32 ring_bytes;
	__u32 cpu_count;		     /* possible ones */
	__u32 scratch_per_cpu;		     /* slots for programs that can interrupt each other */
	__u32 far_buffers, far_buffer_bytes; /* on old kernels (bpf/walk/far_record.h) */
	__u32 scratch_spares;	  /* further slots, shared, for programs that can be preempted */
	bool all, by_pid, by_tid; /* the other targets */
	bool idle, children;
	bool nested;	    /* kprof is not in the first PID namespace */
	bool no_user_reads; /* they could hang this kernel */
	bool has_task_regs; /* bpf_task_pt_regs(); only the build for old kernels asks */
	bool walk;	    /* stacks may be walked in BPF */
	bool read_interpreters;
	bool has_budget; /* false only to measure what the budget costs */

	/* Each source sets its own. They are zero if the run does not use it. */
	__u64 clock_period_ns;
	__u32 waits_per_window; /* how many waits each CPU walks */
	bool has_event;		/* so a program may run in an NMI */
	bool count_in_bpf;    /* its program runs at each event, and keeps one in `event_period` */
	__u64 event_period;   /* each sample's weight; 0 if the kernel varies it */
	__u32 event_thinning; /* the kernel's period is that times 2 to this power */
	__u32 hook_share_percent; /* of the budget's share, for samples at tracepoints and probes */
	__u32 page_shift;
	__u64 resident_period_bytes;
	__u64 heap_sample_bytes; /* 0 if it follows the rate */
	__u32 heap_source;	 /* of the heap's samples */
	bool follows_blocks;	 /* until they are freed */
	__u64 probe_period;	 /* one in this many of a probe's hits is sampled */
	__u64 slower_than_ns;	 /* calls are timed, and only slower ones are hits */
	bool probes_kernel;	 /* so a program may run inside a helper that another has called */
};

/* What changes during a run. */
struct shared_state {
	__u64 exited_cpu_ns; /* of target threads that have ended */
	__u64 live_cpu_ns;   /* of the others, as the last census found */

	__u64 scan_from_ns, scan_to_ns; /* when the last scan of waits began, and this one */
	bool scan_reports_all;		/* it reports the time of every wait so far */
	bool scan_unfinished;		/* it left tasks out, to keep room in the ring */
	bool timing_waits;

	struct uprobe_state uprobes;
};

#define FAR_RANGES_MAX 12

/* Precedes the sample in each slot of scratch space (bpf/scratch.h), which userspace sizes. */
struct scratch_state {
	__u64 owner;			   /* 0 while the slot is free */
	__u64 lock;			   /* on old kernels (bpf/try_lock.h) */
	__u32 used_bytes;		   /* by the sample's parts */
	__u32 part_offset;		   /* where the header of the open part lies */
	__u32 copy_bytes;		   /* of the copy of the stack */
	__u32 is_urgent;		   /* the reader must be woken for this sample */
	__u32 probes_offset, probes_bytes; /* of the data of PART_RETURN_PROBES */
	__u32 far_count, far_room; /* the ranges to send as PART_FAR_MEMORY, and what they take */
	struct far_piece far[FAR_RANGES_MAX];
};

/* One set for each CPU. */
struct counters {
	__u64 taken;	     /* samples, each counted as sample_count() says, as in the next two */
	__u64 ring_full;     /* of those, the ones that did not fit */
	__u64 no_scratch;    /* and the ones that found no scratch space free */
	__u64 ring_locked;   /* those of ring_full that had room, but met the lock in an NMI */
	__u64 clock_taken;   /* those of `taken` that the clock put together */
	__u64 walks, bpf_ns; /* how many samples were really put together, and in what time */
	__u64 switches;	     /* context switches seen while waits were timed */
	__u64 switch_calls, switch_ns; /* of the scheduler's programs; an estimate without walks */
	__u64 untimed_waits;	       /* the table of threads was full */
	__u64 skipped_hits;	       /* at tracepoints and probes, by the budget */
	__u64 untimed_calls;	       /* their return was not seen */
	__u64 lost_unmaps;	       /* records that did not fit */
	__u64 unsent_waits; /* the ring was full, and their time could not be kept for later */
};

/*
 * A thread's waits are sorted into strata by the site that they start from, so that a site that
 * seldom waits is always walked, however often the thread waits elsewhere. The first stratum is
 * for preemption, and for sites that find none free.
 */
#define WAIT_STRATA 8

struct wait_stratum {
	struct wait_time unwalked; /* not yet reported */
	__u16 count, last_count;   /* of waits in this window and the one before */
	__u32 site : 31;	   /* a hash of the user's instruction and stack pointers */
	__u32 has_stack : 1;
};

struct wait_state {
	__u64 since_ns; /* from when the current wait is unreported; 0 while the thread runs */
	__u64 woken_ns; /* 0 while it is blocked */
	__u64 stack_ns; /* the time of the sample that shows this wait, or 0 */
	__u64 one_in;	/* that sample's chance */
	__u64 waker_ns; /* as in struct wait_time_record, like the next */
	__s16 waker_thinning;
	bool wants_waker; /* the wait has a sample, or is about to */
	__u32 stratum;
	__u64 window;
	struct wait_stratum strata[WAIT_STRATA];
};
