#include "store/directory_query.h"

#include <fcntl.h>

#include "base/io/file.h"
#include "base/log.h"
#include "profile/merge.h"
#include "profile/unnamed.h"
#include "store/layout.h"
#include "store/selection.h"

struct search {
	const char *path;
	const struct question *question;
	int store_fd;
	struct selection selection;
	store_entry_vec entries; /* in the query's range */

	/* What has been added up so far. A question uses one of these. */
	struct profile *sum;
	struct series_sums series;
	struct label_sums labels;
};

/* Adds one recording to the search's sums. */
typedef int recording_fn(struct search *search, const struct store_entry *entry,
			 const struct profile *recording, struct error *err);

typedef VEC(struct series_point) amount_vec;

static void search_free(struct search *search)
{
	close_fd(&search->store_fd);
	selection_free(&search->selection);
	vec_free(&search->entries);
	profile_free(search->sum);
	series_sums_free(&search->series);
	label_sums_free(&search->labels);
}

static int open_store(struct search *search, struct error *err)
{
	auto_close int marker_fd = -1;

	search->store_fd = open(search->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (search->store_fd < 0)
		return error_sys(err, neg_errno(), "cannot open the store %s", search->path);
	marker_fd = file_open_regular(search->store_fd, LAYOUT_MARKER, NULL);
	if (marker_fd == -ENOENT)
		return error_set(err, -ENOENT,
				 "%s is a directory, but not an agent's store: name the profiles "
				 "in it instead",
				 search->path);
	if (marker_fd < 0)
		return error_sys(err, marker_fd, "cannot open the store %s", search->path);
	return layout_check_version(marker_fd, search->path, err);
}

/* 1 if the recording has anything to add, else 0, or -errno. */
static int is_relevant(const struct selection *selection, const struct profile *recording)
{
	label_vec labels auto_vec = { 0 };

	for (uint32_t set = 1; selection->labels.len && set < strtab_count(&recording->label_sets);
	     set++) {
		if (labels_load(&labels, recording, set))
			return -ENOMEM;
		if (labels_match(&labels, selection->labels.items, selection->labels.len))
			return 1;
	}
	return !selection->labels.len && (recording->samples.len || recording->health.lost);
}

static int drop_other_labels(void *ctx, label_vec *labels)
{
	const struct selection *selection = ctx;
	size_t kept = 0;
	uint32_t id;

	vec_for_each(label, labels)
		if (strtab_find(&selection->kept_keys, label->key, strlen(label->key), &id))
			labels->items[kept++] = *label;
	labels->len = kept;
	return 0;
}

static const char *type_of(const struct profile *recording)
{
	return profile_string(recording, recording->meta.sources[0].type);
}

/*
 * 1 if the recording has matching samples of the preferred type, else 0, or -errno. When a type
 * takes another's place, the sums start again.
 */
static int admit(struct search *search, const struct profile *recording)
{
	struct selection *selection = &search->selection;
	const char *type_before = selection->type;
	int ret = is_relevant(selection, recording);

	if (ret <= 0)
		return ret;
	ret = selection_offer_type(selection, type_of(recording));
	if (ret || !selection->type || strcmp(type_of(recording), selection->type) != 0)
		return ret;
	if (selection->type != type_before) {
		profile_free(take_ptr(search->sum));
		series_sums_free(&search->series);
	}
	return 1;
}

static int add_to_profile(struct search *search, const struct store_entry *entry UNUSED,
			  const struct profile *recording, struct error *err)
{
	struct selection *selection = &search->selection;
	struct merge_options options = { .only = selection->labels.items,
					 .only_count = selection->labels.len,
					 .relabel = drop_other_labels,
					 .ctx = selection };
	size_t max_stacks = selection->query->max_stacks;
	int ret = admit(search, recording);

	if (ret <= 0)
		return ret;
	search->sum = search->sum ?: profile_new();
	ret = search->sum ? profile_merge_with(search->sum, recording, &options, err) : -ENOMEM;
	return !ret && max_stacks && search->sum->samples.len > max_stacks ? -E2BIG : ret;
}

/* Sums a recording's samples for each of its sets of labels. A set that does not match gets 0. */
static int sum_label_sets(const struct selection *selection, const struct profile *recording,
			  amount_vec *amounts)
{
	label_vec labels auto_vec = { 0 };

	if (vec_resize(amounts, strtab_count(&recording->label_sets)))
		return -ENOMEM;
	vec_for_each(sample, &recording->samples) {
		amounts->items[sample->labels].count += (uint64_t)sample->count;
		amounts->items[sample->labels].weight += (uint64_t)sample->weight;
	}
	for (uint32_t set = 0; selection->labels.len && set < amounts->len; set++) {
		if (labels_load(&labels, recording, set))
			return -ENOMEM;
		if (!labels_match(&labels, selection->labels.items, selection->labels.len))
			amounts->items[set] = (struct series_point){ 0 };
	}
	return 0;
}

static bool is_nothing(struct series_point amount)
{
	return !amount.count && !amount.weight;
}

static const char *split_value(const struct profile *recording, uint32_t set, const char *key)
{
	if (key && !strcmp(key, LABEL_TYPE))
		return type_of(recording);
	return key ? profile_label(recording, set, key) ?: "" : "";
}

static int add_to_series(struct search *search, const struct store_entry *entry,
			 const struct profile *recording, struct error *err UNUSED)
{
	const struct question *question = search->question;
	const struct series_options *options = question->series_options;
	uint64_t step = (entry->start_ns - question->query->since_ns) / options->step_ns;
	amount_vec amounts auto_vec = { 0 };
	int ret = admit(search, recording);

	if (ret <= 0)
		return ret;
	ret = series_set_describe(question->series, type_of(recording),
				  profile_string(recording, recording->meta.sources[0].unit), NULL);
	ret = ret ?: sum_label_sets(&search->selection, recording, &amounts);
	for (uint32_t set = 0; !ret && set < amounts.len; set++)
		if (!is_nothing(amounts.items[set]))
			ret = series_sums_add(&search->series,
					      split_value(recording, set, options->split_by),
					      (uint32_t)step, amounts.items[set]);
	return ret;
}

static int add_label(struct search *search, const char *key, const char *value, uint64_t samples)
{
	const char *wanted = search->question->label_options->key;

	if (wanted && strcmp(key, wanted) != 0)
		return 0;
	return label_sums_add(&search->labels, key, value, samples);
}

static int add_to_labels(struct search *search, const struct store_entry *entry UNUSED,
			 const struct profile *recording, struct error *err UNUSED)
{
	amount_vec amounts auto_vec = { 0 };
	int ret = 0;

	if (selection_allows_type(&search->selection, type_of(recording)))
		ret = sum_label_sets(&search->selection, recording, &amounts);
	for (uint32_t set = 0; !ret && set < amounts.len; set++) {
		uint64_t samples = amounts.items[set].count;
		size_t count;
		const struct profile_label *labels = profile_labels(recording, set, &count);

		if (is_nothing(amounts.items[set]))
			continue;
		ret = add_label(search, LABEL_TYPE, type_of(recording), samples);
		for (size_t i = 0; !ret && i < count; i++)
			ret = add_label(search, profile_string(recording, labels[i].key),
					profile_string(recording, labels[i].value), samples);
	}
	return ret;
}

/* A recording that retention has removed since the listing is passed over. */
static int read_entry(struct search *search, const struct store_entry *entry, recording_fn *add,
		      struct error *err)
{
	struct profile *recording with_cleanup(profile_freep) = NULL;
	struct error why = { 0 };
	int ret = layout_load(search->store_fd, entry, &recording, &why);

	if (!ret)
		return add(search, entry, recording, err);
	if (layout_is_damage(ret))
		log_warn("skipped a damaged recording in %s: %s", search->path,
			 error_text(&why, ret));
	else if (ret != -ENOENT)
		return error_set(err, ret, "in %s: %s", search->path, error_text(&why, ret));
	return 0;
}

static int read_entries(struct search *search, recording_fn *add, struct error *err)
{
	uint64_t deadline_ns = search->question->query->deadline_ns;
	int ret = 0;

	for (size_t i = 0; !ret && i < search->entries.len; i++)
		ret = deadline_ns && monotonic_ns() > deadline_ns
			      ? -E2BIG
			      : read_entry(search, &search->entries.items[i], add, err);
	return ret;
}

static int answer_profile(struct search *search, struct error *err)
{
	int ret = read_entries(search, add_to_profile, err);

	if (ret)
		return ret;
	search->sum = search->sum ?: profile_new();
	if (!search->sum)
		return -ENOMEM;
	selection_report_types(&search->selection);
	unnamed_recount(search->sum);
	*search->question->profile = take_ptr(search->sum);
	return 0;
}

static int answer_series(struct search *search, struct error *err)
{
	struct series_set *set = search->question->series;
	int ret = read_entries(search, add_to_series, err);

	ret = ret ?: series_set_describe(set, set->type, set->unit, search->selection.other_type);
	return ret
		       ?: series_set_build(set, &search->series,
					   search->question->series_options->max_series);
}

static int answer_labels(struct search *search, struct error *err)
{
	return read_entries(search, add_to_labels, err)
		       ?: label_list_build(search->question->labels, &search->labels,
					   search->question->label_options->max_values);
}

static int answer_span(struct search *search, struct error *err UNUSED)
{
	struct store_span *span = search->question->span;

	vec_for_each(entry, &search->entries) {
		span->first_ns = MIN(span->first_ns ?: UINT64_MAX, entry->start_ns);
		span->last_ns = MAX(span->last_ns, entry->start_ns);
	}
	return 0;
}

static int add_to_hosts(struct search *search, const struct store_entry *entry,
			const struct profile *recording, struct error *err UNUSED)
{
	struct listed_host host = { profile_string(recording, recording->meta.host),
				    entry->start_ns, entry->start_ns + recording->meta.duration_ns,
				    1, recording->health };

	return host_list_add(search->question->hosts, &host);
}

static int answer_hosts(struct search *search, struct error *err)
{
	return read_entries(search, add_to_hosts, err);
}

int directory_answer(const char *path, const struct question *question, struct error *err)
{
	static int (*const answers[])(struct search *, struct error *) = {
		[QUESTION_PROFILE] = answer_profile, [QUESTION_SERIES] = answer_series,
		[QUESTION_LABELS] = answer_labels,   [QUESTION_SPAN] = answer_span,
		[QUESTION_HOSTS] = answer_hosts,
	};
	const struct store_query *query = question->query;
	struct search search with_cleanup(search_free) = { path, question, -1,
							   .series = series_sums_new(),
							   .labels = label_sums_new() };
	int ret = selection_init(&search.selection, query, err) ?: open_store(&search, err);

	if (ret)
		return ret;
	ret = layout_list(search.store_fd, query->since_ns, query->until_ns, &search.entries);
	if (ret)
		return error_sys(err, ret, "cannot list the store %s", path);
	return answers[question->kind](&search, err);
}
