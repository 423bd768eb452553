/* The inside of kernel_symbols: lookup.c reads it, and state.c keeps it true. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "symbols/kernel.h"
#include "symbols/kernel/generated.h"
#include "symbols/kernel/identity.h"

struct loaded_module {
	struct kernel_module module;
	uint64_t since_ns; /* if a check found it, and no news: older samples may be another's */
	bool was_sought;   /* kallsyms has been read for its sake */
};

typedef VEC(struct loaded_module) loaded_module_vec;

struct kernel_symbols {
	int root_fd;
	char *cache_dir;
	bool is_host, is_copy; /* of the real /proc; of a saved kallsyms, which never changes */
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

/* Loads one more thing that might name an address; 0 stands for any. False if nothing is left. */
bool kernel_state_learn(struct kernel_symbols *symbols, uint64_t runtime_addr);
