#include <dlfcn.h>

#include "base/clock.h"
#include "resolve/resolver.h"
#include "resolve/segments.h"
#include "resolve/shelf.h"
#include "unit.h"

static struct elf_symbols *open_vdso(void)
{
	struct object *vdso with_cleanup(object_unrefp) = NULL;
	struct elf_symbols *symbols = NULL;
	struct elf_parts parts = { 0 };

	REQUIRE_OK(object_open_vdso(&vdso));
	REQUIRE_EQ(object_open_elf(vdso, &parts.binary), CAUSE_NONE);
	REQUIRE_OK(elf_symbols_new(&parts, &symbols));
	return symbols;
}

/* Whether it was on the shelf, as the resolver would use it. */
static bool use_sized(struct shelf *shelf, uint64_t object_id, size_t bytes, uint64_t now_ns)
{
	struct shelved file = shelf_take(shelf, object_id, now_ns);
	bool was_there = file.symbols;

	file.symbols = file.symbols ?: open_vdso();
	file.bytes = bytes;
	shelf_put(shelf, file, now_ns);
	return was_there;
}

static bool use(struct shelf *shelf, uint64_t object_id, uint64_t now_ns)
{
	return use_sized(shelf, object_id, KIB, now_ns);
}

TEST(shelf_keeps_large_files_beside_the_small_ones)
{
	struct shelf shelf with_cleanup(shelf_free) = { 0 };

	for (uint64_t now_ns = 1; now_ns <= 2; now_ns++) {
		CHECK_EQ(use_sized(&shelf, 1, 100 * MIB, now_ns), now_ns == 2);
		CHECK_EQ(use_sized(&shelf, 2, 100 * MIB, now_ns), now_ns == 2);
		CHECK(!use_sized(&shelf, 3, 100 * MIB, now_ns));
		CHECK_EQ(use(&shelf, 4, now_ns), now_ns == 2);
	}
	use_sized(&shelf, 5, SHELF_LARGE_BYTES_MAX, 3);
	CHECK_EQ(shelf.large_bytes, SHELF_LARGE_BYTES_MAX);
	CHECK(use(&shelf, 4, 3));
}

TEST(shelf_keeps_what_fits_and_lets_old_files_go)
{
	struct shelf shelf with_cleanup(shelf_free) = { 0 };
	size_t hits = 0;

	for (uint64_t now_ns = 1; now_ns <= 2; now_ns++)
		for (uint64_t id = 0; id < SHELF_FILES_MAX + 10; id++)
			hits += use(&shelf, id, now_ns);
	CHECK_EQ(hits, SHELF_FILES_MAX);
	CHECK(!use(&shelf, 9999, 3));
	CHECK(use(&shelf, 9999, 4));
	CHECK_EQ(shelf.files.len, SHELF_FILES_MAX);

	shelf_expire(&shelf, 2 + SHELF_SECONDS_MAX * NS_PER_SEC);
	CHECK_EQ(shelf.files.len, 1);
	for (uint64_t id = 0; id < 10; id++)
		use_sized(&shelf, id, SHELF_BYTES_MAX / 4, 5);
	CHECK_EQ(shelf.bytes, SHELF_BYTES_MAX);
	CHECK(!use(&shelf, 9999, 5));
}

TEST(segments_turn_offsets_into_addresses)
{
	uint64_t elf_vaddr = 0;

	CHECK(segments_to_vaddr("1000+200@401000,3000+10@9000000", 0x300f, &elf_vaddr));
	CHECK_EQ(elf_vaddr, 0x900000f);
	CHECK(!segments_to_vaddr("1000+200@401000", 0x1200, &elf_vaddr));
	CHECK(!segments_to_vaddr("1000+200", 0x1000, &elf_vaddr));
	CHECK(!segments_to_vaddr("", 0, &elf_vaddr));
}

/* One location in the vdso's clock_getres(), and one in a file that is gone. */
/* A profile with a frame in the vdso, and one in a file that has gone. */
static struct profile *make_profile(struct locator *locator, struct object *vdso, uint64_t file_off)
{
	struct profile_location gone = { .offset = 0x1234 };
	struct profile *profile = profile_new();
	struct profile_mapping mapping = { 0 };
	uint32_t id;

	locator_init(locator, profile);
	REQUIRE_OK(locator_add_file(locator, vdso, file_off, &id));
	REQUIRE_OK(profile_add_string(profile, "/gone/libx.so.1", &mapping.path));
	REQUIRE_OK(profile_add_mapping(profile, &mapping, &gone.mapping));
	REQUIRE_OK(profile_add_location(profile, &gone, &id));
	return profile;
}

static const char *name_of(const struct profile *profile, size_t index)
{
	size_t count;
	const struct profile_line *lines =
		profile_lines(profile, profile->locations.items[index].lines, &count);

	REQUIRE(count);
	return profile_string(profile,
			      profile->functions.items[lines[count - 1].function - 1].name);
}

static uint64_t offset_of_getres(void)
{
	void *vdso = dlopen("linux-vdso.so.1", RTLD_NOW | RTLD_NOLOAD);
	char *function = dlsym(vdso, "__vdso_clock_getres") ?: dlsym(vdso, "__kernel_clock_getres");
	Dl_info info;

	REQUIRE(function && dladdr(function, &info));
	return (uint64_t)(function - (char *)info.dli_fbase);
}

TEST(resolver_names_run_after_run_whatever_allocation_fails)
{
	struct resolver *resolver with_cleanup(resolver_freep) = NULL;
	struct object *vdso with_cleanup(object_unrefp) = NULL;
	bool has_failed = true;

	REQUIRE_OK(object_open_vdso(&vdso));
	REQUIRE_OK(resolver_new(&(struct resolver_options){ 0 }, &resolver, NULL));
	for (unsigned long nth = 1; has_failed; nth++) {
		struct locator locator with_cleanup(locator_free) = { 0 };
		struct profile *profile with_cleanup(profile_freep) =
			make_profile(&locator, vdso, offset_of_getres());
		int ret;

		unit_fail_alloc(nth);
		ret = resolver_run(resolver, profile, &locator, NULL);
		has_failed = unit_alloc_failed();
		unit_fail_alloc(0);
		CHECK(!ret || (has_failed && ret == -ENOMEM));
		REQUIRE_OK(resolver_run(resolver, profile, &locator, NULL));
		CHECK_CONTAINS(name_of(profile, 0), "clock_getres");
		CHECK_STR(name_of(profile, 1), "[libx.so.1+0x1234]");
		CHECK_EQ(profile->locations.items[1].cause, CAUSE_FILE_GONE);
	}
}
