#include "serve/parameters.h"

#include "base/text/parse.h"
#include "base/text/times.h"

const char *parameters_get(const label_vec *parameters, const char *key, const char *otherwise)
{
	const char *value = labels_get(parameters, key);

	return value && *skip_spaces(value) ? value : otherwise;
}

/* Gathers the values of a parameter that may be repeated. False if there are too many. */
static bool collect(const label_vec *parameters, const char *key, const char **values,
		    size_t *count)
{
	vec_for_each(parameter, parameters) {
		if (strcmp(parameter->key, key) != 0 || !*parameter->value)
			continue;
		if (*count == PAGE_LABELS_MAX)
			return false;
		values[(*count)++] = parameter->value;
	}
	return true;
}

static int parse_time(const char *key, const char *text, uint64_t now_ns, uint64_t *time_ns,
		      struct error *err)
{
	if (times_parse_moment(text, now_ns, time_ns, err))
		return error_prefix(err, -EINVAL, "%s must be a time", key);
	return 0;
}

int parameters_for_page(const label_vec *parameters, uint64_t now_ns, struct page_query *page,
			struct error *err)
{
	struct store_query *query = &page->query;
	int ret;

	*page = (struct page_query){
		.query = { .labels = page->labels, .group_by = page->group_by },
		.since = parameters_get(parameters, "since", PAGE_SINCE_DEFAULT),
		.until = parameters_get(parameters, "until", NULL)
	};
	if (!collect(parameters, "label", page->labels, &query->label_count) ||
	    !collect(parameters, "group_by", page->group_by, &query->group_by_count))
		return error_set(err, -EINVAL,
				 "label and group_by can each be given %d times at most",
				 PAGE_LABELS_MAX);
	ret = parse_time("since", page->since, now_ns, &query->since_ns, err)
		      ?: parse_time("until", page->until ?: "now", now_ns, &query->until_ns, err);
	if (!ret && query->until_ns <= query->since_ns)
		return error_set(err, -EINVAL, "since must be earlier than until");
	return ret;
}
