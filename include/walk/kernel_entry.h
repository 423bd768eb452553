/*
 * A sample in the kernel takes the user's registers from the top of the task's kernel stack, where
 * the entry code has saved them. Ordinary interrupts are off until that is done. On x86-64 a
 * hardware counter's NMI is not, and may find those of an earlier entry there, or half of each.
 */
#pragma once

#include "wire/types.h"

/* The kernel's cpu_entry_area, which holds the stacks that it enters and leaves on. */
#define X86_ENTRY_AREA_START 0xfffffe0000000000ULL
#define X86_ENTRY_AREA_BYTES (1ULL << 39)

/*
 * Whether kernel code whose stack pointer is `sp` may be saving or restoring the user's registers,
 * which belong at `saved_addr`. It is then still on the user's stack, on an entry stack, or among
 * the registers.
 */
static inline bool x86_is_entering_kernel(__u64 sp, __u64 saved_addr, __u64 saved_bytes)
{
	return (__s64)sp >= 0 || sp - X86_ENTRY_AREA_START < X86_ENTRY_AREA_BYTES ||
	       sp - saved_addr - 1 < saved_bytes;
}
