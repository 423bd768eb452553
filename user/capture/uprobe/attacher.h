/*
 * The attacher: which sites are attached to which processes.
 *
 * attacher_add() reads a process's mappings, and has each new file offered to the sources
 * (file.h). attacher_attach() then opens whatever links are missing, which also undoes
 * attacher_cool(). A file's links stay while the process lives, also across exec, so that a library
 * that is mapped again is probed from its first instruction. One thread uses it at a time.
 */
#pragma once

#include "capture/uprobe/file.h"
#include "capture/uprobe/forecast.h"
#include "capture/uprobe/link.h"

/* Each hit looks through the links of all processes at its site. */
#define ATTACHER_PROCESSES_MAX 256
/* Where each site is a link, closing one takes tens of milliseconds, and none can be skipped. */
#define ATTACHER_EVENTS_MAX 512

struct attacher_setup {
	int proc_fd;
	bool links_hold_many;
	const struct symbol_sources *symbols;
	const struct uprobe_forecast *forecast; /* its files are attached to every process */
	struct closer *closer, *cooling_closer;

	int (*offer)(void *ctx, struct uprobe_file *file);    /* adds its sites and its note */
	void (*release)(void *ctx, struct uprobe_file *file); /* takes it over afterwards */
	int (*program_fd)(void *ctx, const char *name);
	void (*note)(void *ctx, enum cause cause, const char *subject);
	/* Calls of the process may go unseen from now on, although earlier ones were seen. */
	void (*lose_sight)(void *ctx, uint32_t pid);
	void *ctx;
};

struct attacher;

/* All of `setup` is borrowed. NULL if out of memory. */
struct attacher *attacher_new(const struct attacher_setup *setup);

/* Its links go to the closer. */
void attacher_free(struct attacher *attacher);

bool attacher_has(const struct attacher *attacher, uint32_t pid);

/* For a new process or a known one. One that `is_held` before its exec gets only the forecast. */
void attacher_add(struct attacher *attacher, uint32_t pid, bool is_held);

/* The same for every known process. */
void attacher_reread(struct attacher *attacher);

/* With `is_late`, a process that gets its first links for a file it has mapped is noted. */
void attacher_attach(struct attacher *attacher, uint32_t pid, bool is_late);
void attacher_attach_all(struct attacher *attacher);

/* Closes each link that has a site with one of these meters. */
void attacher_cool(struct attacher *attacher, const bool is_hot[UPROBE_METERS]);

/* Takes a process's probes off for good. */
void attacher_give_up(struct attacher *attacher, uint32_t pid, const char *reason);

/* Drops the processes that have ended, and files that were rewritten while not mapped. */
void attacher_tend(struct attacher *attacher);
