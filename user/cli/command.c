#include "cli/command.h"

static const struct command *const commands[] = {
#define COMMAND(name) &name##_command,
#include "cli/commands.def"
#undef COMMAND
};

static const struct option_spec common_specs[] = {
	{ "quiet", 'q', NULL, "no progress or summary", OPTION_FLAG(struct invocation, quiet) },
	{ "verbose", 'v', NULL, "more detail", OPTION_FLAG(struct invocation, verbose) },
	{ "help", 'h', NULL, "describe the command", OPTION_FLAG(struct invocation, help) },
	{ 0 },
};

static const struct option_group common_group = { "General", common_specs };

const struct option_use command_common_options = { .group = &common_group };

const struct command *command_at(size_t index)
{
	return index < ARRAY_SIZE(commands) ? commands[index] : NULL;
}

const char *command_name_at(size_t index)
{
	return index < ARRAY_SIZE(commands) ? commands[index]->name : NULL;
}

const struct command *command_by_name(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(commands[i]->name, name))
			return commands[i];
	return NULL;
}

const struct option_use *command_use_at(const struct command *command, size_t index)
{
	size_t count = 0;

	while (command->options && command->options[count].group)
		count++;
	if (index < count)
		return &command->options[index];
	return index == count ? &command_common_options : NULL;
}
