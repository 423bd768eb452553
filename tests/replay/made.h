/*
 * Makes up a tape, with no root and no live run.
 *
 * Each call appends what the kernel would have sent, a microsecond after the entry before, and
 * returns it for the test to change. Mapped files are this machine's own. For stacks that are whole
 * and named, a made-up process can be a copy of the test itself: see made_self() and
 * made_sample_here().
 */
#pragma once

#include <ucontext.h>

#include "replay/tape.h"

#define MADE_HZ 1000
#define MADE_CODE 0x400000 /* where made_program() maps its file, from the first byte on */
#define MADE_CODE_BYTES 0x100000

/* An empty tape of a run on two CPUs that samples all processes. */
struct tape made_tape(enum capture_mode mode);

/* Lets time pass, so that kprof notices ended processes and closes idle files. */
void made_pause(struct tape *tape, uint64_t duration_ns);

/* The first thread of `pid` is its subject. `name` is a mapping's or a kernel symbol's. */
struct side_event *made_side(struct tape *tape, enum side_kind kind, uint32_t pid,
			     const char *name);
struct side_event *made_mmap(struct tape *tape, uint32_t pid, uint64_t addr, uint64_t bytes,
			     const char *path);

/* `pid` calls exec, and maps `path` at MADE_CODE. */
void made_program(struct tape *tape, uint32_t pid, const char *path);

/* /proc shows `pid` with the mappings of the calling process. */
void made_self(struct tape *tape, uint32_t pid);

/* A sample of the first thread at `ip`, with no stack. It has room for 1 KiB of parts. */
struct sample_record *made_sample(struct tape *tape, uint32_t pid, uint64_t ip);

/* A sample with the registers and the stack of this call, which must be on the main thread. */
struct sample_record *made_sample_here(struct tape *tape, uint32_t pid);

/* The same for a call of getcontext() by a function that has not yet returned. */
struct sample_record *made_sample_of(struct tape *tape, uint32_t pid, const ucontext_t *context);

/* The same sample again, later. */
struct sample_record *made_copy(struct tape *tape, const struct sample_record *sample);

/* Turns `sample` into the stack of a wait, and adds the record of its length. */
struct wait_time_record *made_wait(struct tape *tape, struct sample_record *sample,
				   uint64_t blocked_ns);

/* The kernel's totals from here on. It counts the samples that are on the tape by itself. */
void made_counters(struct tape *tape, struct counters counters);
