/* kprof diff: what got hotter and what got colder. */
#include "base/container/buf.h"
#include "base/text/decimal.h"
#include "cli/commands/verdict.h"
#include "cli/files/inputs.h"
#include "cli/files/output.h"
#include "format/flame/flame.h"
#include "profile/frames/plumbing.h"
#include "profile/frames/stand_ins.h"
#include "profile/merge.h"

#define RANGE_MARK ".."
#define PERCENT_PLACES 6
#define PERCENT_MAX 100000

struct diff_args {
	text_vec before, after;
	const char *by;
	double fail_above; /* a fraction */
	struct input_args input;
	struct output_args output;
	struct view_options view;
	struct symbol_args symbols;
};

struct side {
	const char *option, *input;
	const text_vec *choices;
	struct sample_filter filter;
	struct profile *profile;
};

static void side_free(struct side *side)
{
	sample_filter_free(&side->filter);
	profile_free(side->profile);
}

static int parse_percent(const struct option_spec *spec UNUSED, const char *text, void *field,
			 struct error *err)
{
	int64_t all = 100 * decimal_scale(PERCENT_PLACES), part;
	size_t len = strlen(text);
	struct decimal number;

	if (len && text[len - 1] == '%')
		len--;
	if (!decimal_parse(text, len, &number) ||
	    !decimal_to_fixed(number, PERCENT_PLACES, &part) || part > all / 100 * PERCENT_MAX)
		return error_set(err, -EINVAL, "expected a percentage, such as 2.5");
	*(double *)field = (double)part / (double)all;
	return 0;
}

static const struct option_type option_percent = { parse_percent, false };

static const char *basis_name_at(size_t index)
{
	static const char *const names[] = { "time", "share" };

	return index < ARRAY_SIZE(names) ? names[index] : NULL;
}

static const struct option_spec diff_specs[] = {
	{ "before", 0, "CHOICE",
	  "the first profile's samples: KEY=VALUE, TIME..TIME as in 2h..1h, or a part of a "
	  "recording as in +2s..+3s; may be repeated",
	  OPTION_TEXTS(struct diff_args, before) },
	{ "after", 0, "CHOICE", "the second profile's, likewise; 1h.. runs until now",
	  OPTION_TEXTS(struct diff_args, after) },
	{ "by", 0, "WHAT",
	  "what is compared: time for two commands that ran to their end, or else share",
	  OPTION_TEXT(struct diff_args, by), .choices = basis_name_at },
	{ "fail-above", 0, "PERCENT",
	  "exit 3 if a function's self or total grew by more than noise, and by more than this "
	  "much of the first profile's total; by share, this many percentage points",
	  OPTION_FIELD(option_percent, double, struct diff_args, fail_above) },
	{ 0 },
};

static const struct option_group diff_group = { "Comparison", diff_specs };

static int choose(const struct inputs *inputs, struct side *side, const char *choice,
		  struct error *err)
{
	struct sample_filter *filter = &side->filter;
	const char *mark = strstr(choice, RANGE_MARK), *since;
	int ret;

	if (strchr(choice, '='))
		return sample_filter_add_label(filter, side->option, choice, err);
	if (!mark)
		return usage_error(err,
				   "%s '%.200s' is neither KEY=VALUE nor a range such as 2h..1h",
				   side->option, choice);
	since = arena_copy(&inputs->call->arena, choice, (size_t)(mark - choice));
	if (!since)
		return -ENOMEM;
	if (*since == '+' || mark[strlen(RANGE_MARK)] == '+') {
		filter->part = (struct part){ since, mark + strlen(RANGE_MARK), false };
		return part_check(&filter->part, err);
	}
	ret = inputs_parse_time(inputs, side->option, since, &filter->since_ns, err)
		      ?: inputs_parse_time(inputs, side->option, mark + strlen(RANGE_MARK),
					   &filter->until_ns, err);
	if (!ret && filter->until_ns && filter->since_ns >= filter->until_ns)
		return usage_error(err, "%s %.200s ends before it starts", side->option, choice);
	return ret;
}

static int side_select(const struct inputs *inputs, struct side *side, struct error *err)
{
	int ret = sample_filter_init(&side->filter, inputs, err);

	for (size_t i = 0; !ret && i < side->choices->len; i++)
		ret = choose(inputs, side, side->choices->items[i], err);
	return ret;
}

