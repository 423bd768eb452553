#include "format/speedscope.h"

#include "base/text/json.h"
#include "format/flame/flame.h"
#include "format/quantity.h"
#include "profile/view/moments.h"

#define SCHEMA "https://www.speedscope.app/file-format-schema.json"

static const char *known_unit(const struct view *view)
{
	static const char *const units[] = { "nanoseconds", "microseconds", "milliseconds",
					     "seconds", "bytes" };

	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (!strcmp(view->unit, units[i]))
			return units[i];
	}
	return "none";
}

static int add_frames(struct json_writer *json, const struct view *view)
{
	struct buf name auto_buf = { 0 };

	json_open_object(json, "shared");
	json_open_array(json, "frames");
	vec_for_each(frame, &view->frames) {
		buf_truncate(&name, 0);
		buf_printf(&name, "%s%s", frame->name, view_suffix(view, frame));
		json_open_object(json, NULL);
		json_text(json, "name", name.data);
		if (*frame->module)
			json_text(json, "file", frame->module);
		json_close_object(json);
	}
	json_close_array(json);
	json_close_object(json);
	return buf_status(&name);
}

static void add_stack(struct json_writer *json, const struct view_stack *stack)
{
	json_open_array(json, NULL);
	for (uint32_t i = 0; i < stack->depth; i++)
		json_count(json, NULL, stack->frames[i]);
	json_close_array(json);
}

static void open_profile(struct json_writer *json, const struct view *view, const char *name,
			 int64_t total)
{
	char number[QUANTITY_BYTES];

	json_open_object(json, NULL);
	json_text(json, "type", "sampled");
	json_text(json, "name", name);
	json_text(json, "unit", known_unit(view));
	json_count(json, "startValue", 0);
	json_number(json, "endValue", quantity_exact(number, total, view->profile->meta.decimals));
}

static void add_sums(struct json_writer *json, const struct view *view)
{
	char number[QUANTITY_BYTES];

	open_profile(json, view, flame_title(view->profile), view->total);
	json_open_array(json, "samples");
	vec_for_each(stack, &view->stacks)
		add_stack(json, stack);
	json_close_array(json);
	json_open_array(json, "weights");
	vec_for_each(stack, &view->stacks)
		json_number(json, NULL,
			    quantity_exact(number, stack->value, view->profile->meta.decimals));
	json_close_array(json);
	json_close_object(json);
}

/* The moments from `first` on that are of its lane. Returns their end. */
static const struct moment *add_lane(struct json_writer *json, const struct view *view,
				     const struct moments *moments, const struct moment *first)
{
	const struct lane *lane = &moments->lanes.items[first->lane];
	const struct moment *end = first;
	char name[128];

	snprintf(name, sizeof(name), lane->tid ? "%.100s/%u" : "%.100s", lane->thread, lane->tid);
	open_profile(json, view, name, lane->value);
	json_open_array(json, "samples");
	for (; end <= vec_last(&moments->list) && end->lane == first->lane; end++)
		add_stack(json, &view->stacks.items[end->stack]);
	json_close_array(json);
	json_open_array(json, "weights");
	for (const struct moment *moment = first; moment < end; moment++)
		json_count(json, NULL, (uint64_t)moment->value);
	json_close_array(json);
	json_close_object(json);
	return end;
}

/* One profile for each thread, in time order; or without a timeline, one of all the sums. */
static int add_profiles(struct json_writer *json, const struct view *view)
{
	struct moments moments with_cleanup(moments_free) = { 0 };
	size_t busiest = 0;

	if (view->profile->timeline.is_kept && moments_init(&moments, view))
		return -ENOMEM;
	moments_sort_by_lane(&moments);
	json_open_array(json, "profiles");
	if (!moments.list.len)
		add_sums(json, view);
	for (size_t done = 0; done < moments.list.len;)
		done = (size_t)(add_lane(json, view, &moments, &moments.list.items[done]) -
				moments.list.items);
	json_close_array(json);
	for (size_t i = 0; i < moments.lanes.len; i++)
		if (moments.lanes.items[i].running > moments.lanes.items[busiest].running)
			busiest = i;
	json_count(json, "activeProfileIndex", busiest);
	return 0;
}

int speedscope_write(const struct profile *profile, const struct write_options *options, FILE *out,
		     struct error *err)
{
	struct view *view with_cleanup(view_freep) = NULL;
	struct json_writer json with_cleanup(json_writer_free) = { 0 };
	int ret = view_new(profile, &options->view, &view, err)
			  ?: json_writer_open(&json, out, JSON_COMPACT);

	if (ret)
		return ret;
	json_open_object(&json, NULL);
	json_text(&json, "$schema", SCHEMA);
	json_text(&json, "exporter", "kprof@" KPROF_VERSION);
	json_text(&json, "name", flame_title(profile));
	ret = add_frames(&json, view) ?: add_profiles(&json, view);
	json_close_object(&json);
	fputc('\n', out);
	return ret ?: json_writer_finish(&json);
}
