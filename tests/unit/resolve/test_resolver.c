#include <dlfcn.h>

#include "base/clock.h"
#include "resolve/frames.h"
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

	shelf_expire(&shelf, 0, 3 + SHELF_SECONDS_MAX * NS_PER_SEC);
	CHECK_EQ(shelf.files.len, 1);
	for (uint64_t id = 0; id < 10; id++)
		use_sized(&shelf, id, SHELF_BYTES_MAX / 4, 5);
	CHECK_EQ(shelf.bytes, SHELF_BYTES_MAX);
	CHECK(!use(&shelf, 9999, 5));
}

TEST(shelf_lets_a_small_file_go_unless_a_second_run_uses_it)
{
	struct shelf shelf with_cleanup(shelf_free) = { 0 };

	use(&shelf, 1, 1);
	use(&shelf, 2, 1);
	use_sized(&shelf, 3, SHELF_BRIEF_FILE_BYTES, 1);
	shelf_drop_brief(&shelf, 1);
	CHECK(use(&shelf, 2, 2));
	shelf_drop_brief(&shelf, 2);
	shelf_drop_brief(&shelf, 3);
	CHECK(!use(&shelf, 1, 4));
	CHECK(use(&shelf, 2, 4));
	CHECK(use(&shelf, 3, 4));
}

/* Gives a file `count` more known names, and returns how many it had. */
static size_t learn_names(struct shelf *shelf, uint64_t key, uint32_t count)
{
	struct profile *profile with_cleanup(profile_freep) = profile_new();
	struct shelved file = shelf_take(shelf, key, 1);
	const uint32_t had = file.names.answer_ids.len;

	for (uint32_t offset = had, id; offset < had + count; offset++) {
		REQUIRE_OK(profile_add_location(
			profile, &(struct profile_location){ .offset = offset }, &id));
		REQUIRE_OK(frames_stand_in(profile, id, "lib.so", offset, CAUSE_STRIPPED));
		known_names_add(&file.names, profile, id);
	}
	file.symbols = file.symbols ?: open_vdso();
	shelf_put(shelf, file, 1);
	return had;
}

