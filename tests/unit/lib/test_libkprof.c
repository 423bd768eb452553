#include <errno.h>
#include <fcntl.h>
#include <kprof/symbolize.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/macros.h"
#include "unit.h"

#define NAME_BYTES 64

static int keep_name(const struct kprof_symbol *symbol, void *name)
{
	snprintf(name, NAME_BYTES, "%s", symbol->name ?: symbol->cause);
	return symbol->name ? 0 : 7;
}

static struct kprof_options perf_map_options(void)
{
	struct kprof_options options = KPROF_OPTIONS_INIT;

	options.source = KPROF_SOURCE_PERF_MAP;
	options.path = unit_write_text("map", "10 10 _ZN1a1fEv\n30 10 g\n");
	return options;
}

TEST(options_of_an_earlier_or_later_header_work_unless_they_ask_for_more)
{
	struct {
		struct kprof_options known;
		uint64_t later;
	} options = { perf_map_options(), 0 };
	struct kprof_symbolizer *symbolizer = NULL;
	char error[128];

	options.known.size = sizeof(options);
	CHECK_OK(kprof_symbolizer_open(&options.known, &symbolizer, NULL, 0));
	kprof_symbolizer_close(symbolizer);
	options.later = 1;
	CHECK_ERR(kprof_symbolizer_open(&options.known, &symbolizer, error, sizeof(error)),
		  -ENOTSUP);
	CHECK_CONTAINS(error, "later libkprof");
	options.known.size = offsetof(struct kprof_options, cache_dir);
	CHECK_OK(kprof_symbolizer_open(&options.known, &symbolizer, NULL, 0));
	kprof_symbolizer_close(symbolizer);
	options.known.source = 99;
	CHECK_ERR(kprof_symbolizer_open(&options.known, &symbolizer, NULL, 0), -EINVAL);
	options.known.size = 0;
	CHECK_ERR(kprof_symbolizer_open(&options.known, &symbolizer, NULL, 0), -EINVAL);
}

TEST(the_callback_can_end_a_batch)
{
	struct kprof_options options = perf_map_options();
	const uint64_t addresses[] = { 0x10, 0x20, 0x30 };
	struct kprof_symbolizer *symbolizer;
	char name[NAME_BYTES];

	REQUIRE_OK(kprof_symbolizer_open(&options, &symbolizer, NULL, 0));
	CHECK_OK(kprof_symbolize(symbolizer, addresses, 1, keep_name, name));
	CHECK_STR(name, "a::f");
	CHECK_EQ(kprof_symbolize(symbolizer, addresses, 3, keep_name, name), 7);
	CHECK_STR(name, "jit_no_entry");
	kprof_symbolizer_close(symbolizer);
}

static size_t count_mappings_of(const char *part)
{
	auto_fclose FILE *maps = fopen("/proc/self/maps", "re");
	size_t count = 0;
	char line[1024];

	while (maps && fgets(line, sizeof(line), maps))
		count += strstr(line, part) != NULL;
	return count;
}

