#include "cli/files/parts.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text/times.h"
#include "cli/command.h"
#include "cli/terminal/figure.h"

static uint64_t distance_ns(uint64_t time_ns, struct time_range run)
{
	return time_ns < run.from_ns ? run.from_ns - time_ns : time_ns - MIN(time_ns, run.to_ns);
}

/* In a run that crosses midnight, a time of day is on the day that brings it nearer to the run. */
static int parse_moment(const char *text, struct time_range run, uint64_t *time_ns,
			struct error *err)
{
	uint64_t later_ns;
	const int ret =
		times_parse_moment(text, run.from_ns, time_ns, err)
			?: times_parse_moment(text, MIN(run.to_ns, run.from_ns + NS_PER_DAY),
					      &later_ns, err);

	if (!ret && distance_ns(later_ns, run) < distance_ns(*time_ns, run))
		*time_ns = later_ns;
	return ret;
}

/* A duration counts from the start. */
static int parse_end(const char *option, const char *text, struct time_range run, uint64_t *time_ns,
		     struct error *err)
{
	uint64_t offset_ns;

	if (!text || !*text)
		return 0;
	if (strpbrk(text, ":@") || strchr(text + 1, '-')
		    ? parse_moment(text, run, time_ns, err)
		    : times_parse_duration(text + (*text == '+'), &offset_ns, err) ||
			      __builtin_add_overflow(run.from_ns, offset_ns, time_ns))
		return error_prefix(err, STATUS_USAGE, "bad %s '%.200s'", option, text);
	return 0;
}

static int parse_part(const struct part *part, struct time_range run, struct time_range *range,
		      struct error *err)
{
	*range = (struct time_range){ 0, UINT64_MAX, part->is_excluded };
	return parse_end("--from", part->from, run, &range->from_ns, err)
		       ?: parse_end("--to", part->to, run, &range->to_ns, err);
}

int part_check(const struct part *part, struct error *err)
{
	return parse_part(part, (struct time_range){ 1, 1, false }, &(struct time_range){ 0 }, err);
}

int part_select(const struct part *part, const char *name, struct profile **profile,
		struct error *err)
{
	const struct profile_meta *meta = &(*profile)->meta;
	const struct time_range run = { meta->start_ns, meta->start_ns + meta->duration_ns, false };
	struct time_range range;
	int ret;

	if (!part_chooses(part) || !(*profile)->samples.len)
		return 0;
	if (!(*profile)->timeline.is_kept)
		return error_set(
			err, -EINVAL,
			"cannot take a part of %.600s: it does not have the time of each sample",
			name);
	ret = parse_part(part, run, &range, err);
	if (!ret && range.from_ns >= range.to_ns)
		return usage_error(err, "the part from %.100s to %.100s ends before it starts",
				   part->from ?: "the start", part->to);
	if (!ret && (range.from_ns >= run.to_ns || range.to_ns <= run.from_ns))
		return error_set(err, -ENODATA, "that part lies outside %.600s, which lasted %s",
				 name, figure_time(meta->duration_ns).text);
	/* The rest of a run goes with a part of it, which has said so. */
	if (!ret && (*profile)->timeline.is_thinned && !part->is_excluded)
		log_info("The timeline of %.600s is thinned, so this part is an estimate.", name);
	return ret ?: range_select(profile, range, err);
}
