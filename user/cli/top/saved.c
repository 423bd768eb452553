#include "cli/top/saved.h"

#include <poll.h>
#include <sys/stat.h>

#include "base/text/text.h"
#include "cli/top/screen.h"
#include "format/flame/flame.h"

bool top_is_input(const char *word)
{
	const struct format *format = format_by_extension(word);
	struct stat st;

	if (!strcmp(word, "-") || strstr(word, "://") || (format && format->is_read))
		return true;
	return !stat(word, &st) && (!S_ISREG(st.st_mode) || !(st.st_mode & 0111));
}

static int show(struct top_screen *ui, struct top_snapshot *snapshot, struct error *err)
{
	return top_snapshot_view(snapshot, &ui->view, err)
		       ?: top_list_build(&ui->list, &snapshot->functions);
}

static int browse(struct top_screen *ui, struct top_snapshot *snapshot, struct error *err)
{
	struct pollfd keys = { STDIN_FILENO, POLLIN, 0 };
	char title[256];
	int ret = show(ui, snapshot, err) ?: screen_new(&ui->screen, err);

	snprintf(title, sizeof(title), "%s", flame_title(snapshot->profile));
	text_clean_in_place(title);
	while (!ret && !(keys.revents & ~POLLIN)) {
		const int key = screen_read_key(ui->screen);

		if (key == SCREEN_KEY_NONE) {
			top_screen_draw(ui, title, snapshot);
			poll(&keys, 1, -1); /* a change of size interrupts it */
			continue;
		}
		ret = top_screen_press(ui, key, snapshot);
		if (ret == TOP_RETAKE)
			ret = show(ui, snapshot, err);
	}
	return MIN(ret, 0);
}

int top_browse(struct inputs *inputs, const char *input, unsigned int rows, struct error *err)
{
	struct sample_filter filter with_cleanup(sample_filter_free) = { 0 };
	struct top_snapshot snapshot with_cleanup(top_snapshot_free) = { 0 };
	struct top_screen ui with_cleanup(top_screen_free) = {
		.view = view_options_for_people(inputs->view), .is_saved = true
	};
	int ret = sample_filter_init(&filter, inputs, err)
			  ?: inputs_load(inputs, input, &filter, &snapshot.profile, err);

	if (ret)
		return ret;
	if (!snapshot.profile->samples.len && sample_filter_chooses(&filter))
		return error_set(err, -ENODATA, "no samples match: %s",
				 inputs_explain(inputs, &filter));
	return top_screen_is_possible() ? browse(&ui, &snapshot, err)
					: top_screen_print(&ui, snapshot.profile, rows, err);
}
