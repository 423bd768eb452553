/*
 * The sampled blocks that may still be live, for --leaks.
 *
 * A block holds no stack, only the number of a sample in a profile, which has no weight until the
 * end. So it keeps neither its process nor a file open. Whether it has been freed is asked of the
 * capture: now and then, to drop it, and for the last time in leaks_visit().
 *
 * There are at most LEAKS_BLOCKS_MAX. When more are live, the lighter ones are sampled again, and
 * those that remain take over the weight of the others at their site.
 */
#pragma once

#include "base/container/vec.h"
#include "wire/heap.h"

#define LEAKS_BLOCKS_MAX (HEAP_BLOCKS_MAX / 2)

/* A sample, and which of the run's profiles has it. */
struct leak_site {
	uint32_t profile, sample;
};

struct leak {
	struct heap_block block;
	uint64_t time_ns; /* of its sample */
	struct leak_site site;
	uint32_t cpu;
	double weight;
};

/* The first three are set before the first call, and the rest starts as zeros. */
struct leaks {
	bool (*lives)(void *ctx, const struct heap_block *block, uint64_t time_ns);
	void (*forget)(void *ctx, const struct heap_block *block); /* of one that lives */
	void *ctx;

	/* The mappings do not overlap, and are sorted by process and address. */
	VEC(struct leak) blocks, mappings;
	size_t sweep_at; /* this many of both */
};

void leaks_free(struct leaks *leaks);

/* A mapping takes its range from any earlier one. 0 or -ENOMEM. */
int leaks_add(struct leaks *leaks, const struct leak *leak);

/* Mappings lose what lies in the range, and that share of their weight. */
void leaks_unmap(struct leaks *leaks, const struct heap_block *range);

/* Visits those that live now. */
void leaks_visit(struct leaks *leaks, void (*visit)(void *ctx, const struct leak *leak), void *ctx);
