/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A lock for the build for old kernels. Before Linux 5.12 the only atomic operation is an addition
 * that returns nothing, and a program that holds any other is refused, even in dead code.
 *
 * The lock is a count of those who want it. Whoever adds one and then reads 1 is alone. Two that
 * come at the same moment may both fail.
 */
#pragma once

#include "common.h"

static __always_inline void try_lock_release(__u64 *lock)
{
	barrier();
	ATOMIC_ADD(lock, -1);
}

static __always_inline bool try_lock(__u64 *lock)
{
	if (*(volatile __u64 *)lock)
		return false;
	ATOMIC_ADD(lock, 1);
	barrier();
	if (*(volatile __u64 *)lock == 1)
		return true;
	try_lock_release(lock);
	return false;
}
