#include "store/store.h"

#include <limits.h>
#include <poll.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "profile/health_of_choice.h"
#include "store/backend/backend.h"
#include "store/directory/directory_query.h"

bool store_is_source(const char *source)
{
	struct stat st;

	return backend_type_of(source) || (!stat(source, &st) && S_ISDIR(st.st_mode));
}

bool store_holds_recording(const char *source, const char *path)
{
	const char *name = path_base(path);
	struct stat store, above;
	char above_path[PATH_MAX];

	snprintf(above_path, sizeof(above_path), "%.*s..", (int)(name - path), path);
	return layout_is_recording_name(name) && !stat(source, &store) &&
	       !stat(above_path, &above) && store.st_dev == above.st_dev &&
	       store.st_ino == above.st_ino;
}

int store_query_may_go_on(const struct store_query *query)
{
	struct pollfd asker = { .fd = query->asker_fd, .events = POLLRDHUP };

	if (query->deadline_ns && monotonic_ns() > query->deadline_ns)
		return -E2BIG;
	return query->asker_fd && poll(&asker, 1, 0) > 0 ? -ECANCELED : 0;
}

static int ask(const char *source, const struct question *question, struct error *err)
{
	const struct backend_type *type = backend_type_of(source);
	struct backend *backend with_cleanup(backend_closep) = NULL;
	int ret;

	if (type && !type->answer)
		return error_set(err, -ENOTSUP,
				 "%s:// is only for --push; kprof cannot read from it",
				 type->kind.scheme);
	if (type)
		ret = backend_open(source, -1, &backend, err)
			      ?: type->answer(backend, question, err);
	else
		ret = directory_answer(source, question, err);
	if (ret == -ECANCELED)
		return error_set(err, ret, "the client has hung up");
	if (ret == -E2BIG)
		return error_set(err, ret,
				 "that is too much to add up here: choose a shorter time, "
				 "or use kprof report");
	return ret;
}

int store_query(const char *source, const struct store_query *query, struct profile **profile,
		struct error *err)
{
	int ret =
		ask(source, &(struct question){ QUESTION_PROFILE, query, .profile = profile }, err);

	if (!ret && query->label_count)
		health_narrow_to_samples(*profile);
	return ret;
}

int store_series(const char *source, const struct store_query *query,
		 const struct series_options *options, struct series_set *set, struct error *err)
{
	struct question question = { QUESTION_SERIES, query, .series_options = options,
				     .series = set };
	uint64_t last_step;

	if (!query->since_ns || query->until_ns <= query->since_ns || !options->step_ns)
		return error_set(err, -EINVAL, "a series needs a start, a later end and a step");
	last_step = (query->until_ns - query->since_ns - 1) / options->step_ns;
	if (last_step >= SERIES_POINTS_MAX)
		return error_set(err, -EINVAL, "a series can have at most %d steps",
				 SERIES_POINTS_MAX);
	if (!options->max_series || options->max_series > SERIES_MAX)
		return error_set(err, -EINVAL, "there can be 1 to %d series", SERIES_MAX);
	if (options->code.word_count > SERIES_WORDS_MAX)
		return error_set(err, -EINVAL, "at most %d words can be looked for",
				 SERIES_WORDS_MAX);
	set->point_count = last_step + 1;
	return ask(source, &question, err);
}

int store_labels(const char *source, const struct store_query *query,
		 const struct label_list_options *options, struct label_list *list,
		 struct error *err)
{
	struct question question = { QUESTION_LABELS, query, .label_options = options,
				     .labels = list };

	if (options->max_values > LABEL_LIST_VALUES_MAX)
		return error_set(err, -EINVAL, "at most %d values of a label can be listed",
				 LABEL_LIST_VALUES_MAX);
	return ask(source, &question, err);
}

int store_span(const char *source, const struct store_query *query, struct store_span *span,
	       struct error *err)
{
	*span = (struct store_span){ 0 };
	return ask(source, &(struct question){ QUESTION_SPAN, query, .span = span }, err);
}

int store_hosts(const char *source, const struct store_query *query, struct host_list *list,
		struct error *err)
{
	int ret = ask(source, &(struct question){ QUESTION_HOSTS, query, .hosts = list }, err);

	host_list_sort(list);
	return ret;
}
