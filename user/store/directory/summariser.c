#include "store/directory/summariser.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/io/outfile.h"
#include "base/log.h"
#include "base/text/text.h"
#include "format/pprof/pprof.h"
#include "profile/merge.h"
#include "store/directory/amounts.h"

#define FINE_LATEST_NS (3 * 3600 * NS_PER_SEC) /* how far back 5 minutes have summaries */

static void end_block(struct summariser *summariser)
{
	for (int kind = 0; kind < SUMMARY_KINDS; kind++)
		profile_free(take_ptr(summariser->sums[kind]));
	vec_free(&summariser->entries);
	summariser->added = 0;
}

void summariser_free(struct summariser *summariser)
{
	end_block(summariser);
	strtab_free(&summariser->tried);
}

static bool has_name(const struct strtab *names, const char *name)
{
	uint32_t id;

	return strtab_find(names, name, strlen(name), &id);
}

/* Removes the summaries that are not `wanted`, and measures and names those that are left. */
static int sweep(struct summariser *summariser, int store_fd, const struct strtab *wanted,
		 struct strtab *present)
{
	auto_closedir DIR *folder = NULL;

	summariser->size_bytes = 0;
	if (layout_list_folder(store_fd, SUMMARY_FOLDER, &folder))
		return 0;
	for (const struct dirent *file; (file = readdir(folder));) {
		const char *name = file->d_name;
		struct stat st;
		uint32_t id;

		if (!has_name(wanted, name)) {
			if (summary_is_name(name) || starts_with(name, OUTFILE_TEMP_PREFIX))
				unlinkat(dirfd(folder), name, 0);
		} else if (!fstatat(dirfd(folder), name, &st, AT_SYMLINK_NOFOLLOW)) {
			summariser->size_bytes += layout_size_on_disk((uint64_t)st.st_size);
			if (strtab_intern_str(present, name, &id))
				return -ENOMEM;
		}
	}
	return 0;
}

typedef VEC(struct block) block_vec;

static bool is_to_be_summarised(const struct summariser *summariser, struct block block)
{
	const uint64_t start_ns = block_start_ns(block.entries->start_ns, block.level);

	if (block.count < SUMMARY_RECORDINGS_MIN ||
	    start_ns == block_start_ns(summariser->first_ns, block.level) ||
	    start_ns == block_start_ns(summariser->last_ns, block.level))
		return false;
	return block.level != BLOCK_5_MINUTES || summariser->last_ns - start_ns <= FINE_LATEST_NS ||
	       block_start_ns(start_ns, BLOCK_HOUR) ==
		       block_start_ns(summariser->first_ns, BLOCK_HOUR);
}

/* Appends the blocks among these entries that are to have summaries, each before its parts. */
static int list_blocks(const struct summariser *summariser, struct block all, block_vec *blocks)
{
	for (size_t done = 0; all.level && done < all.count;) {
		struct block part =
			block_first(all.entries + done, all.count - done, all.level - 1);

		if ((is_to_be_summarised(summariser, part) && vec_push(blocks, part)) ||
		    list_blocks(summariser, part, blocks))
			return -ENOMEM;
		done += part.count;
	}
	return 0;
}

static int name_summaries(const block_vec *blocks, struct strtab *names)
{
	uint32_t id;

	vec_for_each(block, blocks)
		for (int kind = 0; kind < SUMMARY_KINDS; kind++)
			if (strtab_intern_str(names, summary_name(*block, kind).text, &id))
				return -ENOMEM;
	return 0;
}

/*
 * Brings the folder up to date, and begins a block that lacks summaries, if any does: the newest,
 * and a block's parts before it, since it is made from theirs.
 */
static int begin_block(struct summariser *summariser, int store_fd, const store_entry_vec *entries)
{
	struct strtab wanted with_cleanup(strtab_free) = { 0 };
	struct strtab present with_cleanup(strtab_free) = { 0 };
	store_entry_vec sorted auto_vec = { 0 };
	block_vec blocks auto_vec = { 0 };
	uint32_t id;

	if (vec_append(&sorted, entries->items, entries->len))
		return -ENOMEM;
	blocks_sort(&sorted);
	if (list_blocks(summariser, (struct block){ sorted.items, sorted.len, BLOCK_LEVELS },
			&blocks) ||
	    name_summaries(&blocks, &wanted) || sweep(summariser, store_fd, &wanted, &present))
		return -ENOMEM;
	for (size_t i = blocks.len; i--;) {
		struct block block = blocks.items[i];
		struct summary_name name = summary_name(block, SUMMARY_TOTALS);

		if (has_name(&present, name.text) || has_name(&summariser->tried, name.text))
			continue;
		for (int kind = 0; kind < SUMMARY_KINDS; kind++)
			summariser->sums[kind] = profile_new();
		if (!summariser->sums[SUMMARY_TOTALS] || !summariser->sums[SUMMARY_STACKS])
			return -ENOMEM;
		summariser->level = block.level;
		return strtab_intern_str(&summariser->tried, name.text, &id)
			       ?: vec_append(&summariser->entries, block.entries, block.count);
	}
	return 0;
}

