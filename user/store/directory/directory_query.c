#include "store/directory/directory_query.h"

#include "base/container/hashmap.h"
#include "profile/health_of_choice.h"
#include "profile/merge.h"
#include "profile/view/unnamed.h"
#include "store/directory/amounts.h"
#include "store/directory/scan.h"
#include "store/selection.h"

#define NO_SOURCE UINT32_MAX

struct search {
	const struct question *question;
	struct scan scan;
	struct selection selection;
	amount_vec
		amounts; /* of the piece at hand: those that the query's range and labels match */

	/* What has been added up so far. A question uses one of these. */
	struct profile *sum;
	bool has_others_health; /* the sum has that of other types too */
	struct series_sums series;
	struct label_sums labels;
};

static void search_free(struct search *search)
{
	selection_free(&search->selection);
	vec_free(&search->amounts);
	profile_free(search->sum);
	series_sums_free(&search->series);
	label_sums_free(&search->labels);
}

static int find_amounts(struct search *search, const struct piece *piece, struct series_code code)
{
	const struct amount_filter filter = { &search->selection.labels, code };
	amount_vec *amounts = &search->amounts;
	size_t kept = 0;

	if (!piece->is_totals)
		return amounts_of_samples(amounts, piece->profile, &filter, piece->start_ns);
	if (amounts_of_events(amounts, piece->profile, &filter))
		return -ENOMEM;
	vec_for_each(amount, amounts)
		if (scan_covers(search->question->query, amount->start_ns))
			amounts->items[kept++] = *amount;
	amounts->len = kept;
	return 0;
}

static const char *type_of(const struct profile *profile, uint32_t source)
{
	return profile_string(profile, profile->meta.sources[source].type);
}

/*
 * Gives the piece's source of the preferred type, if it has matching samples of that; else
 * NO_SOURCE. When a type takes another's place, the sums start again.
 */
