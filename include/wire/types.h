/* The kernel's integer types, for headers that are compiled both as BPF and as host code. */
#pragma once

#include <stdbool.h>

#ifdef __bpf__
#include "kernel_types.h"
#else
#include <linux/types.h>
#endif
