/*
 * The kernel's tracepoints and functions by name, as perf events that a BPF program can be attached
 * to. One event serves all CPUs. It lasts only as long as its descriptor, and nothing is written to
 * tracefs, so even kill -9 leaves no probe behind.
 *
 * An unknown name gives -ENOENT, and an error with the nearest name.
 */
#pragma once

#include "base/container/vec.h"
#include "base/error.h"

typedef VEC(uint64_t) kernel_addr_vec;

/* `name` is SUBSYSTEM:NAME. Returns a descriptor. */
int tracepoint_open(const char *name, struct error *err);

/* The address of each function of that name, since static ones may share it; 0 if it is hidden. */
int kprobe_find(const char *function, kernel_addr_vec *addrs, struct error *err);

/* At the entry or the return of one of those. Returns a descriptor. */
int kprobe_open(const char *function, uint64_t runtime_addr, bool is_return, struct error *err);
