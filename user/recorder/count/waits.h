/*
 * Gives the time that threads spent off the CPU to stacks.
 *
 * BPF times every wait, but walks the stack of only some, and sends a wait's time after its stack.
 * So this keeps each thread's last stack until its time arrives. A wait that was walked keeps its
 * own time. One that was picked with a chance of one in N also stands for N - 1 like it, and the
 * exact time of the unwalked waits from the same site (a stratum) is shared out in those
 * proportions. So each thread's total is exact. Stacks and their time go to the sink.
 *
 * With wakers, the same goes for a wait and its waker together. A wait whose waker was thinned away
 * counts as unwalked while it was blocked, and one whose waker was kept stands for that many more.
 * A long wait has a waker even if it was not walked. Where all walks of its site agree, it gets
 * their stack, and is no longer estimated.
 *
 * Some runtimes wait for a lock with a timeout, and then try again. The timer is not to blame, so
 * those waits are held back, and get the waker that ends the last attempt.
 */
#pragma once

#include "base/container/hashmap.h"
#include "recorder/walk.h"

/* What a walk is counted with. */
struct walk_share {
	enum thread_state state;
	int64_t count; /* the walk's sample_count() the first time, and 0 after */
	int64_t weight;
	uint64_t start_ns; /* if the weight is the walked wait's own time; else 0 */
};

typedef void wait_sink_fn(void *ctx, const struct walk *walk, struct walk_share share);

struct waits {
	wait_sink_fn *sink;
	void *ctx;
	bool has_wakers;    /* the caller may set it after waits_init() */
	uint64_t stackless; /* portions of time that no stack could be found for */

	struct hashmap threads;
	size_t estimate_count;
};

void waits_init(struct waits *waits, wait_sink_fn *sink, void *ctx);
void waits_free(struct waits *waits);

/* The stack of a thread's current wait. 0 or -ENOMEM. */
int waits_add_stack(struct waits *waits, const struct walk *walk);

/* The stack that woke a thread. It may come before the wait's own. 0 or -ENOMEM. */
int waits_add_waker(struct waits *waits, const struct walk *walk);

/* Time of that wait, which goes to the sink at once, or of unwalked ones, which is kept. */
void waits_add_time(struct waits *waits, const struct wait_time_record *record);

/* Shares out the thread's unwalked time, and forgets the thread. */
void waits_end_thread(struct waits *waits, const struct thread_end_record *record);

typedef bool thread_exists_fn(void *ctx, uint32_t pid, uint32_t tid);

/*
 * Forgets threads whose last record was lost, since their stacks hold files open. It asks only
 * about those that have had no record since the last call.
 */
void waits_drop_ended(struct waits *waits, thread_exists_fn *exists, void *ctx);

/* Shares out all unwalked time so far. */
void waits_settle(struct waits *waits);
