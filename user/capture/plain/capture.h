/*
 * The capture without BPF: plain perf events, whose samples hold the user registers and a copy of
 * the stack. It serves users without privileges, and kernels that cannot load the BPF programs.
 *
 * It has the clock and perf's events as sources. What only BPF can do is refused: see
 * docs/without-bpf.md.
 */
#pragma once

#include "capture/capture.h"

extern const struct capture_method capture_by_perf;

/* What in the options needs BPF, such as "--wall"; NULL if nothing does. */
const char *capture_by_perf_lacks(const struct capture_options *options);
