#include "serve/range.h"

#include "base/clock.h"
#include "base/text/parse.h"

#define NS_PER_MIN (60 * NS_PER_SEC)
#define OPENING_NS (60 * NS_PER_MIN)
#define LIVE_INTERVALS 3 /* since the last start, within which a source is still recording */

/* Over this length steps are whole minutes, which ClickHouse has added up beforehand. */
#define FINE_LENGTH_MAX_NS (20 * NS_PER_MIN)

static uint64_t round_up(uint64_t time_ns, uint64_t unit_ns)
{
	return (time_ns + unit_ns - 1) / unit_ns * unit_ns;
}

static uint64_t whole_seconds_ns(uint64_t interval_ns)
{
	return MAX((interval_ns + NS_PER_SEC / 2) / NS_PER_SEC, 1) * NS_PER_SEC;
}

uint64_t range_choose_step_ns(uint64_t length_ns, uint64_t points, uint64_t interval_ns)
{
	static const uint32_t round_seconds[] = { 1,   2,    5,	   10,	  30,	 60,	120,  300,
						  600, 1800, 3600, 10800, 21600, 43200, 86400 };
	const uint64_t unit_ns = whole_seconds_ns(interval_ns);
	const uint64_t least_ns = MAX(length_ns / points + (length_ns % points > 0),
				      length_ns > FINE_LENGTH_MAX_NS ? NS_PER_MIN : unit_ns);

	for (size_t i = 0; i < ARRAY_SIZE(round_seconds); i++) {
		const uint64_t step_ns = round_seconds[i] * NS_PER_SEC;

		if (step_ns >= least_ns && step_ns <= 6 * least_ns && !(step_ns % unit_ns))
			return step_ns;
	}
	return round_up(least_ns, least_ns > NS_PER_DAY ? NS_PER_DAY : unit_ns);
}

/* Without `since` it is the last hour; or everything, in a folder or if that hour is empty. */
static int find_span(const struct inquiry *inquiry, struct choice *choice, struct store_span *span,
		     struct error *err)
{
	const char *since = parameters_get(inquiry->parameters, "since", NULL);
	const bool has_until = parameters_get(inquiry->parameters, "until", NULL);
	struct label given[] = { { "since", "@1" },
				 { "until", parameters_get(inquiry->parameters, "until", "") } };
	struct store_query *query = &choice->query, all = inquiry_limits(inquiry);
	bool is_all = since ? !strcmp(since, "all") : inquiry->source->may_be_folder;
	int ret;

	*query = all;
	if (since && !is_all)
		given[0].value = since;
	ret = parameters_get_choice(&(label_vec){ given, ARRAY_SIZE(given), 0 }, NULL,
				    inquiry->now_ns, choice, err);
	if (!ret && !since)
		query->since_ns = MAX(query->until_ns, OPENING_NS + 1) - OPENING_NS;
	if (!ret && !is_all)
		ret = store_span(inquiry->source->name, query, span, err);
	if (!ret && (is_all || (!since && !span->first_ns))) {
		all.until_ns = has_until ? query->until_ns : 0;
		ret = store_span(inquiry->source->name, &all, span, err);
		query->until_ns = span->last_ns ? span->last_ns + 1 : query->until_ns;
		query->since_ns = MAX(query->until_ns, OPENING_NS + 1) - OPENING_NS;
	}
	if (!ret && (is_all || !since))
		query->since_ns = span->first_ns ?: query->since_ns;
	return ret;
}

/*
 * An end in the future would take in more recordings each time that a link is opened. One within an
 * interval would give the last step a whole recording in a fraction of its time, and so a false
 * peak.
 */
static uint64_t choose_end_ns(const struct inquiry *inquiry, uint64_t until_ns,
			      const struct store_span *span)
{
	const uint64_t unit_ns = whole_seconds_ns(span->interval_ns);
	const uint64_t now_ns = round_up(inquiry->now_ns, NS_PER_SEC);

	if (until_ns == span->last_ns + 1 ||
	    (until_ns >= inquiry->now_ns &&
	     span->last_ns + LIVE_INTERVALS * unit_ns > inquiry->now_ns))
		return round_up(span->last_ns + 1, unit_ns);
	return MIN(round_up(MIN(until_ns, now_ns), unit_ns), now_ns - now_ns % unit_ns);
}

static bool is_fixed(const struct inquiry *inquiry, const char *key)
{
	return *skip_spaces(parameters_get(inquiry->parameters, key, "")) == '@';
}

int range_answer(struct inquiry *inquiry, struct error *err)
{
	const char *name = inquiry->source->name;
	auto_free char *title = strndup(name, strstr(name, "://") ? strcspn(name, "?") : SIZE_MAX);
	uint64_t points = RANGE_POINTS_DEFAULT, since_ns, until_ns, step_ns;
	struct store_span span = { 0 };
	struct choice choice;
	int ret = parameters_get_number(inquiry->parameters, "points", 1, SERIES_POINTS_MAX - 1,
					&points, err)
			  ?: find_span(inquiry, &choice, &span, err);

	if (ret)
		return ret;
	since_ns = choice.query.since_ns;
	until_ns = choice.query.until_ns;
	if (!is_fixed(inquiry, "until"))
		until_ns = MAX(choose_end_ns(inquiry, until_ns, &span),
			       round_up(since_ns + 1, NS_PER_SEC));
	step_ns = range_choose_step_ns(until_ns - since_ns, points, span.interval_ns);
	if (!is_fixed(inquiry, "since"))
		since_ns = MAX(since_ns - since_ns % step_ns, NS_PER_SEC);
	json_open_object(&inquiry->json, NULL);
	json_text(&inquiry->json, "source", title);
	inquiry_put_time(inquiry, "now", inquiry->now_ns);
	inquiry_put_time(inquiry, "since", since_ns);
	inquiry_put_time(inquiry, "until", until_ns);
	inquiry_put_time(inquiry, "step", step_ns);
	inquiry_put_time(inquiry, "first", span.first_ns);
	inquiry_put_time(inquiry, "last", span.last_ns);
	inquiry_put_time(inquiry, "interval", span.interval_ns);
	json_close_object(&inquiry->json);
	return 0;
}
