#include "cli/options/invocation.h"

#include <ctype.h>

#include "base/log.h"
#include "base/text/nearest.h"
#include "base/text/text.h"

#define BLANKS " \t\r\n"

struct parser {
	struct invocation *call;
	char *const *next;
	struct error *err;
};

/* An option, with the place where its value goes. */
struct slot {
	const struct option_spec *spec;
	void *field;
};

static struct slot slot_of(struct invocation *call, const struct option_use *use,
			   const struct option_spec *spec)
{
	char *base = use == &command_common_options ? (char *)call : call->args;

	return (struct slot){ spec, base + use->offset + spec->offset };
}

/* By its letter, or else by its name. */
static struct slot find(struct invocation *call, char letter, const char *name)
{
	command_for_each_use(use, call->command)
		option_for_each(spec, use)
			if (name ? !strcmp(spec->name, name) : spec->letter == letter)
				return slot_of(call, use, spec);
	return (struct slot){ 0 };
}

/* The name of the option that `word` is closest to, or NULL. */
static const char *nearest_option(const struct command *command, const char *word)
{
	struct nearest nearest = { .word = word };

	command_for_each_use(use, command)
		option_for_each(spec, use)
			if (spec->help)
				nearest_offer(&nearest, spec->name);
	return nearest.best;
}

static int refuse_unknown(struct parser *parser, const char *shown, const char *name)
{
	const struct command *command = parser->call->command;
	const char *nearest = nearest_option(command, name);

	if (nearest)
		return usage_error(parser->err, "unknown option %s: did you mean --%s?", shown,
				   nearest);
	return usage_error(parser->err, "unknown option %s: see kprof %s --help", shown,
			   command->name);
}

/* `shown` is the option as the user wrote it. */
static int store(struct parser *parser, struct slot slot, const char *shown, const char *text)
{
	int ret;

	if (!text || !*text)
		return usage_error(parser->err, "%s needs a value: %s %s", shown, shown,
				   slot.spec->value);
	ret = slot.spec->type->parse(slot.spec, text, slot.field, parser->err);
	if (ret == -EINVAL)
		return error_prefix(parser->err, STATUS_USAGE, "bad %s '%.200s'", shown, text);
	return ret ? ret : vec_push(&parser->call->given, slot.spec);
}

/* A value that looks like a long option is more likely the next option: `-o --threads`. */
static const char *take_value(struct parser *parser)
{
	return *parser->next && !starts_with(*parser->next, "--") ? *parser->next++ : NULL;
}

static int parse_long(struct parser *parser, const char *word)
{
	const char *equals = strchrnul(word, '=');
	char shown[64];
	struct slot slot;

	snprintf(shown, sizeof(shown), "%.*s", (int)MIN(equals - word, 63), word);
	slot = find(parser->call, 0, shown + 2);
	if (!slot.spec)
		return refuse_unknown(parser, shown, shown + 2);
	if (slot.spec->value)
		return store(parser, slot, shown, *equals ? equals + 1 : take_value(parser));
	if (*equals)
		return usage_error(parser->err, "%s takes no value", shown);
	return store(parser, slot, shown, "1");
}

static int parse_letters(struct parser *parser, const char *word)
{
	int ret = 0;

	/* "-pid 12" must not be read as "-p id". */
	if (strlen(word) > 3 && find(parser->call, 0, word + 1).spec)
		return refuse_unknown(parser, word, word + 1);
	for (const char *letter = word + 1; !ret && *letter; letter++) {
		struct slot slot = find(parser->call, *letter, NULL);
		const char shown[] = { '-', *letter, '\0' };

		if (!slot.spec)
			return refuse_unknown(parser, letter == word + 1 ? word : shown, word + 1);
		if (slot.spec->value)
			return store(parser, slot, shown,
				     letter[1] ? letter + 1 : take_value(parser));
		ret = store(parser, slot, shown, "1");
	}
	return ret;
}

static int parse_words(struct parser *parser)
{
	struct invocation *call = parser->call;
	bool options_ended = false;
	int ret = 0;

	while (!ret && *parser->next && !call->help) {
		const char *word = *parser->next++;

		if (options_ended || word[0] != '-' || !word[1]) {
			if (!options_ended && !call->operands.len && call->command->is_input)
				call->has_input = call->command->is_input(word);
			ret = vec_push(&call->operands, word);
			options_ended |= call->command->runs_program && !call->has_input;
		} else if (!strcmp(word, "--")) {
			options_ended = true;
		} else {
			ret = word[1] == '-' ? parse_long(parser, word)
					     : parse_letters(parser, word);
		}
	}
	return ret;
}

