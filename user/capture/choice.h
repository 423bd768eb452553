/* The capture that `--capture auto` gives: by BPF where this host allows it, and else by perf. */
#pragma once

#include "capture/capture.h"

extern const struct capture_method capture_by_choice;
