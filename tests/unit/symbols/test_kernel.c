#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "symbols/fake_kernel.h"
#include "symbols/kernel/state.h"
#include "unit.h"

#define auto_symbols with_cleanup(kernel_symbols_freep)
#define IN_MODULE (FAKE_MODULE_BASE + 0x44)
#define IN_BPF UINT64_C(0xffffffffc0100000)

static const char *name_at(struct kernel_symbols *symbols, uint64_t addr, uint64_t time_ns)
{
	struct kernel_symbol symbol;

	return kernel_symbols_lookup(symbols, addr, time_ns, &symbol)
		       ? NULL
		       : unit_format("%s %s", symbol.name, symbol.module);
}

static const char *name_after_start(uint64_t addr)
{
	struct kernel_symbols *symbols auto_symbols = fake_kernel_open();

	return name_at(symbols, addr, monotonic_ns());
}

static const char *cache_file(void)
{
	return unit_format("cache/kernel-%u.table", geteuid());
}

TEST(an_answer_has_its_build_and_an_offset_that_hides_kaslr)
{
	struct kernel_symbols *symbols auto_symbols = NULL;
	const uint64_t addrs[] = { FAKE_STEXT + 0x104, IN_MODULE, FAKE_MODULE_BASE + 0x2000,
				   FAKE_MODULE_BASE + 0x4000 };
	struct build_id core = fake_build_id(1), module = fake_build_id(2);
	struct kernel_symbol got[ARRAY_SIZE(addrs)];
	uint64_t addr;

	fake_kernel_boot("one", 1);
	fake_kernel_load("a", 2, "a_work");
	symbols = fake_kernel_open();
	kernel_symbols_lookup_batch(symbols, addrs, ARRAY_SIZE(addrs), 1, got);
	CHECK_STR(got[0].name, "vfs_read");
	CHECK_STR(got[0].module, "[kernel]");
	CHECK(got[0].module_off == 0x104 && got[0].size_bytes == 0x100);
	CHECK(build_id_equal(&got[0].build_id, &core));
	CHECK_STR(got[1].name, "a_work");
	CHECK(got[1].module_off == 0x44 && build_id_equal(&got[1].build_id, &module));
	CHECK(got[2].cause == CAUSE_KERNEL_NO_SYMBOL && got[2].module_off == 0x2000);
	CHECK(got[3].cause == CAUSE_KERNEL_NO_SYMBOL && !got[3].module[0] && !got[3].module_off);
	CHECK(kernel_symbols_find_name(symbols, "a_work", 0, &addr) && addr == IN_MODULE - 4);
	CHECK(!kernel_symbols_find_name(symbols, "a_work", IN_MODULE, &addr));
}

TEST(a_warm_start_reads_no_kallsyms_and_the_table_is_private)
{
	struct stat st;

	fake_kernel_boot("one", 1);
	fake_kernel_load("a", 2, "a_work");
	CHECK_STR(name_after_start(IN_MODULE), "a_work [a]");
	CHECK(!stat(unit_path(cache_file()), &st) && (st.st_mode & 0777) == 0600);
	unit_write_text("proc/kallsyms", "ffffffff9a000100 T fresh\n");
	CHECK_STR(name_after_start(FAKE_STEXT + 0x100), "vfs_read [kernel]");
	CHECK_STR(name_after_start(IN_MODULE), "a_work [a]");
}

TEST(the_table_is_rebuilt_if_it_is_stale_damaged_or_open_to_others)
{
	for (int fault = 0; fault < 5; fault++) {
		unlink(unit_path(cache_file()));
		fake_kernel_boot("one", 1);
		CHECK_STR(name_after_start(FAKE_STEXT + 0x100), "vfs_read [kernel]");
		fake_kernel_boot(fault == 0 ? "two" : "one", fault == 1 ? 9 : 1);
		if (fault == 2)
			REQUIRE_OK(truncate(unit_path(cache_file()), 100));
		if (fault == 3)
			REQUIRE_OK(chmod(unit_path(cache_file()), 0640));
		if (fault == 4)
			REQUIRE(!rename(unit_path(cache_file()), unit_path("cache/planted")) &&
				!symlink("planted", unit_path(cache_file())));
		unit_write_text("proc/kallsyms", "ffffffff9a000100 T fresh\n");
		CHECK_STR(name_after_start(FAKE_STEXT + 0x100), "fresh [kernel]");
	}
}

TEST(a_cached_module_gives_way_to_another_build_at_its_address)
{
	fake_kernel_boot("one", 1);
	fake_kernel_load("a", 2, "old");
	CHECK_STR(name_after_start(IN_MODULE), "old [a]");
	fake_kernel_load("a", 3, "new");
	CHECK_STR(name_after_start(IN_MODULE), "new [a]");
	fake_kernel_boot("one", 1);
	CHECK_STR(name_after_start(IN_MODULE), NULL);
}

