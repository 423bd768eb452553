#include "format/flame/html_data.h"

#include <math.h>

#include "advice/advice.h"
#include "base/clock.h"
#include "base/text/decimal.h"
#include "base/text/json.h"
#include "format/flame/flame.h"
#include "format/flame/html_lines.h"
#include "format/quantity.h"
#include "profile/frames/wakers.h"
#include "profile/view/moments.h"
#include "profile/view/wait_calls.h"

#define EXACT_DIGITS 17 /* of a double */

static void add_health(struct json_writer *json, const struct profile *profile)
{
	const struct health *health = &profile->health;

	json_open_object(json, "health");
	json_count(json, "samples", health->samples);
	json_count(json, "lost", health->lost);
	json_count(json, "completeStacks", health->complete_stacks);
	json_count(json, "frames", health->frames);
	json_count(json, "namedFrames", health->named_frames);
	json_count(json, "samplingNs", health->sampling_ns);
	json_count(json, "targetCpuNs", health->target_cpu_ns);
	json_open_array(json, "causes");
	for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++) {
		const struct cause_info *info = cause_info(cause);

		if (!health->causes[cause])
			continue;
		json_open_object(json, NULL);
		json_text(json, "effect", cause_effect_name(info->effect));
		json_count(json, "count", health->causes[cause]);
		json_text(json, "description", health_describe(health, cause).text);
		json_text(json, "fix", advice_for(profile, cause).text);
		json_close_object(json);
	}
	json_close_array(json);
	json_close_object(json);
}

static void add_run(struct json_writer *json, const char *key, const struct view *view)
{
	const struct profile *profile = view->profile;
	const struct profile_source *source = view->source;
	const struct profile_meta *meta = &profile->meta;
	bool counts_time = source->measure == MEASURE_COUNT &&
			   !strcmp(profile_string(profile, source->unit), "nanoseconds");

	json_open_object(json, key);
	json_text(json, "title", flame_title(profile));
	json_text(json, "type",
		  profile_is_bare(profile) ? "" : profile_string(profile, source->type));
	json_text(json, "host", profile_string(profile, meta->host));
	json_text(json, "kernel", profile_string(profile, meta->kernel_release));
	json_count(json, "startNs", meta->start_ns);
	json_count(json, "durationNs", meta->duration_ns);
	json_count(json, "frequencyHz", source->frequency_hz);
	json_count(json, "sampleNs", counts_time ? source->period : 0);
	json_count(json, "scale", (uint64_t)decimal_scale(meta->decimals));
	if (meta->has_health)
		add_health(json, profile);
	json_close_object(json);
}

static int add_blamed(struct json_writer *json, const struct functions *functions)
{
	const struct view *view = functions->view;
	u32_vec levels auto_vec = { 0 };
	bool has_wakers = false;

	vec_for_each(frame, &view->frames)
		has_wakers |= view_frame_is_waker(frame);
	if (!has_wakers)
		return 0;
	if (wait_calls_find_blame(functions, &levels))
		return -ENOMEM;
	json_open_array(json, "blamed");
	for (size_t i = 0; i < levels.len; i++)
		json_count(json, NULL,
			   levels.items[i] ? view->stacks.items[i].depth - 1 - levels.items[i] : 0);
	json_close_array(json);
	return 0;
}

static int add_frames(struct json_writer *json, const struct view *view)
{
	struct functions functions with_cleanup(functions_free) = { 0 };

	if (functions_init(&functions, view))
		return -ENOMEM;
	json_open_array(json, "frames");
	for (size_t i = 0; i < view->frames.len; i++) {
		const struct view_frame *frame = &view->frames.items[i];
		const struct function_stats *function =
			&functions.list.items[functions.of_frame.items[i]];

		json_open_array(json, NULL);
		json_text(json, NULL, frame->name);
		json_text(json, NULL, flame_kind_name(frame->kind));
		json_text(json, NULL, frame->module);
		json_count(json, NULL, (uint64_t)(function->frame - view->frames.items));
		json_close_array(json);
	}
	json_close_array(json);
	return add_blamed(json, &functions);
}

static uint32_t shared_depth(const struct view_stack *a, const struct view_stack *b)
{
	uint32_t depth = 0;

	while (depth < a->depth && depth < b->depth && a->frames[depth] == b->frames[depth])
		depth++;
	return depth;
}

static void add_stacks(struct json_writer *json, const struct view *view, const struct diff *diff)
{
	json_open_array(json, "stacks");
	for (size_t i = 0; i < view->stacks.len; i++) {
		const struct view_stack *stack = &view->stacks.items[i];
		uint32_t shared = i ? shared_depth(stack, stack - 1) : 0;

		json_count(json, NULL, shared);
		json_count(json, NULL, stack->depth - shared);
		for (uint32_t depth = shared; depth < stack->depth; depth++)
			json_count(json, NULL, stack->frames[depth]);
		json_count(json, NULL, (uint64_t)stack->value);
		json_count(json, NULL, (uint64_t)stack->waiting);
		json_count(json, NULL, diff ? (uint64_t)diff->before_sums.items[i].value : 0);
	}
	json_close_array(json);
}

