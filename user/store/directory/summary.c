#include "store/directory/summary.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <xxhash.h>

#include "base/io/file.h"
#include "base/log.h"
#include "format/format.h"

static const char *const extensions[SUMMARY_KINDS] = { "totals", "stacks" };

uint64_t block_length_ns(enum block_level level)
{
	static const uint32_t seconds[BLOCK_LEVELS] = { 300, 3600, 6 * 3600 };

	return seconds[level] * NS_PER_SEC;
}

uint64_t block_start_ns(uint64_t time_ns, enum block_level level)
{
	return time_ns - time_ns % block_length_ns(level);
}

static int compare_starts(const void *left, const void *right)
{
	const struct store_entry *a = left, *b = right;

	return COMPARE(a->start_ns, b->start_ns) ?: COMPARE(a->number, b->number);
}

/* They are in order already, unless the clock was set back. */
void blocks_sort(store_entry_vec *entries)
{
	for (size_t i = 1; i < entries->len; i++)
		if (compare_starts(&entries->items[i - 1], &entries->items[i]) > 0)
			vec_sort(entries, compare_starts);
}

struct block block_first(const struct store_entry *entries, size_t count, enum block_level level)
{
	const uint64_t start_ns = block_start_ns(entries->start_ns, level);
	const uint64_t length_ns = block_length_ns(level);
	struct block block = { entries, 1, level };

	while (block.count < count && entries[block.count].start_ns - start_ns < length_ns)
		block.count++;
	return block;
}

struct summary_name summary_name(struct block block, enum summary_kind kind)
{
	struct entry_name first = layout_name(block.entries);
	struct summary_name name;
	uint64_t digest = block.level;

	for (size_t i = 0; i < block.count; i++) {
		const uint64_t identity[] = { block.entries[i].number, block.entries[i].start_ns };

		digest = XXH3_64bits_withSeed(identity, sizeof(identity), digest);
	}
	snprintf(name.text, sizeof(name.text), "%.10sT%.4s-%016" PRIx64 ".%s", first.day,
		 first.file, digest, extensions[kind]);
	return name;
}

bool summary_is_name(const char *name)
{
	return !fnmatch("+([0-9-])T+([0-9])-+([0-9a-f]).@(totals|stacks)", name, FNM_EXTMATCH);
}

struct profile *summary_load(int store_fd, struct block block, enum summary_kind kind)
{
	struct profile *summary with_cleanup(profile_freep) = NULL;
	char path[sizeof(SUMMARY_FOLDER) + sizeof(struct summary_name)];
	struct error why = { 0 };
	auto_close int fd = -1;
	int ret;

	if (block.count < SUMMARY_RECORDINGS_MIN)
		return NULL;
	snprintf(path, sizeof(path), SUMMARY_FOLDER "/%s", summary_name(block, kind).text);
	fd = file_open_in_root(store_fd, path, false, NULL);
	if (fd < 0)
		return NULL;
	ret = format_read(fd, path, &summary, &why);
	if (ret)
		log_debug("%s", error_text(&why, ret));
	if (ret || !summary->meta.has_health ||
	    (kind == SUMMARY_TOTALS && !summary->timeline.is_kept))
		return NULL;
	return take_ptr(summary);
}

void summary_drop_addresses(struct profile *profile)
{
	vec_for_each(location, &profile->locations)
		if (location->lines && !location->cause && location->kind != FRAME_KERNEL)
			location->offset = 0;
}
