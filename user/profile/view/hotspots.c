#include "profile/view/hotspots.h"

#include "base/text/parse.h"
#include "base/text/text.h"
#include "profile/frames/names.h"
#include "profile/frames/plumbing.h"

/* Whether `text` is "NAME (FILE)", as views show an interpreted function. */
static bool is_name_with_file(const char *text, const char *name, const char *file)
{
	struct buf ending auto_buf = { 0 };

	if (!starts_with(text, name))
		return false;
	buf_puts(&ending, " (");
	name_add_file(&ending, file);
	buf_putc(&ending, ')');
	return !buf_status(&ending) && !strcmp(text + strlen(name), buf_str(&ending));
}

static bool has_name(const struct profile *profile, uint32_t id, const char *name)
{
	const struct profile_function *function = &profile->functions.items[id - 1];
	const char *own = profile_string(profile, function->name);

	if (function->system_name && !strcmp(profile_string(profile, function->system_name), name))
		return true;
	return !strcmp(own, name) ||
	       is_name_with_file(name, own, profile_string(profile, function->file));
}

/* Adds a spot for a location of the function, and gives its index plus one, or else 0. */
static int add_spot(const struct profile *profile, const struct profile_location *location,
		    const char *name, hotspot_vec *spots, uint32_t *number)
{
	size_t count;
	const struct profile_line *lines = profile_lines(profile, location->lines, &count);

	for (size_t i = 0; i < count; i++) {
		if (!has_name(profile, lines[i].function, name))
			continue;
		*number = (uint32_t)spots->len + 1;
		return vec_push(
			spots,
			(struct hotspot){
				.location = location,
				.file = profile->functions.items[lines[i].function - 1].file,
				.line = lines[i].line,
				.is_inlined = !has_name(profile, lines[count - 1].function, name),
			});
	}
	return 0;
}

static int compare_spots(const void *left, const void *right)
{
	const struct profile_location *a = ((const struct hotspot *)left)->location;
	const struct profile_location *b = ((const struct hotspot *)right)->location;

	return COMPARE(a->mapping, b->mapping) ?: COMPARE(a->offset, b->offset) ?: COMPARE(a, b);
}

/* The index of the frame that the table gives a sample's SELF to, or SIZE_MAX for a mark. */
static size_t own_frame(const struct plumbing *plumbing, const struct profile_sample *sample,
			const uint32_t *stack, size_t depth)
{
	struct plumbing_pass pass = plumbing_begin(plumbing, sample);
	size_t own = SIZE_MAX;

	while (depth--) {
		enum plumbing_mark mark;

		if (plumbing_next(&pass, stack[depth], &mark))
			own = depth;
		else if (mark)
			own = SIZE_MAX;
	}
	return own;
}

static void add_sample(const struct profile *profile, const struct plumbing *plumbing,
		       const struct profile_sample *sample, const u32_vec *spot_numbers,
		       hotspot_vec *spots)
{
	int64_t value = profile_sample_value(profile, sample);
	size_t depth;
	const uint32_t *stack = profile_stack(profile, sample->stack, &depth);

	for (size_t i = 0; i < depth; i++) {
		uint32_t number = spot_numbers->items[stack[i] - 1];

		if (number) {
			struct heat *heat = &spots->items[number - 1].heat;
			const bool is_own = !i || i == own_frame(plumbing, sample, stack, depth);

			*(is_own ? &heat->self : &heat->calls) += value;
			return;
		}
	}
}

int hotspots_find(const struct profile *profile, const char *name, hotspot_vec *spots)
{
	struct plumbing plumbing with_cleanup(plumbing_free) = { 0 };
	u32_vec numbers auto_vec = { 0 };
	size_t kept = 0;

	if (vec_resize(&numbers, profile->locations.len))
		return -ENOMEM;
	for (size_t i = 0; i < numbers.len; i++) {
		if (add_spot(profile, &profile->locations.items[i], name, spots, &numbers.items[i]))
			return -ENOMEM;
	}
	if (!spots->len)
		return 0;
	if (plumbing_init(&plumbing, profile))
		return -ENOMEM;
	vec_for_each(sample, &profile->samples)
		if (!sample->source)
			add_sample(profile, &plumbing, sample, &numbers, spots);
	vec_for_each(spot, spots) {
		if (heat_total(spot->heat))
			spots->items[kept++] = *spot;
	}
	spots->len = kept;
	vec_sort(spots, compare_spots);
	return 0;
}

int64_t hotspots_profile_total(const struct profile *profile)
{
	int64_t total = 0;

	vec_for_each(sample, &profile->samples)
		total += sample->source ? 0 : profile_sample_value(profile, sample);
	return total;
}
