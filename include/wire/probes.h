/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The cookie with which a probe's programs are attached (bpf/source/probes.h). */
#pragma once

#include "wire/records.h"

enum probe_kind {
	PROBE_TRACEPOINT,
	PROBE_SYSTEM_CALL, /* a tracepoint at its entry or its exit */
	PROBE_KERNEL_FUNCTION,
	PROBE_USER_FUNCTION,
};

/* `index` counts the run's probes. */
static inline __attribute__((always_inline)) __u64 probe_cookie(enum probe_kind kind, __u32 index)
{
	return kind * PROBES_MAX + index;
}

static inline __attribute__((always_inline)) __u32 probe_cookie_source(__u64 cookie)
{
	return SOURCE_PROBE + cookie % PROBES_MAX;
}

static inline __attribute__((always_inline)) enum probe_kind probe_cookie_kind(__u64 cookie)
{
	return (enum probe_kind)(cookie / PROBES_MAX);
}
