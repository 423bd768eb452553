#include "profile/made.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/container/buf.h"
#include "profile/merge.h"
#include "unit.h"

int made_read(const void *data, size_t size, const char *name, struct profile **profile,
	      struct error *err)
{
	auto_close int fd = memfd_create("profile", MFD_CLOEXEC);

	REQUIRE_EQ(pwrite(fd, data, size, 0), size);
	return format_read(fd, name, profile, err);
}

struct profile *made_from_text(const char *folded)
{
	struct profile *profile = NULL;

	REQUIRE_OK(made_read(folded, strlen(folded), "text", &profile, NULL));
	return profile;
}

static uint32_t string(struct profile *profile, const char *text)
{
	uint32_t id = 0;

	REQUIRE_OK(profile_add_string(profile, text, &id));
	return id;
}

struct profile *made_cpu(unsigned int hz)
{
	struct profile *profile = profile_new();

	REQUIRE(profile);
	profile->meta.sources[0].type = string(profile, "cpu");
	profile->meta.sources[0].unit = string(profile, "nanoseconds");
	profile->meta.sources[0].frequency_hz = hz;
	profile->meta.sources[0].period = 1000000000 / hz;
	profile->meta.has_health = true;
	return profile;
}

void made_add(struct profile *profile, const char *labels, const char *stack, int64_t count)
{
	struct profile *one auto_profile = made_from_text(unit_format("%s %" PRId64, stack, count));
	char *rest = (char *)unit_format("%s", labels);
	struct profile_meta meta = profile->meta;
	struct label list[8];
	struct merge_options options = { .add = list };

	for (char *pair; *labels && (pair = strsep(&rest, ",")); options.add_count++) {
		list[options.add_count].key = strsep(&pair, "=");
		list[options.add_count].value = pair;
	}
	one->samples.items[0].weight = count * (int64_t)meta.sources[0].period;
	profile->meta.sources[0].type = 0;
	REQUIRE_OK(profile_merge_with(profile, one, &options, NULL));
	profile->meta = meta;
}

struct profile *made_wall(void)
{
	struct profile *profile = made_cpu(1000);

	profile->meta.sources[0].type = string(profile, "wall");
	profile->meta.sources[0].measure = MEASURE_WEIGHT_US;
	profile->meta.start_ns = 1700000000 * NS_PER_SEC;
	profile->meta.duration_ns = 100 * NS_PER_SEC;
	profile->timeline.is_kept = true;
	return profile;
}

void made_add_wait(struct profile *profile, const char *labels, const char *stack, uint64_t at_ms,
		   uint64_t duration_ms, uint32_t waker_tid)
{
	const struct timeline timeline = profile->timeline;
	struct timeline_event event = { .time_ns = profile->meta.start_ns + at_ms * NS_PER_MS,
					.weight = (int64_t)(duration_ms * NS_PER_MS),
					.duration_ns = duration_ms * NS_PER_MS,
					.count = (uint32_t)duration_ms,
					.waker_tid = waker_tid };

	/* Adding a sample that has no time would end the timeline. */
	profile->timeline = (struct timeline){ 0 };
	made_add(profile, unit_format("%s,state=blocked", labels), stack, (int64_t)duration_ms);
	profile->timeline = timeline;
	event.sample = profile->latest_sample;
	REQUIRE_OK(timeline_add(profile, event));
}

static uint32_t below(size_t limit)
{
	return (uint32_t)unit_random_below(limit);
}

static const char *random_name(void)
{
	static const char *const parts[] = {
		"a", "b", "ab", ".", ";", " 3", " ", "#", "é", "<", "~"
	};
	const char *first = parts[below(ARRAY_SIZE(parts))];

	return unit_format("%s%s", first, below(2) ? parts[below(ARRAY_SIZE(parts))] : "");
}

static uint32_t random_string(struct profile *profile)
{
	return string(profile, below(5) ? random_name() : "");
}

static void add_random_location(struct profile *profile)
{
	struct profile_line lines[3];
	struct profile_location location = { .offset = unit_random() >> below(64) };
	uint32_t count = below(4), id;

	location.mapping = below(profile->mappings.len + 1);
	location.kind = below(FRAME_MARK + 1);
	location.cause = below(3) ? CAUSE_NONE : CAUSE_STRIPPED;
	for (size_t i = 0; i < count; i++) {
		REQUIRE_OK(profile_add_function_at(profile, random_name(), below(2) ? "_Z1f" : NULL,
						   below(2) ? "/src/x.c" : NULL, below(3),
						   &lines[i].function));
		lines[i].line = below(100);
	}
	REQUIRE_OK(profile_add_lines(profile, lines, count, &location.lines));
	REQUIRE_OK(profile_add_location(profile, &location, &id));
}

static void add_random_sample(struct profile *profile)
{
	static const char *const keys[] = { LABEL_PROCESS, LABEL_PID, LABEL_THREAD, "zone" };
	struct profile_sample sample = { .count = 1 + below(9), .weight = below(1 << 30) };
	struct profile_label labels[ARRAY_SIZE(keys)];
	uint32_t stack[6], depth = below(7), count = below(ARRAY_SIZE(keys) + 1);

	for (size_t i = 0; i < depth; i++)
		stack[i] = 1 + below(profile->locations.len);
	for (size_t i = 0; i < count; i++)
		labels[i] =
			(struct profile_label){ string(profile, keys[i]), random_string(profile) };
	REQUIRE_OK(profile_add_stack(profile, stack, depth, &sample.stack));
	REQUIRE_OK(profile_add_labels(profile, labels, count, &sample.labels));
	REQUIRE_OK(profile_add_sample(profile, &sample));
}

