#include "cli/files/arguments.h"

#include "base/text/text.h"
#include "cli/terminal/shell.h"

#define EVERYTHING "all processes"

static const struct option_spec privacy_specs[] = {
	{ "keep-args", 0, NULL,
	  "keep a started command's arguments in the outputs; they may hold passwords",
	  OPTION_FLAG(struct privacy_args, keep_args) },
	{ 0 },
};

const struct option_group privacy_group = { "Privacy", privacy_specs };

/*
 * Whether kprof did not start it, as with "PID 12, 34" or "nginx (PID 12)". In a command line, a
 * last parenthesis would be followed by a quote.
 */
static bool is_running_target(const char *target)
{
	return starts_with(target, EVERYTHING) || starts_with(target, "PID ") ||
	       starts_with(target, "TID ") || starts_with(target, "cgroup ") ||
	       ends_with(target, ")");
}

static bool ends_with_words(const char *command, const char *words)
{
	return strlen(command) > strlen(words) && ends_with(command, words) &&
	       command[strlen(command) - strlen(words) - 1] == ' ';
}

static int shorten(struct profile *profile, uint32_t *string, size_t by)
{
	return strtab_intern(&profile->strings, profile_string(profile, *string),
			     strtab_size(&profile->strings, *string) - by, string);
}

int arguments_hide(struct profile *profile)
{
	struct profile_meta *meta = &profile->meta;
	const char *command = profile_string(profile, meta->command);
	const char *words = profile_string(profile, meta->target);
	const char *during = strstr(words, ARGUMENTS_DURING);
	size_t argument_bytes;

	if (during && starts_with(words, EVERYTHING))
		words = during + strlen(ARGUMENTS_DURING);
	argument_bytes = strlen(words) - shell_word_length(words);
	if (ends_with_words(command, words))
		return shorten(profile, &meta->target, argument_bytes)
			       ?: shorten(profile, &meta->command, argument_bytes);
	/* A sum of runs has no command if kprof's options differed, but may have their target. */
	if (!*command && meta->has_health && !is_running_target(words))
		return shorten(profile, &meta->target, argument_bytes);
	return 0;
}
