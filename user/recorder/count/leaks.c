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
	}
	leaks->sweep_at = MIN(MAX(2 * count_all(leaks), SWEEP_MIN), LEAKS_BLOCKS_MAX);
}

int leaks_add(struct leaks *leaks, const struct leak *leak)
{
	if (count_all(leaks) >= leaks->sweep_at)
		sweep(leaks);
	return vec_push(leak->block.mapped_bytes ? &leaks->mappings : &leaks->blocks, *leak);
}

static struct leak piece_of(const struct leak *whole, uint64_t start, uint64_t end)
{
	struct leak piece = *whole;

	piece.block.key.addr = start;
	piece.block.mapped_bytes = end - start;
	piece.weight *= (double)(end - start) / (double)whole->block.mapped_bytes;
	return piece;
}

void leaks_unmap(struct leaks *leaks, const struct heap_block *range)
{
	const uint64_t from = range->key.addr;
	const uint64_t to = from + ALIGN_UP(range->mapped_bytes, (uint64_t)getpagesize());

	for (size_t i = leaks->mappings.len; i--;) {
		const struct leak whole = leaks->mappings.items[i];
		const uint64_t start = whole.block.key.addr, end = start + whole.block.mapped_bytes;

		if (whole.block.key.pid != range->key.pid ||
		    whole.block.key.life != range->key.life || to <= start || from >= end)
			continue;
		leaks->mappings.items[i] = leaks->mappings.items[--leaks->mappings.len];
		if (start < from)
			(void)vec_push(&leaks->mappings, piece_of(&whole, start, from));
		if (to < end)
			(void)vec_push(&leaks->mappings, piece_of(&whole, to, end));
	}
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
