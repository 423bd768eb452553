/*
 * Files that the target is expected to map. kprof hears of a mapping only afterwards, and calls
 * that come meanwhile are missed. A probe that was attached beforehand is there from the first
 * instruction. A file that is never mapped costs the target nothing, so a guess does no harm.
 */
#pragma once

#include "object/object.h"

#define FORECAST_FILES_MAX 512

/* Zeroed is empty. */
struct uprobe_forecast {
	VEC(struct object *) objects; /* references */
};

/* A file of kprof's own root, and the libraries that it needs. What is no ELF file is left out. */
void uprobe_forecast_add(struct uprobe_forecast *forecast, const char *path);

/*
 * For a command that is yet to start: LD_PRELOAD, and each word of its arguments and of its "#!"
 * line that is a path or a program, since `env`, `sh -c` and their like start another program.
 */
void uprobe_forecast_command(struct uprobe_forecast *forecast, const char *const *argv);

void uprobe_forecast_free(struct uprobe_forecast *forecast);
