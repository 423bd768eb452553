#include "serve/parameters.h"

#include <inttypes.h>

#include "base/text/parse.h"
#include "base/text/times.h"

struct key {
	char text[32];
};

const char *parameters_get(const label_vec *parameters, const char *key, const char *otherwise)
{
	const char *value = labels_get(parameters, key);

	return value && *skip_spaces(value) ? value : otherwise;
}

int parameters_get_all(const label_vec *parameters, const char *key, struct repeated *list,
		       struct error *err)
{
	vec_for_each(parameter, parameters) {
		if (strcmp(parameter->key, key) != 0 || !*parameter->value)
			continue;
		if (list->count == PARAMETERS_REPEATS_MAX)
			return error_set(err, -EINVAL, "%s can be given %d times at most", key,
					 PARAMETERS_REPEATS_MAX);
		list->values[list->count++] = parameter->value;
	}
	return 0;
}

int parameters_get_number(const label_vec *parameters, const char *key, uint64_t min, uint64_t max,
			  uint64_t *number, struct error *err)
{
	const char *text = parameters_get(parameters, key, NULL);

	if (text && (!parse_dec(text, number) || *number < min || *number > max))
		return error_set(err, -EINVAL,
				 "%s must be a whole number from %" PRIu64 " to %" PRIu64, key, min,
				 max);
	return 0;
}

static struct key key_of_side(const char *side, const char *name)
{
	struct key key;

	snprintf(key.text, sizeof(key.text), "%s.%s", side, name);
	return key;
}

static int get_time(const label_vec *parameters, const char *side, const char *name,
		    const char *otherwise, uint64_t now_ns, uint64_t *time_ns, struct error *err)
{
	const char *text = parameters_get(parameters, name, otherwise);

	if (side)
		text = parameters_get(parameters, key_of_side(side, name).text, text);
	if (times_parse_moment(text, now_ns, time_ns, err))
		return error_prefix(err, -EINVAL, "%s must be a time", name);
	return 0;
}

int parameters_get_choice(const label_vec *parameters, const char *side, uint64_t now_ns,
			  struct choice *choice, struct error *err)
{
	struct store_query *query = &choice->query;
	int ret;

	choice->labels.count = choice->group_by.count = 0;
	ret = parameters_get_all(parameters, "label", &choice->labels, err)
		      ?: parameters_get_all(parameters, "group_by", &choice->group_by, err);
	if (!ret && side)
		ret = parameters_get_all(parameters, key_of_side(side, "label").text,
					 &choice->labels, err);
	query->labels = choice->labels.values;
	query->label_count = choice->labels.count;
	query->group_by = choice->group_by.values;
	query->group_by_count = choice->group_by.count;
	ret = ret
		      ?: get_time(parameters, side, "since", PARAMETERS_SINCE_DEFAULT, now_ns,
				  &query->since_ns, err)
		      ?: get_time(parameters, side, "until", "now", now_ns, &query->until_ns, err);
	if (!ret && query->until_ns <= query->since_ns)
		return error_set(err, -EINVAL, "since must be earlier than until");
	return ret;
}
