#include "symbols/jit/code_batch.h"

#define BATCH_BYTES_MIN (256 * KIB)
#define NAMES_AHEAD 16 /* that are fetched from memory while one is added */

struct batched_code {
	uint64_t start, size_bytes;
	size_t name_off; /* which also tells the order in which they came */
};

int code_batch_add(struct code_batch *batch, uint64_t start, uint64_t size_bytes, const char *name)
{
	const struct batched_code code = { start, size_bytes, batch->names.len };

	batch->is_unsorted |= batch->list.len && start < vec_last(&batch->list)->start;
	buf_add(&batch->names, name, strlen(name) + 1);
	return buf_status(&batch->names) ?: vec_push(&batch->list, code);
}

/* Functions that come in order gain nothing by waiting. */
bool code_batch_is_full(const struct code_batch *batch, const struct code_table *table)
{
	const size_t bytes = batch->names.len + batch->list.len * vec_item_size(&batch->list);

	return bytes >= MAX(BATCH_BYTES_MIN, batch->is_unsorted ? code_table_bytes(table) / 4 : 0);
}

static int compare_starts(const void *left, const void *right)
{
	const struct batched_code *a = left, *b = right;

	return COMPARE(a->start, b->start);
}

static int compare_arrivals(const void *left, const void *right)
{
	const struct batched_code *a = left, *b = right;

	return COMPARE(a->name_off, b->name_off);
}

/* Sorts by address, and then each run of functions that overlap by arrival. */
static void sort(struct code_batch *batch)
{
	struct batched_code *list = batch->list.items;

	vec_sort(&batch->list, compare_starts);
	for (size_t first = 0, next = 0; first < batch->list.len; first = next) {
		uint64_t end = 0;

		for (; next == first || (next < batch->list.len && list[next].start < end); next++)
			end = MAX(end, list[next].start + list[next].size_bytes);
		if (next - first > 1)
			qsort(list + first, next - first, sizeof(*list), compare_arrivals);
	}
}

int code_batch_flush(struct code_batch *batch, struct code_table *table, struct code_spec model)
{
	const struct batched_code *list = batch->list.items;
	int ret = 0;

	if (batch->is_unsorted)
		sort(batch);
	for (size_t i = 0; !ret && i < batch->list.len; i++) {
		const size_t ahead = MIN(i + NAMES_AHEAD, batch->list.len - 1);

		__builtin_prefetch(batch->names.data + list[ahead].name_off);
		__builtin_prefetch(batch->names.data +
				   MIN(list[ahead].name_off + CACHE_LINE_BYTES, batch->names.len));
		model.start = list[i].start;
		model.size_bytes = list[i].size_bytes;
		model.name = batch->names.data + list[i].name_off;
		ret = code_table_add(table, &model);
	}
	batch->list.len = 0;
	batch->is_unsorted = false;
	buf_truncate(&batch->names, 0);
	return ret;
}

void code_batch_free(struct code_batch *batch)
{
	vec_free(&batch->list);
	buf_free(&batch->names);
}
