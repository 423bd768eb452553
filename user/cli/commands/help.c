/* kprof help: a command's options, the manual page, or completion. */
#include "cli/options/help.h"

struct help_args {
	bool man, bash_completion, zsh_completion, fish_completion;
};

static int run_help(struct invocation *call, struct error *err)
{
	const struct help_args *args = call->args;
	const char *name = call->operands.items[0];

	if (args->man)
		return help_print_man(stdout);
	if (args->bash_completion)
		help_print_bash_completion(stdout);
	else if (args->zsh_completion)
		help_print_zsh_completion(stdout);
	else if (args->fish_completion)
		help_print_fish_completion(stdout);
	else if (!name)
		help_print_overview(stdout);
	else if (command_by_name(name))
		return help_print_command(command_by_name(name), stdout);
	else
		return help_refuse_command(name, err);
	return 0;
}

static const struct option_spec help_specs[] = {
	{ "man", 0, NULL, "print the manual page, in roff", OPTION_FLAG(struct help_args, man) },
	{ "bash-completion", 0, NULL, "print the completion script for bash",
	  OPTION_FLAG(struct help_args, bash_completion) },
	{ "zsh-completion", 0, NULL, "print the completion script for zsh",
	  OPTION_FLAG(struct help_args, zsh_completion) },
	{ "fish-completion", 0, NULL, "print the completion script for fish",
	  OPTION_FLAG(struct help_args, fish_completion) },
	{ 0 },
};

static const struct option_group help_group = { "Other forms", help_specs };

const struct command help_command = {
	.name = "help",
	.summary = "a command's options, the manual page, or shell completion",
	.usage = "[COMMAND]",
	.description = "Describes kprof, or one of its commands.",
	.examples =
		(const struct command_example[]){
			{ "kprof help --man | man -l -", "read the manual" },
			{ "source <(kprof help --bash-completion)", "complete in this shell" },
			{ 0 },
		},
	.options = (const struct option_use[]){ { .group = &help_group }, { 0 } },
	.args_size = sizeof(struct help_args),
	.max_operands = 1,
	.verbs = command_name_at,
	.run = run_help,
};