/* The index of the profile's source of that type, or PROFILE_SOURCES_MAX. */
static uint32_t find_type(const struct profile *profile, const struct profile *other,
			  uint32_t in_other)
{
	const char *type = profile_string(other, other->meta.sources[in_other].type);
	uint32_t index = 0;

	while (index < PROFILE_SOURCES_MAX &&
	       strcmp(profile_string(profile, profile->meta.sources[index].type), type) != 0)
		index++;
	return index;
}

static int add_totals(struct profile *totals, const struct profile *recording, uint64_t start_ns,
		      struct error *err)
{
	const struct merge_options no_samples = { .first_sample = SIZE_MAX, .adds_sources = true };
	amount_vec amounts auto_vec = { 0 };
	label_vec labels auto_vec = { 0 };
	struct timeline timeline = totals->timeline;
	int ret;

	/* The merge is for health and description, and would drop the timeline. */
	totals->timeline = (struct timeline){ 0 };
	ret = profile_merge_with(totals, recording, &no_samples, err);
	totals->timeline = timeline;
	totals->timeline.is_kept = true;
	ret = ret
		      ?: amounts_of_samples(&amounts, recording, &(struct amount_filter){ 0 },
					    start_ns);
	for (size_t i = 0; !ret && i < amounts.len; i++) {
		const struct amount *amount = &amounts.items[i];
		struct profile_sample sample = { .count = (int64_t)amount->value.count,
						 .weight = (int64_t)amount->value.weight,
						 .source = find_type(totals, recording,
								     amount->source) };

		ret = labels_load(&labels, recording, amount->labels)
			      ?: labels_store(&labels, totals, &sample.labels)
			      ?: profile_add_sample(totals, &sample);
		ret = ret
			      ?: timeline_add(totals, (struct timeline_event){
							      .time_ns = start_ns,
							      .weight = sample.weight,
							      .sample = totals->latest_sample,
							      .count = (uint32_t)sample.count });
		if (sample.count > UINT32_MAX)
			return -E2BIG;
	}
	return ret;
}

/* An agent with several sources writes a recording for each, and they share their start. */
static bool continues_interval(const struct summariser *summariser)
{
	const struct store_entry *next = &summariser->entries.items[summariser->added];

	return summariser->added && next[-1].start_ns == next->start_ns;
}

/* A summary has one host and one length, so all its types must be of the same intervals. */
static int check_alike(const struct summariser *summariser, const struct profile *more,
		       struct error *err)
{
	const struct profile *totals = summariser->sums[SUMMARY_TOTALS];
	bool is_alike = !strcmp(profile_string(totals, totals->meta.host),
				profile_string(more, more->meta.host));

	for (uint32_t i = 0; !continues_interval(summariser) && i < profile_source_count(more); i++)
		is_alike &= find_type(totals, more, i) < PROFILE_SOURCES_MAX;
	if (summariser->added && !is_alike)
		return error_set(err, -EINVAL, "its recordings differ in host or type");
	return 0;
}

static int merge_by_type(struct profile *sum, const struct profile *more, struct error *err)
{
	return profile_merge_with(sum, more, &(struct merge_options){ .adds_sources = true }, err);
}

/* `stacks` is NULL if they were too many already. */
static int add_stacks(struct profile **sum, const struct profile *stacks, struct error *err)
{
	int ret = *sum && stacks ? merge_by_type(*sum, stacks, err) : 0;

	if (*sum && (!stacks || (*sum)->samples.len > SUMMARY_STACKS_MAX))
		profile_free(take_ptr(*sum));
	return ret;
}

static int add_recording(struct summariser *summariser, int store_fd, struct error *err)
{
	const struct store_entry *entry = &summariser->entries.items[summariser->added];
	struct profile *recording with_cleanup(profile_freep) = NULL;
	struct profile **sums = summariser->sums;
	int ret = layout_load(store_fd, entry, &recording, err)
			  ?: check_alike(summariser, recording, err);

	if (ret)
		return ret;
	if (continues_interval(summariser))
		recording->health.sampling_ns = 0;
	summariser->added++;
	recording->meta.start_ns = entry->start_ns; /* queries go by the name */
	timeline_drop(&recording->timeline);
	summary_drop_addresses(recording);
	return add_totals(sums[SUMMARY_TOTALS], recording, entry->start_ns, err)
		       ?: add_stacks(&sums[SUMMARY_STACKS], recording, err);
}

