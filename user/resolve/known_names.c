#include "resolve/known_names.h"

#define CALLS_MAX 64 /* a frame with more inlined calls is looked up each time */

struct answer {
	uint32_t cause;
	struct call {
		struct profile_function function; /* its strings are those of `strings` */
		uint32_t line;
	} calls[CALLS_MAX]; /* only those in use are stored */
};

static int copy_lines(const struct known_names *known, uint32_t id, struct profile *profile,
		      uint32_t *lines)
{
	const struct answer *answer = (const void *)strtab_str(&known->answers, id);
	const size_t count = (strtab_size(&known->answers, id) - offsetof(struct answer, calls)) /
			     sizeof(struct call);
	struct profile_line list[CALLS_MAX];

	for (size_t i = 0; i < count; i++) {
		const struct profile_function *function = &answer->calls[i].function;

		list[i].line = answer->calls[i].line;
		if (profile_add_function_at(profile, strtab_str(&known->strings, function->name),
					    strtab_str(&known->strings, function->system_name),
					    strtab_str(&known->strings, function->file),
					    function->start_line, &list[i].function))
			return -ENOMEM;
	}
	return profile_add_lines(profile, list, count, lines);
}

int known_names_apply(const struct known_names *known, struct profile *profile, uint32_t location,
		      struct copied_answer *last)
{
	const uint32_t id =
		offset_table_get(&known->answer_ids, profile->locations.items[location - 1].offset);
	const struct answer *answer = (const void *)strtab_str(&known->answers, id);

	if (!id)
		return -ENOENT;
	if (id != last->id && copy_lines(known, id, profile, &last->lines))
		return -ENOMEM;
	last->id = id;
	profile_name_location(profile, location, last->lines, answer->cause);
	return 0;
}

static int keep_string(struct known_names *known, const struct profile *profile, uint32_t *id)
{
	return strtab_intern_str(&known->strings, profile_string(profile, *id), id);
}

void known_names_add(struct known_names *known, const struct profile *profile, uint32_t location)
{
	const struct profile_location *named = &profile->locations.items[location - 1];
	size_t count;
	const struct profile_line *lines = profile_lines(profile, named->lines, &count);
	struct answer answer;
	uint32_t id;

	if (count > CALLS_MAX)
		return;
	answer.cause = named->cause;
	for (size_t i = 0; i < count; i++) {
		struct profile_function *function = &answer.calls[i].function;

		*function = profile->functions.items[lines[i].function - 1];
		answer.calls[i].line = lines[i].line;
		if (keep_string(known, profile, &function->name) ||
		    keep_string(known, profile, &function->system_name) ||
		    keep_string(known, profile, &function->file))
			return;
	}
	if (!strtab_intern(&known->answers, &answer,
			   offsetof(struct answer, calls) + count * sizeof(struct call), &id))
		(void)offset_table_put(&known->answer_ids, named->offset, id);
}

static size_t table_bytes(const struct strtab *table)
{
	/* An entry, and about two places in the index. */
	return table->arena.total_bytes + table->entries.len * 2 * sizeof(struct strtab_entry);
}

size_t known_names_bytes(const struct known_names *known)
{
	return offset_table_bytes(&known->answer_ids) + table_bytes(&known->answers) +
	       table_bytes(&known->strings);
}

void known_names_free(struct known_names *known)
{
	offset_table_free(&known->answer_ids);
	strtab_free(&known->answers);
	strtab_free(&known->strings);
}