TEST(a_process_with_very_many_files_has_only_some_open_and_all_named)
{
	struct kprof_options options = KPROF_OPTIONS_INIT;
	const char *code = ".globl f\n.type f, %function\nf: .skip 8\n.size f, 8\n", *library;
	struct kprof_symbolizer *symbolizer;
	char name[NAME_BYTES], *copies[300];
	uint64_t address = 0;
	size_t size;

	/* NOLINTNEXTLINE(cert-env33-c) */
	REQUIRE(!system(unit_format("gcc -shared -nostdlib -o %s %s", unit_path("f.so"),
				    unit_write_text("f.s", code))));
	library = unit_read_file(unit_path("f.so"), &size);
	for (size_t i = 0; i < ARRAY_SIZE(copies); i++) {
		auto_close int fd =
			open(unit_write_file(unit_format("copy-%zu", i), library, size), O_RDONLY);

		copies[i] = mmap(NULL, size, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
		REQUIRE(copies[i] != MAP_FAILED);
	}
	options.source = KPROF_SOURCE_PROCESS;
	options.pid = (uint32_t)getpid();
	REQUIRE_OK(kprof_symbolizer_open(&options, &symbolizer, NULL, 0));
	REQUIRE_OK(kprof_find_symbol(symbolizer, "f", (uintptr_t)copies[0], &address));
	for (size_t i = 0; i < 2 * ARRAY_SIZE(copies); i++) {
		const uint64_t same =
			address - (uintptr_t)copies[0] + (uintptr_t)copies[i % ARRAY_SIZE(copies)];

		CHECK_OK(kprof_symbolize(symbolizer, &same, 1, keep_name, name));
		CHECK_STR(name, "f");
	}
	for (size_t i = 0; i < ARRAY_SIZE(copies); i++)
		munmap(copies[i], size);
	CHECK_EQ(count_mappings_of(unit_path("copy-")), 256);
	kprof_symbolizer_close(symbolizer);
}

struct lookups {
	pthread_t thread;
	struct kprof_symbolizer *symbolizer;
	uint64_t address;
	int right;
};

static void *look_up_often(void *arg)
{
	struct lookups *lookups = arg;
	char name[NAME_BYTES];

	for (int i = 0; i < 1000; i++)
		lookups->right += !kprof_symbolize(lookups->symbolizer, &lookups->address, 1,
						   keep_name, name) &&
				  !strcmp(name, "a::f");
	return NULL;
}

static void share_between_threads(struct kprof_options options, uint64_t address)
{
	struct kprof_symbolizer *symbolizer;
	struct lookups lookups[4];

	REQUIRE_OK(kprof_symbolizer_open(&options, &symbolizer, NULL, 0));
	for (size_t i = 0; i < ARRAY_SIZE(lookups); i++) {
		lookups[i] = (struct lookups){ .symbolizer = symbolizer, .address = address };
		REQUIRE_OK(-pthread_create(&lookups[i].thread, NULL, look_up_often, &lookups[i]));
	}
	for (size_t i = 0; i < ARRAY_SIZE(lookups); i++) {
		pthread_join(lookups[i].thread, NULL);
		CHECK_EQ(lookups[i].right, 1000);
	}
	kprof_symbolizer_close(symbolizer);
}

static void with_a_mangled_name(void) __asm__("_ZN1a1fEv");
static void with_a_mangled_name(void)
{
}

TEST(threads_share_a_symbolizer)
{
	struct kprof_options options = perf_map_options();

	share_between_threads(options, 0x10);
	options.source = KPROF_SOURCE_KALLSYMS;
	options.path = unit_write_text("kallsyms", "1000 T _ZN1a1fEv\n");
	share_between_threads(options, 0x1000);
	options.source = KPROF_SOURCE_PROCESS;
	options.pid = (uint64_t)getpid();
	share_between_threads(options, (uintptr_t)with_a_mangled_name);
}

static void survive_allocation_failure(struct kprof_options options, uint64_t address,
				       const char *wanted)
{
	options.flags = KPROF_NO_LINES;
	FOR_EACH_ALLOC_FAILURE {
		struct kprof_symbolizer *symbolizer = NULL;
		char name[NAME_BYTES] = "";

		if (kprof_symbolizer_open(&options, &symbolizer, NULL, 0) ||
		    kprof_symbolize(symbolizer, &address, 1, keep_name, name))
			CHECK(unit_alloc_failed());
		else
			CHECK_STR(name, wanted);
		kprof_symbolizer_close(symbolizer);
	}
}

TEST(the_library_survives_allocation_failure)
{
	struct kprof_options options = perf_map_options();

	survive_allocation_failure(options, 0x30, "g");
	options.source = KPROF_SOURCE_KALLSYMS;
	options.path = unit_write_text("kallsyms", "1000 T f\n");
	survive_allocation_failure(options, 0x1000, "f");
	options.source = KPROF_SOURCE_PROCESS;
	options.pid = (uint64_t)getpid();
	survive_allocation_failure(options, (uintptr_t)keep_name, "keep_name");
}
