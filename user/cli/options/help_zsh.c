/* Completion for zsh: completion.zsh, followed by the two tables that it asks. */
#include "base/embed.h"
#include "cli/options/help.h"

EMBED_FILE(zsh_script, "user/cli/options/completion.zsh");

/* Text within single quotes, with a backslash before each of `special`. */
static void print_escaped(FILE *out, const char *text, const char *special)
{
	for (; *text; text++) {
		if (*text == '\'')
			fputs("'\\'", out);
		else if (strchr(special, *text))
			fputc('\\', out);
		fputc(*text, out);
	}
}

static void print_words(FILE *out, option_choice_fn *words)
{
	for (size_t i = 0; words(i); i++) {
		fputs(i ? " " : "", out);
		print_escaped(out, words(i), ":");
	}
}

static const char *action_of(const char *completion)
{
	static const char *const actions[][2] = {
		{ "file", "_files" },
		{ "directory", "_files -/" },
		{ "user", "_users" },
		{ "pid", "_pids" },
	};

	for (size_t i = 0; completion && i < ARRAY_SIZE(actions); i++) {
		if (!strcmp(actions[i][0], completion))
			return actions[i][1];
	}
	return " ";
}

static void print_action(FILE *out, const struct option_spec *spec)
{
	const bool is_event = spec->completion && !strcmp(spec->completion, "event");

	if (!spec->choices) {
		fputs(action_of(spec->completion), out);
		return;
	}
	fputs(is_event ? "_kprof_event \"" : "(", out);
	print_words(out, spec->choices);
	fputc(is_event ? '"' : ')', out);
}

/* One spec of _arguments, which offers an option again only if it has a star. */
static void print_option(FILE *out, const struct option_spec *spec, bool is_letter)
{
	fprintf(out, "\t\t'%s", spec->type->is_list ? "*" : "");
	if (is_letter)
		fprintf(out, "-%c%s[", spec->letter, spec->value ? "+" : "");
	else
		fprintf(out, "--%s%s[", spec->name, spec->value ? "=" : "");
	print_escaped(out, spec->help, "[]\\");
	fputc(']', out);
	if (spec->value) {
		fputc(':', out);
		print_escaped(out, spec->value, ":");
		fputc(':', out);
		print_action(out, spec);
	}
	fputs("'\n", out);
}

static void print_command(FILE *out, const struct command *command)
{
	fprintf(out, "\t%s) specs+=(\n", command->name);
	command_for_each_use(use, command)
		option_for_each(spec, use) {
			if (spec->help)
				print_option(out, spec, false);
			if (spec->help && spec->letter)
				print_option(out, spec, true);
		}
	if (command->verbs) {
		fputs("\t\t'1: :(", out);
		print_words(out, command->verbs);
		fputs(")'\n", out);
	}
	if (command->runs_program)
		fputs("\t\t'*::command:_kprof_program'\n", out);
	else if (command->max_operands > (command->verbs ? 1 : 0))
		fputs("\t\t'*:file:_files'\n", out);
	fputs("\t) ;;\n", out);
}

void help_print_zsh_completion(FILE *out)
{
	fputs(zsh_script, out);
	fputs("\n_kprof_describe_commands() {\n\tsummaries=(\n", out);
	for (size_t i = 0; command_at(i); i++) {
		fprintf(out, "\t\t'%s:", command_at(i)->name);
		print_escaped(out, command_at(i)->summary, "\\");
		fputs("'\n", out);
	}
	fputs("\t)\n}\n\n_kprof_describe_command() {\n\tcase $1 in\n", out);
	for (size_t i = 0; command_at(i); i++)
		print_command(out, command_at(i));
	fputs("\t*) return 1 ;;\n\tesac\n}\n\n"
	      "# Loaded from $fpath at the first completion, or sourced.\n"
	      "if [[ $funcstack[1] == _kprof ]]; then _kprof \"$@\"; else compdef _kprof kprof; "
	      "fi\n",
	      out);
}
