/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Comparisons with a string literal. bpf_strncmp() came with Linux 5.17. Neither form leaves the
 * literal in a section of strings, which would be a map that only one of the two builds has.
 */
#pragma once

#include "common.h"

#if OLD_KERNEL

#define TEXT_MATCHES(text, literal, bytes)                                                         \
	({                                                                                         \
		__u8 difference_ = 0;                                                              \
                                                                                                   \
		_Pragma("unroll") for (__u32 i_ = 0; i_ < (bytes); i_++) difference_ |=            \
			(text)[i_] ^ (literal)[i_];                                                \
		!difference_;                                                                      \
	})

#else

#define TEXT_MATCHES(text, literal, bytes)                                                         \
	({                                                                                         \
		static const char constant_[] = literal;                                           \
		!bpf_strncmp(text, bytes, constant_);                                              \
	})

#endif

#define TEXT_STARTS_WITH(text, literal) TEXT_MATCHES(text, literal, sizeof(literal) - 1)
#define TEXT_EQUALS(text, literal) TEXT_MATCHES(text, literal, sizeof(literal))