static int check_formats(const struct outputs *outputs, struct error *err)
{
	vec_for_each(output, &outputs->list) {
		if (!output->format->write_diff)
			return usage_error(
				err,
				"the %s format cannot hold a comparison: use table, tree, svg, "
				"html or folded",
				output->format->name);
	}
	return 0;
}

/* Against nothing every change is noise, and --fail-above would pass without a word. */
static int check_samples(const struct inputs *inputs, struct side *side, const struct view *view,
			 struct error *err)
{
	const char *which = side->option + strlen("--"), *name = inputs_name(inputs, side->input);

	if (view->total)
		return 0;
	if (!side->profile->samples.len && sample_filter_chooses(&side->filter))
		return error_set(err, -ENODATA,
				 "nothing to compare %s: %.200s has no samples that match: %s",
				 which, name, inputs_explain(inputs, &side->filter));
	return error_set(err, -ENODATA, "nothing to compare %s: %.600s has no samples%s", which,
			 name, inputs->view.focus || inputs->view.ignore ? " that match" : "");
}

/* Two sides of one source would otherwise have the same title. */
static int side_add_choices_to_title(const struct side *side)
{
	struct profile *profile = side->profile;
	struct buf title auto_buf = { 0 };

	if (!side->choices->len)
		return 0;
	vec_for_each(choice, side->choices)
		buf_printf(&title, "%s ", *choice);
	buf_printf(&title, "in %s", flame_title(profile));
	return buf_status(&title) ?: profile_add_string(profile, title.data, &profile->meta.target);
}

static int side_load(struct inputs *inputs, struct side *side, struct error *err)
{
	int ret = inputs_load(inputs, side->input, &side->filter, &side->profile, err);

	return ret ?: side_add_choices_to_title(side);
}

static int choose_basis(const struct inputs *inputs, const struct side *before,
			const struct side *after, enum diff_basis *basis, struct error *err)
{
	const char *by = ((const struct diff_args *)inputs->call->args)->by;
	const struct side *timeless =
		diff_basis_fits(DIFF_BY_SECOND, before->profile) ? after : before;
	bool are_whole_runs = diff_basis_fits(DIFF_BY_RUN, before->profile) &&
			      diff_basis_fits(DIFF_BY_RUN, after->profile);

	*basis = DIFF_BY_SHARE;
	/* A side without samples gets an error of its own. */
	if ((by ? !strcmp(by, "share") : !are_whole_runs) || !timeless->profile->samples.len)
		return 0;
	*basis = are_whole_runs ? DIFF_BY_RUN : DIFF_BY_SECOND;
	if (diff_basis_fits(*basis, timeless->profile))
		return 0;
	return error_set(err, -EINVAL,
			 "cannot compare by time: %.600s does not say how long it ran; compare "
			 "recordings, or leave --by out",
			 inputs_name(inputs, timeless->input));
}

static int compare(struct inputs *inputs, struct side *before, struct side *after,
		   struct diff **diff, struct buf *other_builds, struct error *err)
{
	const struct view_options view = view_options_for_people(inputs->view);
	enum diff_basis basis;
	int ret = side_load(inputs, before, err) ?: side_load(inputs, after, err);

	if (ret)
		return ret;
	inputs_tell_other_sources(after->profile);
	inputs_check_labels(inputs, &after->filter, after->profile, before->profile);
	ret = profile_check_units(before->profile, after->profile, err)
		      ?: profile_align_scales(before->profile, after->profile);
	if (ret)
		return error_prefix(err, ret, "cannot compare %.300s and %.300s",
				    inputs_name(inputs, before->input),
				    inputs_name(inputs, after->input));
	ret = profile_align_processes(&before->profile, after->profile, err)
		      ?: profile_align_processes(&after->profile, before->profile, err);
	if (!ret)
		ret = stand_ins_align(before->profile, after->profile, other_builds)
			      ?: choose_basis(inputs, before, after, &basis, err);
	if (!ret)
		ret = diff_new(before->profile, after->profile, basis, &view, diff, err);
	if (!ret)
		ret = check_samples(inputs, before, (*diff)->before, err);
	return ret ?: check_samples(inputs, after, (*diff)->after, err);
}

