#include "format/flame/html_data.h"

#include <inttypes.h>
#include <math.h>

#include "advice/advice.h"
#include "base/text/decimal.h"
#include "base/text/text.h"
#include "format/flame/flame.h"
#include "format/quantity.h"

/* Each of these adds a comma after itself, and end() takes the last one back. */

static void end(struct buf *json, char bracket)
{
	if (json->len && json->data[json->len - 1] == ',')
		buf_truncate(json, json->len - 1);
	buf_putc(json, bracket);
	buf_putc(json, ',');
}

static void add_text(struct buf *json, const char *text)
{
	text_add_json(json, text ?: "");
	buf_putc(json, ',');
}

/* A large profile has millions of numbers, for which printf is too slow. */
static void add_number(struct buf *json, uint64_t value)
{
	char digits[24], *first = digits + sizeof(digits);

	*--first = ',';
	do {
		*--first = (char)('0' + value % 10);
	} while (value /= 10);
	buf_add(json, first, (size_t)(digits + sizeof(digits) - first));
}

static void add_named_text(struct buf *json, const char *key, const char *text)
{
	buf_printf(json, "\"%s\":", key);
	add_text(json, text);
}

static void add_named_number(struct buf *json, const char *key, uint64_t value)
{
	buf_printf(json, "\"%s\":%" PRIu64 ",", key, value);
}

static void add_health(struct buf *json, const struct profile *profile)
{
	const struct health *health = &profile->health;
	static const char *const effects[] = {
		[EFFECT_LOST] = "lost",
		[EFFECT_TRUNCATED] = "truncated",
		[EFFECT_UNNAMED] = "unnamed",
		[EFFECT_NOTE] = "note",
	};

	buf_puts(json, "\"health\":{");
	add_named_number(json, "samples", health->samples);
	add_named_number(json, "lost", health->lost);
	add_named_number(json, "completeStacks", health->complete_stacks);
	add_named_number(json, "frames", health->frames);
	add_named_number(json, "namedFrames", health->named_frames);
	add_named_number(json, "samplingNs", health->sampling_ns);
	add_named_number(json, "targetCpuNs", health->target_cpu_ns);
	buf_puts(json, "\"causes\":[");
	for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++) {
		const struct cause_info *info = cause_info(cause);

		if (!health->causes[cause])
			continue;
		buf_putc(json, '{');
		add_named_text(json, "effect", effects[info->effect]);
		add_named_number(json, "count", health->causes[cause]);
		add_named_text(json, "description", info->description);
		add_named_text(json, "fix", advice_for(profile, cause).text);
		end(json, '}');
	}
	end(json, ']');
	end(json, '}');
}

static void add_run(struct buf *json, const char *key, const struct view *view)
{
	const struct profile *profile = view->profile;
	const struct profile_source *source = view->source;
	const struct profile_meta *meta = &profile->meta;
	bool counts_time = source->measure == MEASURE_COUNT &&
			   !strcmp(profile_string(profile, source->unit), "nanoseconds");

	buf_printf(json, "\"%s\":{", key);
	add_named_text(json, "title", flame_title(profile));
	add_named_text(json, "type",
		       profile_is_bare(profile) ? "" : profile_string(profile, source->type));
	add_named_text(json, "host", profile_string(profile, meta->host));
	add_named_text(json, "kernel", profile_string(profile, meta->kernel_release));
	add_named_number(json, "startNs", meta->start_ns);
	add_named_number(json, "durationNs", meta->duration_ns);
	add_named_number(json, "frequencyHz", source->frequency_hz);
	add_named_number(json, "sampleNs", counts_time ? source->period : 0);
	add_named_number(json, "scale", (uint64_t)decimal_scale(meta->decimals));
	if (meta->has_health)
		add_health(json, profile);
	end(json, '}');
}

