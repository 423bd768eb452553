#include <fcntl.h>

#include "format/input.h"
#include "format/pprof/pprof.h"
#include "profile/made.h"
#include "profile/merge.h"
#include "unit.h"

static struct profile *round_trip(const struct profile *profile, struct pprof_options options)
{
	struct buf data auto_buf = { 0 };
	struct profile *again = NULL;
	struct error err = { 0 };

	REQUIRE_OK(pprof_encode(profile, &options, &data, NULL));
	CHECK_MSG(!made_read(data.data, data.len, "in", &again, &err), "%s", err.text);
	REQUIRE(again);
	return again;
}

/* The error, or else the folded stacks. */
static const char *outcome(const void *data, size_t size)
{
	struct profile *profile auto_profile = NULL;
	struct error err = { 0 };

	if (made_read(data, size, "in", &profile, &err))
		return unit_format("%s", err.text);
	return made_write(profile, "folded", NULL);
}

#define OUTCOME(literal) outcome(literal, sizeof(literal) - 1)

TEST(a_recording_keeps_everything)
{
	for (int round = 0; round < 60; round++) {
		struct profile *profile auto_profile =
			round < 3 ? made_from_text("a;b_[i];c_[k] 0.25") : made_at_random();
		struct profile *again auto_profile =
			round_trip(profile, (struct pprof_options){ .packing = round % 3 });

		CHECK_STR(made_describe(again), made_describe(profile));
	}
}

TEST(unclean_names_give_the_same_stacks_later)
{
	struct profile *profile auto_profile = made_cpu(100), *again auto_profile = NULL;

	made_add(profile, "process=half\xc3", "a\033b;c\xff", 2);
	again = round_trip(profile, (struct pprof_options){ 0 });
	CHECK_STR(made_write(again, "folded", NULL), made_write(profile, "folded", NULL));
}

TEST(a_server_gets_plain_pprof_within_its_depth)
{
	struct profile *profile auto_profile = made_cpu(100), *again auto_profile = NULL;

	made_add(profile, "", "a;b;c;d", 1);
	made_add(profile, "", "a;b;c", 2);
	again = round_trip(profile,
			   (struct pprof_options){ .standard_only = true, .max_depth = 3 });
	CHECK(!again->meta.has_health);
	CHECK_STR(made_write(again, "folded", NULL), "[truncated];c;d 10000000\na;b;c 20000000\n");
}

/* Messages spelled out from the format. The strings are "", "t", "u", "f", "/lib/x.so", "lost". */
#define STRINGS "\x32\0\x32\1t\x32\1u\x32\1f\x32\x09/lib/x.so\x32\4lost"
#define TYPE "\x0a\4\x08\1\x10\2"
#define MAPPING "\x1a\x0a\x08\x09\x10\x10\x18\x70\x20\2\x28\4" /* 9: 0x10 to 0x70 from offset 2 */
#define FUNCTION "\x2a\4\x08\x07\x10\3"			       /* 7: f */
#define NAMED "\x22\6\x08\5\x22\2\x08\x07"		       /* location 5, in function 7 */
#define UNNAMED "\x22\6\x08\6\x10\x09\x18\x20"		       /* 6, at 0x20 in mapping 9 */
#define SAMPLE "\x12\6\x08\6\x08\5\x10\x2a"		       /* unpacked: 6, 5; value 42 */
#define FILE_OF(more) TYPE SAMPLE NAMED UNNAMED FUNCTION MAPPING STRINGS more

TEST(another_tools_ids_and_order_are_followed)
{
	static const char data[] = FILE_OF("");
	struct profile *profile auto_profile = NULL;

	CHECK_STR(OUTCOME(data), "f;[x.so] 42\n");
	REQUIRE_OK(made_read(data, sizeof(data) - 1, "in", &profile, NULL));
	CHECK_EQ(profile->locations.items[1].offset, 0x12);
	CHECK_STR(profile_shown_unit(profile, profile_main_source(profile)), "u");
}

