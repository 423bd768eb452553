/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the programs that uprobes run (bpf/uprobe.h) share with capture/uprobe. */
#pragma once

#include "wire/types.h"

/* How the kernel handles a hit, which decides its cost. */
enum uprobe_trap {
	UPROBE_TRAP_EMULATED,	/* at an instruction that the kernel does itself */
	UPROBE_TRAP_STEPPED,	/* at one that it single-steps, with a second trap */
	UPROBE_TRAP_TRAMPOLINE, /* after a return; this adds to a trap at the function's entry */
	UPROBE_TRAP_EXIT,	/* at a return instruction */
	UPROBE_TRAP_COUNT,
};

#define UPROBE_METERS 256
#define UPROBE_THREADS_MAX 8192 /* whose costs are kept apart; the least recent give way */

/* The BPF cookie of one site in one process. */
union uprobe_cookie {
	__u64 word;
	struct {
		__u32 value; /* the source's own */
		__u32 pid : 22;
		__u32 meter : 8; /* sites may share one */
		__u32 trap : 2;	 /* enum uprobe_trap */
	};
};

/* Why a process may have freed blocks with no call that --leaks could see. */
enum unseen_free_cause {
	UNSEEN_FREE_NONE,
	UNSEEN_FREE_REUSED,    /* a block that seemed live was allocated again */
	UNSEEN_FREE_INLINED,   /* its allocator was optimised together with its callers */
	UNSEEN_FREE_WHOLESALE, /* a whole heap or arena was destroyed */
};

union unseen_free {
	__u64 word;
	struct {
		__u32 pid, cause;
	};
};

struct uprobe_state {
	union unseen_free unseen_free; /* the latest; userspace clears it */
	__u32 trap_ns[UPROBE_TRAP_COUNT];
	__u32 window; /* new each time that all sites are attached; 0 while some are not */
};

/* One for each CPU. */
struct uprobe_meters {
	__u64 hits;
	__u64 cost_ns[UPROBE_METERS];
};

/* What the census writes for each thread of the target. Times are totals so far. */
struct uprobe_thread {
	__u32 pid, tid;
	__u64 cpu_ns;
	__u64 queued_ns;	  /* waiting for a CPU; 0 if the kernel does not count it */
	__u64 cost_ns;		  /* the part of `cpu_ns` that probes took */
	__u64 io_bytes, io_calls; /* of read, write and their like; 0 if they are not counted */
	__u64 has_lost_leader;
};
