/*
 * Where the probes of -e uprobe: go: finds their functions by name in each file of the target, and
 * refuses those that cannot be counted or timed safely. These are hooks of probes_source.
 */
#pragma once

#include "capture/source/source.h"

#define USER_ENTRY_PROGRAM "kprof_user"
#define USER_RETURN_PROGRAM "kprof_user_end"

void user_functions_expect_files(const struct source_context *context,
				 struct uprobe_forecast *forecast);
int user_functions_choose_sites(const struct source_context *context, struct uprobe_file *file);
int user_functions_check_sites(const struct source_context *context,
			       struct uprobe_file *const *files, size_t count, struct error *err);
