#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "runtime/finder.h"
#include "symbols/jit.h"
#include "symbols/jit/jitdump.h"
#include "symbols/jit/perf_map.h"
#include "unit.h"

#define MAP "tmp/perf-7.map"

/* PID 7 of a container whose root is the test's directory. */
struct target {
	struct process *process;
	struct jit_source *source;
	struct naming naming;
};

static void target_end(struct target *target)
{
	jit_source_unref(target->source);
	process_free(target->process);
	naming_free(&target->naming);
}

#define auto_target with_cleanup(target_end)

static struct target target_start(void)
{
	struct target target = { .process = process_new(4242, 1) };

	REQUIRE(target.process);
	unit_write_text("tmp/other", "");
	target.process->inner_pid = 7;
	target.process->uid = geteuid();
	target.process->start_time_ns = monotonic_ns() - NS_PER_SEC;
	target.process->root = root_new(open(unit_tmpdir(), O_PATH | O_CLOEXEC), true);
	REQUIRE_OK(jit_source_new(&(struct jit_options){ .proc_fd = -1 }, target.process,
				  &target.source));
	return target;
}

static void target_map_file(struct target *target, const char *name)
{
	struct mapping mapping = { .start = 0x100000 * (target->process->mappings.count + 1) };

	mapping.end = mapping.start + 4096;
	REQUIRE_OK(object_open_path(unit_write_text(name, ""), &mapping.object));
	REQUIRE_OK(address_space_map(&target->process->mappings, &mapping));
	object_unref(mapping.object);
	jit_source_set_writer(target->source, runtime_find_jit_writer(target->process));
	jit_source_update(target->source, target->process, 0);
}

/* The name, or the cause's. */
static const char *answer_at(struct target *target, uint64_t addr, uint64_t time_ns)
{
	enum cause cause =
		namer_lookup(jit_source_namer(target->source), addr, time_ns, &target->naming);

	return cause ? cause_info(cause)->name : target->naming.symbol.name;
}

static const char *answer(struct target *target, uint64_t addr)
{
	return answer_at(target, addr, NAMER_TIME_NOW);
}

static void append_bytes(const char *name, const void *data, size_t size)
{
	auto_close int fd = open(unit_path(name), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);

	REQUIRE_OK(file_write_all(fd, data, size));
}

static void append(const char *text)
{
	append_bytes(MAP, text, strlen(text));
}

TEST(a_map_is_read_as_runtimes_write_it)
{
	struct target target auto_target = target_start();

	CHECK_STR(answer(&target, 0x1000), "jit_no_map");
	append("0x0000000000001000 0x0000000000000010 void A.f(int, long)\n"
	       " Script:~ broken line\n"
	       "1010 10\n"
	       "ffffffffffffffff 10 wraps\n"
	       "1020 10 JS:*g /a b.js:1\n"
	       "1030 10 half");
	CHECK_STR(answer(&target, 0x100f), "void A.f(int, long)");
	CHECK_STR(answer(&target, 0x1010), "jit_no_entry");
	CHECK_STR(answer(&target, 0x1020), "JS:*g /a b.js:1");
	CHECK_STR(answer(&target, 0x1030), "jit_no_entry");
	append(" and whole\n");
	CHECK_STR(answer(&target, 0x1030), "half and whole");
}

TEST(later_perf_map_entry_wins_but_not_for_earlier_samples)
{
	struct target target auto_target = target_start();
	uint64_t early_ns = monotonic_ns(), between_ns;

	append("1000 10 old\n2000 10 older\n2000 10 newer\n");
	CHECK_STR(answer(&target, 0x1000), "old");
	CHECK_STR(answer(&target, 0x1000), "old");
	between_ns = monotonic_ns();
	append("1000 8 new\n");
	CHECK_STR(answer(&target, 0x1000), "new");
	CHECK_STR(answer_at(&target, 0x1000, monotonic_ns()), "new");
	CHECK_STR(answer_at(&target, 0x1000, early_ns), "old");
	CHECK_STR(answer_at(&target, 0x1000, between_ns), "jit_reused");
	CHECK_STR(answer_at(&target, 0x2000, early_ns), "jit_reused");
}

