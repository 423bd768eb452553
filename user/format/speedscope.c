#include "format/speedscope.h"

#include "base/text/json.h"
#include "format/flame/flame.h"
#include "format/quantity.h"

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

static void add_profile(struct json_writer *json, const struct view *view)
{
	unsigned int decimals = view->profile->meta.decimals;
	char number[QUANTITY_BYTES];

	json_open_object(json, NULL);
	json_text(json, "type", "sampled");
	json_text(json, "name", flame_title(view->profile));
	json_text(json, "unit", known_unit(view));
	json_count(json, "startValue", 0);
	json_number(json, "endValue", quantity_exact(number, view->total, decimals));
	json_open_array(json, "samples");
	vec_for_each(stack, &view->stacks) {
		json_open_array(json, NULL);
		for (uint32_t i = 0; i < stack->depth; i++)
			json_count(json, NULL, stack->frames[i]);
		json_close_array(json);
	}
	json_close_array(json);
	json_open_array(json, "weights");
	vec_for_each(stack, &view->stacks)
		json_number(json, NULL, quantity_exact(number, stack->value, decimals));
	json_close_array(json);
	json_close_object(json);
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
	ret = add_frames(&json, view);
	json_open_array(&json, "profiles");
	add_profile(&json, view);
	json_close_array(&json);
	json_close_object(&json);
	fputc('\n', out);
	return ret ?: json_writer_finish(&json);
}
