#include "cli/files/parts.h"

#include "base/text/times.h"
#include "cli/command.h"
#include "cli/terminal/figure.h"

/* A duration counts from the start, and a time of day is on the day of the start. */
static int parse_end(const char *option, const char *text, uint64_t start_ns, uint64_t *time_ns,
		     struct error *err)
{
	uint64_t offset_ns;

	if (!text || !*text)
		return 0;
	if (strpbrk(text, ":@") || strchr(text + 1, '-')
		    ? times_parse_moment(text, start_ns, time_ns, err)
		    : times_parse_duration(text + (*text == '+'), &offset_ns, err) ||
			      __builtin_add_overflow(start_ns, offset_ns, time_ns))
		return error_prefix(err, STATUS_USAGE, "bad %s '%.200s'", option, text);
	return 0;
}

static int parse_part(const struct part *part, uint64_t start_ns, struct time_range *range,
		      struct error *err)
{
	*range = (struct time_range){ 0, UINT64_MAX, part->is_excluded };
	return parse_end("--from", part->from, start_ns, &range->from_ns, err)
		       ?: parse_end("--to", part->to, start_ns, &range->to_ns, err);
}

int part_check(const struct part *part, struct error *err)
{
	return parse_part(part, 1, &(struct time_range){ 0 }, err);
}

int part_select(const struct part *part, const char *name, struct profile **profile,
		struct error *err)
{
	const struct profile_meta *meta = &(*profile)->meta;
	struct time_range range;
	int ret;

	if (!part_chooses(part) || !(*profile)->samples.len)
		return 0;
	if (!(*profile)->timeline.is_kept)
		return error_set(
			err, -EINVAL,
			"cannot take a part of %.600s: it does not have the time of each sample",
			name);
	ret = parse_part(part, meta->start_ns, &range, err);
	if (!ret && range.from_ns >= range.to_ns)
		return usage_error(err, "the part from %.100s to %.100s ends before it starts",
				   part->from ?: "the start", part->to);
	if (!ret &&
	    (range.from_ns >= meta->start_ns + meta->duration_ns || range.to_ns <= meta->start_ns))
		return error_set(err, -ENODATA, "that part lies outside %.600s, which lasted %s",
				 name, figure_time(meta->duration_ns).text);
	return ret ?: range_select(profile, range, err);
}
