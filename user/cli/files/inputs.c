#include "cli/files/inputs.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/log.h"
#include "base/text/times.h"
#include "format/format.h"
#include "profile/merge.h"
#include "profile/view/select.h"
#include "store/inventory.h"
#include "store/store.h"

#define STDIN_NAME "-"

static const struct option_spec input_specs[] = {
	{ "since", 0, "TIME",
	  "what started at or after this: 15m (ago), 04:06, yesterday, 2026-03-01 04:06",
	  OPTION_TEXT(struct input_args, since) },
	{ "until", 0, "TIME", "what started before this; with --since, now",
	  OPTION_TEXT(struct input_args, until) },
	{ "from", 0, "TIME",
	  "the part from this long after the recording's start, or from 04:06:30.5",
	  OPTION_TEXT(struct input_args, part.from) },
	{ "to", 0, "TIME", "the part until then", OPTION_TEXT(struct input_args, part.to) },
	{ "no-timeline", 0, NULL, "leave each sample's time out of the outputs",
	  OPTION_FLAG(struct input_args, no_timeline) },
	{ "label", 0, "KEY=VALUE", "samples with this label; repeats of one key are alternatives",
	  OPTION_TEXTS(struct input_args, labels) },
	{ "group-by", 0, "KEY", "add a root frame KEY=VALUE; may be repeated",
	  OPTION_TEXTS(struct input_args, group_by) },
	{ "sample-type", 0, "TYPE",
	  "which source of a recording or a store, such as resident, or value of a pprof file",
	  OPTION_TEXT(struct input_args, sample_type) },
	{ 0 },
};

const struct option_group input_group = { "Input", input_specs };

int inputs_open(struct inputs *inputs, struct invocation *call, const struct input_args *args,
		const struct view_options *view, const struct symbol_args *symbols,
		struct error *err)
{
	*inputs = (struct inputs){ .call = call, .args = args, .view = *view };
	inputs->now_ns = realtime_ns();
	inputs->view.group_by = args->group_by.items;
	inputs->view.group_by_count = args->group_by.len;
	return view_args_check(view, err)
		       ?: symbol_args_get(call, symbols, &inputs->naming.sources, err);
}

void inputs_close(struct inputs *inputs)
{
	resolver_freep(&inputs->resolver);
}

/* Whether an option leaves out a part of the inputs, or shows them in another way. */
static bool is_altered(const struct inputs *inputs)
{
	const struct input_args *args = inputs->args;
	const struct view_options *view = &inputs->view;

	return args->since || args->until || args->sample_type || args->labels.len ||
	       part_chooses(&args->part) || args->no_timeline || args->group_by.len ||
	       view_selects(view) || view->plain || view->reverse;
}

int inputs_protect(const struct inputs *inputs, const struct outputs *outputs, bool is_sum,
		   struct error *err)
{
	int ret = outputs_protect_input(outputs, inputs->naming.sources.kallsyms, err);

	if (!ret)
		ret = outputs_protect_input(outputs, inputs->naming.sources.vmlinux, err);
	for (size_t i = 0; !ret && i < inputs->call->operands.len; i++) {
		const char *input = inputs->call->operands.items[i];

		ret = is_sum && !is_altered(inputs)
			      ? outputs_protect_summand(outputs, input, NULL, err)
			      : outputs_protect_input(outputs, input, err);
	}
	return ret;
}

int sample_filter_add_label(struct sample_filter *filter, const char *option, const char *text,
			    struct error *err)
{
	if (*text == '=' || !strchr(text, '='))
		return usage_error(err, "%s '%.200s' is not KEY=VALUE", option, text);
	return vec_push(&filter->labels, text);
}

int inputs_parse_time(const struct inputs *inputs, const char *option, const char *text,
		      uint64_t *time_ns, struct error *err)
{
	if (!text || !*skip_spaces(text) || !times_parse_moment(text, inputs->now_ns, time_ns, err))
		return 0;
	return error_prefix(err, STATUS_USAGE, "bad %s '%.200s'", option, text);
}

int sample_filter_init(struct sample_filter *filter, const struct inputs *inputs, struct error *err)
{
	const struct input_args *args = inputs->args;
	int ret = inputs_parse_time(inputs, "--since", args->since, &filter->since_ns, err)
			  ?: inputs_parse_time(inputs, "--until", args->until, &filter->until_ns,
					       err);

	filter->part = args->part;
	ret = ret ?: part_check(&filter->part, err);
	for (size_t i = 0; !ret && i < args->labels.len; i++)
		ret = sample_filter_add_label(filter, "--label", args->labels.items[i], err);
	if (!ret && filter->until_ns && filter->since_ns >= filter->until_ns)
		return usage_error(err, "--since %.100s is not before --until %.100s", args->since,
				   args->until);
	return ret;
}

void sample_filter_free(struct sample_filter *filter)
{
	vec_free(&filter->labels);
	inventory_free(&filter->offered);
	vec_free(&filter->stores);
}

bool sample_filter_chooses(const struct sample_filter *filter)
{
	return filter->since_ns || filter->until_ns || filter->labels.len;
}

