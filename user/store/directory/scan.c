#include "store/directory/scan.h"

#include <fcntl.h>

#include "base/container/hashmap.h"
#include "base/io/file.h"
#include "base/log.h"
#include "store/directory/folder.h"

#define LENGTHS_ASKED 3 /* recordings of a store, to tell its usual interval */

/* The directory, once it is open. */
struct top {
	int fd;
	bool is_store;
};

static void top_close(struct top *top)
{
	close_fd(&top->fd);
}

static int top_open(const struct scan *scan, struct top *top, struct error *err)
{
	auto_close int marker_fd = -1;

	top->fd = open(scan->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (top->fd < 0)
		return error_sys(err, neg_errno(), "cannot open the store %s", scan->path);
	marker_fd = file_open_regular(top->fd, LAYOUT_MARKER, NULL);
	if (marker_fd == -ENOENT && scan->query->takes_folder)
		return 0;
	if (marker_fd == -ENOENT)
		return error_set(err, -ENOENT,
				 "%s is a directory, but not an agent's store: name the profiles "
				 "in it instead",
				 scan->path);
	if (marker_fd < 0)
		return error_sys(err, marker_fd, "cannot open the store %s", scan->path);
	top->is_store = true;
	return layout_check_version(marker_fd, scan->path, err);
}

/* A recording that retention has removed since the listing is passed over. */
static int judge_failure(const struct scan *scan, int code, const struct error *why,
			 struct error *err)
{
	if (layout_is_damage(code))
		log_warn("skipped a damaged recording in %s: %s", scan->path,
			 error_text(why, code));
	else if (code != -ENOENT)
		return error_set(err, code, "in %s: %s", scan->path, error_text(why, code));
	return 0;
}

/* An agent with several sources writes a recording for each, and they share their start. */
static bool starts_interval(struct block block, size_t index)
{
	return !index || block.entries[index - 1].start_ns != block.entries[index].start_ns;
}

static int visit_entry(const struct scan *scan, int store_fd, struct block block, size_t index,
		       struct error *err)
{
	struct profile *recording with_cleanup(profile_freep) = NULL;
	const uint64_t start_ns = block.entries[index].start_ns;
	struct error why = { 0 };
	int ret = layout_load(store_fd, &block.entries[index], &recording, &why);

	if (ret)
		return judge_failure(scan, ret, &why, err);
	return scan->visit(scan->ctx,
			   &(struct piece){ recording, start_ns, start_ns,
					    .intervals = starts_interval(block, index) },
			   err);
}

/* The step that a start lies in, or UINT64_MAX if it is outside the range. */
static uint64_t step_of(const struct scan *scan, uint64_t start_ns)
{
	if (!scan_covers(scan->query, start_ns))
		return UINT64_MAX;
	return scan->step_ns ? (start_ns - scan->query->since_ns) / scan->step_ns : 0;
}

static bool may_use_summary(const struct scan *scan, struct block block)
{
	const uint64_t first_step = step_of(scan, block.entries->start_ns);

	if (scan->grain == SCAN_RECORDINGS)
		return false;
	if (scan->grain != SCAN_TOTALS)
		return first_step != UINT64_MAX &&
		       first_step == step_of(scan, block.entries[block.count - 1].start_ns);
	/* Totals have their times in whole microseconds. */
	for (size_t i = 0; i < block.count; i++) {
		const uint64_t start_ns = block.entries[i].start_ns;

		if (step_of(scan, start_ns) != step_of(scan, start_ns - start_ns % NS_PER_US))
			return false;
	}
	return true;
}

static bool overlaps(const struct store_query *query, struct block block)
{
	return block.entries[block.count - 1].start_ns >= query->since_ns &&
	       (!query->until_ns || block.entries->start_ns < query->until_ns);
}

/* Returns 1 if the block has no summary to visit. */
static int visit_summary(const struct scan *scan, int store_fd, struct block block,
			 struct error *err)
{
	const bool is_dated = scan->grain == SCAN_DATED_STACKS;
	const bool is_totals = !is_dated && scan->grain != SCAN_STACKS;
	struct profile *summary with_cleanup(profile_freep) =
		summary_load(store_fd, block, is_totals ? SUMMARY_TOTALS : SUMMARY_STACKS);
	struct profile *totals with_cleanup(profile_freep) =
		summary && is_dated ? summary_load(store_fd, block, SUMMARY_TOTALS) : NULL;
	struct piece piece = { summary, block.entries->start_ns,
			       block.entries[block.count - 1].start_ns, .is_totals = is_totals,
			       .totals = totals };

	if (!summary || (is_dated && !totals))
		return 1;
	for (size_t i = 0; i < block.count; i++)
		piece.intervals += starts_interval(block, i);
	return store_query_may_go_on(scan->query) ?: scan->visit(scan->ctx, &piece, err);
}

/* Visits the block's summary, or else its parts. A level of BLOCK_LEVELS stands for the store. */
static int visit_block(const struct scan *scan, int store_fd, struct block block, struct error *err)
{
	int ret = 1;

	if (!block.count || !overlaps(scan->query, block))
		return 0;
	if (block.level < BLOCK_LEVELS && may_use_summary(scan, block))
		ret = visit_summary(scan, store_fd, block, err);
	if (ret <= 0)
		return ret;
	ret = 0;
	for (size_t done = 0; !ret && block.level && done < block.count;) {
		struct block part =
			block_first(block.entries + done, block.count - done, block.level - 1);

		ret = visit_block(scan, store_fd, part, err);
		done += part.count;
	}
	for (size_t i = 0; !ret && !block.level && i < block.count; i++)
		if (scan_covers(scan->query, block.entries[i].start_ns))
			ret = store_query_may_go_on(scan->query)
				      ?: visit_entry(scan, store_fd, block, i, err);
	return ret;
}

/* Sorted by start. */
static int list_store(const struct scan *scan, int store_fd, uint64_t since_ns, uint64_t until_ns,
		      store_entry_vec *entries, struct error *err)
{
	int ret = layout_list(store_fd, since_ns, until_ns, entries);

	blocks_sort(entries);
	return ret ? error_sys(err, ret, "cannot list the store %s", scan->path) : 0;
}

/* A summary's name comes from all of its block, so the listing is of whole blocks. */
static int scan_store(const struct scan *scan, int store_fd, struct error *err)
{
	const enum block_level top = BLOCK_LEVELS - 1;
	const uint64_t last_ns = scan->query->until_ns - 1;
	const uint64_t end_ns = block_start_ns(last_ns, top) + block_length_ns(top);
	store_entry_vec entries auto_vec = { 0 };

	return list_store(scan, store_fd, block_start_ns(scan->query->since_ns, top),
			  end_ns > last_ns ? end_ns : 0, &entries, err)
		       ?: visit_block(scan, store_fd,
				      (struct block){ entries.items, entries.len, BLOCK_LEVELS },
				      err);
}

/* A folder's files come in no order, so the intervals that have been seen are kept in a set. */
struct interval_key {
	uint64_t start_ns, host_hash;
};

static int visit_file(const struct scan *scan, int folder_fd, const char *path,
		      struct hashmap *intervals, struct error *err)
{
	struct profile *recording with_cleanup(profile_freep) = NULL;
	struct error why = { 0 };
	int ret = folder_load(folder_fd, path, &recording, &why);
	struct interval_key key;
	const char *host;
	bool is_new;

	if (ret)
		return judge_failure(scan, ret, &why, err);
	if (!scan_covers(scan->query, recording->meta.start_ns))
		return 0;
	host = profile_string(recording, recording->meta.host);
	key = (struct interval_key){ recording->meta.start_ns, hash_bytes(host, strlen(host)) };
	if (!hashmap_put(intervals, &key, &is_new))
		return -ENOMEM;
	return scan->visit(
		scan->ctx,
		&(struct piece){ recording, key.start_ns, key.start_ns, .intervals = is_new }, err);
}

static int scan_folder(const struct scan *scan, int folder_fd, struct error *err)
{
	struct strtab paths with_cleanup(strtab_free) = { 0 };
	struct hashmap intervals with_cleanup(hashmap_free) =
		HASHMAP_INIT(struct interval_key, char);
	int ret = folder_list(folder_fd, &paths);

	if (ret == -E2BIG)
		return error_set(err, -EFBIG, "%s holds more than %d profiles, the limit",
				 scan->path, FOLDER_FILES_MAX);
	if (ret)
		return error_sys(err, ret, "cannot list %s", scan->path);
	for (uint32_t id = 1; !ret && id < strtab_count(&paths); id++)
		ret = store_query_may_go_on(scan->query)
			      ?: visit_file(scan, folder_fd, strtab_str(&paths, id), &intervals,
					    err);
	return ret;
}

int scan_run(const struct scan *scan, struct error *err)
{
	struct top top with_cleanup(top_close) = { .fd = -1 };

	return top_open(scan, &top, err)
		       ?: (top.is_store ? scan_store : scan_folder)(scan, top.fd, err);
}

struct span_search {
	struct store_span *span;
	VEC(uint64_t) lengths_ns;
	uint64_t longest_ns; /* of the files that no agent wrote */
};

static void span_search_free(struct span_search *search)
{
	vec_free(&search->lengths_ns);
}

/* All samples have it, in a file that no agent wrote. */
static bool has_file_label(const struct profile *profile)
{
	return profile->samples.len &&
	       *(profile_label(profile, profile->samples.items->labels, LABEL_FILE) ?: "");
}

static int add_to_span(void *ctx, const struct piece *piece, struct error *err UNUSED)
{
	struct span_search *search = ctx;
	struct store_span *span = search->span;

	span->first_ns = MIN(span->first_ns ?: UINT64_MAX, piece->start_ns);
	span->last_ns = MAX(span->last_ns, piece->start_ns);
	/* These have any length, and in a shorter step one would count as more cores than it had.
	 */
	if (has_file_label(piece->profile))
		search->longest_ns = MAX(search->longest_ns, piece->profile->meta.duration_ns);
	return vec_push(&search->lengths_ns, piece->profile->meta.duration_ns);
}

/* The names give the starts. A few recordings from all over the range give the lengths. */
static int find_span_of_store(const struct scan *scan, int store_fd, struct span_search *search,
			      struct error *err)
{
	store_entry_vec entries auto_vec = { 0 };
	int ret = list_store(scan, store_fd, scan->query->since_ns, scan->query->until_ns, &entries,
			     err);

	if (ret || !entries.len)
		return ret;
	search->span->first_ns = entries.items->start_ns;
	search->span->last_ns = vec_last(&entries)->start_ns;
	for (size_t i = 1; !ret && i <= LENGTHS_ASKED; i++) {
		const size_t index = (entries.len - 1) * i / (LENGTHS_ASKED + 1);
		struct profile *recording with_cleanup(profile_freep) = NULL;

		if (!layout_load(store_fd, &entries.items[index], &recording, NULL))
			ret = vec_push(&search->lengths_ns, recording->meta.duration_ns);
	}
	return ret;
}

static int compare_lengths(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

int scan_span(const struct scan *scan, struct store_span *span, struct error *err)
{
	struct span_search search with_cleanup(span_search_free) = { .span = span };
	const struct scan files = { scan->path, scan->query, .visit = add_to_span, .ctx = &search };
	struct top top with_cleanup(top_close) = { .fd = -1 };
	int ret = top_open(scan, &top, err);

	if (!ret)
		ret = top.is_store ? find_span_of_store(scan, top.fd, &search, err)
				   : scan_folder(&files, top.fd, err);
	vec_sort(&search.lengths_ns, compare_lengths);
	if (search.lengths_ns.len)
		span->interval_ns = search.lengths_ns.items[search.lengths_ns.len / 2];
	span->interval_ns = MAX(span->interval_ns, search.longest_ns);
	return ret;
}
