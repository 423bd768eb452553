/* Completion for fish: completion.fish, followed by a rule for each command and option. */
#include "base/embed.h"
#include "cli/options/help.h"

EMBED_FILE(fish_script, "user/cli/options/completion.fish");

static void print_description(FILE *out, const char *text)
{
	fputs(" -d '", out);
	for (; *text; text++) {
		if (*text == '\'' || *text == '\\')
			fputc('\\', out);
		fputc(*text, out);
	}
	fputs("'\n", out);
}

static void print_words(FILE *out, option_choice_fn *words)
{
	fputs(" -a '", out);
	for (size_t i = 0; words(i); i++)
		fprintf(out, "%s%s", i ? " " : "", words(i));
	fputc('\'', out);
}

static const char *action_of(const char *completion)
{
	static const char *const actions[][2] = {
		{ "file", " -r -F" },
		{ "directory", " -x -a '(__fish_complete_directories)'" },
		{ "user", " -x -a '(__fish_complete_users)'" },
		{ "event", " -x -a '(__kprof_probes)'" },
		{ "pid", " -x -a '(__fish_complete_pids)'" },
	};

	for (size_t i = 0; completion && i < ARRAY_SIZE(actions); i++) {
		if (!strcmp(actions[i][0], completion))
			return actions[i][1];
	}
	return " -x";
}

static void print_rule(FILE *out, const char *command, const struct option_spec *spec)
{
	fprintf(out, "complete -c kprof -n '__kprof_in %s' -l %s", command, spec->name);
	if (spec->letter)
		fprintf(out, " -s %c", spec->letter);
}

/* A rule has one list of values, so the choices get a rule of their own. */
static void print_option(FILE *out, const char *command, const struct option_spec *spec)
{
	print_rule(out, command, spec);
	if (spec->value)
		fputs(action_of(spec->completion), out);
	print_description(out, spec->help);
	if (spec->value && spec->choices) {
		print_rule(out, command, spec);
		fputs(" -x", out);
		print_words(out, spec->choices);
		print_description(out, spec->help);
	}
}

static void print_command(FILE *out, const struct command *command)
{
	fprintf(out, "\ncomplete -c kprof -n '__kprof_at_word 1' -f -a %s", command->name);
	print_description(out, command->summary);
	if (command->verbs) {
		fprintf(out, "complete -c kprof -n '__kprof_in %s; and __kprof_at_word 2' -f",
			command->name);
		print_words(out, command->verbs);
		fputc('\n', out);
	}
	command_for_each_use(use, command)
		option_for_each(spec, use)
			if (spec->help)
				print_option(out, command->name, spec);
}

void help_print_fish_completion(FILE *out)
{
	fputs(fish_script, out);
	for (size_t i = 0; command_at(i); i++)
		print_command(out, command_at(i));
}
