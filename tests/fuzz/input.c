/* A fuzzer's input as text or as a file. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz.h"

static char directory[PATH_MAX / 2];
static char path[PATH_MAX];

char *fuzz_text(const uint8_t *data, size_t size)
{
	static char *text;

	free(text);
	text = calloc(1, size + 1);
	FUZZ_CHECK(text);
	return memcpy(text, data, size);
}

int fuzz_fd(const uint8_t *data, size_t size)
{
	int fd = memfd_create("input", MFD_CLOEXEC);

	FUZZ_CHECK(fd >= 0 && pwrite(fd, data, size, 0) == (ssize_t)size);
	return fd;
}

static void remove_directory(void)
{
	unlink(path);
	rmdir(directory);
}

const char *fuzz_path(const uint8_t *data, size_t size)
{
	FILE *file;

	if (!*path) {
		const char *base = getenv("TMPDIR");

		snprintf(directory, sizeof(directory), "%s/kprof-fuzz-XXXXXX",
			 base ? base : "/tmp");
		FUZZ_CHECK(mkdtemp(directory));
		snprintf(path, sizeof(path), "%s/input", directory);
		atexit(remove_directory);
	}
	unlink(path);
	file = fopen(path, "we");
	FUZZ_CHECK(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
	return path;
}
