/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Atomic exchanges of a word. The build for old kernels has no such instructions (try_lock.h), and
 * holds a lock that the word's address picks. A program cannot wait for one that it has
 * interrupted, so there an exchange can fail, and then changes nothing.
 */
#pragma once

#include "fields.h"
#include "try_lock.h"

#if OLD_KERNEL

#define WORD_LOCK_BITS 10
#define WORD_LOCK_ATTEMPTS 256

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1 << WORD_LOCK_BITS);
	__type(key, __u32);
	__type(value, __u64);
} word_locks SEC(".maps");

__noinline int word_lock_take(__u32 index)
{
	__u64 *lock = bpf_map_lookup_elem(&word_locks, &index);

#pragma nounroll
	for (int attempt = 0; lock && attempt < WORD_LOCK_ATTEMPTS; attempt++) {
		if (try_lock(lock))
			return true;
	}
	return false;
}

/* The word's lock, which is then held; or NULL. */
static __always_inline __u64 *word_lock(const __u64 *word)
{
	const __u32 index = address_of(word) * 0x9e3779b97f4a7c15ULL >> (64 - WORD_LOCK_BITS);

	return word_lock_take(index) ? bpf_map_lookup_elem(&word_locks, &index) : NULL;
}

static __always_inline bool atomic_take(__u64 *word, __u64 *value)
{
	__u64 *lock = word_lock(word);

	if (!lock)
		return false;
	*value = *(volatile __u64 *)word;
	ATOMIC_ADD(word, -*value); /* additions take no lock */
	try_lock_release(lock);
	return true;
}

static __always_inline bool atomic_replace(__u64 *word, __u64 expected, __u64 value)
{
	__u64 *lock = word_lock(word);
	bool is_expected;

	if (!lock)
		return false;
	is_expected = *(volatile __u64 *)word == expected;
	if (is_expected)
		*(volatile __u64 *)word = value;
	try_lock_release(lock);
	return is_expected;
}

#else

/* Moves the word to `value`, and leaves 0. Returns whether it did. */
static __always_inline bool atomic_take(__u64 *word, __u64 *value)
{
	*value = __sync_lock_test_and_set(word, 0);
	return true;
}

/* Returns whether the word was `expected`, and has been given `value`. */
static __always_inline bool atomic_replace(__u64 *word, __u64 expected, __u64 value)
{
	return __sync_val_compare_and_swap(word, expected, value) == expected;
}

#endif