TEST(known_names_keep_to_a_bound_that_follows_the_load)
{
	const uint32_t many = SHELF_NAMES_BYTES_MIN / 32;
	struct shelf shelf with_cleanup(shelf_free) = { 0 };

	shelf_expire(&shelf, 0, 1);
	learn_names(&shelf, 1, 10);
	learn_names(&shelf, 2, many);
	CHECK_LE(shelf.names_bytes, SHELF_NAMES_BYTES_MIN);
	CHECK_EQ(learn_names(&shelf, 2, 0), 0);
	CHECK_EQ(learn_names(&shelf, 1, 0), 10);

	shelf_expire(&shelf, many, 1);
	learn_names(&shelf, 2, many);
	CHECK_EQ(learn_names(&shelf, 2, 0), many);
	shelf_expire(&shelf, 0, 1);
	CHECK_LE(shelf.names_bytes, SHELF_NAMES_BYTES_MIN);
	CHECK_EQ(shelf.files.len, 2);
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

static uint64_t made_now_ns = 1;

static uint64_t read_made_clock(const struct clock *clock UNUSED, clockid_t id UNUSED)
{
	return made_now_ns;
}

/* What a resolver says of every byte in a range, with calls, files, lines and causes. */
static const char *name_range(struct resolver *resolver, struct object *program, uint32_t start_off,
			      uint32_t end_off)
{
	struct profile *profile with_cleanup(profile_freep) = profile_new();
	struct locator locator with_cleanup(locator_free);
	auto_buf struct buf text = { 0 };

	locator_init(&locator, profile);
	for (uint32_t file_off = start_off, id; file_off < end_off; file_off++)
		REQUIRE_OK(locator_add_file(&locator, program, file_off, &id));
	made_now_ns++;
	REQUIRE_OK(resolver_run(resolver, profile, &locator, NULL));
	vec_for_each(location, &profile->locations) {
		size_t count;
		const struct profile_line *lines = profile_lines(profile, location->lines, &count);

		for (size_t i = 0; i < count; i++) {
			const struct profile_function *function =
				&profile->functions.items[lines[i].function - 1];

			buf_printf(&text, "%s %s:%u;", profile_string(profile, function->name),
				   profile_string(profile, function->file), lines[i].line);
		}
		buf_printf(&text, "%u\n", location->cause);
	}
	return unit_format("%s", buf_str(&text));
}

static const char *name_all(struct resolver *resolver, struct object *program)
{
	return name_range(resolver, program, 0x1000, 0x1400);
}

static void run_in_tmpdir(const char *script)
{
	/* NOLINTNEXTLINE(cert-env33-c) */
	REQUIRE_EQ(
		system(unit_format("w=$PWD/tests/workloads; cd %s && %s", unit_tmpdir(), script)),
		0);
}

/* Debug files are in the test's folder, and the clock is made. */
static struct resolver_options as_the_agent(void)
{
	static const char *debug_dirs[1];
	static struct clock clock = { read_made_clock };

	debug_dirs[0] = unit_tmpdir();
	return (struct resolver_options){
		.sources = { .debug_dirs = debug_dirs, .debug_dir_count = 1 },
		.clock = &clock,
		.runs_often = true,
		.no_packages = true,
	};
}

TEST(kept_names_are_those_of_a_new_resolver_and_give_way_to_a_new_debug_file)
{
	const struct resolver_options options = as_the_agent();
	struct resolver *kept with_cleanup(resolver_freep) = NULL;
	struct resolver *fresh with_cleanup(resolver_freep) = NULL;
	struct object *program with_cleanup(object_unrefp) = NULL;
	const char *stripped, *named;

	run_in_tmpdir("gcc -o whole -Wl,--build-id=0xabcdef0123456789 -g -O2 -I$w "
		      "$w/names/inlined.c && strip -o a whole && mkdir -p .build-id/ab");
	REQUIRE_OK(object_open_path(unit_path("a"), &program));
	REQUIRE_OK(resolver_new(&options, &kept, NULL));
	stripped = name_all(kept, program);
	CHECK_CONTAINS(stripped, "[a+0x");
	REQUIRE(!rename(unit_path("whole"), unit_path(".build-id/ab/cdef0123456789.debug")));
	CHECK_STR(name_all(kept, program), stripped);

	REQUIRE_OK(resolver_new(&options, &fresh, NULL));
	named = name_all(fresh, program);
	CHECK_CONTAINS(named, ";outer ");
	made_now_ns += SHELF_SECONDS_MAX * NS_PER_SEC / 2;
	CHECK_STR(name_all(kept, program), stripped);
	made_now_ns += SHELF_SECONDS_MAX * NS_PER_SEC / 2;
	CHECK_STR(name_all(kept, program), named);
	CHECK_STR(name_all(kept, program), named);
}

/* As cp does when the next build is installed. The new file is no shorter, so no read fails. */
TEST(debug_file_that_is_overwritten_in_place_gives_no_names_of_another_build)
{
	const struct resolver_options options = as_the_agent();
	struct resolver *kept with_cleanup(resolver_freep) = NULL;
	struct resolver *fresh with_cleanup(resolver_freep) = NULL;
	struct object *program with_cleanup(object_unrefp) = NULL;

	run_in_tmpdir("build='gcc -g -O2 -Wl,--build-id'; source=\"-I$w $w/names/inlined.c\"; "
		      "$build -o a.debug $source && $build -o next -Dhot=new $source && "
		      "objcopy -S --add-gnu-debuglink=a.debug a.debug a");
	REQUIRE_OK(object_open_path(unit_path("a"), &program));
	REQUIRE_OK(resolver_new(&options, &kept, NULL));
	CHECK_CONTAINS(name_range(kept, program, 0x1000, 0x1100), "main ");
	run_in_tmpdir("cp next a.debug");
	REQUIRE_OK(resolver_new(&options, &fresh, NULL));
	CHECK_STR(name_range(kept, program, 0x1100, 0x1400),
		  name_range(fresh, program, 0x1100, 0x1400));
}
