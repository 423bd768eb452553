#include "recorder/queue.h"

#define BLOCK_BYTES (256 * KIB) /* a larger item gets a block of its own size */
#define ITEM_BYTES_MAX (4 * MIB)
#define SPARE_BLOCKS_MAX 4
#define PREFETCHED_BYTES_MAX (4 * KIB)

struct block {
	struct block *next;
	size_t used;
	size_t weight; /* its own bytes, and those of the processes that only it keeps alive */
	_Alignas(8) char bytes[];
};

struct position {
	struct block *block;
	size_t offset;
};

struct queue {
	size_t limit_bytes;
	atomic_size_t weight;
	struct block *writing;
	size_t unannounced_bytes;
	struct position reading;

	pthread_mutex_t lock; /* for all below */
	pthread_cond_t wake, caught_up;
	struct position published;
	bool is_consumed; /* all that is published */
	struct block *spares;
	unsigned int spare_count;
	bool is_woken, is_closed;
};

static struct block *block_get(struct queue *queue)
{
	struct block *block;

	pthread_mutex_lock(&queue->lock);
	block = queue->spares;
	if (block) {
		queue->spares = block->next;
		queue->spare_count--;
	}
	pthread_mutex_unlock(&queue->lock);
	return block ?: malloc(sizeof(*block) + BLOCK_BYTES);
}

static struct block *block_for(struct queue *queue, size_t bytes)
{
	struct block *block =
		bytes > BLOCK_BYTES ? malloc(sizeof(*block) + bytes) : block_get(queue);

	if (block)
		*block = (struct block){ 0 };
	return block;
}

static void block_put(struct queue *queue, struct block *block)
{
	queue->weight -= block->weight;
	pthread_mutex_lock(&queue->lock);
	if (queue->spare_count < SPARE_BLOCKS_MAX && block->used <= BLOCK_BYTES) {
		block->next = queue->spares;
		queue->spares = take_ptr(block);
		queue->spare_count++;
	}
	pthread_mutex_unlock(&queue->lock);
	free(block);
}

struct queue *queue_new(size_t limit_bytes)
{
	auto_free struct queue *queue = malloc(sizeof(*queue));

	if (!queue)
		return NULL;
	*queue = (struct queue){ .limit_bytes = limit_bytes,
				 .lock = PTHREAD_MUTEX_INITIALIZER,
				 .wake = PTHREAD_COND_INITIALIZER,
				 .caught_up = PTHREAD_COND_INITIALIZER };
	queue->writing = queue->reading.block = queue->published.block = block_for(queue, 0);
	return queue->writing ? take_ptr(queue) : NULL;
}

static void ignore_item(void *ctx UNUSED, const struct queue_item *item UNUSED)
{
}

void queue_free(struct queue *queue)
{
	if (!queue)
		return;
	queue_publish(queue, false);
	queue_consume(queue, ignore_item, NULL);
	free(queue->writing);
	while (queue->spares) {
		struct block *block = queue->spares;

		queue->spares = block->next;
		free(block);
	}
	free(queue);
}

static size_t item_bytes(size_t size)
{
	return sizeof(struct queue_item) + ALIGN_UP(size, 8);
}

int queue_push(struct queue *queue, enum item_kind kind, struct process *process, const void *data,
	       size_t size)
{
	const size_t bytes = item_bytes(size);
	/*
	 * Once an item refers to a process, the table copies the process before changing it. So the
	 * first such item is charged for the version that the queue may then hold alone.
	 */
	const size_t weight = bytes + (process && process->refs == 1
					       ? sizeof(*process) + process->mappings.new_bytes
					       : 0);
	struct block *block = queue->writing;
	struct queue_item *item;

	if (bytes > ITEM_BYTES_MAX ||
	    queue->weight > queue->limit_bytes * (kind == ITEM_SAMPLE ? 1 : 2))
		return -ENOSPC;
	if (block->used + bytes > BLOCK_BYTES || block->weight > 2 * BLOCK_BYTES) {
		block = block_for(queue, bytes);
		if (!block)
			return -ENOMEM;
		queue->writing->next = block;
		queue->writing = block;
	}
	item = (struct queue_item *)(block->bytes + block->used);
	*item = (struct queue_item){ kind, (uint32_t)size, process_ref(process) };
	if (size)
		memcpy(item->data, data, size);
	block->used += bytes;
	block->weight += weight;
	queue->weight += weight;
	queue->unannounced_bytes += bytes;
	return 0;
}

bool queue_is_crowded(const struct queue *queue)
{
	return queue->weight > queue->limit_bytes / 2;
}

bool queue_is_ripe(const struct queue *queue)
{
	return queue->unannounced_bytes >= BLOCK_BYTES;
}

void queue_publish(struct queue *queue, bool urgent)
{
	const bool wakes = urgent && queue->unannounced_bytes;

	pthread_mutex_lock(&queue->lock);
	queue->published = (struct position){ queue->writing, queue->writing->used };
	queue->is_consumed = false;
	queue->is_woken |= wakes;
	pthread_mutex_unlock(&queue->lock);
	if (wakes) {
		queue->unannounced_bytes = 0;
		pthread_cond_signal(&queue->wake);
	}
}

void queue_wake(struct queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	queue->is_woken = true;
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_signal(&queue->wake);
}

void queue_wait_until_consumed(struct queue *queue)
{
	queue_publish(queue, false);
	queue_wake(queue);
	pthread_mutex_lock(&queue->lock);
	while (!queue->is_consumed && !queue->is_closed)
		pthread_cond_wait(&queue->caught_up, &queue->lock);
	pthread_mutex_unlock(&queue->lock);
}

bool queue_wait(struct queue *queue)
{
	bool is_open;

	pthread_mutex_lock(&queue->lock);
	while (!queue->is_woken && !queue->is_closed)
		pthread_cond_wait(&queue->wake, &queue->lock);
	queue->is_woken = false;
	is_open = !queue->is_closed;
	pthread_mutex_unlock(&queue->lock);
	return is_open;
}

void queue_close(struct queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	queue->is_closed = true;
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_signal(&queue->caught_up);
	pthread_cond_signal(&queue->wake);
}

/* Another CPU wrote it, so it is fetched while the item before is handled. */
static void prefetch_item(const struct queue_item *item)
{
	__builtin_prefetch(item->process);
	for (size_t off = 0; off < MIN(item->size, PREFETCHED_BYTES_MAX); off += CACHE_LINE_BYTES)
		__builtin_prefetch(item->data + off, 0, 2);
	if (item_bytes(item->size) <= PREFETCHED_BYTES_MAX)
		__builtin_prefetch((const char *)item + item_bytes(item->size));
}

void queue_consume(struct queue *queue, void (*handle)(void *ctx, const struct queue_item *item),
		   void *ctx)
{
	struct position *at = &queue->reading;
	struct position end;

	pthread_mutex_lock(&queue->lock);
	end = queue->published;
	pthread_mutex_unlock(&queue->lock);
	for (;;) {
		struct block *block = at->block;
		const size_t used = block == end.block ? end.offset : block->used;

		while (at->offset < used) {
			const struct queue_item *item = (void *)(block->bytes + at->offset);

			at->offset += item_bytes(item->size);
			if (at->offset < used)
				prefetch_item((void *)(block->bytes + at->offset));
			handle(ctx, item);
			process_free(item->process);
		}
		if (block == end.block)
			break;
		*at = (struct position){ block->next, 0 };
		block_put(queue, block);
	}
	pthread_mutex_lock(&queue->lock);
	queue->is_consumed =
		queue->published.block == end.block && queue->published.offset == end.offset;
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_signal(&queue->caught_up);
}
