#include "store/directory/bookmark.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/io/file.h"
#include "base/text/parse.h"
#include "store/directory/layout.h"

/* A bookmark is two lines of two numbers. A missing second line counts as zeros. */
#define LINE_FORMAT "%020" PRIu64 " %020" PRIu64 "\n"
#define LINE_BYTES ((size_t)42)

static bool read_line(int fd, size_t line, uint64_t *first, uint64_t *second)
{
	char text[LINE_BYTES + 1] = "";
	const char *rest = text;

	return !file_read_at(fd, text, LINE_BYTES, line * LINE_BYTES) && scan_dec(&rest, first) &&
	       *rest++ == ' ' && scan_dec(&rest, second) && !strcmp(rest, "\n");
}

static struct bookmark load(int folder_fd, const char *name)
{
	auto_close int fd = file_open_in_root(folder_fd, name, false, NULL);
	struct bookmark found = { 0 };
	uint64_t ahead, was_refused;

	if (fd < 0 || !read_line(fd, 0, &found.number, &found.parts.done) ||
	    found.number > INT64_MAX)
		return (struct bookmark){ 0 };
	if (read_line(fd, 1, &ahead, &was_refused)) {
		found.parts.ahead = ahead;
		found.parts.was_refused = was_refused;
	}
	return found;
}

struct bookmark bookmark_load(int store_fd, const char *name)
{
	auto_close int folder_fd = layout_open_folder(store_fd, LAYOUT_BOOKMARKS);

	return folder_fd < 0 ? (struct bookmark){ 0 } : load(folder_fd, name);
}

int bookmark_save(int store_fd, const char *name, struct bookmark bookmark)
{
	auto_close int folder_fd = -1;
	char text[2 * LINE_BYTES + 1];

	if (mkdirat(store_fd, LAYOUT_BOOKMARKS, LAYOUT_DIR_MODE) && errno != EEXIST)
		return neg_errno();
	folder_fd = layout_open_folder(store_fd, LAYOUT_BOOKMARKS);
	if (folder_fd < 0)
		return folder_fd;
	snprintf(text, sizeof(text), LINE_FORMAT LINE_FORMAT, bookmark.number, bookmark.parts.done,
		 bookmark.parts.ahead, (uint64_t)bookmark.parts.was_refused);
	return layout_overwrite(folder_fd, name, text, 2 * LINE_BYTES);
}

uint64_t bookmark_highest(int store_fd)
{
	auto_closedir DIR *folder = NULL;
	uint64_t highest = 0;

	if (layout_list_folder(store_fd, LAYOUT_BOOKMARKS, &folder))
		return 0;
	for (const struct dirent *file; (file = readdir(folder));) {
		uint64_t number = load(dirfd(folder), file->d_name).number;

		highest = MAX(highest, number);
	}
	return highest;
}
