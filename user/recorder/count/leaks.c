#include "recorder/count/leaks.h"

#define SWEEP_MIN 1024

typedef __typeof__(((struct leaks *)NULL)->blocks) leak_vec;

void leaks_free(struct leaks *leaks)
{
	vec_free(&leaks->blocks);
	vec_free(&leaks->mappings);
}

static void drop_freed(struct leaks *leaks, leak_vec *list)
{
	size_t kept = 0;

	vec_for_each(leak, list) {
		if (leaks->lives(leaks->ctx, &leak->block, leak->time_ns))
			list->items[kept++] = *leak;
	}
	list->len = kept;
}

/* About how many would remain if each that is lighter stayed with a chance of weight / least. */
static double count_at(const leak_vec *list, double least)
{
	double count = 0;

	vec_for_each(leak, list)
		count += MIN(leak->weight / least, 1);
	return count;
}

static int compare_sites(const void *a, const void *b)
{
	const struct leak *x = a, *y = b;

	return COMPARE(x->site.profile, y->site.profile)
		       ?: COMPARE(x->site.sample, y->site.sample)
				  ?: COMPARE(x->time_ns, y->time_ns);
}

/*
 * The light blocks are laid end to end by site and age, and those at equal steps from a random
 * start remain. So each keeps its expected weight, and each site its total to within a step.
 */
static void resample(struct leaks *leaks, leak_vec *list, double least)
{
	double ahead = least * (double)arc4random() / 0x1p32;
	size_t kept = 0;

	vec_sort(list, compare_sites);
	vec_for_each(leak, list) {
		const bool is_light = leak->weight < least;

		ahead -= is_light ? leak->weight : 0;
		if (is_light && ahead >= 0) {
			leaks->forget(leaks->ctx, &leak->block);
			continue;
		}
		if (is_light) {
			ahead += least;
			leak->weight = least;
		}
		list->items[kept++] = *leak;
	}
	list->len = kept;
}

/* Highest first, since the kernel hands out addresses in that order. */
static int compare_keys(const struct heap_key *a, const struct heap_key *b)
{
	return COMPARE(a->pid, b->pid) ?: COMPARE(a->life, b->life) ?: COMPARE(b->addr, a->addr);
}

static int compare_mappings(const void *a, const void *b)
{
	const struct leak *x = a, *y = b;

	return compare_keys(&x->block.key, &y->block.key);
}

static size_t count_all(const struct leaks *leaks)
{
	return leaks->blocks.len + leaks->mappings.len;
}

static void sweep(struct leaks *leaks)
{
	const size_t wanted = LEAKS_BLOCKS_MAX / 2;
	double least = 1;

	drop_freed(leaks, &leaks->blocks);
	if (count_all(leaks) > wanted) {
		while (count_at(&leaks->blocks, least) + count_at(&leaks->mappings, least) >
		       (double)wanted)
			least *= 1.25;
		resample(leaks, &leaks->blocks, least);
		resample(leaks, &leaks->mappings, least);
		vec_sort(&leaks->mappings, compare_mappings);
	}
	leaks->sweep_at = MIN(MAX(2 * count_all(leaks), SWEEP_MIN), LEAKS_BLOCKS_MAX);
}

static struct leak piece_of(const struct leak *whole, uint64_t start, uint64_t end)
{
	struct leak piece = *whole;

	piece.block.key.addr = start;
	piece.block.mapped_bytes = end - start;
	piece.weight *= (double)(end - start) / (double)whole->block.mapped_bytes;
	return piece;
}

/* The index of the process's highest mapping that starts below the key, or where that would be. */
static size_t find_below(const leak_vec *list, const struct heap_key *key)
{
	size_t low = 0, high = list->len;

	while (low < high) {
		const size_t middle = low + (high - low) / 2;

		if (compare_keys(&list->items[middle].block.key, key) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static uint64_t end_of(const struct heap_block *mapping)
{
	return mapping->key.addr + mapping->mapped_bytes;
}

/* Lays `added`, or else nothing, over a range. What is left at either edge remains. */
static int replace_range(leak_vec *list, const struct heap_block *range, const struct leak *added)
{
	const uint64_t from = range->key.addr;
	const uint64_t to = from + ALIGN_UP(range->mapped_bytes, (uint64_t)getpagesize());
	const size_t first =
		find_below(list, &(struct heap_key){ to, range->key.pid, range->key.life });
	size_t past = first, count = 0;
	struct leak pieces[3];

	if (to <= from)
		return 0;
	while (past < list->len && list->items[past].block.key.pid == range->key.pid &&
	       list->items[past].block.key.life == range->key.life &&
	       end_of(&list->items[past].block) > from)
		past++;
	if (past > first && end_of(&list->items[first].block) > to)
		pieces[count++] =
			piece_of(&list->items[first], to, end_of(&list->items[first].block));
	if (added)
		pieces[count++] = *added;
	if (past > first && list->items[past - 1].block.key.addr < from)
		pieces[count++] = piece_of(&list->items[past - 1],
					   list->items[past - 1].block.key.addr, from);
	if (past == first && !count)
		return 0;
	if (vec_splice(list, first, past - first, count)) {
		if (past > first)
			vec_remove(list, first, past - first);
		return -ENOMEM;
	}
	memcpy(list->items + first, pieces, count * sizeof(*pieces));
	return 0;
}

int leaks_add(struct leaks *leaks, const struct leak *leak)
{
	if (count_all(leaks) >= leaks->sweep_at)
		sweep(leaks);
	return leak->block.mapped_bytes ? replace_range(&leaks->mappings, &leak->block, leak)
					: vec_push(&leaks->blocks, *leak);
}

void leaks_unmap(struct leaks *leaks, const struct heap_block *range)
{
	(void)replace_range(&leaks->mappings, range, NULL);
	if (count_all(leaks) >= LEAKS_BLOCKS_MAX)
		sweep(leaks);
}

void leaks_visit(struct leaks *leaks, void (*visit)(void *ctx, const struct leak *leak), void *ctx)
{
	drop_freed(leaks, &leaks->blocks);
	drop_freed(leaks, &leaks->mappings);
	vec_for_each(leak, &leaks->blocks)
		visit(ctx, leak);
	vec_for_each(leak, &leaks->mappings)
		visit(ctx, leak);
}