static int write_output(const struct output *output, const struct write_options *options,
			void *judged, struct error *err)
{
	struct diff *own with_cleanup(diff_freep) = NULL;
	const struct diff *diff = judged;
	int ret = 0;

	if (options->view.no_runtime != diff->both.options.no_runtime &&
	    (plumbing_may_hide(diff->before->profile) || plumbing_may_hide(diff->after->profile)))
		ret = diff_new(diff->before->profile, diff->after->profile, diff->basis,
			       &options->view, &own, err);
	return ret ?: output->format->write_diff(own ?: diff, options, output->sink->stream, err);
}

static int run_diff(struct invocation *call, struct error *err)
{
	const struct diff_args *args = call->args;
	struct inputs inputs with_cleanup(inputs_close) = { 0 };
	struct side before with_cleanup(side_free) = { .option = "--before",
						       .input = call->operands.items[0],
						       .choices = &args->before };
	struct side after with_cleanup(side_free) = { .option = "--after",
						      .input = *vec_last(&call->operands),
						      .choices = &args->after };
	struct outputs outputs with_cleanup(outputs_close) = { 0 };
	struct diff *diff with_cleanup(diff_freep) = NULL;
	struct buf other_builds auto_buf = { 0 };
	const bool is_one_whole = call->operands.len == 1 && !args->before.len && !args->after.len;
	int ret;

	if (is_one_whole && !part_chooses(&args->input.part))
		return usage_error(err,
				   "give two profiles, or one source with --before and --after");
	ret = inputs_open(&inputs, call, &args->input, &args->view, &args->symbols, err);
	if (!ret)
		ret = side_select(&inputs, &before, err) ?: side_select(&inputs, &after, err);
	before.filter.part.is_excluded = is_one_whole;
	if (!ret)
		ret = outputs_open(&outputs, &args->output, err) ?: check_formats(&outputs, err);
	if (!ret)
		ret = inputs_protect(&inputs, &outputs, false, err);
	if (!ret)
		ret = compare(&inputs, &before, &after, &diff, &other_builds, err);
	if (!ret)
		ret = outputs_write_with(&outputs, &inputs.view, write_output, diff, err);
	return ret ?: verdict_print(diff, args->fail_above, buf_str(&other_builds), err);
}

const struct command diff_command = {
	.name = "diff",
	.summary = "what got hotter and what got colder",
	.usage = "BEFORE AFTER [OPTION...]\nSOURCE --before CHOICE --after CHOICE "
		 "[OPTION...]\nRECORDING --from TIME --to TIME [OPTION...]",
	.description =
		"Two recordings of a command that ran to its end are compared by time. All else is "
		"compared by share, so that runs of different length compare; there --by time "
		"compares cores. The verdict goes to standard error. The inputs are those of "
		"kprof report.\n"
		"The table lists the largest changes, and marks those within sampling noise. svg "
		"and html are flame graphs with growth in red and shrinkage in blue. Folded text "
		"has two counts on each line, the first brought to the scale of the second.",
	.examples =
		(const struct command_example[]){
			{ "kprof diff old.pb.zst new.pb.zst -o change.svg",
			  "a red and blue graph" },
			{ "kprof diff old.pb.zst new.pb.zst -f table --fail-above 2",
			  "a check in CI" },
			{ "kprof diff /var/lib/kprof --before 25h..24h --after 1h..",
			  "this hour against yesterday's" },
			{ "kprof diff /var/lib/kprof --before version=1.4 --after version=1.5",
			  "two releases" },
			{ "kprof diff run.pb.zst --from 12.1s --to 12.2s",
			  "a spike against the rest" },
			{ 0 },
		},
	.options =
		(const struct option_use[]){
			{ &diff_group, 0, NULL },
			{ &input_group, offsetof(struct diff_args, input), NULL },
			{ &output_group, offsetof(struct diff_args, output),
			  "output format rows sort callers" },
			{ &view_group, offsetof(struct diff_args, view), NULL },
			{ &privacy_group, offsetof(struct diff_args, input.privacy), NULL },
			{ &symbol_group, offsetof(struct diff_args, symbols), NULL },
			{ 0 },
		},
	.args_size = sizeof(struct diff_args),
	.defaults = &(const struct diff_args){ .fail_above = VERDICT_NO_LIMIT },
	.min_operands = 1,
	.max_operands = 2,
	.run = run_diff,
};
