/* The bounded queue from the thread that drains the kernel's buffers to the one that works. */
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

/* Whether so much has been pushed that the reader should be at work on it. */
bool queue_is_ripe(const struct queue *queue);

/* Lets the reader have what was pushed, and wakes it if `urgent`. */
void queue_publish(struct queue *queue, bool urgent);

/* For the reader: waits to be woken. False once the queue is closed. */
bool queue_wait(struct queue *queue);
void queue_close(struct queue *queue);

/* For one reader at a time: hands over what has been published by now. */
void queue_consume(struct queue *queue, void (*handle)(void *ctx, const struct queue_item *item),
		   void *ctx);
