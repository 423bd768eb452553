#include "cli/top/window.h"

#include "profile/merge.h"
#include "profile/wait_calls.h"

int top_window_add(struct top_window *window, struct profile *profile)
{
	uint64_t kept_ns = profile->health.sampling_ns;
	size_t old = window->parts.len;

	if (vec_push(&window->parts, profile)) {
		profile_free(profile);
		return -ENOMEM;
	}
	/* Intervals are never exact, so a part stays if most of it is within the window. */
	for (; old; old--) {
		uint64_t part_ns = window->parts.items[old - 1]->health.sampling_ns;

		if (kept_ns + part_ns / 2 > window->length_ns)
			break;
		kept_ns += part_ns;
	}
	for (size_t i = 0; i < old; i++)
		profile_free(window->parts.items[i]);
	vec_remove(&window->parts, 0, old);
	return 0;
}

void top_window_clear(struct top_window *window)
{
	vec_for_each(part, &window->parts)
		profile_free(*part);
	vec_free(&window->parts);
}

int top_snapshot_view(struct top_snapshot *snapshot, const struct view_options *options,
		      struct error *err)
{
	functions_free(&snapshot->functions);
	view_free(take_ptr(snapshot->view));
	return view_new(snapshot->profile, options, &snapshot->view, err)
		       ?: functions_init(&snapshot->functions, snapshot->view)
		       ?: wait_calls_move_self(&snapshot->functions);
}

int top_snapshot_take(struct top_snapshot *snapshot, const struct top_window *window,
		      const struct view_options *options, struct error *err)
{
	struct top_snapshot fresh = { .profile = profile_new() };
	int ret = fresh.profile ? 0 : -ENOMEM;

	for (size_t i = 0; !ret && i < window->parts.len; i++)
		ret = profile_merge(fresh.profile, window->parts.items[i], err);
	if (!ret)
		ret = top_snapshot_view(&fresh, options, err);
	top_snapshot_free(ret ? &fresh : snapshot);
	if (!ret)
		*snapshot = fresh;
	return ret;
}

void top_snapshot_free(struct top_snapshot *snapshot)
{
	functions_free(&snapshot->functions);
	view_freep(&snapshot->view);
	profile_freep(&snapshot->profile);
	*snapshot = (struct top_snapshot){ 0 };
}
