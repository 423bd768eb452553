/*
 * The inside of `struct kernel_symbols`. state.c keeps it current as modules and BPF programs come
 * and go; lookup.c answers from it, and calls the functions below when an address is not known.
 *
 * Reading kallsyms takes tens of milliseconds, so there are two locks: lookups share `lock`, and
 * wait only while a finished change is swapped in.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "symbols/kernel.h"
#include "symbols/kernel/generated.h"
#include "symbols/kernel/identity.h"

struct loaded_module {
	struct kernel_module module;
	uint64_t since_ns; /* older samples get no name; 0 once an event has reported it */
	bool was_sought;   /* kallsyms has been read again to get its symbols */
};

typedef VEC(struct loaded_module) loaded_module_vec;

struct kernel_symbols {
	const struct clock *clock;
	int root_fd;
	char *cache_dir;
	bool is_host; /* it describes the real /proc */
	bool is_copy; /* it was made from a saved kallsyms, and never changes */
	struct kernel_identity identity;
	atomic_uint_fast64_t generation;
	/* The code that the kernel marks as the scheduler's. The end is 0 until it was sought. */
	atomic_uint_fast64_t scheduler_start, scheduler_end;

	/* A change is prepared under `update_lock`, and only put in place under `lock`. */
	pthread_mutex_t update_lock;
	pthread_rwlock_t lock;
	struct ksym_table *table;
	loaded_module_vec modules; /* sorted by base */
	generated_vec generated;

	/* The rest needs only `update_lock`. */
	int load_failure;
	struct error load_error;
	bool has_programs, can_list_programs, has_trampolines, are_trampolines_put_off;
	uint64_t checked_ns, check_cost_ns, kallsyms_read_ns, trampolines_sought_ns;
};

/* The module whose range holds the address, or NULL. Either lock must be held. */
struct loaded_module *kernel_state_module_at(const struct kernel_symbols *symbols,
					     uint64_t runtime_addr);

/* Checks modules and BPF programs, unless that would take over a tenth of the time. */
void kernel_state_catch_up(struct kernel_symbols *symbols);

/*
 * Loads the next source that might name an address: a module's symbols, BPF programs or
 * trampolines. Address 0 stands for any. False if no source is left to try.
 */
bool kernel_state_learn(struct kernel_symbols *symbols, uint64_t runtime_addr);