static void add_noise(struct json_writer *json, const struct diff *diff)
{
	json_open_object(json, "noise");
	json_real(json, "limit", diff->noise_limit, EXACT_DIGITS);
	json_open_array(json, "grains");
	for (size_t i = 0; i < diff->both.stacks.len; i++) {
		const struct stack_sum *before = &diff->before_sums.items[i];
		const struct view_stack *after = &diff->both.stacks.items[i];

		json_count(json, NULL,
			   (uint64_t)round(before->squares / (double)MAX(before->value, 1)));
		json_count(json, NULL,
			   (uint64_t)round(after->squares / (double)MAX(after->value, 1)));
	}
	json_close_array(json);
	json_close_object(json);
}

#define add_column(json, key, moments, number)                                                     \
	do {                                                                                       \
		json_open_array(json, key);                                                        \
		vec_for_each(moment, &(moments)->list)                                             \
			json_count(json, NULL, number);                                            \
		json_close_array(json);                                                            \
	} while (0)

static uint64_t step_us(const struct moments *moments, const struct moment *moment)
{
	return moment->time_ns / NS_PER_US -
	       (moment > moments->list.items ? moment[-1].time_ns / NS_PER_US : 0);
}

static int add_timeline(struct json_writer *json, const struct view *view,
			const struct line_paths *paths)
{
	struct moments moments with_cleanup(moments_free) = { 0 };
	bool has_values = false, has_waits = false, has_wakers = false;

	if (view->profile->timeline.is_kept && moments_init(&moments, view))
		return -ENOMEM;
	if (!moments.list.len)
		return 0;
	vec_for_each(moment, &moments.list) {
		has_values |= moment->value != 1;
		has_waits |= moment->state != MOMENT_RUNNING || moment->duration_ns;
		has_wakers |= moment->waker_tid != 0;
	}
	json_open_object(json, "timeline");
	json_flag(json, "thinned", view->profile->timeline.is_thinned);
	add_column(json, "time", &moments, step_us(&moments, moment));
	if (paths->list.len)
		add_column(json, "path", &moments, paths->of_sample.items[moment->sample]);
	else
		add_column(json, "stack", &moments, moment->stack);
	if (has_wakers)
		add_column(json, "waker", &moments, moment->waker_tid);
	if (has_values)
		add_column(json, "value", &moments, (uint64_t)moment->value);
	if (has_waits) {
		add_column(json, "duration", &moments, moment->duration_ns / NS_PER_US);
		add_column(json, "state", &moments, moment->state);
	}
	json_close_object(json);
	return 0;
}

static int add_view(struct json_writer *json, const struct html_stacks *stacks,
		    struct strtab *lines)
{
	const struct view *view = stacks->view;
	struct line_paths paths with_cleanup(line_paths_free) = { 0 };

	add_stacks(json, view, stacks->diff);
	json_flag(json, "hidesRuntime", view->options.no_runtime);
	if (add_frames(json, view))
		return -ENOMEM;
	if (stacks->diff) {
		add_noise(json, stacks->diff);
		return 0;
	}
	if (line_paths_init(&paths, view, lines))
		return -ENOMEM;
	html_lines_add_paths(json, view, &paths);
	return add_timeline(json, view, &paths);
}

static int add_type(struct json_writer *json, const struct html_type *type, struct strtab *lines)
{
	const struct view *view = type->shown.view;
	const struct diff *diff = type->shown.diff;

	json_open_object(json, NULL);
	add_run(json, "run", view);
	if (diff)
		add_run(json, "before", diff->before);
	if (diff && diff->basis != DIFF_BY_SHARE)
		json_real(json, "timeScale", diff->scale, EXACT_DIGITS);
	json_text(json, "unit", view->unit);
	if (add_view(json, &type->shown, lines))
		return -ENOMEM;
	if (type->other.view) {
		json_open_object(json, "other");
		if (add_view(json, &type->other, lines))
			return -ENOMEM;
		json_close_object(json);
	}
	json_close_object(json);
	return 0;
}

static int add_report(struct json_writer *json, const struct html_content *content)
{
	const struct write_options *options = content->options;
	struct strtab lines with_cleanup(strtab_free) = { 0 };

	json_open_object(json, NULL);
	json_flag(json, "inverted", options->view.reverse);
	json_flag(json, "threads", options->view.threads);
	json_open_array(json, "types");
	for (size_t i = 0; i < content->type_count; i++) {
		if (add_type(json, &content->types[i], &lines))
			return -ENOMEM;
	}
	json_close_array(json);
	if (html_lines_add_table(json, content->types->shown.view->profile, &lines,
				 options->source))
		return -ENOMEM;
	json_close_object(json);
	return json_writer_finish(json);
}

int html_data_write(const struct html_content *content, FILE *out)
{
	struct json_writer json with_cleanup(json_writer_free) = { 0 };

	return json_writer_open(&json, out, JSON_COMPACT) ?: add_report(&json, content);
}
