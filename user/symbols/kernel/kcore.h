/*
 * The running kernel's memory, as /proc/kcore shows it: an ELF core file too large to map.
 * Annotation reads code from it, since the kernel patches its code at boot and a module's file is
 * not relocated.
 */
#pragma once

#include "base/macros.h"

#define KCORE_PATH "/proc/kcore"

/* 0, -EFAULT if no segment holds it all, or another -errno. `machine` is ELF's. */
int kcore_read(const char *path, uint64_t runtime_addr, void *data, size_t size, uint16_t *machine);
