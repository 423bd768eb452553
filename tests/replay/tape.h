/*
 * A tape: all that one recording learned from the machine, in order.
 *
 * It holds the capture's records and side band, the files of /proc as they were read, and the
 * answers to reads of memory. tap.h records one from a live run, made.h makes one up, and replay.h
 * plays one. It is a plain list, so a test may drop, repeat or change entries in between.
 *
 * A saved tape is a folder: the file `tape`, and copies of the mapped files under `root`. It suits
 * only the build of kprof and the boot of the machine that recorded it.
 */
#pragma once

#include "capture/capture.h"

enum tape_kind {
	TAPE_RECORD,   /* a struct record_header and the rest of its record */
	TAPE_SIDE,     /* struct side_event */
	TAPE_READ_END, /* no data: the capture has been read up to the entry's time */
	/* The rest are not handed to the recorder, but change what it finds when it asks. */
	TAPE_PROC_FILE, /* struct tape_proc_file: what /proc shows from here on */
	TAPE_FUTURE,	/* struct side_event, not yet handed over when "maps" just above was read */
	TAPE_GONE,	/* struct tape_thread: it leaves /proc, as at SIDE_EXIT, but unannounced */
	TAPE_COUNTERS,	/* struct counters; `taken` leaves out the samples that are on the tape */
	TAPE_CPU_TIME,	/* a uint64_t: the target's, so far */
	TAPE_ANSWER,	/* struct tape_answer; its place on the tape does not matter */
};

struct tape_entry {
	enum tape_kind kind;
	uint32_t bytes; /* of the data */
	uint64_t time_ns;
	_Alignas(8) char data[];
};

struct tape_proc_file {
	uint32_t pid;
	char name[20]; /* such as "maps"; for "exe", the text is the link's target */
	char text[];
};

struct tape_thread {
	uint32_t pid, tid;
};

/* What the worker asked: for memory, or with `bytes` of 0, whether a thread's wait still lasts. */
struct tape_question {
	uint32_t pid_or_tid, bytes;
	uint64_t addr_or_time_ns;
};

/* A question that is asked again gets its next answer, or else the last one again. */
struct tape_answer {
	struct tape_question question;
	uint64_t is_yes;
	char memory[];
};

/* How the run was set up. */
struct tape_run {
	uint64_t start_ns, start_realtime_ns;
	uint64_t frequency_hz;
	enum capture_mode mode;
	uint32_t cpus;
	uint32_t pid; /* the target; 0 for all processes */
	bool from_exec;
};

struct tape {
	struct tape_run run;
	char *root; /* where the mapped files are; NULL for this machine's own */
	VEC(struct tape_entry *) entries;
	uint64_t now_ns; /* the time that tape_add() gives an entry */
};

/* Tests cannot go on without memory or files, so these modules end the process instead. */
#define TAPE_MUST(condition) ((condition) ? (void)0 : tape_fail(__FILE__, __LINE__, #condition))
__attribute__((noreturn)) void tape_fail(const char *file, int line, const char *text);

/* Appends an entry, and returns its data, which is zeros if `data` is NULL. */
void *tape_add(struct tape *tape, enum tape_kind kind, const void *data, size_t bytes);
void tape_add_proc_file(struct tape *tape, uint32_t pid, const char *name, const char *text);

/* `memory` has the bytes that were asked for, if the answer is yes. */
void tape_add_answer(struct tape *tape, struct tape_question question, bool is_yes,
		     const void *memory);

/* The entry's sample, or NULL if it is anything else. */
struct sample_record *tape_sample_of(struct tape_entry *entry);

void tape_save(const struct tape *tape, const char *dir);
void tape_load(struct tape *tape, const char *dir);
void tape_free(struct tape *tape);