TEST(version_one_is_read_and_a_later_one_is_refused)
{
	/* Field 1000: version 1, lost = 3, a cause and a field that are not known. */
	static const char data[] =
		FILE_OF("\xc2\x3e\x11\x08\1\x5a\4\x08\5\x10\3\x62\4\x08\3\x10\1\xf8\1\1");
	struct profile *profile auto_profile = NULL;

	REQUIRE_OK(made_read(data, sizeof(data) - 1, "in", &profile, NULL));
	CHECK_EQ(profile->health.lost, 3);
	CHECK_CONTAINS(OUTCOME(FILE_OF("\xc2\x3e\2\x08\3")), "recording of version 3");
}

TEST(damage_is_named)
{
	CHECK_CONTAINS(OUTCOME(TYPE SAMPLE NAMED FUNCTION STRINGS), "location is missing");
	CHECK_CONTAINS(OUTCOME(TYPE NAMED STRINGS), "function is missing");
	CHECK_CONTAINS(OUTCOME(TYPE UNNAMED STRINGS), "mapping is missing");
	CHECK_CONTAINS(OUTCOME(FUNCTION STRINGS), "no sample types");
	CHECK_CONTAINS(OUTCOME(FILE_OF(TYPE)), "wrong number of values");
	CHECK_CONTAINS(OUTCOME(FILE_OF(FILE_OF(""))), "used twice");
	CHECK_CONTAINS(OUTCOME(FILE_OF("\x2a\4\x08\1\x10\x63")), "strings are missing");
	CHECK_CONTAINS(OUTCOME(FILE_OF("\x12\x0b\x10\xff\xff\xff\xff\xff\xff\xff\xff\xff\1")),
		       "negative values");
}

TEST(foreign_files_are_named)
{
	CHECK_STR(OUTCOME(""), "cannot read in: it is empty");
	CHECK_CONTAINS(OUTCOME("# nothing\n\n"), "only comments");
	CHECK_CONTAINS(OUTCOME("PERFILE2h\0\0\0"), "it is perf.data");
	CHECK_CONTAINS(OUTCOME("\177ELF\2\1\1\0"), "a program");
	CHECK_CONTAINS(OUTCOME("<!DOCTYPE html>\nwidth 3\n"), "web page");
	CHECK_CONTAINS(OUTCOME("\x89PNG\r\n\x1a\n\0\0"), "not a profile");
	CHECK_CONTAINS(OUTCOME("Dear reader,\n"), "line 1 is not a folded stack");
	CHECK_STR(OUTCOME("\n\n<module>;f 1\n"), "<module>;f 1\n");
}

TEST(every_cut_and_every_changed_bit_is_noticed)
{
	struct profile *profile auto_profile = made_from_text("a;b 1\na;c 2\n");

	for (enum packing packing = PACKING_NONE; packing <= PACKING_ZSTD; packing++) {
		struct buf data auto_buf = { 0 };

		REQUIRE_OK(pprof_encode(profile, &(struct pprof_options){ .packing = packing },
					&data, NULL));
		for (size_t len = 6; len < data.len; len++)
			CHECK_CONTAINS(outcome(data.data, len), "cut off");
		for (size_t i = 0; packing == PACKING_ZSTD && i < data.len; i++) {
			const char *result;

			data.data[i] ^= 4;
			result = outcome(data.data, data.len);
			CHECK_MSG(strstr(result, "cannot read") ||
					  !strcmp(result, "a;b 1\na;c 2\n"),
				  "byte %zu: %s", i, result);
			data.data[i] ^= 4;
		}
	}
}

TEST(joined_members_are_read_to_the_end_of_a_file)
{
	for (enum packing packing = PACKING_GZIP; packing <= PACKING_ZSTD; packing++) {
		struct buf text auto_buf = { 0 }, data auto_buf = { 0 };
		struct profile *profile auto_profile = NULL;
		auto_close int fd = -1;

		for (int i = 0; i < 5000; i++)
			buf_printf(&text, "f%llx 1\n", (unsigned long long)unit_random());
		REQUIRE_OK(packing_pack(packing, text.data, text.len, &data));
		REQUIRE_OK(packing_pack(packing, text.data, text.len, &data));
		fd = open(unit_write_file("in", data.data, data.len), O_RDONLY);
		REQUIRE_OK(format_read(fd, "in", &profile, NULL));
		CHECK_EQ(profile->total_count, 10000);
	}
}

