#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/log.h"
#include "resolve/kernel.h"
#include "resolve/kernel_copy.h"
#include "symbols/fake_kernel.h"
#include "symbols/kernel/debug.h"
#include "symbols/kernel/kcore.h"
#include "unit.h"

static char warning[1024];

static void keep_warning(enum log_level level UNUSED, const char *line)
{
	snprintf(warning, sizeof(warning), "%s", line);
}

/* Puts module "a" of a kernel that does not run here into the cache. */
static void cache_module(uint8_t build, const char *function)
{
	struct kernel_symbols *symbols with_cleanup(kernel_symbols_freep) = NULL;
	struct build_cache *cache with_cleanup(build_cache_closep) = NULL;
	struct ksym_table *table with_cleanup(ksym_table_freep) = NULL;
	struct build_id id = fake_build_id(build);
	char code[8 + 0x1100] = "kpcod1\x3e";

	fake_kernel_boot("one", 1);
	fake_kernel_load("a", build, function);
	symbols = fake_kernel_open();
	code[8 + 0x40] = (char)build;
	REQUIRE_OK(kernel_symbols_copy_build(symbols, &id, &table));
	REQUIRE_OK(build_cache_open(unit_path("cache"), GIB, &cache, NULL));
	REQUIRE_OK(build_cache_write(cache, &id, "a", "kallsyms", table->image, table->image_bytes,
				     NULL));
	REQUIRE_OK(build_cache_write(cache, &id, "a", "kcore", code, sizeof(code), NULL));
}

struct job {
	struct profile *profile;
	struct finder *finder;
	struct kernel_resolver *resolver;
};

static void job_free(struct job *job)
{
	kernel_resolver_free(job->resolver);
	finder_free(job->finder);
	profile_free(job->profile);
}

/* A profile with one unnamed location in a build of module "a". */
static int job_run(struct job *job, const char *cache_dir, uint8_t build)
{
	const struct symbol_sources sources = { .cache_dir = cache_dir };
	struct profile_location location = { 0x44, .kind = FRAME_KERNEL,
					     .cause = CAUSE_KERNEL_NO_SYMBOL };
	struct build_id id = fake_build_id(build);
	struct profile_mapping mapping = { 0 };
	char text[BUILD_ID_TEXT_BYTES];
	uint32_t added;

	job->profile = profile_new();
	if (!job->profile || profile_add_string(job->profile, "[a]", &mapping.path) ||
	    profile_add_string(job->profile, build_id_format(&id, text), &mapping.build_id) ||
	    profile_add_mapping(job->profile, &mapping, &location.mapping) ||
	    profile_add_location(job->profile, &location, &added) ||
	    finder_new(&sources, &job->finder) ||
	    kernel_resolver_new(&sources, job->finder, &job->resolver))
		return -ENOMEM;
	return kernel_resolver_run(job->resolver, job->profile, true, NULL);
}

static const char *job_name(const struct job *job)
{
	const struct profile *profile = job->profile;

	return profile->locations.items[0].cause
		       ? NULL
		       : profile_string(profile, profile->functions.items[0].name);
}

TEST(the_cached_copy_of_the_recorded_build_gives_names_and_code)
{
	struct job job with_cleanup(job_free) = { 0 };
	struct kernel_function function;

	cache_module(2, "older");
	cache_module(3, "newer");
	REQUIRE_OK(job_run(&job, unit_path("cache"), 2));
	CHECK_STR(job_name(&job), "older");
	REQUIRE_OK(
		kernel_resolver_read_function(job.resolver, job.profile, 1, 0x44, &function, NULL));
	CHECK(function.module_off == 0x40 && function.code.len == 0x1100 - 0x40);
	CHECK(function.code.data[0] == 2 && function.machine == EM_X86_64);
	buf_free(&function.code);
}

TEST(another_build_s_names_are_never_used_and_the_message_has_the_id)
{
	struct job job with_cleanup(job_free) = { 0 };

	cache_module(2, "other");
	log_setup(LOG_LEVEL_WARN, keep_warning);
	REQUIRE_OK(job_run(&job, unit_path("cache"), 0x77));
	CHECK_STR(job_name(&job), NULL);
	CHECK_CONTAINS(warning, "[a] with build ID 7777777777777777777777777777777777777777");
	CHECK_CONTAINS(warning, "cache add --kernel");
}

