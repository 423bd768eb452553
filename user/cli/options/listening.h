/* The options of a command that serves HTTP: where it listens, and who may ask. */
#pragma once

#include "cli/command.h"
#include "serve/access.h"

extern const struct option_group listening_group; /* struct listening_args */

struct listening_args {
	const char *address, *token_file;
	bool no_token;
};

/* Zeroed is empty. */
struct listening {
	struct listen_address address;
	char *token; /* or NULL */
};

void listening_free(struct listening *listening);

/* There must be an address. STATUS_USAGE if it is bad, or would be open to all by mistake. */
int listening_args_get(const struct listening_args *args, struct listening *listening,
		       struct error *err);