/* A file of variables may have been saved with CRLF, or with blanks at the ends of its lines. */
static char *trim(char *text)
{
	size_t len = strlen(text);

	while (len && strchr(BLANKS, text[len - 1]))
		text[--len] = '\0';
	return text + strspn(text, BLANKS);
}

static int read_variable(struct parser *parser, struct slot slot)
{
	const char *separators = slot.spec->type == &option_texts ? ",\r\n" : "";
	char name[OPTION_TEXT_MAX], *copy;
	const char *text = getenv(option_env_name(slot.spec, name));
	int ret = 0;

	vec_for_each(given, &parser->call->given)
		if (*given == slot.spec)
			return 0;
	if (!text)
		return 0;
	copy = arena_copy(&parser->call->arena, text, strlen(text));
	if (!copy)
		return -ENOMEM;
	while (!ret && copy) {
		const char *item = trim(strsep(&copy, separators));

		if (*item)
			ret = store(parser, slot, name, item);
	}
	return ret;
}

/* `variable` is "KPROF_NAME=VALUE". Other programs may use the prefix, so this only warns. */
static void warn_if_mistyped(struct invocation *call, const char *variable)
{
	const char *name = variable + strlen(OPTION_ENV_PREFIX);
	char word[64], file_option[80], right[OPTION_TEXT_MAX];
	int len = (int)strcspn(name, "=");
	const char *nearest;

	snprintf(word, sizeof(word), "%.*s", len, name);
	for (char *c = word; *c; c++)
		*c = *c == '_' ? '-' : (char)tolower((unsigned char)*c);
	/* A secret has a variable of its own, and an option only for its file. */
	snprintf(file_option, sizeof(file_option), "%s-file", word);
	nearest = nearest_option(call->command, word);
	if (!nearest || !strcmp(nearest, file_option))
		return;
	option_env_name(find(call, 0, nearest).spec, right);
	/* A variable that is spelled right is its own nearest, and so is set. */
	if (!getenv(right))
		log_warn("ignoring " OPTION_ENV_PREFIX "%.*s: did you mean %s?", len, name, right);
}

static int read_environment(struct parser *parser)
{
	for (char **variable = environ; variable && *variable; variable++)
		if (starts_with(*variable, OPTION_ENV_PREFIX))
			warn_if_mistyped(parser->call, *variable);
	command_for_each_use(use, parser->call->command)
		option_for_each(spec, use) {
			int ret = read_variable(parser, slot_of(parser->call, use, spec));

			if (ret)
				return ret;
		}
	return 0;
}

static int check_operands(struct invocation *call, struct error *err)
{
	const struct command *command = call->command;

	if (call->operands.len < command->min_operands)
		return usage_error(err, "an argument is missing: kprof %s %.*s", command->name,
				   (int)strcspn(command->usage, "\n"), command->usage);
	if (call->operands.len > command->max_operands)
		return usage_error(err, "unexpected argument '%.200s': see kprof %s --help",
				   call->operands.items[command->max_operands], command->name);
	if (vec_reserve(&call->operands, 1))
		return -ENOMEM;
	call->operands.items[call->operands.len] = NULL;
	return 0;
}

int invocation_parse(struct invocation *call, const struct command *command, char *const *words,
		     struct error *err)
{
	struct parser parser = { .call = call, .next = words, .err = err };
	int ret;

	call->command = command;
	call->args = calloc(1, command->args_size + 1);
	if (!call->args)
		return -ENOMEM;
	if (command->defaults)
		memcpy(call->args, command->defaults, command->args_size);
	ret = parse_words(&parser);
	if (!ret && !call->help && command->reads_environment)
		ret = read_environment(&parser);
	return ret || call->help ? ret : check_operands(call, err);
}

const char *invocation_given(const struct invocation *call, const struct option_group *group)
{
	vec_for_each(given, &call->given)
		for (const struct option_spec *spec = group->specs; spec->name; spec++)
			if (*given == spec)
				return spec->name;
	return NULL;
}

void invocation_free(struct invocation *call)
{
	if (call->args) {
		command_for_each_use(use, call->command)
			option_for_each(spec, use)
				if (spec->type->is_list)
					cleanup_free(slot_of(call, use, spec).field);
	}
	free(call->args);
	vec_free(&call->given);
	vec_free(&call->operands);
	arena_free(&call->arena);
	*call = (struct invocation){ 0 };
}
