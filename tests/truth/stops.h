/*
 * Stops that wait for kprof's answer, which comes up to half a second later.
 *
 * A stop on which kprof and the tables agree is only counted. Any other is a dispute: it is printed
 * as a line of JSON, and its memory is appended to a file, for tests/harness/truth to judge.
 */
#pragma once

#include "truth/oracle.h"

struct stop {
	pid_t tid;
	uint64_t from_ns, to_ns; /* its sample was taken between these */
	struct user_regs_struct regs;
	snapshot memory;
	char *files;	    /* as from oracle_files() */
	struct chain known; /* as far as the tables and stepping reach */
	size_t returns;	    /* of its callers, so many were found by stepping */
};

struct stops {
	size_t left;		  /* to be made */
	uint64_t gap_ns, due_ns;  /* the pause for each sample; the end of the current pause */
	VEC(struct stop) waiting; /* oldest first; it owns what they point to */
	FILE *pages;
	size_t page_count;
	struct hashmap distinct; /* a set of the hashes of known chains */
	size_t agreed, walked_in_bpf;
};

/*
 * Has kprof sample the thread, and adds a stop with the chain that the tables give. That may be
 * changed until the next call. NULL if the thread has ended.
 */
struct stop *stops_add(struct stops *stops, struct oracle *oracle, struct tracee *tracee,
		       int trigger_fd);

/* Settles the stops whose answers have come. */
void stops_settle(struct stops *stops);

/* Prints the counts. A stop that still waits has lost its sample. */
void stops_finish(struct stops *stops);
