/*
 * A started command's arguments often hold passwords, and profiles are passed around. So a profile
 * names only the program, unless --keep-args is given. Two of its strings can hold arguments:
 *
 *	target    ./app --password=x       or: all processes, during ./app --password=x
 *	command   kprof -o run.html -- ./app --password=x
 */
#pragma once

#include "cli/options/option.h"
#include "profile/profile.h"

/* With -a, what stands between the target and the command. */
#define ARGUMENTS_DURING ", during "

struct privacy_args {
	bool keep_args;
};

extern const struct option_group privacy_group; /* struct privacy_args */

/* Cuts both strings after the program's name. 0 or -ENOMEM. */
int arguments_hide(struct profile *profile);
