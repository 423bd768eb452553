/* The signals that stop sampling, as a descriptor to poll and read. */
#pragma once

#include <signal.h>
#include <stdbool.h>

enum {
	SIGNALS_SUSPEND = 1 << 0, /* SIGTSTP */
	SIGNALS_SAVE = 1 << 1,	  /* SIGUSR1 */
};

/*
 * Blocks SIGINT, SIGTERM, SIGHUP and those of `more`. SIGHUP and SIGTSTP are left alone if they
 * were ignored from the start, as by nohup. Returns a signalfd that does not block, or -errno. Call
 * it before starting threads. `old_mask` may be NULL.
 */
int stop_signals_open(unsigned int more, sigset_t *old_mask);
