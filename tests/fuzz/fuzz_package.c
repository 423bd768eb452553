/* A root's os-release and dpkg database. The parts: os-release, a list, the status, a program. */
#include <fcntl.h>
#include <string.h>

#include "base/cleanup.h"
#include "fuzz.h"
#include "resolve/package.h"

static bool is_name(const char *text)
{
	return !text[strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789+-._")];
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const files[] = { "etc/os-release", "var/lib/dpkg/info/app:amd64.list",
					     "var/lib/dpkg/status", "usr/bin/app" };
	struct object *object with_cleanup(object_unrefp) = NULL;
	struct cursor input = cursor_over(data, size);
	struct root *root = root_new(dup(fuzz_dir_fd()), true);
	struct package_origin origin;

	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		fuzz_file(files[i], fuzz_next_part(&input));
	FUZZ_CHECK(!object_new(openat(fuzz_dir_fd(), "usr/bin/app", O_RDONLY), "/usr/bin/app", root,
			       &object));
	root_unref(root);
	origin = package_find(object);
	FUZZ_CHECK(is_name(origin.distribution) && is_name(origin.debug_package));
	return 0;
}
