#include "advice/files.h"

#include "advice/advice.h"
#include "profile/unnamed.h"

/* The cache knows files by their build ID alone. */
void advise_on_gone_files(const struct profile *profile, struct buf *text)
{
	const struct profile_mapping *file;

	if (unnamed_files(profile, CAUSE_FILE_GONE, &file, 1) && file->build_id)
		buf_puts(text,
			 "run kprof cache add on a copy of it, then kprof report on the recording");
}

void advise_on_stripped_files(const struct profile *profile, struct buf *text)
{
	const struct profile_mapping *file;

	if (unnamed_files(profile, CAUSE_STRIPPED, &file, 1) && file->build_id)
		buf_puts(text, ADVICE_DEBUG_DIR);
}
