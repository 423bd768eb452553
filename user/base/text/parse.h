/*
 * Strict parsers for numbers in text, for /proc's files and the command line alike. Unlike
 * strtoul(), they take no sign, need no errno, and fail on overflow. scan_*() read from the middle
 * of a text and move on; parse_*() demand all of it. Outputs are untouched on failure.
 */
#pragma once

#include "base/container/vec.h"

#define CPU_NUMBER_MAX 8191

typedef VEC(uint32_t) u32_vec;

static inline bool u32_vec_has(const u32_vec *numbers, uint32_t number)
{
	vec_for_each(listed, numbers) {
		if (*listed == number)
			return true;
	}
	return false;
}

/* These read a number at *text and move past it. Hex may start with 0x. */
bool scan_dec(const char **text, uint64_t *value);
bool scan_hex(const char **text, uint64_t *value);

/* These take the whole text. */
bool parse_dec(const char *text, uint64_t *value);
bool parse_hex(const char *text, uint64_t *value);

/* The text after its leading spaces, tabs and line ends. */
const char *skip_spaces(const char *text);

/* "10" (seconds), "1.5s", "2 min", "1h30m". For what a user typed, times.h also tells what is
 * wrong. */
bool parse_duration(const char *text, uint64_t *duration_ns);

/* "4096", "64K", "1.5G", "2MB", "5Gi", "1 GiB"; always powers of 1024. */
bool parse_size(const char *text, uint64_t *size_bytes);

/* "0,2-5", sorted and without repeats. 0, -EINVAL or -ENOMEM. `cpus` starts empty. */
int parse_cpu_list(const char *text, u32_vec *cpus);
