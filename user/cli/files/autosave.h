/* The files that kprof saves when the user named none: kprof-NAME-TIME.html and .pb.zst. */
#pragma once

#include "cli/files/output.h"

/*
 * Adds both to `outputs`: in the current directory, or in the temporary one if that cannot be
 * written. They replace nothing. The paths are kept in `arena`.
 */
int autosave_add(struct outputs *outputs, const char *name, struct arena *arena, struct error *err);

/* For each file of `models`, adds one with the time in its name: out.html gives out-TIME.html. */
int autosave_add_beside(struct outputs *outputs, const struct outputs *models, struct arena *arena,
			struct error *err);

/* Saves only a recording, in the temporary directory. Its path, or NULL if that fails too. */
const char *autosave_rescue(const struct profile *profile, const char *name, struct arena *arena);
