/* Reads a command line by a command's description. */
#pragma once

#include "cli/command.h"

/*
 * `words` end with NULL, and must outlive `call`, which starts zeroed and is freed whatever the
 * result: 0, STATUS_USAGE or -ENOMEM. Long options are never abbreviated, so that a new one cannot
 * break a script.
 */
int invocation_parse(struct invocation *call, const struct command *command, char *const *words,
		     struct error *err);

void invocation_free(struct invocation *call);

/* The name of an option of the group that was given, or NULL. */
const char *invocation_given(const struct invocation *call, const struct option_group *group);
