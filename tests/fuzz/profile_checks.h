/* What must hold for any profile that a reader accepts. */
#pragma once

#include "base/text.h"
#include "format/pprof.h"
#include "fuzz.h"

/* Its folded stacks, after the other text writers have had their turn. */
static inline char *fuzz_folded_text(const struct profile *profile)
{
	const struct write_options options = { .view.lines = true, .columns = 60 };
	struct diff *diff with_cleanup(diff_freep) = NULL;
	auto_fclose FILE *nowhere = fopen("/dev/null", "w");
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	FUZZ_CHECK(!diff_new(profile, profile, &options.view, &diff, NULL));
	vec_for_each(function, &diff->functions)
		FUZZ_CHECK(function->self.is_noise && function->total.is_noise);
	FUZZ_CHECK(!format_by_name("table")->write(profile, &options, nowhere, NULL));
	FUZZ_CHECK(!format_by_name("folded")->write_diff(diff, &options, nowhere, NULL));
	FUZZ_CHECK(!format_by_name("folded")->write(profile, &options, out, NULL));
	fclose(out);
	return text;
}

/* It is written as clean text, and its recording gives the same text. */
static inline void fuzz_check_profile(const struct profile *profile)
{
	struct profile *again with_cleanup(profile_freep) = NULL;
	struct buf data auto_buf = { 0 };
	auto_free char *first = fuzz_folded_text(profile), *second = NULL;

	for (const char *line = first; *line; line += strcspn(line, "\n") + 1)
		FUZZ_CHECK(text_is_clean(line, strcspn(line, "\n")));
	FUZZ_CHECK(!pprof_encode(profile, &(struct pprof_options){ 0 }, &data, NULL));
	FUZZ_CHECK(!format_read_memory(data.data, data.len, "again", &again, NULL));
	second = fuzz_folded_text(again);
	FUZZ_CHECK(!strcmp(first, second));
}
