/* kprof report: merges, filters and converts saved profiles. */
#include "base/log.h"
#include "cli/files/inputs.h"
#include "cli/files/output.h"
#include "cli/terminal/summary.h"
#include "profile/diff/grain.h"
#include "profile/merge.h"

struct report_args {
	struct input_args input;
	struct output_args output;
	struct view_options view;
	struct symbol_args symbols;
};

struct sum {
	struct profile *profile;
	const char *name; /* of the input that gave it its unit */
};

static void sum_free(struct sum *sum)
{
	profile_free(sum->profile);
}

static int refuse_merge(const char *earlier, const char *later, int ret, struct error *err)
{
	return error_prefix(err, ret, "cannot merge %.300s and %.300s", earlier, later);
}

/*
 * Adds `more` to `sum`, or takes it over if it is the first. `apart` is the other sum: units are
 * checked against it now, while it is known which input is to blame.
 */
static int sum_add(struct sum *sum, const struct sum *apart, struct profile **more,
		   const char *name, struct error *err)
{
	const char *earlier = sum->name;
	int ret = 0;

	if (!sum->profile || !sum->profile->samples.len)
		sum->name = name;
	if (sum->profile)
		ret = profile_merge(sum->profile, *more, err);
	else
		sum->profile = take_ptr(*more);
	if (ret)
		return refuse_merge(earlier, name, ret, err);
	ret = apart->profile ? profile_check_units(apart->profile, sum->profile, err) : 0;
	return ret ? refuse_merge(apart->name, name, ret, err) : 0;
}

/* Text states no unit, and is added to a recording's samples only if it can be samples too. */
static int check_counts(const struct profile *text, struct error *err)
{
	struct grain grain;

	if (grain_find(text, &grain))
		return -ENOMEM;
	if (!grain.is_guessed)
		return 0;
	return error_set(
		err, -EINVAL,
		"the units differ: the text's counts look like times or periods, not samples");
}

/*
 * Folded text has a sum of its own until the end, because only then is it known whether its first
 * frames must become process labels; see profile_align_processes().
 */
static int load_all(struct inputs *inputs, struct sample_filter *filter,
		    const struct outputs *outputs, struct profile **all, struct error *err)
{
	struct sum text with_cleanup(sum_free) = { 0 }, other with_cleanup(sum_free) = { 0 };
	int ret = 0;

	vec_for_each(input, &inputs->call->operands) {
		struct profile *profile with_cleanup(profile_freep) = NULL;
		const char *name = inputs_name(inputs, *input);

		ret = inputs_load(inputs, *input, filter, &profile, err)
			      ?: outputs_protect_summand(outputs, *input, profile, err);
		if (!ret)
			ret = profile_is_bare(profile)
				      ? sum_add(&text, &other, &profile, name, err)
				      : sum_add(&other, &text, &profile, name, err);
		if (ret)
			return ret;
	}
	if (text.profile && other.profile)
		ret = check_counts(text.profile, err) ?: profile_align_processes(&text.profile, other.profile, err)
			      ?: profile_merge(other.profile, text.profile, err);
	if (ret)
		return refuse_merge(other.name, text.name, ret, err);
	*all = other.profile ? take_ptr(other.profile) : take_ptr(text.profile);
	return *all ? 0 : -EINVAL;
}

/* An empty output should not come without a word. */
static int warn_if_empty(const struct inputs *inputs, const struct profile *profile,
			 struct sample_filter *filter, struct error *err)
{
	if (profile->total_count || profile->total_weight)
		return view_args_warn_if_empty(&inputs->view, profile, err);
	if (sample_filter_chooses(filter))
		log_warn("no samples match: %s", inputs_explain(inputs, filter));
	else
		log_warn("%sthe input has no samples",
			 part_chooses(&filter->part) ? "that part of " : "");
	return 0;
}

static int write_output(const struct output *output, const struct write_options *options,
			void *profile, struct error *err)
{
	struct write_options filtered = *options;

	filtered.filter_recording = true;
	return output->format->write(profile, &filtered, output->sink->stream, err);
}

static int run_report(struct invocation *call, struct error *err)
{
	const struct report_args *args = call->args;
	struct inputs inputs with_cleanup(inputs_close) = { 0 };
	struct sample_filter filter with_cleanup(sample_filter_free) = { 0 };
	struct outputs outputs with_cleanup(outputs_close) = { 0 };
	struct profile *sum with_cleanup(profile_freep) = NULL;
	bool shows_one = false;
	int ret = inputs_open(&inputs, call, &args->input, &args->view, &args->symbols, err);

	if (!ret)
		ret = sample_filter_init(&filter, &inputs, err);
	if (!ret)
		ret = outputs_open(&outputs, &args->output, err);
	if (!ret)
		ret = inputs_protect(&inputs, &outputs, true, err);
	if (!ret)
		ret = load_all(&inputs, &filter, &outputs, &sum, err);
	if (ret)
		return ret;
	vec_for_each(output, &outputs.list)
		shows_one |= !format_has_all_sources(output->format);
	if (shows_one)
		inputs_tell_other_sources(sum);
	inputs_check_labels(&inputs, &filter, sum, NULL);
	ret = warn_if_empty(&inputs, sum, &filter, err);
	if (!ret)
		ret = outputs_write_with(&outputs, &inputs.view, write_output, sum, err);
	/* Health is that of whole runs, and says little of the samples that a filter picks. */
	if (!ret && sum->meta.has_health && sum->samples.len && !filter.labels.len &&
	    !part_chooses(&filter.part))
		summary_print(sum, &inputs.view, NULL);
	return ret;
}

const struct command report_command = {
	.name = "report",
	.summary = "merge, filter and convert saved profiles",
	.usage = "INPUT... [OPTION...]",
	.description =
		"Adds up saved profiles, and writes the sum in any format. It needs no root.\n"
		"An INPUT is a recording, a pprof file, folded text, perf.data, the text of perf "
		"script, a speedscope file, a .cpuprofile, or the stacks that bpftrace or bcc "
		"printed, each plain or in gzip or zstd. It may also be - for standard input, an "
		"agent's store directory, or a clickhouse:// URL. A file's "
		"format is told from its content. Inputs whose units differ are refused.\n"
		"Frames that a recording could not name are looked up again by build ID.",
	.examples =
		(const struct command_example[]){
			{ "kprof report run.pb.zst", "the hottest functions" },
			{ "kprof report a.pb.zst b.pb.zst -o both.html", "one page of two runs" },
			{ "kprof report /var/lib/kprof --since 1h --group-by service_name -o "
			  "hour.svg",
			  "the last hour of this host" },
			{ 0 },
		},
	.options =
		(const struct option_use[]){
			{ &input_group, offsetof(struct report_args, input), NULL },
			{ &output_group, offsetof(struct report_args, output), NULL },
			{ &view_group, offsetof(struct report_args, view), NULL },
			{ &privacy_group, offsetof(struct report_args, input.privacy), NULL },
			{ &symbol_group, offsetof(struct report_args, symbols), NULL },
			{ 0 },
		},
	.args_size = sizeof(struct report_args),
	.min_operands = 1,
	.max_operands = SIZE_MAX,
	.run = run_report,
};
