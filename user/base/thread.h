/*
 * Starts a thread of the library's. Signals such as Ctrl-C are the calling program's to handle,
 * so the thread blocks all but SIGBUS and SIGSEGV, which its own reads of a mapped file can raise.
 */
#pragma once

#include <pthread.h>
#include <signal.h>

#include "base/error.h"

static inline int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *ctx,
			       struct error *err)
{
	sigset_t blocked, before;
	int code;

	sigfillset(&blocked);
	sigdelset(&blocked, SIGBUS);
	sigdelset(&blocked, SIGSEGV);
	pthread_sigmask(SIG_SETMASK, &blocked, &before);
	code = pthread_create(thread, NULL, run, ctx);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (code)
		return error_sys(err, -code, "cannot start a thread");
	pthread_setname_np(*thread, name);
	return 0;
}
