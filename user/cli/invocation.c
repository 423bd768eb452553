#include "cli/invocation.h"

#include "base/text.h"
#include "cli/nearest.h"

struct parser {
	struct invocation *call;
	char *const *next;
	VEC(const struct option_spec *) given;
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

static int refuse_unknown(struct parser *parser, const char *shown, const char *name)
{
	const struct command *command = parser->call->command;
	struct nearest nearest = { .word = name };

	command_for_each_use(use, command)
		option_for_each(spec, use)
			if (spec->help)
				nearest_offer(&nearest, spec->name);
	if (nearest.best)
		return usage_error(parser->err, "unknown option %s: did you mean --%s?", shown,
				   nearest.best);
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
	return ret ? ret : vec_push(&parser->given, slot.spec);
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
			ret = vec_push(&call->operands, word);
			options_ended |= call->command->runs_program;
		} else if (!strcmp(word, "--")) {
			options_ended = true;
		} else {
			ret = word[1] == '-' ? parse_long(parser, word)
					     : parse_letters(parser, word);
		}
	}
	return ret;
}

static int read_variable(struct parser *parser, struct slot slot)
{
	char name[OPTION_TEXT_MAX], *copy, *item;
	const char *text = getenv(option_env_name(slot.spec, name));
	int ret = 0;

	vec_for_each(given, &parser->given)
		if (*given == slot.spec)
			return 0;
	if (!text || !*text)
		return 0;
	if (slot.spec->type != &option_texts)
		return store(parser, slot, name, text);
	copy = arena_copy(&parser->call->arena, text, strlen(text));
	if (!copy)
		return -ENOMEM;
	while (!ret && (item = strsep(&copy, ",\r\n"))) {
		item += strspn(item, " \t");
		if (*item)
			ret = store(parser, slot, name, item);
	}
	return ret;
}

static int read_environment(struct parser *parser)
{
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
	vec_free(&parser.given);
	return ret || call->help ? ret : check_operands(call, err);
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
	vec_free(&call->operands);
	arena_free(&call->arena);
	*call = (struct invocation){ 0 };
}
