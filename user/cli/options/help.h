/*
 * What kprof says about itself: --help, the manual page and completion. Their lists of options are
 * generated from the commands' descriptions (command.h), so they cannot fall behind the parser.
 */
#pragma once

#include "base/container/buf.h"
#include "cli/command.h"

#define HELP_TAGLINE "a sampling profiler for Linux: whole stacks, true names, low cost"

#define HELP_ENVIRONMENT                                                                           \
	"Each option can also be set in the environment: --cache-dir as KPROF_CACHE_DIR, and so "  \
	"on. Commas separate the items of a list."

extern const struct command_example help_examples[];

void help_print_overview(FILE *out);
void help_print_brief(const struct command *command, FILE *out);
int help_print_command(const struct command *command, FILE *out);

/* kprof(1), in roff. */
int help_print_man(FILE *out);
void help_print_bash_completion(FILE *out);
void help_print_zsh_completion(FILE *out);
void help_print_fish_completion(FILE *out);

/* An option's help, followed by its choices. */
void help_describe_option(const struct option_spec *spec, struct buf *text);

/* STATUS_USAGE, with the nearest command. */
int help_refuse_command(const char *name, struct error *err);
