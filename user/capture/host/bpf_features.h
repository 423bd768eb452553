/*
 * What the running kernel offers BPF programs. Each feature is tried, since distributions backport
 * them to kernels of older versions.
 */
#pragma once

#include <stdbool.h>

#define BPF_LACKS_COOKIES                                                                          \
	"--alloc, --leaks, tracepoints and probes need the BPF cookies of Linux 5.15, which this " \
	"kernel lacks"
#define BPF_LACKS_SNPRINTF "--wakers needs the bpf_snprintf of Linux 5.13, which this kernel lacks"

struct bpf_features {
	const char *first_lacking;  /* of what the ordinary build needs; NULL if it can be loaded */
	bool has_pointer_arguments; /* of functions that are verified on their own */
	bool has_snprintf, has_task_regs, has_cookies;
};

/* With `as_old_kernel`, for tests, it finds no more than Linux 5.15 has. */
struct bpf_features bpf_features_probe(bool as_old_kernel);
