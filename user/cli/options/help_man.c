/* The manual page. */
#include <ctype.h>

#include "cli/options/help.h"

struct definition {
	const char *term, *meaning;
};

static const struct definition statuses[] = {
	{ "0", "Done. That includes a target that ended early, and a run with no samples." },
	{ "1", "Failed. One line says what failed, on what, and what to do." },
	{ "2", "Wrong usage." },
	{ "3", "kprof diff --fail-above found a regression." },
	{ "other", "A started command's own status is passed on: 128 plus the signal that ended "
		   "it, 127 if it was not found, 126 if it could not run." },
	{ 0 },
};

static const struct definition variables[] = {
	{ "DEBUGINFOD_URLS", "Servers to ask for debug files." },
	{ "DEBUGINFOD_MAXTIME", "Seconds after which a download from them is given up: 120." },
	{ "NO_COLOR", "If set, nothing is coloured." },
	{ "SUDO_UID, SUDO_GID", "The owner of the files that root writes." },
	{ "TMPDIR", "Where a profile is saved that has no other place: /tmp." },
	{ "XDG_CACHE_HOME", "The cache is the directory kprof in it, or else ~/.cache/kprof." },
	{ 0 },
};

/* One input line of roff, or one for each paragraph. */
static void print_text(FILE *out, const char *text, size_t len)
{
	fputs("\\&", out);
	for (size_t i = 0; i < len && text[i]; i++) {
		static const char special[] = "-\\'~^`\n";
		static const char *const escapes[] = { "\\-",	"\\e",	 "\\(aq",     "\\(ti",
						       "\\(ha", "\\(ga", "\n.PP\n\\&" };
		const char *found = strchr(special, text[i]);

		if (found)
			fputs(escapes[found - special], out);
		else
			fputc(text[i], out);
	}
}

static void print_line(FILE *out, const char *before, const char *text, const char *after)
{
	fputs(before, out);
	print_text(out, text, SIZE_MAX);
	fputs(after, out);
}

static void print_examples(FILE *out, const struct command_example *example)
{
	for (; example && example->line; example++) {
		print_line(out, ".TP\n\\fB", example->line, "\\fR\n");
		print_line(out, "", example->purpose, "\n");
	}
}

static int print_group(FILE *out, const struct option_use *use)
{
	option_for_each(spec, use) {
		struct buf text auto_buf = { 0 };

		if (!spec->help)
			continue;
		fputs(".TP\n", out);
		if (spec->letter)
			fprintf(out, "\\fB\\-%c\\fR, ", spec->letter);
		print_line(out, "\\fB\\-\\-", spec->name, "\\fR");
		if (spec->value)
			print_line(out, " \\fI", spec->value, "\\fR");
		help_describe_option(spec, &text);
		if (text.failed)
			return -ENOMEM;
		print_line(out, "\n", text.data, "\n");
	}
	return 0;
}

/* The first command that has the whole group. Later ones refer to it. */
static const struct command *first_with(const struct option_group *group)
{
	for (size_t i = 0; command_at(i); i++)
		command_for_each_use(use, command_at(i))
			if (use->group == group && !use->only)
				return command_at(i);
	return NULL;
}

static int print_command(FILE *out, const struct command *command)
{
	fputs(".SH KPROF ", out);
	for (const char *c = command->name; *c; c++)
		fputc(toupper(*c), out);
	print_line(out, "\n", command->description, "\n");
	if (command->reads_environment)
		print_line(out, ".PP\n", HELP_ENVIRONMENT, "\n");
	print_examples(out, command->examples);
	for (const struct option_use *use = command->options; use && use->group; use++) {
		const struct command *first = use->only ? command : first_with(use->group);

		print_line(out, ".SS ", use->group->title, "\n");
		if (first != command)
			fprintf(out, "As for \\fBkprof %s\\fR.\n", first->name);
		else if (print_group(out, use))
			return -ENOMEM;
	}
	return 0;
}

static void print_synopsis(FILE *out, const struct command *command)
{
	const char *form = command->usage;

	do {
		size_t len = strcspn(form, "\n");

		fprintf(out, ".SY \"kprof %s\"\n", command->name);
		print_text(out, form, len);
		fputs("\n", out);
		form += len;
	} while (*form++);
}

static void print_definitions(FILE *out, const char *title, const struct definition *entry)
{
	fprintf(out, ".SH %s\n", title);
	for (; entry->term; entry++) {
		print_line(out, ".TP\n\\fB", entry->term, "\\fR\n");
		print_line(out, "", entry->meaning, "\n");
	}
}

int help_print_man(FILE *out)
{
	int ret;

	fputs(".TH KPROF 1 \"\" \"kprof " KPROF_VERSION "\" \"User Commands\"\n.nh\n.ad l\n"
	      ".SH NAME\nkprof \\- " HELP_TAGLINE "\n.SH SYNOPSIS\n",
	      out);
	for (size_t i = 0; command_at(i); i++)
		print_synopsis(out, command_at(i));
	print_line(
		out, ".YS\n.SH DESCRIPTION\n",
		"kprof shows where programs spend time, wait and allocate, with whole stacks in "
		"native code, the kernel, Python, Ruby, PHP, Perl, Java, Node and .NET. It writes "
		"flame graphs, tables and profiles. Without a command, it records. Standard "
		"output carries only the result; progress and warnings go to standard error.",
		"\n");
	print_examples(out, help_examples);
	fputs(".SH OPTIONS OF EVERY COMMAND\n", out);
	ret = print_group(out, &command_common_options);
	for (size_t i = 0; !ret && command_at(i); i++)
		ret = print_command(out, command_at(i));
	print_definitions(out, "EXIT STATUS", statuses);
	print_definitions(out, "ENVIRONMENT", variables);
	fputs(".SH SEE ALSO\n.BR perf (1),\n.BR bpf (2),\n.BR capabilities (7)\n.PP\n"
	      "The manual starts at docs/README.md, in the source or in /usr/share/doc/kprof.\n",
	      out);
	return ret;
}
