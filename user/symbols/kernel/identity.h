/*
 * What tells the running kernel and its modules from any other: the boot ID, build IDs and load
 * addresses. These are cheap to read, and show whether a saved table still holds. `root_fd` is the
 * directory that holds proc/ and sys/.
 */
#pragma once

#include "base/container/vec.h"
#include "symbols/kernel/table.h"

typedef VEC(struct kernel_module) kernel_module_vec;

/* What cannot be read is empty. */
struct kernel_identity {
	char boot_id[KERNEL_BOOT_ID_BYTES];
	struct build_id build_id;
};

void kernel_identity_read(int root_fd, struct kernel_identity *identity);

/* Appends the loaded modules, sorted by address. A kernel without modules has none. */
int kernel_modules_read(int root_fd, kernel_module_vec *modules);

/* The same build at the same address. */
bool kernel_module_equal(const struct kernel_module *a, const struct kernel_module *b);

/* The one that is equal, or NULL. */
const struct kernel_module *kernel_modules_find(const kernel_module_vec *modules,
						const struct kernel_module *module);

/* Whether it is not a module, but what kallsyms lists BPF programs or trampolines under. */
bool kernel_module_is_generated(const struct kernel_module *module);
