/*
 * A command that kprof starts. child_hold() forks it and keeps it from its exec, so that sampling
 * can be set up for its PID; child_release() then lets it run, and no instruction is missed. It is
 * not reaped until child_close(), so its PID stays its own.
 */
#pragma once

#include <signal.h>

#include "base/error.h"

struct child_options {
	const char *const *argv;
	const char *user;     /* a name or number to run as, or NULL */
	const sigset_t *mask; /* the signal mask that it starts with */
	bool stdout_to_stderr;
	bool no_streams; /* its standard input, output and error are /dev/null */
};

struct child {
	const char *name;
	pid_t pid;    /* 0 if there is none */
	int ended_fd; /* readable once it has ended */
	int link_fd; /* a socket: a byte releases the child, which answers only if its exec fails */
};

#define CHILD_INIT ((struct child){ .ended_fd = -1, .link_fd = -1 })

/* Call it before starting threads. */
int child_hold(struct child *child, const struct child_options *options, struct error *err);

/* Lets it exec. 0, -errno, STATUS_NOT_FOUND or STATUS_CANNOT_RUN. */
int child_release(struct child *child, struct error *err);

/* Sends the signal to it and to its descendants, as a terminal would. */
void child_signal(const struct child *child, int signal_number);

/* Waits for its end, and returns its status as a shell would give it. It is not yet reaped. */
int child_wait(const struct child *child);

/* The CPU time of one that has ended, with the descendants that were waited for; or else 0. */
uint64_t child_cpu_ns(const struct child *child);

/* A child that is still held ends without running. A running one is left to run. */
void child_close(struct child *child);