static void add_varint(struct buf *out, uint64_t number)
{
	for (; number > 127; number >>= 7)
		buf_putc(out, (char)(number | 128));
	buf_putc(out, (char)number);
}

/* A file whose one location has `calls` lines in a function with a long name. */
static const char *outcome_of_repeats(size_t name_bytes, size_t calls)
{
	static const char start[] = TYPE STRINGS "\x2a\4\x08\1\x10\6"
						 "\x12\4\x08\1\x10\1"
						 "\x32";
	struct buf data auto_buf = { 0 };

	buf_add(&data, start, sizeof(start) - 1);
	add_varint(&data, name_bytes);
	buf_printf(&data, "%*s\x22", (int)name_bytes, "f");
	add_varint(&data, 2 + 4 * calls);
	buf_puts(&data, "\x08\1");
	while (calls--)
		buf_puts(&data, "\x22\2\x08\1");
	return outcome(data.data, data.len);
}

TEST(a_small_file_cannot_stand_for_endless_work)
{
	CHECK_STR(outcome_of_repeats(1, 2), "f;f_[i] 1\n");
	CHECK_CONTAINS(outcome_of_repeats(MIB, 3000), "names come to more than 2 GiB");
	CHECK_CONTAINS(outcome_of_repeats(1, READ_MAX_DEPTH + 1), "65536 frames in a stack");
	CHECK_CONTAINS(outcome_of_repeats(4 * MIB, 1), "larger than 4 MiB");
}

TEST(an_empty_result_that_was_saved_changes_no_unit)
{
	struct profile *empty auto_profile = profile_new(), *cpu auto_profile = made_cpu(100);
	struct profile *saved auto_profile = round_trip(empty, (struct pprof_options){ 0 });

	made_add(cpu, "", "a", 1);
	REQUIRE_OK(profile_merge(cpu, saved, NULL));
	REQUIRE_OK(profile_merge(saved, cpu, NULL));
	CHECK_EQ(saved->total_weight, 10000000);
}

TEST(a_bomb_is_refused_soon_after_the_trusted_size)
{
	auto_free char *zeros = calloc(1, MIB);
	struct buf data auto_buf = { 0 };
	struct error err = { 0 };
	struct input input with_cleanup(input_free) = { .fd = -1, .max_bytes = GIB, .err = &err };
	struct cursor start;
	ssize_t got;

	for (int i = 0; i < 100; i++)
		REQUIRE_OK(packing_pack(PACKING_ZSTD, zeros, MIB, &data));
	input.raw = cursor_over(data.data, data.len);
	REQUIRE_OK(input_peek(&input, &start));
	while ((got = input_read(&input, zeros, MIB)) > 0)
		;
	CHECK_ERR(got, -EFBIG);
	CHECK_LE(input.bytes, INPUT_TRUSTED_BYTES + MIB);
	CHECK_CONTAINS(err.text, "500 times its size");
}

TEST(a_recording_is_written_and_read_despite_each_failed_allocation)
{
	struct profile *profile auto_profile = made_cpu(100);

	made_add(profile, "process=p", "a;b_[i];c_[k]", 1);
	FOR_EACH_ALLOC_FAILURE {
		struct pprof_options options = { .packing = PACKING_ZSTD, .max_depth = 1 };
		struct profile *again auto_profile = NULL;
		struct buf data auto_buf = { 0 };
		int ret = pprof_encode(profile, &options, &data, NULL)
				  ?: made_read(data.data, data.len, "in", &again, NULL);

		CHECK_ERR(ret, unit_alloc_failed() ? -ENOMEM : 0);
	}
}
