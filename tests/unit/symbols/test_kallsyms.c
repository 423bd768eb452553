#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>

#include "base/container/buf.h"
#include "symbols/kernel/kallsyms.h"
#include "unit.h"

#define auto_table with_cleanup(ksym_table_freep)

static struct ksym_table *parse(const char *text)
{
	struct ksym_table *table;

	REQUIRE_OK(kallsyms_read_file(unit_write_text("kallsyms", text), &table, NULL));
	return table;
}

static const char *name_at(const struct ksym_table *table, uint64_t addr)
{
	uint32_t index = ksym_table_find(table, addr);

	return index == KSYM_NONE ? NULL : ksym_table_name(table, index);
}

TEST(only_code_has_names_and_each_has_an_end)
{
	struct ksym_table *table auto_table = parse("0000000000000000 A fixed_percpu_data\n"
						    "1000 T _stext\n"
						    "1000 t startup\n"
						    "1040 T __pfx_weak\n"
						    "1050 W weak\n"
						    "1060 t $d\n"
						    "1070 t __cfi_local\n"
						    "1080 t local\n"
						    "10c0 D data\n"
						    "1100 w last\n"
						    "3000 T _etext\n"
						    "9000 t stray\n");
	static const struct {
		uint64_t addr;
		const char *name;
	} expected[] = {
		{ 0, NULL },	       { 0xfff, NULL },	   { 0x1000, "startup" },
		{ 0x103f, "startup" }, { 0x1040, NULL },   { 0x1050, "weak" },
		{ 0x1064, "weak" },    { 0x1070, NULL },   { 0x10bf, "local" },
		{ 0x10c0, NULL },      { 0x2fff, "last" }, { 0x3000, NULL },
		{ 0x9fff, "stray" },   { 0xa000, NULL },   { UINT64_MAX, NULL },
	};

	for (size_t i = 0; i < ARRAY_SIZE(expected); i++)
		CHECK_STR(name_at(table, expected[i].addr), expected[i].name);
	CHECK_EQ(ksym_table_find_name(table, "data", 0), KSYM_NONE);
	CHECK_EQ(ksym_table_find_name(table, "__pfx_weak", 0), KSYM_NONE);
}

TEST(the_public_alias_names_an_address_and_every_alias_finds_it)
{
	struct ksym_table *table auto_table = parse("1000 t __do_sys_getpid\n"
						    "1000 T __ia32_sys_getpid\n"
						    "1000 T __x64_sys_getpid\n"
						    "1100 T __memcpy\n"
						    "1100 T memcpy\n"
						    "1200 t show\n"
						    "1300 t show\n");

	CHECK_STR(name_at(table, 0x1000), "__x64_sys_getpid");
	CHECK_STR(name_at(table, 0x1100), "memcpy");
	CHECK_EQ(ksym_table_find_name(table, "__do_sys_getpid", 0), 0);
	CHECK_EQ(ksym_table_find_name(table, "__memcpy", 0), 1);
	CHECK_EQ(ksym_table_find_name(table, "getpid", 0), KSYM_NONE);
	CHECK_EQ(ksym_table_find_name(table, "show", 0), 2);
	CHECK_EQ(ksym_table_find_name(table, "show", 3), 3);
	CHECK_EQ(ksym_table_find_name(table, "show", 4), KSYM_NONE);
}

TEST(modules_may_come_in_any_order_and_the_gap_after_one_is_unknown)
{
	struct ksym_table *table auto_table = parse("c0001000 T core\n"
						    "bf009020 t b_last\t[b]\n"
						    "bf001800 t a_last\t[a]\n"
						    "bf009000 t b_first\t[b]\n"
						    "bf000010 t a_first\t[a]\n"
						    "bf005000 d a_data\t[a]\n");

	CHECK_STR(name_at(table, 0xbf0017ff), "a_first");
	CHECK_STR(name_at(table, 0xbf001fff), "a_last");
	CHECK_STR(name_at(table, 0xbf002000), NULL);
	CHECK_STR(name_at(table, 0xbf009021), "b_last");
	CHECK_STR(name_at(table, 0xbf00a000), NULL);
	CHECK_STR(ksym_table_module(table, ksym_table_find(table, 0xbf009000))->name, "b");
	CHECK_EQ(ksym_table_module_named(table, "a")->base, 0xbf000000);
}

TEST(the_longest_name_stays_whole_and_a_bad_line_costs_only_its_own)
{
	char name[KERNEL_NAME_BYTES] = "";
	struct ksym_table *table auto_table = NULL;

	memset(name, 'n', sizeof(name) - 1);
	table = parse(
		unit_format("\xef\xbb\xbf"
			    "1000 T %s\r\n\r\nnonsense\r\n1100 T x%s\r\n1200 T\r\n  1300  T  last ",
			    name, name));
	CHECK_STR(name_at(table, 0x10ff), name);
	CHECK_STR(name_at(table, 0x1100), NULL);
	CHECK_STR(name_at(table, 0x1200), NULL);
	CHECK_STR(name_at(table, 0x1300), "last");
}

