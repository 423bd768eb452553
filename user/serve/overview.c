#include "serve/overview.h"

#include "base/clock.h"
#include "base/text/times.h"
#include "serve/range.h"

#define SERIES_DEFAULT 12
#define VALUES_DEFAULT 50
#define VALUES_MAX 1000

static int get_step(const struct inquiry *inquiry, const struct store_query *query,
		    uint64_t *step_ns, struct error *err)
{
	const char *text = parameters_get(inquiry->parameters, "step", NULL);
	struct store_span span;
	int ret;

	if (text)
		return times_parse_duration(text, step_ns, err)
			       ? error_prefix(err, -EINVAL, "step must be a duration")
			       : 0;
	ret = store_span(inquiry->source->name, query, &span, err);
	*step_ns = range_choose_step_ns(query->until_ns - query->since_ns, RANGE_POINTS_DEFAULT,
					span.interval_ns);
	return ret;
}

static void put_series(struct json_writer *json, const struct series *series, size_t point_count)
{
	json_open_object(json, NULL);
	if (series->value)
		json_text(json, "value", series->value);
	json_count(json, "samples", series->total.count);
	json_count(json, "total", series->total.weight);
	json_open_array(json, "points");
	for (size_t i = 0; i < point_count; i++)
		json_count(json, NULL, series->points[i].weight);
	json_close_array(json);
	json_close_object(json);
}

static void explain_series(const struct inquiry *inquiry, const struct store_query *query,
			   const struct series_options *options, const struct series_set *set,
			   struct buf *why)
{
	if (!set->type)
		inquiry_explain(inquiry, query, why);
	else if (!set->series.len && options->code.function)
		buf_printf(why, "no stack has a function named '%.200s'", options->code.function);
	else if (!set->series.len && options->code.word_count)
		buf_puts(why, "no stack has a function or a library with that in its name");
	else if (!set->series.len)
		buf_puts(why, "every sample was lost");
	else if (options->split_by && set->series.len == 1 && !*set->series.items->value)
		inquiry_explain_key(inquiry, query, options->split_by, why);
}

int overview_answer_series(struct inquiry *inquiry, struct error *err)
{
	const label_vec *parameters = inquiry->parameters;
	struct series_set set with_cleanup(series_set_free) = { 0 };
	struct json_writer *json = &inquiry->json;
	struct repeated words = { 0 };
	struct series_options options = {
		.split_by = parameters_get(parameters, "split_by", NULL),
		.code = { parameters_get(parameters, "function", NULL), words.values,
			  .add_names = inquiry->source->add_names,
			  .names_ctx = inquiry->source->ctx },
	};
	auto_buf struct buf why = { 0 };
	uint64_t max = SERIES_DEFAULT;
	struct choice choice;
	int ret = inquiry_get_choice(inquiry, NULL, &choice, err)
			  ?: parameters_get_number(parameters, "max", 1, SERIES_MAX, &max, err)
			  ?: parameters_get_all(parameters, "word", &words, err)
			  ?: get_step(inquiry, &choice.query, &options.step_ns, err);

	options.max_series = max;
	options.code.word_count = words.count;
	ret = ret ?: store_series(inquiry->source->name, &choice.query, &options, &set, err);
	if (ret)
		return ret;
	explain_series(inquiry, &choice.query, &options, &set, &why);
	json_open_object(json, NULL);
	json_text(json, "type", set.type);
	json_text(json, "unit", set.unit);
	inquiry_put_time(inquiry, "since", choice.query.since_ns);
	inquiry_put_time(inquiry, "until", choice.query.until_ns);
	inquiry_put_time(inquiry, "step", options.step_ns);
	json_open_array(json, "series");
	vec_for_each(series, &set.series)
		put_series(json, series, set.point_count);
	json_close_array(json);
	json_text(json, "why", why.data);
	json_close_object(json);
	return buf_status(&why);
}

/* Only values with `match` in them, or all if it is NULL or in the key. */
static void put_label(struct json_writer *json, const struct listed_label *label, const char *match,
		      uint64_t max)
{
	uint64_t matches = 0;

	if (match && strcasestr(label->key, match))
		match = NULL;
	json_open_object(json, NULL);
	json_text(json, "key", label->key);
	json_open_array(json, "values");
	vec_for_each(value, &label->values) {
		if ((match && !strcasestr(value->text, match)) || ++matches > max)
			continue;
		json_open_object(json, NULL);
		json_text(json, "value", value->text);
		json_count(json, "samples", value->samples);
		json_close_object(json);
	}
	json_close_array(json);
	json_flag(json, "has_more", label->has_more || matches > max);
	json_close_object(json);
}

int overview_answer_labels(struct inquiry *inquiry, struct error *err)
{
	const char *match = parameters_get(inquiry->parameters, "match", NULL);
	struct label_list_options options = { parameters_get(inquiry->parameters, "key", NULL), 0 };
	struct label_list list with_cleanup(label_list_free) = { 0 };
	struct json_writer *json = &inquiry->json;
	uint64_t max = VALUES_DEFAULT;
	struct choice choice;
	int ret = inquiry_get_choice(inquiry, NULL, &choice, err)
			  ?: parameters_get_number(inquiry->parameters, "max", 0, VALUES_MAX, &max,
						   err);

	options.max_values = match ? LABEL_LIST_VALUES_MAX : max;
	ret = ret ?: store_labels(inquiry->source->name, &choice.query, &options, &list, err);
	if (ret)
		return ret;
	json_open_object(json, NULL);
	json_open_array(json, "labels");
	vec_for_each(label, &list.labels)
		put_label(json, label, match, max);
	json_close_array(json);
	json_flag(json, "has_more", list.has_more);
	json_close_object(json);
	return 0;
}
