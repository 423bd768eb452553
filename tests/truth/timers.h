/*
 * Decides when a thread stops: it is sent SIGSTOP, which cannot be blocked, and which the tracer
 * never passes on.
 *
 * The tracer polls its threads' CPU time. A perf timer would be more exact, but would have to
 * interrupt the thread thousands of times a second.
 */
#pragma once

#include <time.h>

#include "truth/tracee.h"

/* Stops one thread after a random amount of its CPU time. */
struct thread_timer {
	pid_t pid, tid;
	uint64_t due_cpu_ns;
};

void thread_timer_set(struct thread_timer *timer, unsigned short random[3]);

/* Stops the thread if its time is up, unless it sleeps. */
void thread_timer_poll(const struct thread_timer *timer);

/* Stops the thread once its process has used `cpu_ns` more, while the tracer waits for it. */
timer_t deadline_start(const struct thread_timer *thread, uint64_t cpu_ns);
void deadline_cancel(timer_t deadline);