TEST(resolving_kernel_frames_survives_allocation_failure)
{
	const char *cache_dir = unit_path("cache");

	cache_module(2, "work");
	FOR_EACH_ALLOC_FAILURE {
		struct job job with_cleanup(job_free) = { 0 };

		if (job_run(&job, cache_dir, 2) || !job_name(&job))
			CHECK(unit_alloc_failed());
		else
			CHECK_STR(job_name(&job), "work");
	}
}

/* The test's directory is the --debug-dir, and the test program stands in for a kernel's file. */
struct search {
	const char *dir;
	struct symbol_sources sources;
	struct finder *finder;
	struct kernel_debug *debug;
	struct build_id own_id;
};

static void search_start(struct search *search)
{
	struct object *own with_cleanup(object_unrefp) = NULL;

	search->dir = unit_tmpdir();
	search->sources.debug_dirs = &search->dir;
	search->sources.debug_dir_count = 1;
	REQUIRE_OK(finder_new(&search->sources, &search->finder));
	REQUIRE_OK(kernel_debug_new(&search->sources, search->finder, &search->debug));
	REQUIRE_OK(object_open_path("/proc/self/exe", &own));
	search->own_id = *object_build_id(own);
}

static void search_end(struct search *search)
{
	kernel_debug_free(search->debug);
	finder_free(search->finder);
}

TEST(a_debug_file_that_was_missing_is_sought_again_once_it_is_forgotten)
{
	struct search search with_cleanup(search_end) = { 0 };
	struct kernel_build build = kernel_build_named("[kernel]", ""), other = build;

	search_start(&search);
	build.build_id = search.own_id;
	CHECK(!kernel_debug_find(search.debug, &build, false));
	REQUIRE_OK(symlink("/proc/self/exe", unit_path("vmlinux")));
	CHECK(!kernel_debug_find(search.debug, &build, false));
	for (int i = 0; i < KERNEL_DEBUG_MAX_FILES; i++) {
		other.build_id = fake_build_id((uint8_t)i);
		CHECK(!kernel_debug_find(search.debug, &other, false));
	}
	CHECK(kernel_debug_find(search.debug, &build, false));
}

TEST(a_module_is_found_in_a_debug_package_that_has_no_links_by_build_id)
{
	static const char *const folders[] = { "lib", "lib/modules", "lib/modules/6.1",
					       "lib/modules/6.1/crypto" };
	struct search search with_cleanup(search_end) = { 0 };
	struct kernel_build build = kernel_build_named("[aes_x]", "6.1"), other = build;

	for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
		REQUIRE_OK(mkdir(unit_path(folders[i]), 0700));
	REQUIRE_OK(symlink("/proc/self/exe", unit_path("lib/modules/6.1/crypto/aes-x.ko")));
	search_start(&search);
	build.build_id = search.own_id;
	other.build_id = fake_build_id(1);
	CHECK(kernel_debug_find(search.debug, &build, false) &&
	      !kernel_debug_find(search.debug, &other, false));
}

TEST(kcore_is_read_through_its_segments)
{
	const struct core {
		Elf64_Ehdr header;
		Elf64_Phdr segments[2];
		char memory[8];
	} core = {
		{ .e_ident = "\177ELF\2",
		  .e_machine = EM_AARCH64,
		  .e_phoff = sizeof(Elf64_Ehdr),
		  .e_phentsize = sizeof(Elf64_Phdr),
		  .e_phnum = 2 },
		{ { .p_type = PT_NOTE, .p_vaddr = FAKE_STEXT, .p_filesz = 8 },
		  { .p_type = PT_LOAD,
		    .p_offset = offsetof(struct core, memory),
		    .p_vaddr = FAKE_STEXT,
		    .p_filesz = 8 } },
		"machine",
	};
	const char *path = unit_write_file("kcore", &core, sizeof(core));
	uint16_t machine;
	char got[6];

	CHECK_OK(kcore_read(path, FAKE_STEXT + 2, got, sizeof(got), &machine));
	CHECK(!strcmp(got, "chine") && machine == EM_AARCH64);
	CHECK_ERR(kcore_read(path, FAKE_STEXT + 3, got, sizeof(got), &machine), -EFAULT);
}