TEST(between_two_versions_of_a_map_that_lost_code_only_what_both_have_is_named)
{
	struct target target auto_target = target_start();
	uint64_t calm_ns, churn_ns;

	unit_write_text(MAP, "1000 10 stays\n2000 10 goes\n");
	CHECK_STR(answer(&target, 0x1000), "stays");
	calm_ns = monotonic_ns();
	unit_write_text(MAP, "3000 10 joins\n1000 10 stays\n2000 10 goes\n");
	CHECK_STR(answer(&target, 0x3000), "joins");
	churn_ns = monotonic_ns();
	unit_write_text(MAP, "4000 10 late\n3000 10 joins\n1000 10 stays\n");
	CHECK_STR(answer(&target, 0x4000), "late");
	CHECK_STR(answer_at(&target, 0x2000, calm_ns), "goes");
	CHECK_STR(answer_at(&target, 0x3000, calm_ns), "joins");
	CHECK_STR(answer_at(&target, 0x1000, churn_ns), "stays");
	CHECK_STR(answer_at(&target, 0x2000, churn_ns), "jit_no_entry");
	CHECK_STR(answer_at(&target, 0x4000, churn_ns), "jit_reused");
}

static const char *next_map;
static uint64_t written_ns;

static struct jit_answer write_next_map(struct jit_target *target)
{
	(void)target;
	unit_write_text(MAP, next_map);
	written_ns = monotonic_ns();
	return (struct jit_answer){ 0 };
}

static void start_asking(struct target *target)
{
	static const struct jit_writer writer = { .ask_for_map = write_next_map };
	auto_close int proc_fd = open(unit_tmpdir(), O_PATH | O_CLOEXEC);

	unit_write_text("4242/stat", "");
	jit_source_unref(target->source);
	REQUIRE_OK(jit_source_new(&(struct jit_options){ .proc_fd = proc_fd, .jvm_attach = true },
				  target->process, &target->source));
	jit_source_set_writer(target->source, &writer);
}

/* The name of a sample from before the first map, once the second has come. */
static const char *early_answer(struct target *target, const char *first, const char *second)
{
	const uint64_t early_ns = monotonic_ns();

	start_asking(target);
	answer_at(target, 0x1000, early_ns);
	next_map = first;
	namer_tend(jit_source_namer(target->source), false);
	CHECK_STR(answer_at(target, 0x1000, early_ns), "jit_reused");
	next_map = second;
	namer_tend(jit_source_namer(target->source), true);
	return answer_at(target, 0x1000, early_ns);
}

TEST(first_map_on_request_names_earlier_samples_only_if_later_maps_lose_no_code)
{
	struct target target auto_target = target_start();

	CHECK_STR(early_answer(&target, "1000 10 a\n", "1000 10 a\n2000 10 b\n"), "a");
	CHECK_STR(early_answer(&target, "1000 10 a\n2000 10 b\n", "1000 10 a\n"), "jit_reused");
}

/* Takes a sample of 0x2000 before each map, and names the one with this index after the last. */
static const char *answer_among(struct target *target, const char *const *maps, size_t index)
{
	uint64_t chosen_ns = 0;

	start_asking(target);
	for (size_t i = 0; maps[i]; i++) {
		chosen_ns = i == index ? monotonic_ns() : chosen_ns;
		answer_at(target, 0x2000, monotonic_ns());
		next_map = maps[i];
		namer_tend(jit_source_namer(target->source), true);
	}
	return answer_at(target, 0x2000, chosen_ns);
}

TEST(code_that_only_the_next_map_lists_is_not_named_if_any_map_loses_code)
{
	const char *const without = "1000 10 a\n", *const with = "1000 10 a\n2000 10 b\n";
	struct target target auto_target = target_start();

	CHECK_STR(answer_among(&target, (const char *[]){ without, with, with, NULL }, 1), "b");
	CHECK_STR(answer_among(&target, (const char *[]){ without, with, without, NULL }, 1),
		  "jit_reused");
}

TEST(a_sample_between_the_writing_and_the_reading_of_a_map_needs_the_next_one_too)
{
	const char *const with = "1000 10 a\n2000 10 b\n";
	struct target target auto_target = target_start();
	uint64_t sample_ns;

	answer_among(&target, (const char *[]){ with, with, NULL }, 0);
	sample_ns = written_ns;
	answer_at(&target, 0x3000, monotonic_ns());
	next_map = "1000 10 a\n2000 10 c\n";
	namer_tend(jit_source_namer(target.source), true);
	CHECK_STR(answer_at(&target, 0x1000, sample_ns), "a");
	CHECK_STR(answer_at(&target, 0x2000, sample_ns), "jit_reused");
}

