/* A test's own directory, and strings that last as long as the test. */
#include <errno.h>
#include <ftw.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "runner.h"
#include "unit.h"

struct kept {
	struct kept *next;
	_Alignas(max_align_t) char data[];
};

static struct kept *kept_blocks;
static char *directory;

static char *keep(size_t size)
{
	struct kept *block;

	unit_alloc_pause(true);
	block = calloc(1, sizeof(*block) + size);
	unit_alloc_pause(false);
	REQUIRE(block);
	block->next = kept_blocks;
	kept_blocks = block;
	return block->data;
}

const char *unit_format(const char *format, ...)
{
	va_list args;
	size_t size;
	char *text;

	va_start(args, format);
	size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
	va_end(args);
	text = keep(size);
	va_start(args, format);
	vsnprintf(text, size, format, args);
	va_end(args);
	return text;
}

const char *unit_tmpdir(void)
{
	if (!directory) {
		const char *base = getenv("TMPDIR");

		directory =
			mkdtemp((char *)unit_format("%s/kprof-unit-XXXXXX", base ? base : "/tmp"));
		REQUIRE(directory);
	}
	return directory;
}

const char *unit_path(const char *name)
{
	return unit_format("%s/%s", unit_tmpdir(), name);
}

const char *unit_write_file(const char *name, const void *data, size_t size)
{
	const char *path = unit_path(name);
	size_t written;
	FILE *file;

	for (const char *slash = strchr(name, '/'); slash; slash = strchr(slash + 1, '/')) {
		const char *parent = unit_path(unit_format("%.*s", (int)(slash - name), name));

		REQUIRE(mkdir(parent, 0755) == 0 || errno == EEXIST);
	}
	file = fopen(path, "we");
	REQUIRE(file);
	written = size ? fwrite(data, 1, size, file) : 0;
	REQUIRE(fclose(file) == 0 && written == size);
	return path;
}

const char *unit_write_text(const char *name, const char *text)
{
	return unit_write_file(name, text, strlen(text));
}

const char *unit_read_file(const char *path, size_t *size)
{
	struct stat status;
	size_t got;
	FILE *file;
	char *data;

	if (!CHECK_MSG(stat(path, &status) == 0, "%s", path))
		unit_abort();
	data = keep((size_t)status.st_size + 1);
	file = fopen(path, "re");
	REQUIRE(file);
	got = fread(data, 1, (size_t)status.st_size, file);
	fclose(file);
	if (size)
		*size = got;
	return data;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status;
	(void)type;
	(void)walk;
	remove(path);
	return 0;
}

void unit_files_release(void)
{
	if (directory)
		nftw(directory, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
	directory = NULL;
	while (kept_blocks) {
		struct kept *block = kept_blocks;

		kept_blocks = block->next;
		free(block);
	}
}
