/* The input is a build's directory name, an item's name, and the bytes of the item and .name. */
#include <limits.h>

#include "base/text/text.h"
#include "fuzz.h"
#include "resolve/kernel_copy.h"
#include "resolve/segments.h"
#include "symbols/elf/find/finder.h"

static void use_cache(const char *cache_dir)
{
	struct finder *finder with_cleanup(finder_freep) = NULL;
	cached_build_vec builds auto_vec = { 0 };
	uint16_t machine;
	char code[4];

	FUZZ_CHECK(!build_cache_list(cache_dir, &builds, NULL));
	FUZZ_CHECK(!finder_new(&(struct symbol_sources){ .cache_dir = cache_dir }, &finder));
	vec_for_each(build, &builds) {
		struct elf_parts parts with_cleanup(elf_parts_close) = { 0 };

		FUZZ_CHECK(text_is_clean(build->name, strlen(build->name)));
		FUZZ_CHECK(text_is_clean(build->items, strlen(build->items)));
		finder_complete(finder, &(struct wanted_build){ .build_id = build->id }, &parts);
		FUZZ_CHECK(!parts.binary || build_id_equal(&parts.binary->build_id, &build->id));
		kernel_copy_read_code(cache_dir, &build->id, 2, code, sizeof(code), &machine);
	}
}

static void put_item(const char *build, const char *item, struct cursor contents)
{
	char name[PATH_MAX];

	snprintf(name, sizeof(name), "builds-v1/%s/%s", build, item);
	fuzz_file(name, contents);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor input = cursor_over(data, size);
	const char *build = cursor_str(&input), *item = cursor_str(&input);
	uint64_t elf_vaddr;

	segments_to_vaddr(item, size, &elf_vaddr);
	fuzz_dir_empty();
	put_item(build, item, input);
	put_item(build, ".name", input);
	use_cache(fuzz_dir());
	return 0;
}