TEST(an_address_of_sixteen_characters_is_read_only_if_all_are_digits)
{
	for (int c = '!'; c <= UCHAR_MAX; c++) {
		char digits[] = "f1e2d3c4b5a69780";
		struct ksym_table *table auto_table = NULL;

		digits[2 + c % 14] = (char)c;
		table = parse(unit_format("10 T first\n%s T f\n", digits));
		CHECK_EQ(table->parts.count, isxdigit(c) ? 2 : 1);
		if (isxdigit(c))
			CHECK_STR(name_at(table, strtoull(digits, NULL, 16)), "f");
	}
}

TEST(padding_ends_a_function_in_whatever_order_they_come)
{
	struct ksym_table *table auto_table = parse("1000 t a\n"
						    "2000 t __pfx_c\n"
						    "2010 t c_alias\n"
						    "2010 T c\n"
						    "2100 t __pfx_far\n"
						    "2200 t far\n"
						    "1100 t __pfx_b\n"
						    "1110 t b\n");

	CHECK_STR(name_at(table, 0x10ff), "a");
	CHECK_STR(name_at(table, 0x1100), NULL);
	CHECK_STR(name_at(table, 0x1fff), "b");
	CHECK_STR(name_at(table, 0x2000), NULL);
	CHECK_STR(name_at(table, 0x20ff), "c");
	CHECK_STR(name_at(table, 0x21ff), NULL);
	CHECK_EQ(ksym_table_find_name(table, "c_alias", 0), ksym_table_find(table, 0x2010));
}

TEST(lines_may_end_in_a_lone_carriage_return)
{
	struct ksym_table *table auto_table = parse("1000 T first\r1100 T second\r");

	CHECK_STR(name_at(table, 0x1100), "second");
}

TEST(a_file_without_addresses_is_refused_with_its_cause)
{
	struct ksym_table *table;
	struct error err = { 0 };

	CHECK_ERR(kallsyms_read_file(unit_write_text("k", "00000000 T a\n00000000 t b\n"), &table,
				     &err),
		  -EPERM);
	CHECK_CONTAINS(err.text, "kptr_restrict");
	CHECK_ERR(kallsyms_read_file(unit_write_text("k", ""), &table, &err), -EBADMSG);
	CHECK_ERR(kallsyms_read_file("/dev/zero", &table, &err), -EFBIG);
	CHECK_CONTAINS(err.text, "256 MiB");
}

TEST(a_batch_agrees_with_how_49000_padded_symbols_were_laid_out)
{
	enum {
		COUNT = 49000,
		STEP = 64,
		PADDING = 16,
		BASE = 0x100000,
		ASKED = 1001
	};
	struct buf text auto_buf = { 0 };
	struct ksym_table *table auto_table = NULL;
	uint64_t addrs[ASKED];
	uint32_t indexes[ASKED];

	for (uint64_t i = 0; i < COUNT; i++)
		buf_printf(&text, "%" PRIx64 " t __pfx_f%" PRIu64 "\n%" PRIx64 " t f%" PRIu64 "\n",
			   BASE + i * STEP, i, BASE + i * STEP + PADDING, i);
	table = parse(text.data);
	CHECK_EQ(table->parts.count, COUNT);
	for (size_t i = 0; i < ASKED; i++)
		addrs[i] = BASE + unit_random_below((uint64_t)COUNT * STEP);
	ksym_table_find_batch(table, addrs, ASKED, indexes);
	for (size_t i = 0; i < ASKED; i++)
		CHECK_EQ(indexes[i],
			 addrs[i] % STEP < PADDING ? KSYM_NONE : (addrs[i] - BASE) / STEP);
}

static int map_image(const void *image, size_t size, struct ksym_table **table)
{
	auto_close int fd = open(unit_write_file("image", image, size), O_RDONLY | O_CLOEXEC);

	return ksym_table_map(fd, table);
}

TEST(a_saved_slice_comes_back_unless_a_byte_is_changed_or_missing)
{
	struct ksym_table *whole auto_table = parse("1000 T core\n5000 t f\t[m]\n5000 t ff\t[m]\n");
	struct ksym_table *slice auto_table = NULL, *mapped auto_table = NULL;
	char image[512];

	REQUIRE_OK(ksym_table_slice(whole, ksym_table_module_named(whole, "m"), &slice));
	REQUIRE(slice->image_bytes < sizeof(image));
	for (size_t i = 0; i < slice->image_bytes; i++) {
		memcpy(image, slice->image, slice->image_bytes);
		CHECK_ERR(map_image(image, i, &mapped), -EBADMSG);
		image[i] ^= 1;
		CHECK_ERR(map_image(image, slice->image_bytes, &mapped), -EBADMSG);
	}
	REQUIRE_OK(map_image(slice->image, slice->image_bytes, &mapped));
	CHECK_STR(name_at(mapped, 0x5001), "f");
	CHECK_STR(name_at(mapped, 0x1000), NULL);
	CHECK_EQ(ksym_table_find_name(mapped, "ff", 0), 0);
}

TEST(reading_kallsyms_survives_allocation_failure)
{
	const char *path = unit_write_text("kallsyms", "1000 T a\n5000 t f\t[m]\n");

	FOR_EACH_ALLOC_FAILURE {
		struct ksym_table *table auto_table = NULL;
		int ret = kallsyms_read_file(path, &table, NULL);

		CHECK_ERR(ret, unit_alloc_failed() ? -ENOMEM : 0);
	}
}