const char *inputs_name(const struct inputs *inputs, const char *input)
{
	const char *scheme_end = strstr(input, "://");

	if (scheme_end)
		return arena_copy(&inputs->call->arena, input, (size_t)(scheme_end - input))
			       ?: "URL";
	return strcmp(input, STDIN_NAME) != 0 ? input : "standard input";
}

/* A store's recordings have one source each, which a label names. */
static int add_store(const struct inputs *inputs, const char *source, struct sample_filter *filter)
{
	struct buf text auto_buf = { 0 };
	const char *label;

	if (inputs->args->sample_type && !filter->stores.len) {
		buf_printf(&text, LABEL_TYPE "=%s", inputs->args->sample_type);
		label = arena_copy(&inputs->call->arena, buf_str(&text), text.len);
		if (buf_status(&text) || !label || vec_push(&filter->labels, label))
			return -ENOMEM;
	}
	return vec_push(&filter->stores, source);
}

static int query_store(const struct inputs *inputs, const char *source,
		       const struct sample_filter *filter, struct profile **profile,
		       struct error *err)
{
	struct store_query query = {
		.since_ns = filter->since_ns,
		.until_ns = filter->offered.until_ns,
		.labels = filter->labels.items,
		.label_count = filter->labels.len,
	};
	const struct view_options *view = &inputs->view;
	text_vec keys auto_vec = { 0 };

	if (vec_append(&keys, view->group_by, view->group_by_count) ||
	    (view->pids && vec_push(&keys, LABEL_PID)) ||
	    (view->threads && (vec_push(&keys, LABEL_THREAD) || vec_push(&keys, LABEL_TID))))
		return -ENOMEM;
	query.group_by = keys.items;
	query.group_by_count = keys.len;
	return store_query(source, &query, profile, err);
}

static int read_file(struct inputs *inputs, const char *path, struct profile **profile,
		     struct error *err)
{
	struct read_options options = { .sample_type = inputs->args->sample_type };
	const char *name = inputs_name(inputs, path);
	auto_close int fd = -1;

	if (!strcmp(path, STDIN_NAME)) {
		if (inputs->used_stdin)
			return usage_error(err, "standard input can be read only once");
		inputs->used_stdin = true;
		return format_read_with(STDIN_FILENO, name, &options, profile, err);
	}
	if (strstr(path, "://"))
		return error_set(
			err, -EINVAL,
			"cannot read a %.64s:// URL; download it: curl URL | kprof report -", name);
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (fd < 0)
		return error_sys(err, neg_errno(), "cannot open %.600s", path);
	return format_read_with(fd, name, &options, profile, err);
}

static int add_run_labels(void *profile, label_vec *labels)
{
	static const char *const keys[] = { LABEL_HOST, LABEL_TYPE };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		const char *value = profile_run_label(profile, keys[i]);

		if (value && !labels_get(labels, keys[i]) && labels_set(labels, keys[i], value))
			return -ENOMEM;
	}
	return 0;
}

/*
 * Puts the run's host and type on each sample, if --label or --group-by asks for either: a filter
 * sees only the samples' labels, and a merge of several runs forgets their hosts.
 */
static int spread_run_labels(const struct inputs *inputs, const label_vec *wanted,
			     struct profile **profile, struct error *err)
{
	struct merge_options options = { .relabel = add_run_labels, .ctx = *profile };
	bool is_needed = false;

	vec_for_each(label, wanted)
		is_needed |= profile_run_label(*profile, label->key) != NULL;
	vec_for_each(key, &inputs->args->group_by)
		is_needed |= profile_run_label(*profile, *key) != NULL;
	return is_needed ? profile_replace_with_copy(profile, &options, err) : 0;
}

static int select_labels(const struct inputs *inputs, const struct sample_filter *filter,
			 struct profile **profile, struct error *err)
{
	label_vec wanted auto_vec = { 0 };
	struct merge_options options = { 0 };
	int ret;

	vec_for_each(text, &filter->labels) {
		size_t len = strcspn(*text, "=");
		const char *key = arena_copy(&inputs->call->arena, *text, len);

		if (!key || vec_push(&wanted, (struct label){ key, *text + len + 1 }))
			return -ENOMEM;
	}
	ret = spread_run_labels(inputs, &wanted, profile, err);
	options.only = wanted.items;
	options.only_count = wanted.len;
	return ret || !wanted.len ? ret : profile_replace_with_copy(profile, &options, err);
}

static int select_time(const char *name, struct sample_filter *filter, struct profile **profile,
		       struct error *err)
{
	uint64_t start_ns = (*profile)->meta.start_ns;

	if (!start_ns && (filter->since_ns || filter->until_ns))
		return error_set(
			err, -EINVAL,
			"cannot choose by time in %.600s: it does not say when it was taken", name);
	if (inventory_add_start(&filter->offered, start_ns))
		return 0;
	profile_free(*profile);
	*profile = profile_new();
	return *profile ? 0 : -ENOMEM;
}

static int query_file(struct inputs *inputs, const char *path, struct sample_filter *filter,
		      struct profile **profile, struct error *err)
{
	int ret = read_file(inputs, path, profile, err);

