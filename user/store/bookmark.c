#include "store/bookmark.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/io/file.h"
#include "base/text/parse.h"
#include "store/layout.h"

#define TEXT_FORMAT "%020" PRIu64 " %020" PRIu64 "\n"
#define TEXT_BYTES 42

static struct bookmark load(int folder_fd, const char *name)
{
	auto_close int fd = file_open_in_root(folder_fd, name, false, NULL);
	char text[TEXT_BYTES + 1] = "";
	const char *rest = text;
	struct bookmark found;

	if (fd < 0 || file_read_at(fd, text, TEXT_BYTES, 0) || !scan_dec(&rest, &found.number) ||
	    *rest++ != ' ' || !scan_dec(&rest, &found.parts) || strcmp(rest, "\n") != 0 ||
	    found.number > INT64_MAX)
		return (struct bookmark){ 0 };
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
	char text[TEXT_BYTES + 1];

	if (mkdirat(store_fd, LAYOUT_BOOKMARKS, LAYOUT_DIR_MODE) && errno != EEXIST)
		return neg_errno();
	folder_fd = layout_open_folder(store_fd, LAYOUT_BOOKMARKS);
	if (folder_fd < 0)
		return folder_fd;
	snprintf(text, sizeof(text), TEXT_FORMAT, bookmark.number, bookmark.parts);
	return layout_overwrite(folder_fd, name, text, TEXT_BYTES);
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
