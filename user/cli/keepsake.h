/* The files that kprof saves when the user named none: kprof-NAME-TIME.html and .pb.zst. */
#pragma once

#include "cli/output.h"

/*
 * Adds both to `outputs`: in the current directory, or in the temporary one if that cannot be
 * written or `elsewhere` is set. They replace nothing. The paths are kept in `arena`.
 */
int keepsake_add(struct outputs *outputs, const char *name, bool elsewhere, struct arena *arena,
		 struct error *err);
