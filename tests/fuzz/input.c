/* A fuzzer's input in the forms that parsers take. */
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <sys/mman.h>

#include "base/io/file.h"
#include "fuzz.h"
#include "object/elf_file.h"

static char directory[PATH_MAX / 2];

void fuzz_one_of(fuzz_parser_fn *const *parsers, size_t count, const uint8_t *data, size_t size)
{
	if (size)
		parsers[data[0] % count](data + 1, size - 1);
}

struct cursor fuzz_next_part(struct cursor *input)
{
	struct cursor end = *input, part;
	const bool is_last = !cursor_find(&end, FUZZ_SEPARATOR, strlen(FUZZ_SEPARATOR));

	part = cursor_take(input, is_last ? cursor_left(input) : end.pos - input->pos);
	cursor_skip(input, is_last ? 0 : strlen(FUZZ_SEPARATOR));
	return part;
}

char *fuzz_text(const uint8_t *data, size_t size)
{
	static char *text;

	free(text);
	text = calloc(1, size + 1);
	FUZZ_CHECK(text);
	return size ? memcpy(text, data, size) : text;
}

int fuzz_fd(const uint8_t *data, size_t size)
{
	int fd = memfd_create("input", MFD_CLOEXEC);

	FUZZ_CHECK(fd >= 0 && pwrite(fd, data, size, 0) == (ssize_t)size);
	return fd;
}

struct elf_file *fuzz_elf(const uint8_t *data, size_t size)
{
	void *image = size ? malloc(size) : NULL;
	struct elf_file *file;

	return image && !elf_file_adopt(memcpy(image, data, size), size, &file) ? file : NULL;
}

static int remove_entry(const char *path, const struct stat *st UNUSED, int type UNUSED,
			struct FTW *place)
{
	return place->level ? remove(path) : 0;
}

void fuzz_dir_empty(void)
{
	FUZZ_CHECK(!nftw(fuzz_dir(), remove_entry, 8, FTW_DEPTH | FTW_PHYS));
}

static void remove_directory(void)
{
	fuzz_dir_empty();
	rmdir(directory);
}

const char *fuzz_dir(void)
{
	if (!*directory) {
		snprintf(directory, sizeof(directory), "%s/kprof-fuzz-XXXXXX",
			 getenv("TMPDIR") ?: "/tmp");
		FUZZ_CHECK(mkdtemp(directory));
		atexit(remove_directory);
	}
	return directory;
}

int fuzz_dir_fd(void)
{
	static int fd = -1;

	if (fd < 0)
		fd = open(fuzz_dir(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	FUZZ_CHECK(fd >= 0);
	return fd;
}

static int create(char *path)
{
	const int flags = O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC;
	char *slash = strrchr(path, '/');
	int fd = open(path, flags, 0600);

	if (fd >= 0)
		return fd;
	*slash = '\0';
	file_make_dirs(path, 0700);
	*slash = '/';
	return open(path, flags, 0600);
}

const char *fuzz_file(const char *name, struct cursor contents)
{
	static char path[PATH_MAX];
	const size_t size = cursor_left(&contents);
	auto_close int fd = -1;

	/* The name may be a part of the input, and must not lead out of the directory. */
	if (strstr(name, "..") || strlen(name) > NAME_MAX)
		return NULL;
	snprintf(path, sizeof(path), "%s/%s", fuzz_dir(), name);
	fd = create(path);
	if (fd < 0)
		return NULL;
	FUZZ_CHECK(!file_write_all(fd, cursor_bytes(&contents, size), size));
	return path;
}
