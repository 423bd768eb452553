/* Completion for bash: completion.bash, followed by the two tables that it asks. */
#include "base/embed.h"
#include "cli/options/help.h"

EMBED_FILE(completion_script, "user/cli/options/completion.bash");

static void print_words(FILE *out, option_choice_fn *words)
{
	fputc('\'', out);
	for (size_t i = 0; words && words(i); i++)
		fprintf(out, "%s%s", i ? " " : "", words(i));
	fputc('\'', out);
}

static void print_command(FILE *out, const struct command *command)
{
	fprintf(out, "\t%s) runs_program=%s verbs=", command->name,
		command->runs_program ? "1" : "''");
	print_words(out, command->verbs);
	fputs(" options='", out);
	command_for_each_use(use, command)
		option_for_each(spec, use)
			if (spec->help)
				fprintf(out, " --%s", spec->name);
	fputs("' ;;\n", out);
}

static void print_value(FILE *out, const char *command, const struct option_spec *spec)
{
	fprintf(out, "\t'%s --%s'", command, spec->name);
	if (spec->letter)
		fprintf(out, " | '%s -%c'", command, spec->letter);
	if (spec->completion && !spec->choices) {
		fprintf(out, ") value=(-A '%s'", spec->completion);
	} else {
		fputs(") value=(-W ", out);
		print_words(out, spec->choices);
	}
	fputs(") ;;\n", out);
}

void help_print_bash_completion(FILE *out)
{
	fputs(completion_script, out);
	fputs("\n_kprof_describe_command() {\n\tcase $1 in\n", out);
	for (size_t i = 0; command_at(i); i++)
		print_command(out, command_at(i));
	fputs("\tesac\n}\n\n_kprof_describe_value() {\n\tcase $1 in\n", out);
	for (size_t i = 0; command_at(i); i++)
		command_for_each_use(use, command_at(i))
			option_for_each(spec, use)
				if (spec->value)
					print_value(out, command_at(i)->name, spec);
	fputs("\t*) return 1 ;;\n\tesac\n}\n", out);
}
