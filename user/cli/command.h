/*
 * A command of kprof is a file that defines a `struct command`, and a line in commands.def. The
 * struct describes its options, from which the parser, the help, the manual page and completion all
 * work. main() parses the command line into a `struct invocation`, and passes that to `run`.
 */
#pragma once

#include "base/container/arena.h"
#include "cli/options/option.h"

enum exit_status {
	STATUS_DONE,
	STATUS_FAILED,
	STATUS_USAGE,
	STATUS_REGRESSION,
	STATUS_CANNOT_RUN = 126,
	STATUS_NOT_FOUND,
	STATUS_SIGNAL, /* plus the signal's number */
};

/* `return usage_error(err, "...")` from a command, or from anything whose result it passes on. */
#define usage_error(err, ...) error_set(err, STATUS_USAGE, __VA_ARGS__)

/* A parsed command line. */
struct invocation {
	const struct command *command;
	void *args;	   /* the command's own struct, with its options filled in */
	text_vec operands; /* what is not an option; items[len] is NULL */
	VEC(const struct option_spec *) given;
	char *const *argv; /* all of it, from the program's name on */
	bool quiet, verbose, help;
	bool has_input;	    /* the command's is_input() held for the first operand */
	struct arena arena; /* for text that must last as long as the command */
};

struct command_example {
	const char *line, *purpose;
};

struct command {
	const char *name;
	const char *summary;	 /* for the list of commands: lower case, at most 64 columns */
	const char *usage;	 /* what follows "kprof NAME"; a newline starts another form */
	const char *description; /* sentences, which get wrapped; a newline starts a paragraph */
	/* Optional: the everyday options on one screen, which --help prints in place of all. */
	const char *brief;
	const struct command_example *examples; /* ended by { 0 }; may be NULL */
	const struct option_use *options;	/* likewise. All commands get -q, -v and -h. */
	size_t args_size;
	const void *defaults; /* `args_size` bytes, with empty lists; NULL for zeros */

	size_t min_operands, max_operands; /* SIZE_MAX for any number */
	option_choice_fn *verbs;	   /* to complete the first operand; others are files */
	bool runs_program; /* the first operand ends the options: the rest is a command line */
	/* Optional: whether that operand, given before any "--", is something else than a program.
	 */
	bool (*is_input)(const char *word);
	/* An option that is not given is read from KPROF_NAME; commas separate a list's items. */
	bool reads_environment;

	/*
	 * Returns an exit status, or -errno for STATUS_FAILED. main() prints `err` if the result is
	 * not 0, then flushes and checks standard output. Remarks go through base/log.h.
	 */
	int (*run)(struct invocation *call, struct error *err);
};

#define COMMAND(name) extern const struct command name##_command;
#include "cli/commands.def"
#undef COMMAND

/* NULL if there is none. */
const struct command *command_at(size_t index);
const struct command *command_by_name(const char *name);
const char *command_name_at(size_t index);

/* The options that every command has. Their struct is the invocation. */
extern const struct option_use command_common_options;

/* The command's groups and then the common one; NULL at the end. */
const struct option_use *command_use_at(const struct command *command, size_t index);

#define command_for_each_use(use, command)                                                         \
	for (size_t use##_index = 0; command_use_at(command, use##_index); use##_index++)          \
		for (const struct option_use *use = command_use_at(command, use##_index); (use);   \
		     (use) = NULL)