TEST(a_map_may_be_rewritten_replaced_and_deleted_within_one_tick)
{
	struct target target auto_target = target_start();

	unit_write_text(MAP, "1000 10 one\n2000 10 gone\n");
	CHECK_STR(answer(&target, 0x1000), "one");
	unit_write_text(MAP, "1000 10 two\n3000 10 come\n");
	CHECK_STR(answer(&target, 0x1000), "two");
	CHECK_STR(answer(&target, 0x2000), "jit_no_entry");
	unit_write_text(MAP, "1000 10 the third is longer than before\n");
	CHECK_STR(answer(&target, 0x1000), "the third is longer than before");
	REQUIRE_OK(rename(unit_write_text("new", "1000 10 four\n"), unit_path(MAP)));
	CHECK_STR(answer(&target, 0x1000), "four");
	unlink(unit_path(MAP));
	CHECK_STR(answer(&target, 0x1000), "four");
}

TEST(only_new_lines_are_parsed)
{
	struct perf_map map with_cleanup(perf_map_free) = { 0 };
	auto_close int fd = open(unit_write_text(MAP, "1000 10 a\n2000 10 b\n"), O_RDONLY);

	REQUIRE_OK(perf_map_update(&map, fd, MIB, 1));
	append("3000 10 c\n");
	REQUIRE_OK(perf_map_update(&map, fd, MIB, 2));
	REQUIRE_OK(perf_map_update(&map, fd, MIB, 3));
	CHECK_EQ(map.entries, 3);
}

TEST(a_lookup_reads_only_so_much_and_gives_no_name_until_all_is_read)
{
	struct target target auto_target = target_start();

	append("1000 10 first\n");
	REQUIRE_OK(truncate(unit_path(MAP), 9 * MIB)); /* one endless line */
	append("\n1000 10 last\n");
	CHECK_STR(answer(&target, 0x1000), "jit_map_too_large");
	namer_tend(jit_source_namer(target.source), true);
	CHECK_STR(answer(&target, 0x1000), "last");
	REQUIRE_OK(truncate(unit_path(MAP), 100 * GIB));
	CHECK_STR(answer(&target, 0x1000), "jit_map_too_large");
}

TEST(when_all_maps_together_are_too_large_the_one_that_grows_gives_way)
{
	struct target modest auto_target = target_start();
	struct target greedy auto_target = target_start();

	jit_source_unref(greedy.source);
	greedy.process->inner_pid = 8;
	REQUIRE_OK(jit_source_new(&(struct jit_options){ .shared_max_bytes = 20 * KIB },
				  greedy.process, &greedy.source));
	append("1000 10 f\n");
	unit_write_text("tmp/perf-8.map", "1000 10 g\n");
	CHECK_STR(answer(&modest, 0x1000), "f");
	CHECK_STR(answer(&greedy, 0x1000), "g");
	unit_write_text("tmp/perf-8.map", unit_format("1000 10 %020000d\n", 0));
	CHECK_STR(answer(&greedy, 0x1000), "jit_map_too_large");
	CHECK_STR(answer(&modest, 0x1000), "f");
}

TEST(a_map_that_is_not_the_process_s_own_file_is_not_used)
{
	struct target target auto_target = target_start();
	const struct timespec long_ago[2] = { { 1000, 0 }, { 1000, 0 } };

	unit_write_text("tmp/real", "1000 10 f\n");
	REQUIRE_OK(symlink("real", unit_path(MAP)));
	CHECK_STR(answer(&target, 0x1000), "jit_map_not_file");
	unlink(unit_path(MAP));
	REQUIRE_OK(mkfifo(unit_path(MAP), 0600));
	CHECK_STR(answer(&target, 0x1000), "jit_map_not_file");
	REQUIRE_OK(rename(unit_path("tmp/real"), unit_path(MAP)));
	REQUIRE_OK(utimensat(AT_FDCWD, unit_path(MAP), long_ago, 0));
	CHECK_STR(answer(&target, 0x1000), "jit_map_stale");
	REQUIRE_OK(chmod(unit_path(MAP), 0600));
	target.process->uid++;
	jit_source_update(target.source, target.process, 0);
	CHECK_STR(answer(&target, 0x1000), "jit_map_foreign");
}

TEST(the_cause_names_the_runtime)
{
	static const char *const cases[][2] = {
		{ "libpython3.12.so.1.0", "python_no_map" },
		{ "libluajit-5.1.so.2", "luajit_no_map" },
		{ "libnode.so.108", "node_no_map" },
		{ "libcoreclr.so", "dotnet_no_map" },
		{ "libjvm.so", "jvm_no_map" },
	};
	struct target target auto_target = target_start();

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		target_map_file(&target, cases[i][0]);
		CHECK_STR(answer(&target, 0x1000), cases[i][1]);
	}
}

