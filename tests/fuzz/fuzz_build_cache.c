/* The input is a build's directory name, an item's name, and then both the item and its name file.
 */
#include <fcntl.h>

#include "base/file.h"
#include "base/outfile.h"
#include "base/text.h"
#include "fuzz.h"
#include "object/build_cache.h"
#include "resolve/segments.h"
#include "symbols/elf/finder.h"

static void use_cache(const char *cache_dir)
{
	struct finder *finder with_cleanup(finder_freep) = NULL;
	cached_build_vec builds auto_vec = { 0 };

	FUZZ_CHECK(!build_cache_list(cache_dir, &builds, NULL));
	FUZZ_CHECK(!finder_new(&(struct symbol_sources){ .cache_dir = cache_dir }, &finder));
	vec_for_each(build, &builds) {
		struct elf_parts parts with_cleanup(elf_parts_close) = { 0 };

		FUZZ_CHECK(text_is_clean(build->name, strlen(build->name)));
		FUZZ_CHECK(text_is_clean(build->items, strlen(build->items)));
		finder_complete(finder, &(struct wanted_build){ .build_id = build->id }, &parts);
		FUZZ_CHECK(!parts.binary || build_id_equal(&parts.binary->build_id, &build->id));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor input = cursor_over(data, size);
	const char *build = cursor_str(&input), *item = cursor_str(&input);
	size_t bytes = cursor_left(&input);
	const void *contents = cursor_bytes(&input, bytes);
	auto_close int builds_fd = -1, build_fd = -1;
	uint64_t elf_vaddr;

	segments_to_vaddr(item, size, &elf_vaddr);
	if (!contents || *build == '.' || strchr(build, '/') || strchr(item, '/') ||
	    file_make_dirs("fuzzed-cache/builds-v1", 0700))
		return 0;
	builds_fd = open("fuzzed-cache/builds-v1", O_PATH | O_CLOEXEC);
	if (mkdirat(builds_fd, build, 0700))
		return 0;
	build_fd = openat(builds_fd, build, O_PATH | O_CLOEXEC);
	outfile_save(build_fd, item, 0600, contents, bytes, false);
	outfile_save(build_fd, ".name", 0600, contents, bytes, false);
	use_cache("fuzzed-cache");
	unlinkat(build_fd, item, 0);
	unlinkat(build_fd, ".name", 0);
	unlinkat(builds_fd, build, AT_REMOVEDIR);
	return 0;
}
