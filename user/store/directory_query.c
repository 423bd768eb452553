#include "store/directory_query.h"

#include <fcntl.h>

#include "base/io/file.h"
#include "base/log.h"
#include "profile/merge.h"
#include "store/layout.h"
#include "store/selection.h"

struct search {
	const char *path;
	int store_fd;
	struct selection selection;
	struct profile *sum;
};

static void search_free(struct search *search)
{
	close_fd(&search->store_fd);
	selection_free(&search->selection);
	profile_free(search->sum);
}

static int open_store(struct search *search, struct error *err)
{
	auto_close int marker_fd = -1;

	search->store_fd = open(search->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (search->store_fd < 0)
		return error_sys(err, neg_errno(), "cannot open the store %s", search->path);
	marker_fd = file_open_regular(search->store_fd, LAYOUT_MARKER, NULL);
	if (marker_fd == -ENOENT)
		return error_set(err, -ENOENT,
				 "%s is a directory, but not an agent's store: name the profiles "
				 "in it instead",
				 search->path);
	if (marker_fd < 0)
		return error_sys(err, marker_fd, "cannot open the store %s", search->path);
	return layout_check_version(marker_fd, search->path, err);
}

/* 1 if the recording has anything to add, else 0, or -errno. */
static int is_relevant(const struct selection *selection, const struct profile *recording)
{
	label_vec labels auto_vec = { 0 };

	for (uint32_t set = 1; selection->labels.len && set < strtab_count(&recording->label_sets);
	     set++) {
		if (labels_load(&labels, recording, set))
			return -ENOMEM;
		if (labels_match(&labels, selection->labels.items, selection->labels.len))
			return 1;
	}
	return !selection->labels.len && (recording->samples.len || recording->health.lost);
}

static int drop_other_labels(void *ctx, label_vec *labels)
{
	const struct selection *selection = ctx;
	size_t kept = 0;
	uint32_t id;

	vec_for_each(label, labels)
		if (strtab_find(&selection->kept_keys, label->key, strlen(label->key), &id))
			labels->items[kept++] = *label;
	labels->len = kept;
	return 0;
}

static int add_recording(struct search *search, const struct profile *recording, struct error *err)
{
	const char *type = profile_string(recording, recording->meta.sources[0].type);
	struct selection *selection = &search->selection;
	const char *type_before = selection->type;
	struct merge_options options = { .only = selection->labels.items,
					 .only_count = selection->labels.len,
					 .relabel = drop_other_labels,
					 .ctx = selection };
	int ret = is_relevant(selection, recording);

	if (ret <= 0)
		return ret;
	ret = selection_offer_type(selection, type);
	if (ret || !selection->type || strcmp(type, selection->type) != 0)
		return ret;
	if (selection->type != type_before) {
		profile_free(search->sum);
		search->sum = profile_new();
	}
	return search->sum ? profile_merge_with(search->sum, recording, &options, err) : -ENOMEM;
}

static int add_entry(struct search *search, const struct store_entry *entry, struct error *err)
{
	struct profile *recording with_cleanup(profile_freep) = NULL;
	struct error why = { 0 };
	int ret = layout_load(search->store_fd, entry, &recording, &why);

	if (!ret)
		return add_recording(search, recording, err);
	if (layout_is_damage(ret))
		log_warn("skipped a damaged recording in %s: %s", search->path,
			 error_text(&why, ret));
	else if (ret != -ENOENT)
		return error_set(err, ret, "in %s: %s", search->path, error_text(&why, ret));
	return 0;
}

static bool is_over(const struct query_limits *limits, const struct profile *sum)
{
	return (limits->deadline_ns && monotonic_ns() > limits->deadline_ns) ||
	       (limits->max_stacks && sum->samples.len > limits->max_stacks);
}

int directory_query(const char *path, const struct store_query *query,
		    const struct query_limits *limits, struct profile **profile, struct error *err)
{
	struct search search with_cleanup(search_free) = { path, -1, .sum = profile_new() };
	store_entry_vec entries auto_vec = { 0 };
	int ret = search.sum ? selection_init(&search.selection, query, err) : -ENOMEM;

	ret = ret ?: open_store(&search, err);
	if (ret)
		return ret;
	ret = layout_list(search.store_fd, query->since_ns, query->until_ns, &entries);
	if (ret)
		return error_sys(err, ret, "cannot list the store %s", path);
	vec_for_each(entry, &entries) {
		ret = add_entry(&search, entry, err);
		if (ret)
			return ret;
		if (is_over(limits, search.sum))
			return error_set(err, -E2BIG,
					 "that is too much to add up here: choose a shorter time, "
					 "or use kprof report");
	}
	selection_report_types(&search.selection);
	profile_count_names(search.sum);
	*profile = take_ptr(search.sum);
	return 0;
}
