/* The signals that stop sampling, as a descriptor to poll and read. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/*
 * Blocks SIGINT, SIGTERM, SIGHUP and, if `with_suspend`, SIGTSTP. The last two are left alone if
 * they were ignored from the start, as by nohup. Returns a signalfd that does not block, or -errno.
 * Call it before starting threads. `old_mask` may be NULL.
 */
int stop_signals_open(bool with_suspend, sigset_t *old_mask);
