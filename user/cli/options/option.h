/*
 * The one description of an option. Parsing, --help, the manual page and completion all read it.
 *
 *	static const struct option_spec specs[] = {
 *		{ "store", 0, "DIR", "where recordings go", OPTION_DIR(struct agent_args, store) },
 *		{ "rows", 'n', "N", "...", OPTION_NUMBER(struct agent_args, rows), .min = 1 },
 *		{ 0 },
 *	};
 *	static const struct option_group group = { "Storage", specs };
 */
#pragma once

#include "base/error.h"
#include "base/text/parse.h"

typedef VEC(const char *) text_vec;

struct option_spec;

struct option_type {
	/* Stores `text`, which outlives the field. -EINVAL's error says what was expected. */
	int (*parse)(const struct option_spec *spec, const char *text, void *field,
		     struct error *err);
	bool is_list; /* the field is a VEC, which each use adds to and invocation_free() frees */
};

/* The word at `index` of a fixed list, or NULL past its end. */
typedef const char *option_choice_fn(size_t index);

struct option_spec {
	const char *name;  /* without the dashes */
	char letter;	   /* or 0 */
	const char *value; /* as help shows it, such as "FILE"; NULL for a flag */
	const char *help;  /* lower case, no full stop, with the default; NULL hides the option */
	const struct option_type *type;
	size_t offset;
	uint64_t min, max;	   /* of a number, duration or size; a `max` of 0 is no limit */
	option_choice_fn *choices; /* all that is allowed; help lists them */
	const char *completion;	   /* "file", "directory", "user", "pid" or "event" */
};

struct option_group {
	const char *title;
	const struct option_spec *specs; /* ended by one without a name */
};

/* A group as one command has it. */
struct option_use {
	const struct option_group *group;
	size_t offset;	  /* of the group's struct within the command's */
	const char *only; /* names separated by spaces, or NULL for the whole group */
};

extern const struct option_type option_flag, option_text, option_texts, option_number,
	option_duration, option_age, option_size, option_choice, option_ids, option_cpus;

/* Does not compile unless the field is a `c_type`. It also serves for a command's own types. */
#define OPTION_FIELD(option_type, c_type, args, field)                                             \
	.type = &(option_type), .offset = _Generic(((args *)0)->field, c_type                      \
						   : offsetof(args, field))

#define OPTION_FLAG(args, field) OPTION_FIELD(option_flag, bool, args, field)
#define OPTION_TEXT(args, field) OPTION_FIELD(option_text, const char *, args, field)
#define OPTION_TEXTS(args, field) OPTION_FIELD(option_texts, text_vec, args, field)
#define OPTION_FILE(args, field) OPTION_TEXT(args, field), .completion = "file"
#define OPTION_DIR(args, field) OPTION_TEXT(args, field), .completion = "directory"
#define OPTION_NUMBER(args, field) OPTION_FIELD(option_number, uint64_t, args, field)
/* Times are in nanoseconds, and sizes in bytes. An age is a duration that must have a unit. */
#define OPTION_DURATION(args, field) OPTION_FIELD(option_duration, uint64_t, args, field)
#define OPTION_AGE(args, field) OPTION_FIELD(option_age, uint64_t, args, field)
#define OPTION_SIZE(args, field) OPTION_FIELD(option_size, uint64_t, args, field)
/* The word's index. The field may be an enum. */
#define OPTION_CHOICE(args, field, list)                                                           \
	OPTION_FIELD(option_choice, unsigned int, args, field), .choices = (list)
/* "12,34": PIDs or TIDs, without repeats. */
#define OPTION_IDS(args, field) OPTION_FIELD(option_ids, u32_vec, args, field), .completion = "pid"
#define OPTION_CPUS(args, field) OPTION_FIELD(option_cpus, u32_vec, args, field)

/* The use's option after `previous` (NULL for the first), or NULL at the end. */
const struct option_spec *option_next(const struct option_use *use,
				      const struct option_spec *previous);

#define option_for_each(spec, use)                                                                 \
	for (const struct option_spec *spec = option_next(use, NULL); (spec);                      \
	     (spec) = option_next(use, spec))

#define OPTION_TEXT_MAX 1024
#define OPTION_ENV_PREFIX "KPROF_"

/* "a, b or c". Returns `text`. */
const char *option_list_choices(option_choice_fn *choices, char text[OPTION_TEXT_MAX]);

/* "KPROF_MAX_SIZE". Returns `text`. */
const char *option_env_name(const struct option_spec *spec, char text[OPTION_TEXT_MAX]);
