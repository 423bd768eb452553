/* What must hold for any profile that a reader accepts. */
#pragma once

#include "base/text/text.h"
#include "format/pprof/pprof.h"
#include "fuzz.h"

static inline int fuzz_read_profile(const void *data, size_t size, struct profile **profile)
{
	auto_close int fd = fuzz_fd(data, size);

	return format_read(fd, "input", profile, NULL);
}

static inline char *fuzz_folded_text(const struct profile *profile)
{
	const struct write_options options = { .view.lines = true };
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	FUZZ_CHECK(!format_by_name("folded")->write(profile, &options, out, NULL));
	fclose(out);
	return text;
}

/* Its folded stacks are clean text, and its recording gives the same text. */
static inline void fuzz_check_round_trip(const struct profile *profile)
{
	struct profile *again with_cleanup(profile_freep) = NULL;
	struct buf data auto_buf = { 0 };
	auto_free char *first = fuzz_folded_text(profile), *second = NULL;

	for (const char *line = first; *line; line += strcspn(line, "\n") + 1)
		FUZZ_CHECK(text_is_clean(line, strcspn(line, "\n")));
	FUZZ_CHECK(!pprof_encode(profile, &(struct pprof_options){ 0 }, &data, NULL));
	FUZZ_CHECK(!fuzz_read_profile(data.data, data.len, &again));
	second = fuzz_folded_text(again);
	FUZZ_CHECK(!strcmp(first, second));
}

/* Any text format can show it, alone and compared with itself. */
static inline void fuzz_check_writer(const struct profile *profile, size_t choice)
{
	static const char *const names[] = { "folded",	   "table", "svg", "html",
					     "speedscope", "tree",  "otlp" };
	const struct format *format = format_by_name(names[choice / 32 % ARRAY_SIZE(names)]);
	const struct write_options options = { .columns = 60,
					       .view = { .lines = choice & 1,
							 .threads = choice & 2,
							 .reverse = choice & 4,
							 .no_inline = choice & 8,
							 .no_runtime = choice & 16 } };
	struct diff *diff with_cleanup(diff_freep) = NULL;
	auto_fclose FILE *nowhere = fopen("/dev/null", "w");

	FUZZ_CHECK(!format->write(profile, &options, nowhere, NULL));
	if (!format->write_diff)
		return;
	FUZZ_CHECK(!diff_new(profile, profile, DIFF_BY_SHARE, &options.view, &diff, NULL));
	vec_for_each(function, &diff->functions)
		FUZZ_CHECK(function->self.is_noise && function->total.is_noise);
	FUZZ_CHECK(!format->write_diff(diff, &options, nowhere, NULL));
}

/* All the writers would take too long for each input, so its size picks one, and a view. */
static inline void fuzz_check_profile(const struct profile *profile, size_t input_bytes)
{
	fuzz_check_round_trip(profile);
	fuzz_check_writer(profile, input_bytes);
}
