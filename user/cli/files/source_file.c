#include "cli/files/source_file.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/io/sudo.h"
#include "base/text/text.h"
#include "cli/files/asker.h"

#define TAB_COLUMNS 8

/* Root, when it asks for itself, has named all that lies within `dir` as fit to show. */
static int open_below(const char *dir, const char *path, struct stat *st)
{
	struct buf whole auto_buf = { 0 };

	if (!sudo_has_user()) {
		auto_close int dir_fd = open(dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
		int fd = dir_fd < 0 ? -ENOENT : file_open_in_root(dir_fd, path, true, st);

		if (fd >= 0)
			return fd;
	}
	/* A link may lead out of the directory. */
	buf_printf(&whole, "%s/%s", dir, path);
	return buf_status(&whole) ?: asker_open(whole.data, st);
}

static int find_file(const char *source_dir, const char *path, struct stat *st)
{
	for (const char *end = path; source_dir && end; end = strchr(end, '/')) {
		int fd;

		end += strspn(end, "/");
		fd = open_below(source_dir, end, st);
		if (fd >= 0)
			return fd;
	}
	return asker_open(path, st);
}

static int read_lines(struct source_file *file)
{
	struct stat st;
	auto_close int fd = find_file(file->source_dir, file->path, &st);
	size_t at;

	file->is_private = fd == -EACCES;
	file->is_too_large = fd >= 0 && (uint64_t)st.st_size > SOURCE_MAX_BYTES;
	if (fd < 0 || file->is_too_large || file_read_fd(fd, SOURCE_MAX_BYTES, &file->text))
		return -EIO;
	file->modified_ns = timespec_ns(st.st_mtim);
	at = starts_with(buf_str(&file->text), BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
	while (at < file->text.len) {
		const char *end = memchr(file->text.data + at, '\n', file->text.len - at);

		if (vec_push(&file->line_starts, (uint32_t)at))
			return -ENOMEM;
		at = end ? (size_t)(end - file->text.data) + 1 : file->text.len;
	}
	return 0;
}

bool source_file_open(struct source_file *file, const char *path)
{
	if (!file->path || strcmp(file->path, path) != 0) {
		source_file_free(file);
		file->path = strdup(path);
		if (!file->path || read_lines(file))
			file->line_starts.len = 0;
	}
	return file->line_starts.len;
}

const char *source_file_line(struct source_file *file, uint32_t line)
{
	const char *text;

	if (!line || line > file->line_starts.len)
		return "";
	buf_truncate(&file->line, 0);
	for (text = file->text.data + file->line_starts.items[line - 1];; text++) {
		size_t len = strcspn(text, "\t\r\n");

		text_add_clean(&file->line, text, len);
		text += len;
		if (*text != '\t')
			return buf_str(&file->line);
		buf_printf(&file->line, "%*s", (int)(TAB_COLUMNS - file->line.len % TAB_COLUMNS),
			   "");
	}
}

void source_file_free(struct source_file *file)
{
	free(take_ptr(file->path));
	buf_free(&file->text);
	buf_free(&file->line);
	vec_free(&file->line_starts);
}