struct profile *made_at_random(void)
{
	struct profile *profile = made_cpu(1 + below(1000));
	struct profile_meta *meta = &profile->meta;
	uint32_t *const strings[] = { &meta->sources[0].event, &meta->command,
				      &meta->target,	       &meta->host,
				      &meta->kernel_release,   &meta->kernel_build_id };
	uint32_t id;

	for (size_t i = 0; i < ARRAY_SIZE(strings); i++)
		*strings[i] = random_string(profile);
	for (uint32_t i = below(4); i; i--) {
		struct profile_mapping mapping = { .path = random_string(profile),
						   .build_id = random_string(profile),
						   .object_id = unit_random(),
						   .segments = random_string(profile) };

		REQUIRE_OK(profile_add_mapping(profile, &mapping, &id));
	}
	meta->main_mapping = below(profile->mappings.len + 1);
	meta->sources[0].measure = below(MEASURE_WEIGHT_US + 1);
	meta->start_ns = unit_random() >> 2;
	meta->duration_ns = unit_random() >> 20;
	unit_random_bytes(&profile->health, offsetof(struct health, subjects));
	profile->health.causes[CAUSE_NONE] = 0;
	health_add_subject(&profile->health, CAUSE_PYTHON_UNSUPPORTED, "CPython 3.99.0");
	health_add_subject(&profile->health, CAUSE_PYTHON_UNSUPPORTED, "PyPy 3.9");
	for (size_t i = 0; i < 8; i++)
		add_random_location(profile);
	for (size_t i = 0; i < 20; i++)
		add_random_sample(profile);
	return profile;
}

const char *made_write(const struct profile *profile, const char *format,
		       const struct view_options *view)
{
	struct write_options options = { .view = view ? *view : (struct view_options){ 0 } };
	auto_free char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	REQUIRE(out);
	CHECK_OK(format_by_name(format)->write(profile, &options, out, NULL));
	fclose(out);
	return unit_format("%s", text);
}

static void describe_string(struct buf *out, const struct profile *profile, uint32_t id)
{
	buf_printf(out, "'%s' ", profile_string(profile, id));
}

static void describe_mapping(struct buf *out, const struct profile *profile, uint32_t id)
{
	if (!id)
		return;
	describe_string(out, profile, profile->mappings.items[id - 1].path);
	describe_string(out, profile, profile->mappings.items[id - 1].build_id);
	describe_string(out, profile, profile->mappings.items[id - 1].segments);
	buf_printf(out, "%" PRIx64 " ", profile->mappings.items[id - 1].object_id);
}

static void describe_location(struct buf *out, const struct profile *profile, uint32_t id)
{
	const struct profile_location *location = &profile->locations.items[id - 1];
	size_t count;
	const struct profile_line *lines = profile_lines(profile, location->lines, &count);

	buf_printf(out, "\n  %" PRIx64 " %u %u ", location->offset, location->kind,
		   location->cause);
	describe_mapping(out, profile, location->mapping);
	for (size_t i = 0; i < count; i++) {
		const struct profile_function *f = &profile->functions.items[lines[i].function - 1];

		describe_string(out, profile, f->name);
		describe_string(out, profile, f->system_name);
		buf_printf(out, "%s:%u from %u ", profile_string(profile, f->file), lines[i].line,
			   f->start_line);
	}
}

static int compare_keys(const void *a, const void *b)
{
	return strcmp(((const struct label *)a)->key, ((const struct label *)b)->key);
}

const char *made_describe(const struct profile *profile)
{
	const struct profile_meta *meta = &profile->meta;
	const uint32_t strings[] = { meta->sources[0].type,  meta->sources[0].unit,
				     meta->sources[0].event, meta->command,
				     meta->target,	     meta->host,
				     meta->kernel_release,   meta->kernel_build_id };
	label_vec labels auto_vec = { 0 };
	struct buf out auto_buf = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(strings); i++)
		describe_string(&out, profile, strings[i]);
	describe_mapping(&out, profile, meta->main_mapping);
	buf_printf(&out, "%d %d %d %u %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIx64,
		   meta->sources[0].measure, meta->has_health, profile_is_bare(profile),
		   meta->decimals, meta->sources[0].frequency_hz, meta->sources[0].period,
		   meta->start_ns, meta->duration_ns,
		   hash_bytes(&profile->health, sizeof(profile->health)));
	vec_for_each(sample, &profile->samples) {
		size_t depth;
		const uint32_t *stack = profile_stack(profile, sample->stack, &depth);

		buf_printf(&out, "\n%u %" PRId64 " %" PRId64, sample->source, sample->count,
			   sample->weight);
		REQUIRE_OK(labels_load(&labels, profile, sample->labels));
		vec_sort(&labels, compare_keys);
		vec_for_each(label, &labels)
			buf_printf(&out, " %s=%s", label->key, label->value);
		for (size_t i = 0; i < depth; i++)
			describe_location(&out, profile, stack[i]);
	}
	return unit_format("%s", buf_str(&out));
}