/* Adds the next smaller block from its summaries, or else the next recording. */
static int add_part(struct summariser *summariser, int store_fd, struct error *err)
{
	const struct block part = block_first(&summariser->entries.items[summariser->added],
					      summariser->entries.len - summariser->added,
					      MAX(summariser->level, 1) - 1);
	struct profile *totals with_cleanup(profile_freep) =
		summariser->level ? summary_load(store_fd, part, SUMMARY_TOTALS) : NULL;
	struct profile *stacks with_cleanup(profile_freep) = NULL;
	struct profile **sums = summariser->sums;
	int ret;

	if (!totals)
		return add_recording(summariser, store_fd, err);
	stacks = sums[SUMMARY_STACKS] ? summary_load(store_fd, part, SUMMARY_STACKS) : NULL;
	ret = check_alike(summariser, totals, err)
		      ?: merge_by_type(sums[SUMMARY_TOTALS], totals, err)
		      ?: add_stacks(&sums[SUMMARY_STACKS], stacks, err);
	summariser->added += part.count;
	return ret;
}

static int save(const struct summariser *summariser, int folder_fd, enum summary_kind kind)
{
	struct block block = { summariser->entries.items, summariser->entries.len,
			       summariser->level };
	const uint64_t start_ns = block_start_ns(block.entries->start_ns, block.level);
	struct profile *sum = summariser->sums[kind];
	auto_buf struct buf data = { 0 };

	if (!sum)
		return 0;
	if (sum->timeline.is_thinned)
		return -E2BIG;
	/* An event is saved in whole microseconds from the start, and is to be so from 1970 too. */
	if (kind == SUMMARY_TOTALS) {
		sum->meta.duration_ns += sum->meta.start_ns - start_ns;
		sum->meta.start_ns = start_ns;
	}
	return pprof_encode(sum, &(struct pprof_options){ .packing = PACKING_ZSTD }, &data, NULL)
		       ?: outfile_save(folder_fd, summary_name(block, kind).text, LAYOUT_FILE_MODE,
				       data.data, data.len, true);
}

/* The totals come last, since they are what marks the block as done. */
static int save_block(const struct summariser *summariser, int store_fd)
{
	auto_close int folder_fd = -1;

	if (mkdirat(store_fd, SUMMARY_FOLDER, LAYOUT_DIR_MODE) && errno != EEXIST)
		return neg_errno();
	folder_fd = layout_open_folder(store_fd, SUMMARY_FOLDER);
	if (folder_fd < 0)
		return folder_fd;
	return save(summariser, folder_fd, SUMMARY_STACKS)
		       ?: save(summariser, folder_fd, SUMMARY_TOTALS);
}

static void take_step(struct summariser *summariser, int store_fd, const store_entry_vec *entries)
{
	struct error err = { 0 };
	int ret;

	if (!summariser->entries.len) {
		ret = begin_block(summariser, store_fd, entries);
		summariser->is_idle = !summariser->entries.len;
	} else if (summariser->added < summariser->entries.len) {
		ret = add_part(summariser, store_fd, &err);
	} else {
		ret = save_block(summariser, store_fd);
		end_block(summariser);
	}
	if (!ret)
		return;
	log_debug("a part of the store gets no summary: %s", error_text(&err, ret));
	end_block(summariser);
}

bool summariser_work(struct summariser *summariser, int store_fd, const store_entry_vec *entries,
		     uint64_t listed_ns, uint64_t slice_ns)
{
	const uint64_t start_ns = monotonic_ns();
	uint64_t first_ns = 0, last_ns = 0;

	if (entries->len) {
		first_ns = block_start_ns(entries->items->start_ns, BLOCK_5_MINUTES);
		last_ns = block_start_ns(vec_last(entries)->start_ns, BLOCK_5_MINUTES);
	}
	/* Now and then, what failed is tried again, as the disk may have room by then. */
	if (block_start_ns(last_ns, BLOCK_6_HOURS) !=
	    block_start_ns(summariser->last_ns, BLOCK_6_HOURS))
		strtab_free(&summariser->tried);
	summariser->is_idle &= first_ns == summariser->first_ns && last_ns == summariser->last_ns &&
			       listed_ns == summariser->listed_ns;
	summariser->first_ns = first_ns;
	summariser->last_ns = last_ns;
	summariser->listed_ns = listed_ns;
	while (!summariser->is_idle && monotonic_ns() - start_ns < slice_ns)
		take_step(summariser, store_fd, entries);
	return !summariser->is_idle;
}
