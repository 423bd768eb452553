#include "profile/view/search.h"

#include "base/text/nearest.h"
#include "base/text/text.h"
#include "profile/frames/names.h"

#define SUGGESTIONS 4

enum closeness {
	FAR,
	PART_IN_ANY_CASE,
	PART,
	WITHOUT_PREFIX,
	WITHOUT_SCOPE,
	WITHOUT_FILE,
	WITHOUT_SUFFIX,
	AS_SHOWN
};

static enum closeness closeness_of(const struct view_frame *frame, const char *wanted)
{
	const struct name_parts parts = name_split(frame->name);
	const char *name = frame->name;
	size_t len = strlen(wanted), end = parts.function_end;

	if (frame->kind >= VIEW_GROUP)
		return FAR;
	if (starts_with(wanted, name)) {
		const char *suffix = wanted + strlen(name);

		if (!strcmp(suffix, view_frame_suffix(frame, &(struct view_options){ 0 })))
			return AS_SHOWN;
		/* An inlined copy counts with its function. */
		if (!*suffix || !strcmp(suffix, "_[i]"))
			return WITHOUT_SUFFIX;
	}
	if (len == end && starts_with(name, wanted))
		return WITHOUT_FILE;
	if ((len == end - parts.prefix_end || len == end - parts.class_start ||
	     len == end - parts.function_start) &&
	    starts_with(name + end - len, wanted))
		return parts.prefix_end ? WITHOUT_PREFIX : WITHOUT_SCOPE;
	return strstr(name, wanted) ? PART : strcasestr(name, wanted) ? PART_IN_ANY_CASE : FAR;
}

/* Quotes the hottest functions that are so close to `name`. With FAR, the nearest if there is one.
 */
static void suggest(struct buf *text, const struct functions *functions, const char *name,
		    enum closeness closeness, const char *nearest)
{
	size_t count = 0;

	vec_for_each(index, &functions->hottest) {
		const struct view_frame *frame = functions->list.items[*index].frame;
		bool fits =
			nearest ? frame->name == nearest : closeness_of(frame, name) == closeness;

		if (fits && frame->kind < VIEW_GROUP && count++ < SUGGESTIONS)
			buf_printf(text, "%s'%.160s%s'", text->len ? ", " : "", frame->name,
				   frame->kind == VIEW_INLINED
					   ? ""
					   : view_suffix(functions->view, frame));
	}
}

static int refuse(const struct functions *functions, const char *name, const char *input,
		  struct error *err)
{
	struct buf names auto_buf = { 0 };
	struct nearest nearest = { .word = name };

	vec_for_each(function, &functions->list) {
		if (view_frame_is_code(function->frame))
			nearest_offer(&nearest, function->frame->name);
	}
	suggest(&names, functions, name, FAR, nearest.best);
	if (!names.len)
		return error_set(err, -ENOENT, "%.200s has no samples", input);
	return error_set(err, -ENOENT, "%.200s has no samples in a function '%.100s'; %s %s%s",
			 input, name, nearest.best ? "did you mean" : "the hottest functions are",
			 buf_str(&names), nearest.best ? "?" : "");
}

int search_function(const struct functions *functions, const char *name, const char *input,
		    uint32_t *function, struct error *err)
{
	struct buf names auto_buf = { 0 };
	enum closeness best = FAR;
	size_t count = 0;

	vec_for_each(index, &functions->hottest) {
		const enum closeness found =
			closeness_of(functions->list.items[*index].frame, name);

		if (found > best) {
			best = found;
			*function = *index;
			count = 0;
		}
		count += found == best;
	}
	if (best == FAR)
		return refuse(functions, name, input, err);
	if (count == 1 || best >= WITHOUT_SUFFIX)
		return 0;
	suggest(&names, functions, name, best, NULL);
	return error_set(err, -EEXIST,
			 "%.200s has %zu functions that match '%.100s'; did you mean %s?", input,
			 count, name, buf_str(&names));
}
