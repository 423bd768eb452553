/*
 * Foresees which runtimes' BPF parts will be needed, before there is a sample to show it.
 *
 * A part is loaded when its first process appears, and samples that come meanwhile lack its frames.
 * So the parts for the processes and the command that the user named are loaded before sampling
 * starts. A wrong forecast costs only the time of a load, or those first samples.
 *
 * Any thread may call these. Each gives rows of runtime_table that have a BPF part.
 */
#pragma once

#include "runtime/finder.h"

/* For a file that has just been mapped, by its name. */
runtime_rows runtime_forecast_file(const char *path);

/* For a running process or thread, by its program and the names of its libraries. */
runtime_rows runtime_forecast_process(int proc_fd, uint32_t pid);

/*
 * For a command that is yet to start: by its program, and by any word of its arguments or of its
 * "#!" line, since `env`, `sh -c` and their like start another program. `argv` ends with NULL.
 */
runtime_rows runtime_forecast_command(const char *const *argv);
