/*
 * Capture by BPF, the main way.
 *
 * One perf event on each CPU runs the sampling program, which writes records to a few ring buffers,
 * and carries the side band in a buffer of its own. This reads all of those and merges them by
 * time. It also starts events on CPUs that come online, and scans for waits that still last.
 */
#pragma once

#include "capture/capture.h"

extern const struct capture_method capture_by_bpf;