TEST(a_sample_never_gets_the_name_of_a_later_module)
{
	struct kernel_symbols *symbols auto_symbols = NULL;
	uint64_t generation;

	fake_kernel_boot("one", 1);
	fake_kernel_load("a", 2, "a_work");
	symbols = fake_kernel_open();
	CHECK_STR(name_at(symbols, IN_MODULE, 1), "a_work [a]");

	/* By the time the news of b arrives, c has its place. */
	fake_kernel_load("c", 4, "c_work");
	CHECK_STR(name_at(symbols, IN_MODULE, 2), "a_work [a]");
	generation = kernel_symbols_generation(symbols);
	kernel_symbols_note_module(symbols, "a", true);
	CHECK_NE(kernel_symbols_generation(symbols), generation);
	kernel_symbols_note_module(symbols, "b", false);
	CHECK_STR(name_at(symbols, IN_MODULE, 3), NULL);
	kernel_symbols_note_module(symbols, "b", true);
	kernel_symbols_note_module(symbols, "c", false);
	CHECK_STR(name_at(symbols, IN_MODULE, 4), "c_work [c]");

	/* With no news, a check finds the change but not its time. */
	fake_kernel_load("d", 5, "d_work");
	kernel_symbols_tend(symbols);
	CHECK_STR(name_at(symbols, IN_MODULE, 5), "c_work [c]");
	kernel_symbols_recheck(symbols);
	CHECK_STR(name_at(symbols, IN_MODULE, 5), NULL);
	CHECK_STR(name_at(symbols, IN_MODULE, monotonic_ns()), "d_work [d]");
}

TEST(news_of_bpf_code_needs_no_kallsyms)
{
	struct kernel_symbols *symbols auto_symbols = NULL;

	fake_kernel_boot("one", 1);
	symbols = fake_kernel_open();
	REQUIRE_OK(kernel_symbols_load(symbols, NULL));
	unlink(unit_path("proc/kallsyms"));
	kernel_symbols_note(symbols, IN_BPF, 0x40, "bpf_prog_1_first", false);
	CHECK_STR(name_at(symbols, IN_BPF + 0x3f, 1), "bpf_prog_1_first [bpf]");
	CHECK_STR(name_at(symbols, IN_BPF + 0x40, 1), NULL);
	kernel_symbols_note(symbols, IN_BPF, 0x40, "bpf_prog_1_first", true);
	CHECK_STR(name_at(symbols, IN_BPF, 2), NULL);
	kernel_symbols_note(symbols, IN_BPF, 0x80, "bpf_trampoline_7", false);
	CHECK_STR(name_at(symbols, IN_BPF + 0x40, 3), "bpf_trampoline_7 [bpf]");
}

TEST(trampolines_from_before_the_start_come_from_kallsyms_and_never_from_the_cache)
{
	fake_kernel_boot("one", 1);
	unit_write_text("proc/kallsyms",
			"ffffffff9a000100 T core\n"
			"ffffffffc0100000 t ftrace_trampoline\t[__builtin__ftrace]\n");
	CHECK_STR(name_after_start(IN_BPF + 8), "ftrace_trampoline [__builtin__ftrace]");
	unit_write_text("proc/kallsyms", "ffffffff9a000100 T core\n");
	CHECK_STR(name_after_start(IN_BPF + 8), NULL);
}

static void list_trampoline(const char *name)
{
	unit_write_text("proc/kallsyms", unit_format("ffffffff9a000100 T core\n"
						     "ffffffffc0100000 t %s\t[bpf]\n",
						     name));
}

TEST(news_that_is_lost_again_and_again_does_not_have_kallsyms_read_each_time)
{
	struct kernel_symbols *symbols auto_symbols = NULL;
	uint64_t generation;

	fake_kernel_boot("one", 1);
	symbols = fake_kernel_open();
	REQUIRE_OK(kernel_symbols_load(symbols, NULL));
	list_trampoline("bpf_trampoline_1");
	kernel_symbols_recheck(symbols);
	CHECK_STR(name_at(symbols, IN_BPF, 1), "bpf_trampoline_1 [bpf]");

	list_trampoline("bpf_trampoline_2");
	kernel_symbols_recheck(symbols);
	symbols->trampolines_sought_ns = monotonic_ns();
	CHECK_STR(name_at(symbols, IN_BPF, 2), NULL);

	generation = kernel_symbols_generation(symbols);
	symbols->trampolines_sought_ns -= 6 * NS_PER_SEC;
	kernel_symbols_tend(symbols);
	CHECK_NE(kernel_symbols_generation(symbols), generation);
	CHECK_STR(name_at(symbols, IN_BPF, 3), "bpf_trampoline_2 [bpf]");
}

TEST(a_cold_start_reads_kallsyms_once)
{
	struct kernel_symbols *symbols auto_symbols = NULL;

	fake_kernel_boot("one", 1);
	unit_write_text("proc/kallsyms", "ffffffff9a000100 T core\n"
					 "ffffffffc0100000 t bpf_prog_1_early\t[bpf]\n");
	symbols = fake_kernel_open();
	REQUIRE_OK(kernel_symbols_load(symbols, NULL));
	unlink(unit_path("proc/kallsyms"));
	CHECK_STR(name_at(symbols, IN_BPF + 8, 1), "bpf_prog_1_early [bpf]");
}

