#include "format/script.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text/text.h"
#include "profile/view/moments.h"

/* Readers tell a frame's kind by its file, and take a name to end at the last " (". */
static void put_frame(const struct view_frame *frame, FILE *out)
{
	const char *file = *frame->module ? frame->module : FRAME_NAME_UNKNOWN;

	if (frame->kind == VIEW_KERNEL)
		file = "[kernel.kallsyms]";
	fprintf(out, "\t%16x %s (%s)\n", 0, frame->name, file);
}

static void put_moment(const struct view *view, const struct moment *moment,
		       const struct lane *lane, const char *event, FILE *out)
{
	const struct view_stack *stack = &view->stacks.items[moment->stack];
	const uint64_t time_ns = view->profile->meta.start_ns + moment->time_ns;

	/* A line that starts with "#" is a comment, and one that starts with a space is a frame. */
	fprintf(out, "%s%s %5u/%-5u [%03u] %" PRIu64 ".%06" PRIu64 ": %10" PRId64 " %s:\n",
		strchr("# ", *lane->thread) ? "_" : "", lane->thread, lane->pid, lane->tid,
		moment->cpu, time_ns / NS_PER_SEC, time_ns % NS_PER_SEC / NS_PER_US, moment->weight,
		event);
	for (uint32_t i = stack->depth; i--;)
		if (view->frames.items[stack->frames[i]].kind < VIEW_GROUP)
			put_frame(&view->frames.items[stack->frames[i]], out);
	fputc('\n', out);
}

int perf_script_write(const struct profile *profile, const struct write_options *options, FILE *out,
		      struct error *err)
{
	struct view *view with_cleanup(view_freep) = NULL;
	struct moments moments with_cleanup(moments_free) = { 0 };
	struct view_options root_first = options->view;
	char event[64];
	int ret;

	root_first.reverse = false;
	ret = moments_check(profile, "script", err) ?: view_new(profile, &root_first, &view, err)
						    ?: moments_init(&moments, view);
	if (ret)
		return ret;
	/* Readers keep only a file's first event, so waits and samples must share a name. */
	snprintf(event, sizeof(event), "%s",
		 profile_string(profile, view->source->measure == MEASURE_WEIGHT_US
						 ? view->source->type
						 : view->source->event ?: view->source->type));
	text_clean_in_place(event);
	vec_for_each(moment, &moments.list)
		put_moment(view, moment, &moments.lanes.items[moment->lane], event, out);
	return 0;
}
