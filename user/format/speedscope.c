#include "format/speedscope.h"

#include "base/text/text.h"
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

static int add_frames(struct buf *json, const struct view *view)
{
	struct buf name auto_buf = { 0 };

	vec_for_each(frame, &view->frames) {
		buf_truncate(&name, 0);
		buf_printf(&name, "%s%s", frame->name, view_suffix(view, frame));
		buf_puts(json, frame == view->frames.items ? "\n{\"name\":" : ",\n{\"name\":");
		text_add_json(json, buf_str(&name));
		if (*frame->module) {
			buf_puts(json, ",\"file\":");
			text_add_json(json, frame->module);
		}
		buf_putc(json, '}');
	}
	return buf_status(&name);
}

static void put_samples(const struct view *view, FILE *out)
{
	unsigned int decimals = view->profile->meta.decimals;
	char number[QUANTITY_BYTES];

	fprintf(out, "\"unit\":\"%s\",\"startValue\":0,\"endValue\":%s,\"samples\":[",
		known_unit(view), quantity_exact(number, view->total, decimals));
	vec_for_each(stack, &view->stacks) {
		fputs(stack == view->stacks.items ? "\n[" : ",\n[", out);
		for (uint32_t i = 0; i < stack->depth; i++)
			fprintf(out, i ? ",%u" : "%u", stack->frames[i]);
		fputc(']', out);
	}
	fputs("],\n\"weights\":[", out);
	vec_for_each(stack, &view->stacks) {
		fputs(stack == view->stacks.items ? "" : ",", out);
		fputs(quantity_exact(number, stack->value, decimals), out);
	}
	fputc(']', out);
}

int speedscope_write(const struct profile *profile, const struct write_options *options, FILE *out,
		     struct error *err)
{
	struct view *view with_cleanup(view_freep) = NULL;
	struct buf json auto_buf = { 0 };
	int ret = view_new(profile, &options->view, &view, err);

	if (ret)
		return ret;
	buf_puts(&json, "{\"$schema\":\"" SCHEMA "\",\"exporter\":\"kprof@" KPROF_VERSION "\",");
	buf_puts(&json, "\"name\":");
	text_add_json(&json, flame_title(profile));
	buf_puts(&json, ",\"shared\":{\"frames\":[");
	ret = add_frames(&json, view);
	buf_puts(&json, "]},\n\"profiles\":[{\"type\":\"sampled\",\"name\":");
	text_add_json(&json, flame_title(profile));
	if (ret || buf_status(&json))
		return -ENOMEM;
	fprintf(out, "%s,", buf_str(&json));
	put_samples(view, out);
	fputs("}]}\n", out);
	return 0;
}
