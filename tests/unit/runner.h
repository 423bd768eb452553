/* What the runner needs from the helpers of unit.h. Tests do not include this. */
#pragma once

#include <stdbool.h>

void unit_random_seed(const char *test_name);
/* Removes the test's directory and frees its strings. */
void unit_files_release(void);
/* While paused, this thread's allocations are neither counted nor failed. */
void unit_alloc_pause(bool pause);
