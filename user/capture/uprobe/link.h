/*
 * Links: uprobes as the kernel holds them. A link is a descriptor that runs a BPF program at sites
 * of one file in one process. The kernel writes breakpoints into that process alone, also when it
 * maps the file only later, and takes them out when the descriptor is closed, as at kill -9.
 *
 * From Linux 6.6 one link holds any number of sites. Before that each site is a perf event.
 * Closing either kind waits for RCU, so a closer does that on threads of its own.
 */
#pragma once

#include <pthread.h>

#include "base/container/vec.h"
#include "base/error.h"

/* BPF_TRACE_UPROBE_MULTI, which programs must be loaded with if links hold many sites. */
#define UPROBE_MULTI_ATTACH_TYPE 48

bool uprobe_links_hold_many(void);

struct uprobe_link_spec {
	int program_fd, file_fd;
	uint32_t pid;
	bool holds_many; /* without it, `count` is 1 */
	bool is_trampoline;
	const uint64_t *file_offs, *cookies;
	size_t count;
};

/* A descriptor, or -errno. */
int uprobe_link_open(const struct uprobe_link_spec *spec);

/*
 * Whether a seccomp filter could end a process for the trampoline's system call. Any thread can add
 * a filter at any time, so no trampoline is attached on such a kernel.
 */
bool uprobe_trampoline_is_hazard(uint64_t kernel_version);

struct closer {
	pthread_mutex_t lock;
	pthread_cond_t idle;
	VEC(int) waiting;
	unsigned int threads, threads_max;
};

void closer_init(struct closer *closer, bool links_hold_many);

/* Takes over `*fd` unless that is negative, and sets it to -1. Closing starts in this order. */
void closer_add(struct closer *closer, int *fd);

/* How many are not closed yet. */
size_t closer_count(struct closer *closer);

/* Waits until all are. */
void closer_finish(struct closer *closer);