TEST(generated_code_is_bounded)
{
	generated_vec code with_cleanup(generated_free) = { 0 };

	for (uint64_t i = 0; i < GENERATED_MAX_SYMBOLS; i++)
		if (generated_add(&code, i * 16, 16, "", 0))
			break;
	CHECK_ERR(generated_add(&code, IN_BPF, 16, "more", 0), -E2BIG);
	CHECK_OK(generated_add(&code, 0, 32, "in place of two", 0));
	CHECK_EQ(code.len, GENERATED_MAX_SYMBOLS - 1);
}

TEST(hidden_addresses_are_a_cause_even_with_a_table_from_before)
{
	struct kernel_symbols *symbols auto_symbols = NULL;
	struct kernel_symbol symbol;

	fake_kernel_boot("one", 1);
	CHECK(name_after_start(FAKE_STEXT + 0x100));
	unit_write_text("proc/sys/kernel/kptr_restrict", "2\n");
	unit_write_text("proc/kallsyms", "0000000000000000 T vfs_read\n");
	symbols = fake_kernel_open();
	CHECK_EQ(kernel_symbols_lookup(symbols, FAKE_STEXT + 0x100, 1, &symbol),
		 CAUSE_KERNEL_RESTRICTED);
	CHECK(!symbol.module[0] && !symbol.module_off);
}

struct reader {
	struct kernel_symbols *symbols;
	atomic_bool stop;
	atomic_uint lookups, wrong;
};

static void *read_on(void *argument)
{
	struct reader *reader = argument;
	const uint64_t addrs[] = { FAKE_STEXT + 0x100, IN_MODULE };
	struct kernel_symbol got[2];

	while (!reader->stop) {
		kernel_symbols_lookup_batch(reader->symbols, addrs, 2, 1, got);
		reader->wrong += strcmp(got[0].name, "vfs_read") != 0 ||
				 (!got[1].cause && got[1].name[0] != got[1].module[1]);
		reader->lookups++;
		usleep(10);
	}
	return NULL;
}

TEST(lookups_go_on_during_reloads)
{
	struct reader reader = { 0 };
	pthread_t threads[3];

	fake_kernel_boot("one", 1);
	reader.symbols = fake_kernel_open();
	REQUIRE_OK(kernel_symbols_load(reader.symbols, NULL));
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		REQUIRE_OK(-pthread_create(&threads[i], NULL, read_on, &reader));
	for (uint8_t round = 2; round < 30; round++) {
		const char *name = round % 2 ? "a" : "b";
		unsigned int lookups = reader.lookups;

		fake_kernel_load(name, round, unit_format("%s_work", name));
		kernel_symbols_note_module(reader.symbols, name, false);
		CHECK_STR(name_at(reader.symbols, IN_MODULE, 1),
			  unit_format("%s_work [%s]", name, name));
		while (reader.lookups < lookups + 10)
			usleep(10);
	}
	reader.stop = true;
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		pthread_join(threads[i], NULL);
	CHECK_EQ(reader.wrong, 0);
	kernel_symbols_free(reader.symbols);
}

TEST(allocation_failure_costs_kernel_names_but_gives_no_wrong_one)
{
	const struct symbol_sources sources = { 0 };

	fake_kernel_boot("one", 1);
	fake_kernel_load("a", 2, "a_work");
	FOR_EACH_ALLOC_FAILURE {
		struct kernel_symbols *symbols auto_symbols = NULL;
		struct kernel_symbol symbol;

		if (kernel_symbols_new_at(unit_tmpdir(), &clock_live, &sources, &symbols, NULL) ||
		    kernel_symbols_lookup(symbols, IN_MODULE, 1, &symbol))
			CHECK(unit_alloc_failed());
		else
			CHECK_STR(symbol.name, "a_work");
	}
}

static uint64_t set_time_ns;

static uint64_t read_set_time(const struct clock *clock UNUSED, clockid_t id UNUSED)
{
	return set_time_ns;
}

TEST(a_module_that_no_event_told_of_is_found_within_five_minutes_of_the_given_clock)
{
	const struct clock clock = { read_set_time };
	struct kernel_symbols *symbols with_cleanup(kernel_symbols_freep) = NULL;
	const uint64_t address = FAKE_MODULE_BASE + 0x40;
	struct kernel_symbol found;

	fake_kernel_boot("boot", 1);
	set_time_ns = NS_PER_SEC;
	REQUIRE_OK(kernel_symbols_new_at(unit_tmpdir(), &clock, &(struct symbol_sources){ 0 },
					 &symbols, NULL));
	fake_kernel_load("late", 2, "late_work");
	set_time_ns += 300 * NS_PER_SEC;
	kernel_symbols_tend(symbols);
	CHECK(kernel_symbols_lookup(symbols, address, set_time_ns - 1, &found));
	CHECK_EQ(kernel_symbols_lookup(symbols, address, set_time_ns, &found), CAUSE_NONE);
	CHECK_STR(found.name, "late_work");
}