#define DUMP "jit-7.dump"

static void append_record(uint32_t type, uint64_t time_ns, const void *body, size_t size,
			  size_t missing)
{
	const struct {
		uint32_t type, size;
		uint64_t time_ns;
	} header = { type, (uint32_t)(16 + size + missing), time_ns };

	append_bytes(DUMP, &header, sizeof(header));
	append_bytes(DUMP, body, size);
}

static void append_load(uint64_t time_ns, uint64_t start, const char *name, size_t missing)
{
	struct {
		uint64_t ids, vma, start, size, index;
		char name_and_code[24];
	} body = { .vma = start, .start = start, .size = 0x20 };

	snprintf(body.name_and_code, sizeof(body.name_and_code), "%s", name);
	append_record(0, time_ns, &body, sizeof(body), missing);
}

TEST(jitdump_tells_which_function_held_an_address_when)
{
	const uint32_t header[10] = { 0x4a695444, 1, 40 };
	const uint64_t move[] = { 0, 0x2000, 0x1000, 0x2000, 0x20, 0 };
	const struct {
		uint64_t start, count;
		struct {
			uint64_t addr;
			uint32_t line, column;
			char file[8];
		} rows[2];
	} lines = { 0x1000, 2, { { 0x1000, 5, 0, "main.js" }, { 0x1010, 9, 0, "more.js" } } };
	struct target target auto_target = target_start();

	target_map_file(&target, DUMP);
	CHECK_STR(answer(&target, 0x1000), "jitdump_no_entry");
	append_bytes(DUMP, header, sizeof(header));
	append_record(2, 100, &lines, sizeof(lines), 0);
	append_load(100, 0x1000, "first", 0);
	append_record(99, 150, "unknown", 8, 0);
	append_record(1, 200, move, sizeof(move), 0);
	append_load(300, 0x1000, "second", 0);
	append_load(400, 0x3000, "large", MIB);
	CHECK_STR(answer(&target, 0x3000), "jitdump_no_entry");
	CHECK_STR(answer_at(&target, 0x1000, 99), "jitdump_no_entry");
	CHECK_STR(answer_at(&target, 0x100f, 199), "first");
	CHECK(target.naming.symbol.frames->line == 5 &&
	      !strcmp(target.naming.symbol.frames->file, "main.js"));
	CHECK_STR(answer_at(&target, 0x1000, 250), "jitdump_no_entry");
	CHECK_STR(answer_at(&target, 0x2010, 250), "first");
	CHECK(target.naming.symbol.frames->line == 9 &&
	      !strcmp(target.naming.symbol.frames->file, "more.js"));
	CHECK_STR(answer_at(&target, 0x1000, 300), "second");
	CHECK(!target.naming.symbol.frames->line && !target.naming.symbol.frames->file);

	for (size_t i = 0; i < MIB / 4096; i++)
		append_bytes(DUMP, (const char[4096]){ 0 }, 4096);
	append_load(500, 0x4000, "after", 0);
	CHECK_STR(answer(&target, 0x4000), "after");
	CHECK_STR(answer(&target, 0x3000), "large");
	append_bytes(DUMP, (const char[16]){ 0 }, 16);
	CHECK_STR(answer(&target, 0x4000), "jit_map_unreadable");
}

TEST(moves_of_a_large_function_count_against_what_one_update_may_do)
{
	const uint32_t header[10] = { 0x4a695444, 1, 40 };
	const uint64_t move[] = { 0, 0x1000, 0x1000, 0x1000, 0x20, 0 };
	static struct {
		uint64_t ids, vma, start, size, index;
		char name[200 * KIB];
	} load = { .start = 0x1000, .size = 0x20 };
	struct jitdump dump with_cleanup(jitdump_free) = { 0 };
	auto_close int fd = -1;

	memset(load.name, 'f', sizeof(load.name) - 1);
	append_bytes(DUMP, header, sizeof(header));
	append_record(0, 0, &load, sizeof(load), 0);
	for (int i = 0; i < 100; i++)
		append_record(1, 0, move, sizeof(move), 0);
	fd = open(unit_path(DUMP), O_RDONLY | O_CLOEXEC);
	CHECK_OK(jitdump_update(&dump, fd, MIB, 0));
	CHECK(dump.is_behind && dump.table.copied_bytes < 4 * MIB);
	CHECK_OK(jitdump_update(&dump, fd, GIB, 0));
	CHECK(!dump.is_behind && dump.table.copied_bytes > 100 * sizeof(load.name));
}
