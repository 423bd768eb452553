/*
 * Which generated function holds which addresses, now and in the recent past.
 *
 * Runtimes use addresses again, and samples are looked up a moment after they were taken. So a
 * function that is added takes its addresses from any earlier one, and the most recently displaced
 * are remembered with their times. Perf maps and jitdump files both fill one. Zeroed is empty.
 *
 * A perf map tells only between which two readings an address changed hands. A sample from that
 * time may be of the old function, the new one, or one that was never listed, so it gets no name.
 */
#pragma once

#include "base/container/span_tree.h"
#include "base/container/vec.h"

#define CODE_TABLE_MAX_BYTES (256 * MIB)
#define CODE_TABLE_PAST_MAX (16 * KIB)

/* The line of the code from `code_off` on. */
struct code_line {
	uint32_t code_off, line;
	uint32_t file_off; /* in the function's files */
};

/* A function as its runtime announces it. */
struct code_spec {
	uint64_t start, size_bytes;
	uint64_t time_ns; /* when it got its addresses, or the earliest possible time */
	bool is_timed;	  /* it surely was not there before `time_ns` */
	uint64_t sure_ns; /* the latest possible time, if that is later */
	const char *name;
	const struct code_line *lines; /* sorted */
	size_t line_count;
	const char *files; /* strings, one after another */
	size_t files_bytes;
};

/* The strings hold until the table changes. */
struct code_match {
	const char *name;
	const char *file; /* NULL if not known */
	uint64_t start;
	uint64_t sure_ns; /* as in its code_spec */
	uint32_t line;
	bool is_in_doubt; /* set when there is no match because the address was changing hands */
};

struct code_table {
	struct span_tree spans;	    /* their values are functions */
	VEC(struct code_past) past; /* a ring */
	size_t past_next, functions_bytes;
	uint64_t past_until_ns;
	uint64_t copied_bytes; /* of all functions ever added or moved: a measure of work */
	uint32_t round;
	bool is_in_round, round_has_freed;
};

static inline size_t code_table_bytes(const struct code_table *table)
{
	return table->functions_bytes + table->spans.bytes;
}

/* 0, -ENOMEM, or -E2BIG past the limit on memory. An empty range is ignored. */
int code_table_add(struct code_table *table, const struct code_spec *spec);

/* The function that starts at `from` goes to `to`. */
int code_table_move(struct code_table *table, uint64_t from, uint64_t to, uint64_t time_ns);

/*
 * For a list that starts over: what is not added again between these two calls is displaced.
 * `since_ns` is the time of the list before. Returns whether any function has gone since then, in
 * which case only those in both lists are named for the time between.
 */
void code_table_begin_round(struct code_table *table);
bool code_table_end_round(struct code_table *table, uint64_t since_ns, uint64_t sure_ns);

bool code_table_find(const struct code_table *table, uint64_t addr, uint64_t time_ns,
		     struct code_match *match);

/* The lowest start of at least `from` of a present function of that name. */
bool code_table_find_name(const struct code_table *table, const char *name, uint64_t from,
			  uint64_t *start);

/* Leaves it empty and usable. */
void code_table_free(struct code_table *table);