static void add_form(struct buf *json, const struct html_form *form)
{
	buf_puts(json, "\"form\":{");
	add_named_text(json, "message", form->message);
	buf_puts(json, "\"fields\":[");
	for (size_t i = 0; i < form->field_count; i++) {
		const struct html_field *field = &form->fields[i];

		buf_putc(json, '{');
		add_named_text(json, "name", field->name);
		add_named_text(json, "label", field->label);
		add_named_text(json, "value", field->value);
		add_named_text(json, "placeholder", field->placeholder);
		buf_puts(json, "\"suggestions\":[");
		for (size_t j = 0; j < field->suggestion_count; j++)
			add_text(json, field->suggestions[j]);
		end(json, ']');
		end(json, '}');
	}
	end(json, ']');
	end(json, '}');
}

static int add_frames(struct buf *json, const struct view *view)
{
	struct functions functions with_cleanup(functions_free) = { 0 };

	if (functions_init(&functions, view))
		return -ENOMEM;
	buf_puts(json, "\n\"frames\":[");
	for (size_t i = 0; i < view->frames.len; i++) {
		const struct view_frame *frame = &view->frames.items[i];
		const struct function_stats *function =
			&functions.list.items[functions.of_frame.items[i]];

		buf_putc(json, '[');
		add_text(json, frame->name);
		add_text(json, flame_kind_name(frame->kind));
		add_text(json, frame->module);
		add_number(json, (uint64_t)(function->frame - view->frames.items));
		end(json, ']');
	}
	end(json, ']');
	return 0;
}

static uint32_t shared_depth(const struct view_stack *a, const struct view_stack *b)
{
	uint32_t depth = 0;

	while (depth < a->depth && depth < b->depth && a->frames[depth] == b->frames[depth])
		depth++;
	return depth;
}

static void add_stacks(struct buf *json, const struct view *view, const struct diff *diff)
{
	buf_puts(json, "\n\"stacks\":[");
	for (size_t i = 0; i < view->stacks.len; i++) {
		const struct view_stack *stack = &view->stacks.items[i];
		uint32_t shared = i ? shared_depth(stack, stack - 1) : 0;

		add_number(json, shared);
		add_number(json, stack->depth - shared);
		for (uint32_t depth = shared; depth < stack->depth; depth++)
			add_number(json, stack->frames[depth]);
		add_number(json, (uint64_t)stack->value);
		add_number(json, (uint64_t)stack->waiting);
		add_number(json, diff ? (uint64_t)diff->before_sums.items[i].value : 0);
	}
	end(json, ']');
}

static void add_noise(struct buf *json, const struct diff *diff)
{
	if (diff->basis != DIFF_BY_SHARE)
		buf_printf(json, "\"timeScale\":%.17g,", diff->scale);
	buf_printf(json, "\"noise\":{\"limit\":%.17g,\"grains\":[", diff->noise_limit);
	for (size_t i = 0; i < diff->both.stacks.len; i++) {
		const struct stack_sum *before = &diff->before_sums.items[i];
		const struct view_stack *after = &diff->both.stacks.items[i];

		add_number(json, (uint64_t)round(before->squares / (double)MAX(before->value, 1)));
		add_number(json, (uint64_t)round(after->squares / (double)MAX(after->value, 1)));
	}
	end(json, ']');
	end(json, '}');
}

int html_data_add(struct buf *json, const struct html_content *content)
{
	const struct view *view = content->view;
	const struct diff *diff = content->diff;

	buf_putc(json, '{');
	add_run(json, "run", view);
	if (diff) {
		add_run(json, "before", diff->before);
		add_noise(json, diff);
	}
	if (content->form)
		add_form(json, content->form);
	add_named_text(json, "unit", view->unit);
	if (add_frames(json, view))
		return -ENOMEM;
	add_stacks(json, view, diff);
	buf_printf(json, "\n\"inverted\":%s,\"threads\":%s}",
		   content->opening->reverse ? "true" : "false",
		   content->opening->threads ? "true" : "false");
	return buf_status(json);
}