	if (!ret && !inputs->args->privacy.keep_args)
		ret = arguments_hide(*profile);
	if (!ret)
		ret = select_time(inputs_name(inputs, path), filter, profile, err);
	if (!ret && (filter->labels.len || inputs->args->group_by.len))
		ret = inventory_add_labels_of(&filter->offered, *profile);
	return ret ?: select_labels(inputs, filter, profile, err);
}

/* Other tools disagree on what an address is, so only kprof's own frames are looked up. */
static int add_names(struct inputs *inputs, struct profile *profile, struct error *err)
{
	int ret = 0;

	if (!profile->meta.has_health || !profile->samples.len)
		return 0;
	if (!inputs->resolver)
		ret = resolver_new(&inputs->naming, &inputs->resolver, err);
	return ret ?: resolver_run(inputs->resolver, profile, NULL, err);
}

int inputs_load(struct inputs *inputs, const char *input, struct sample_filter *filter,
		struct profile **profile, struct error *err)
{
	struct profile *read with_cleanup(profile_freep) = NULL;
	const char *name = inputs_name(inputs, input);
	int ret;

	/* A clock that was wrong has dated recordings in the future. They are not recent. */
	filter->offered.since_ns = filter->since_ns;
	filter->offered.until_ns = filter->until_ns ?: filter->since_ns ? inputs->now_ns : 0;
	if (strcmp(input, STDIN_NAME) != 0 && store_is_source(input))
		ret = add_store(inputs, input, filter)
			      ?: query_store(inputs, input, filter, &read, err);
	else
		ret = query_file(inputs, input, filter, &read, err);
	if (!ret)
		ret = part_select(&filter->part, name, &read, err);
	if (!ret && inputs->args->no_timeline)
		timeline_drop(&read->timeline);
	if (!ret)
		ret = add_names(inputs, read, err);
	if (!ret && !read->meta.target && !read->meta.command)
		ret = profile_add_string(read, *path_base(name) ? path_base(name) : name,
					 &read->meta.target);
	if (!ret)
		*profile = take_ptr(read);
	return ret;
}

void inputs_tell_other_sources(const struct profile *profile)
{
	const struct profile_source *sources = profile->meta.sources;
	struct buf others auto_buf = { 0 };

	for (uint32_t i = 1; i < profile_source_count(profile); i++)
		buf_printf(&others, "%s%s", i > 1 ? ", " : "",
			   profile_string(profile, sources[i].type));
	if (others.len)
		log_info("Shown is %s. --sample-type can also be %s.",
			 profile_string(profile, sources->type), others.data);
}

static int ask_stores(struct sample_filter *filter, struct error *err)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < filter->stores.len; i++)
		ret = store_inventory(filter->stores.items[i], 0, &filter->offered, err);
	filter->stores.len = 0;
	return ret;
}

const char *inputs_explain(const struct inputs *inputs, struct sample_filter *filter)
{
	struct buf text auto_buf = { 0 };
	struct error why = { 0 };
	int ret = ask_stores(filter, &why);

	if (ret)
		buf_printf(&text, "cannot list what there is: %s", error_text(&why, ret));
	else
		inventory_explain(&filter->offered, filter->labels.items, filter->labels.len,
				  &text);
	return arena_copy(&inputs->call->arena, buf_str(&text), text.len) ?: "";
}

static bool has_label(const struct profile *profile, const char *key)
{
	vec_for_each(sample, &profile->samples)
		if (profile_label(profile, sample->labels, key))
			return true;
	return profile_run_label(profile, key);
}

static bool either_has(const struct profile *profile, const struct profile *other, const char *key)
{
	return has_label(profile, key) || (other && has_label(other, key));
}

static void warn_of_key(struct sample_filter *filter, const char *key)
{
	struct buf text auto_buf = { 0 };

	if (ask_stores(filter, NULL) || !inventory_lacks_key(&filter->offered, key, &text))
		buf_puts(&text, "no chosen sample has that label");
	log_warn("--group-by %.200s: %s", key, buf_str(&text));
}

void inputs_check_labels(const struct inputs *inputs, struct sample_filter *filter,
			 const struct profile *profile, const struct profile *other)
{
	const char *why = "an agent's recordings and folded text keep none";

	if (!profile->samples.len)
		return;
	/* One alternative may match nothing although another does. */
	for (size_t i = 0; !filter->stores.len && i < filter->labels.len; i++) {
		struct buf text auto_buf = { 0 };

		if (inventory_lacks_label(&filter->offered, filter->labels.items[i], &text))
			log_warn("%s", buf_str(&text));
	}
	vec_for_each(key, &inputs->args->group_by)
		if (!either_has(profile, other, *key))
			warn_of_key(filter, *key);
	if (inputs->view.pids && !either_has(profile, other, LABEL_PID))
		log_warn("--pids: no sample has a PID; %s", why);
	if (inputs->view.threads && !either_has(profile, other, LABEL_THREAD) &&
	    !either_has(profile, other, LABEL_TID))
		log_warn("--threads: no sample has a thread; %s", why);
}
