/*
 * The bounded queue from the drain thread to the worker.
 *
 * It lets the drain empty the kernel's buffers while the worker is busy with a slow sample. The one
 * writer pushes items without a lock, and publishes them in batches; the one reader waits, and then
 * consumes what is published. An item holds a reference to its process, and the memory that this
 * keeps alive counts against the limit.
 */
#pragma once

#include <pthread.h>

#include "proc/process.h"

enum item_kind {
	ITEM_SAMPLE,
	ITEM_RECORD, /* of any other kind */
	ITEM_SIDE_EVENT,
	ITEM_INTERP_LIKELY, /* the process may be about to run interpreted code */
	ITEM_PROCESS_ENDED,
};

struct queue_item {
	enum item_kind kind;
	uint32_t size;		 /* of the data */
	struct process *process; /* a reference, or NULL */
	_Alignas(8) char data[];
};

struct queue;

/* NULL if out of memory. */
struct queue *queue_new(size_t limit_bytes);
void queue_free(struct queue *queue);

/*
 * For the writer. It takes a reference to `process`. Samples are refused at the limit, and the
 * other items, which are few and small, at twice that. 0, -ENOSPC or -ENOMEM.
 */
int queue_push(struct queue *queue, enum item_kind kind, struct process *process, const void *data,
	       size_t size);

/* Whether it is more than half full. */
bool queue_is_crowded(const struct queue *queue);

/* Whether so much has been pushed that the reader should be at work on it. */
bool queue_is_ripe(const struct queue *queue);

/* Lets the reader have what was pushed, and wakes it if `urgent`. */
void queue_publish(struct queue *queue, bool urgent);

/* Publishes, and returns once the reader has consumed it all or the queue is closed. */
void queue_wait_until_consumed(struct queue *queue);

/* For the reader: waits to be woken. False once the queue is closed. */
bool queue_wait(struct queue *queue);

/* Any thread may call these two. The first ends a queue_wait(), or the next one. */
void queue_wake(struct queue *queue);
void queue_close(struct queue *queue);

/* For the reader: hands over what has been published by now. */
void queue_consume(struct queue *queue, void (*handle)(void *ctx, const struct queue_item *item),
		   void *ctx);
