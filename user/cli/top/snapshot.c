#include "cli/top/snapshot.h"

#include "profile/view/wait_calls.h"

int top_snapshot_view(struct top_snapshot *snapshot, const struct view_options *options,
		      struct error *err)
{
	functions_free(&snapshot->functions);
	view_free(take_ptr(snapshot->view));
	return view_new(snapshot->profile, options, &snapshot->view, err)
		       ?: functions_init(&snapshot->functions, snapshot->view)
		       ?: wait_calls_move_self(&snapshot->functions);
}

int top_snapshot_take(struct top_snapshot *snapshot, const struct recent *window,
		      const struct view_options *options, struct error *err)
{
	struct top_snapshot fresh = { 0 };
	int ret =
		recent_sum(window, &fresh.profile, err) ?: top_snapshot_view(&fresh, options, err);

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
