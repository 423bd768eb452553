/*
 * Reads kallsyms text, or a System.map, into a table. Lines that are not symbols are skipped with
 * one warning. -EPERM if every address is hidden, -EBADMSG if there is no code symbol.
 */
#pragma once

#include "base/error.h"
#include "symbols/kernel/identity.h"

#define KALLSYMS_MAX_BYTES (256 * MIB)

/* A saved copy, which may be a pipe. */
int kallsyms_read_file(const char *path, struct ksym_table **table, struct error *err);

/* The running kernel's, with its modules and build IDs. `root_fd` is as in identity.h. */
int kallsyms_read_live(int root_fd, struct ksym_table **table, struct error *err);
