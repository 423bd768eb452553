/*
 * Puts one of store.h's questions to a source, and prints the answer with tabs between its fields.
 *
 *	ask_store SOURCE series|labels|span|stacks|hosts [NAME=VALUE]...
 *
 * The names are since, until, step and deadline (in nanoseconds), label, key, max, function and
 * word.
 */
#include <inttypes.h>

#include "base/text/text.h"
#include "store/store.h"

#define LABELS_MAX 16

struct arguments {
	struct store_query query;
	const char *labels[LABELS_MAX];
	const char *key, *word;
	struct series_code code;
	uint64_t step_ns, max;
};

static void read_argument(struct arguments *args, const char *word)
{
	const struct {
		const char *name;
		uint64_t *field;
	} numbers[] = { { "since=", &args->query.since_ns },
			{ "until=", &args->query.until_ns },
			{ "deadline=", &args->query.deadline_ns },
			{ "step=", &args->step_ns },
			{ "max=", &args->max } };

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		if (starts_with(word, numbers[i].name))
			*numbers[i].field = strtoull(word + strlen(numbers[i].name), NULL, 10);
	if (starts_with(word, "key="))
		args->key = word + strlen("key=");
	if (starts_with(word, "function="))
		args->code.function = word + strlen("function=");
	if (starts_with(word, "word=")) {
		args->word = word + strlen("word=");
		args->code.words = &args->word;
		args->code.word_count = 1;
	}
	if (starts_with(word, "label=") && args->query.label_count < LABELS_MAX)
		args->labels[args->query.label_count++] = word + strlen("label=");
}

static int print_series(const char *source, const struct arguments *args, struct error *err)
{
	struct series_options options = { args->step_ns, args->key, args->max, args->code };
	struct series_set set with_cleanup(series_set_free) = { 0 };
	int ret = store_series(source, &args->query, &options, &set, err);

	printf("%s\t%s\t%s\n", set.type ?: "-", set.unit ?: "-", set.other_type ?: "-");
	vec_for_each(series, &set.series) {
		printf("%s\t%" PRIu64 "\t%" PRIu64, series->value ?: "(others)",
		       series->total.count, series->total.weight);
		for (size_t i = 0; i < set.point_count; i++)
			printf("\t%" PRIu64 "\t%" PRIu64, series->points[i].count,
			       series->points[i].weight);
		putchar('\n');
	}
	return ret;
}

static int print_labels(const char *source, const struct arguments *args, struct error *err)
{
	struct label_list_options options = { args->key, args->max };
	struct label_list list with_cleanup(label_list_free) = { 0 };
	int ret = store_labels(source, &args->query, &options, &list, err);

	vec_for_each(label, &list.labels) {
		fputs(label->key, stdout);
		vec_for_each(value, &label->values)
			printf("\t%s\t%" PRIu64, value->text, value->samples);
		puts(label->has_more ? "\t..." : "");
	}
	fputs(list.has_more ? "...\n" : "", stdout);
	return ret;
}

static int print_span(const char *source, const struct arguments *args, struct error *err)
{
	struct store_span span;
	int ret = store_span(source, &args->query, &span, err);

	printf("%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\n", span.first_ns, span.last_ns,
	       span.interval_ns);
	return ret;
}

static int print_hosts(const char *source, const struct arguments *args, struct error *err)
{
	struct host_list list with_cleanup(host_list_free) = { 0 };
	int ret = store_hosts(source, &args->query, &list, err);

	vec_for_each(host, &list.hosts)
		printf("%s\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\n",
		       host->name, host->first_ns, host->last_ns, host->recordings,
		       host->health.samples, host->health.causes[CAUSE_RING_FULL]);
	return ret;
}

static int print_stacks(const char *source, const struct arguments *args, struct error *err)
{
	struct profile *sum with_cleanup(profile_freep) = NULL;
	struct store_query query = args->query;
	int ret;

	query.max_stacks = args->max;
	ret = store_query(source, &query, &sum, err);
	if (!ret)
		printf("%zu\t%" PRId64 "\n", sum->samples.len, sum->total_count);
	return ret;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		__typeof__(print_span) *print;
	} questions[] = { { "series", print_series },
			  { "labels", print_labels },
			  { "span", print_span },
			  { "hosts", print_hosts },
			  { "stacks", print_stacks } };
	struct arguments args = { .query.labels = args.labels };
	struct error err = { 0 };
	int ret = -EINVAL;

	for (int i = 3; i < argc; i++)
		read_argument(&args, argv[i]);
	for (size_t i = 0; argc > 2 && i < ARRAY_SIZE(questions); i++)
		if (!strcmp(argv[2], questions[i].name))
			ret = questions[i].print(argv[1], &args, &err);
	if (ret)
		fprintf(stderr, "%s\n", error_text(&err, ret));
	return ret != 0;
}
