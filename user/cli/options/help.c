#include "cli/options/help.h"

#include "base/text/nearest.h"

#define WIDTH 80
#define OPTION_COLUMN 26

const struct command_example help_examples[] = {
	{ "sudo kprof -- ./app --flag", "run a command and profile it" },
	{ "sudo kprof -p 1234 -d 10 -o app.html", "a running process, for ten seconds" },
	{ "sudo kprof -p 1234 --wall", "where it waits too; Ctrl-C stops" },
	{ "sudo kprof top -a", "the whole host, live" },
	{ "kprof diff before.pb.zst after.pb.zst", "what changed" },
	{ 0 },
};

/* Goes on from column `indent`, and ends the line. */
static void print_wrapped(FILE *out, const char *text, int indent)
{
	int column = indent;

	while (*text) {
		int len = (int)strcspn(text, " \n");

		if (column > indent && column + 1 + len >= WIDTH)
			column = fprintf(out, "\n%*s", indent, "") - 1;
		column += fprintf(out, "%s%.*s", column > indent ? " " : "", len, text);
		text += len;
		if (*text == '\n')
			column = fprintf(out, "\n\n%*s", indent, "") - 2;
		text += strspn(text, " \n");
	}
	fputc('\n', out);
}

/* Purposes stand beside their lines if all of them fit, and otherwise above. */
static void print_examples(FILE *out, const struct command_example *examples)
{
	int line_width = 0, purpose_width = 0;

	for (const struct command_example *e = examples; e->line; e++) {
		line_width = MAX(line_width, (int)strlen(e->line));
		purpose_width = MAX(purpose_width, (int)strlen(e->purpose));
	}
	fputs("Examples:\n", out);
	for (const struct command_example *e = examples; e->line; e++) {
		if (line_width + purpose_width + 6 < WIDTH)
			fprintf(out, "  %-*s  # %s\n", line_width, e->line, e->purpose);
		else
			fprintf(out, "  # %s\n  %s\n", e->purpose, e->line);
	}
	fputc('\n', out);
}

void help_print_overview(FILE *out)
{
	print_examples(out, help_examples);
	fputs("kprof is " HELP_TAGLINE ".\nCommands:\n", out);
	for (size_t i = 0; command_at(i); i++)
		fprintf(out, "  %-11s%s\n", command_at(i)->name, command_at(i)->summary);
	fputs("\nkprof help COMMAND lists a command's options. There is also kprof --version.\n",
	      out);
}

void help_describe_option(const struct option_spec *spec, struct buf *text)
{
	char list[OPTION_TEXT_MAX];

	buf_puts(text, spec->help);
	if (spec->choices)
		buf_printf(text, ". One of %s", option_list_choices(spec->choices, list));
}

static int print_option(FILE *out, const struct option_spec *spec)
{
	struct buf text auto_buf = { 0 };
	int column = spec->letter ? fprintf(out, "  -%c, ", spec->letter) : fprintf(out, "      ");

	column += fprintf(out, "--%s", spec->name);
	if (spec->value)
		column += fprintf(out, " %s", spec->value);
	if (column >= OPTION_COLUMN - 1) {
		fputc('\n', out);
		column = 0;
	}
	fprintf(out, "%*s", OPTION_COLUMN - column, "");
	help_describe_option(spec, &text);
	print_wrapped(out, buf_str(&text), OPTION_COLUMN);
	return buf_status(&text);
}

void help_print_brief(const struct command *command, FILE *out)
{
	fprintf(out, "%s\nAll options, with examples: kprof help %s, or man kprof\n",
		command->brief, command->name);
}

int help_print_command(const struct command *command, FILE *out)
{
	const char *form = command->usage, *lead = "Usage:";

	if (command->examples)
		print_examples(out, command->examples);
	do {
		int len = (int)strcspn(form, "\n");

		fprintf(out, "%6s kprof %s %.*s\n", lead, command->name, len, form);
		form += len;
		lead = "";
	} while (*form++);
	fputc('\n', out);
	print_wrapped(out, command->description, 0);
	command_for_each_use(use, command) {
		fprintf(out, "\n%s:\n", use->group->title);
		option_for_each(spec, use)
			if (spec->help && print_option(out, spec))
				return -ENOMEM;
	}
	if (command->reads_environment) {
		fputc('\n', out);
		print_wrapped(out, HELP_ENVIRONMENT, 0);
	}
	return 0;
}

int help_refuse_command(const char *name, struct error *err)
{
	struct nearest nearest = { .word = name };
	uint64_t pid;

	for (size_t i = 0; command_name_at(i); i++)
		nearest_offer(&nearest, command_name_at(i));
	if (nearest.best)
		return usage_error(err, "unknown command '%s': did you mean kprof %s?", name,
				   nearest.best);
	if (parse_dec(name, &pid))
		return usage_error(err, "unknown command '%s': did you mean kprof -p %s?", name,
				   name);
	return usage_error(err,
			   "unknown command '%.200s': to profile a program, use kprof -- %.200s; "
			   "see kprof --help",
			   name, name);
}