static int admit(struct search *search, const struct piece *piece, uint32_t *source)
{
	struct selection *selection = &search->selection;
	const char *type_before = selection->type;
	bool is_relevant[PROFILE_SOURCES_MAX] = { !selection->labels.len &&
						  piece->profile->health.lost };
	int ret = find_amounts(search, piece, (struct series_code){ 0 });

	vec_for_each(amount, &search->amounts)
		is_relevant[amount->source] = true;
	*source = NO_SOURCE;
	for (uint32_t i = 0; !ret && i < PROFILE_SOURCES_MAX; i++) {
		if (!is_relevant[i])
			continue;
		ret = selection_offer_type(selection, type_of(piece->profile, i));
		if (selection->type && !strcmp(type_of(piece->profile, i), selection->type))
			*source = i;
	}
	if (selection->type != type_before) {
		profile_free(take_ptr(search->sum));
		series_sums_free(&search->series);
	}
	return ret;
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

static uint64_t part_of(uint64_t whole, size_t parts, size_t all_parts)
{
	return (uint64_t)((unsigned __int128)whole * parts / all_parts);
}

/*
 * A sum's time is that of the intervals that have matching samples, and a comparison by time
 * divides by it. A version may have run in only a few of a summary's intervals: its totals tell in
 * which.
 */
static int narrow_time(struct search *search, const struct piece *piece)
{
	struct hashmap starts with_cleanup(hashmap_free) = HASHMAP_INIT(uint64_t, char);
	struct profile *summary = piece->profile;
	struct health *health = &summary->health;
	uint64_t first_ns = UINT64_MAX, last_ns = 0;
	size_t matching = 0;

	if (amounts_of_events(&search->amounts, piece->totals,
			      &(struct amount_filter){ .labels = &search->selection.labels }))
		return -ENOMEM;
	vec_for_each(amount, &search->amounts) {
		bool is_new;

		if (strcmp(type_of(piece->totals, amount->source), search->selection.type) != 0)
			continue;
		if (!hashmap_put(&starts, &amount->start_ns, &is_new))
			return -ENOMEM;
		matching += is_new;
		first_ns = MIN(first_ns, amount->start_ns);
		last_ns = MAX(last_ns, amount->start_ns);
	}
	if (!matching || matching >= piece->intervals)
		return 0;
	summary->meta.start_ns = first_ns;
	summary->meta.duration_ns = last_ns - first_ns + health->sampling_ns / piece->intervals;
	health->sampling_ns = part_of(health->sampling_ns, matching, piece->intervals);
	health->collector_cpu_ns = part_of(health->collector_cpu_ns, matching, piece->intervals);
	return 0;
}

static int add_to_profile(void *ctx, const struct piece *piece, struct error *err)
{
	struct search *search = ctx;
	struct selection *selection = &search->selection;
	struct merge_options options = { .only = selection->labels.items,
					 .only_count = selection->labels.len,
					 .relabel = drop_other_labels,
					 .ctx = selection };
	size_t max_stacks = selection->query->max_stacks;
	uint32_t source;
	int ret = admit(search, piece, &source);

	if (!ret && source != NO_SOURCE && piece->totals)
		ret = narrow_time(search, piece);
	if (ret || source == NO_SOURCE)
		return ret;
	if (selection->query->needs_no_addresses)
		summary_drop_addresses(piece->profile);
	options.only_source = selection->type;
	search->has_others_health |= profile_source_count(piece->profile) > 1;
	search->sum = search->sum ?: profile_new();
	ret = search->sum ? profile_merge_with(search->sum, piece->profile, &options, err)
			  : -ENOMEM;
	return !ret && max_stacks && search->sum->samples.len > max_stacks ? -E2BIG : ret;
}

static int answer_profile(struct search *search, struct error *err)
{
	int ret;

	search->scan.visit = add_to_profile;
	if (search->question->query->needs_no_addresses)
		search->scan.grain = SCAN_DATED_STACKS;
	ret = scan_run(&search->scan, err);
	if (ret)
		return ret;
	search->sum = search->sum ?: profile_new();
	if (!search->sum)
		return -ENOMEM;
	selection_report_types(&search->selection);
	if (search->has_others_health)
		health_narrow_to_samples(search->sum);
	unnamed_recount(search->sum);
	*search->question->profile = take_ptr(search->sum);
	return 0;
}

static const char *split_value(const struct profile *profile, const struct amount *amount,
			       const char *key)
{
	if (key && !strcmp(key, LABEL_TYPE))
		return type_of(profile, amount->source);
	return key ? profile_label(profile, amount->labels, key) ?: "" : "";
}

static int add_to_series(void *ctx, const struct piece *piece, struct error *err)
{
	struct search *search = ctx;
	const struct question *question = search->question;
	const struct series_options *options = question->series_options;
	const struct profile *profile = piece->profile;
	uint32_t source;
	int ret = admit(search, piece, &source);

	if (ret || source == NO_SOURCE)
		return ret;
	ret = series_set_describe(question->series, type_of(profile, source),
				  profile_string(profile, profile->meta.sources[source].unit),
				  NULL);
	if (!ret && series_code_is_set(&options->code) && options->code.add_names &&
	    profile->health.named_frames < profile->health.frames)
		ret = options->code.add_names(options->code.names_ctx, piece->profile, err);
	if (!ret && series_code_is_set(&options->code))
		ret = find_amounts(search, piece, options->code);
	for (size_t i = 0; !ret && i < search->amounts.len; i++) {
		const struct amount *amount = &search->amounts.items[i];
		uint64_t step = (amount->start_ns - question->query->since_ns) / options->step_ns;

		if (amount->source == source)
			ret = series_sums_add(&search->series,
					      split_value(profile, amount, options->split_by),
					      (uint32_t)step, amount->value);
	}
	return ret;
}

static int answer_series(struct search *search, struct error *err)
{
	const struct series_options *options = search->question->series_options;
	struct series_set *set = search->question->series;
	int ret;

	search->scan.visit = add_to_series;
	search->scan.grain = series_code_is_set(&options->code) ? SCAN_STACKS : SCAN_TOTALS;
	search->scan.step_ns = options->step_ns;
	ret = scan_run(&search->scan, err);
	ret = ret ?: series_set_describe(set, set->type, set->unit, search->selection.other_type);
	return ret ?: series_set_build(set, &search->series, options->max_series);
}

static int add_label(struct search *search, const char *key, const char *value, uint64_t samples)
{
	const char *wanted = search->question->label_options->key;

	if (wanted && strcmp(key, wanted) != 0)
		return 0;
	return label_sums_add(&search->labels, key, value, samples);
}

static int add_label_set(struct search *search, const struct profile *profile,
			 const struct amount *amount)
{
	const char *type = type_of(profile, amount->source);
	size_t count;
	const struct profile_label *labels = profile_labels(profile, amount->labels, &count);
	int ret;

	if (!selection_allows_type(&search->selection, type))
		return 0;
	ret = add_label(search, LABEL_TYPE, type, amount->value.count);
	for (size_t i = 0; !ret && i < count; i++)
		ret = add_label(search, profile_string(profile, labels[i].key),
				profile_string(profile, labels[i].value), amount->value.count);
	return ret;
}

static int add_to_labels(void *ctx, const struct piece *piece, struct error *err UNUSED)
{
	struct search *search = ctx;
	const struct store_query *query = search->question->query;
	struct piece summed = *piece;
	int ret;

	/* The samples of totals are the sums of their events, and far fewer. */
	if (scan_covers(query, piece->start_ns) && scan_covers(query, piece->last_start_ns))
		summed.is_totals = false;
	ret = find_amounts(search, &summed, (struct series_code){ 0 });
	for (size_t i = 0; !ret && i < search->amounts.len; i++)
		ret = add_label_set(search, piece->profile, &search->amounts.items[i]);
	return ret;
}

static int answer_labels(struct search *search, struct error *err)
{
	search->scan.visit = add_to_labels;
	search->scan.grain = SCAN_TOTALS;
	return scan_run(&search->scan, err)
		       ?: label_list_build(search->question->labels, &search->labels,
					   search->question->label_options->max_values);
}

static int answer_span(struct search *search, struct error *err)
{
	return scan_span(&search->scan, search->question->span, err);
}

static int add_to_hosts(void *ctx, const struct piece *piece, struct error *err UNUSED)
{
	const struct search *search = ctx;
	const struct profile_meta *meta = &piece->profile->meta;
	struct listed_host host = { profile_string(piece->profile, meta->host), piece->start_ns,
				    (piece->is_totals ? meta->start_ns : piece->start_ns) +
					    meta->duration_ns,
				    piece->intervals, piece->profile->health };

	if (!piece->intervals)
		host.health.sampling_ns = 0;
	return host_list_add(search->question->hosts, &host);
}

static int answer_hosts(struct search *search, struct error *err)
{
	search->scan.visit = add_to_hosts;
	search->scan.grain = SCAN_WHOLE_TOTALS;
	return scan_run(&search->scan, err);
}

int directory_answer(const char *path, const struct question *question, struct error *err)
{
	static int (*const answers[])(struct search *, struct error *) = {
		[QUESTION_PROFILE] = answer_profile, [QUESTION_SERIES] = answer_series,
		[QUESTION_LABELS] = answer_labels,   [QUESTION_SPAN] = answer_span,
		[QUESTION_HOSTS] = answer_hosts,
	};
	struct search search with_cleanup(search_free) = {
		.question = question,
		.scan = { path, question->query, .ctx = &search },
		.series = series_sums_new(),
		.labels = label_sums_new(),
	};

	return selection_init(&search.selection, question->query, err)
		       ?: answers[question->kind](&search, err);
}
