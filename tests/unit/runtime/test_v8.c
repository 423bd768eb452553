#include "base/clock.h"
#include "runtime/v8/classes.h"
#include "runtime/v8/positions.h"
#include "unit.h"

/* The class whose body holds the first "m(" of the source directly; "" if there is none. */
static const char *class_of_member(const char *source)
{
	const size_t position = (size_t)(strstr(source, "m(") - source) + 1;
	class_spans spans auto_vec = { 0 };
	size_t after;

	classes_find(cursor_over(source, strlen(source)), &spans);
	after = vec_upper_bound(&spans, start, position);
	return after ? unit_format("%.*s", (int)spans.items[after - 1].name_length,
				   source + spans.items[after - 1].name)
		     : "";
}

TEST(member_belongs_to_the_class_around_it)
{
	CHECK_STR(class_of_member("class A { m() {} }"), "A");
	CHECK_STR(class_of_member("#!/bin/sh '\nclass/**/A\r\nextends f({}) { a() {} m() {} }"),
		  "A");
	CHECK_STR(class_of_member("class A { a() { class B { m() {} } } }"), "B");
	CHECK_STR(class_of_member("class A { b = class B {}; static m() {} }"), "A");
	CHECK_STR(class_of_member("var C = class { m() {} }"), "C");
	CHECK_STR(class_of_member("e.C = class extends B { m() {} }"), "C");
}

TEST(function_outside_a_body_belongs_to_no_class)
{
	CHECK_STR(class_of_member("class A { a() { function m() {} } }"), "");
	CHECK_STR(class_of_member("class A { a = { m() {} } }"), "");
	CHECK_STR(class_of_member("class A {} x = { m() {} }"), "");
	CHECK_STR(class_of_member("f(class { m() {} })"), "");
	CHECK_STR(class_of_member("x = { class: a, b: { m() {} } }"), "");
	CHECK_STR(class_of_member("x = a.class\nb\n{ function m() {} }"), "");
}

TEST(brackets_in_text_are_not_counted)
{
	CHECK_STR(class_of_member("class A { a = '}\\'' + \"{\"; /* } */ // }\n m() {} }"), "A");
	CHECK_STR(class_of_member("class A { a = `} ${ { b: `${1}{` } } \\${`; m() {} }"), "A");
	CHECK_STR(class_of_member("class A { a() { return /[/}]\\/{/ } m() {} }"), "A");
	CHECK_STR(class_of_member("class A { a() { b++ / (c.in / 2) } m() {} }"), "A");
}

TEST(source_that_is_misread_has_no_classes)
{
	CHECK_STR(class_of_member("class A { a() { if (b) /}/.test(c) } m() {} }"), "");
}

/* Offsets 4 and 10, at positions 5 and 3 of the source. */
TEST(both_encodings_of_positions_give_the_same_rows)
{
	static const uint8_t until_13[] = { 5 << 1, 24, 6 << 1 | 1, 7 };
	static const uint8_t from_14[] = { 5 << 2 | 3, 24, 6 << 2, 7 };

	for (int i = 0; i < 2; i++) {
		v8_positions rows auto_vec = { 0 };

		REQUIRE(v8_positions_decode(i ? v8_version_find(14, 1) : v8_version_find(13, 6),
					    cursor_over(i ? from_14 : until_13, 4), &rows));
		REQUIRE_EQ(rows.len, 2);
		CHECK(!v8_positions_find(&rows, 3));
		CHECK_EQ(v8_positions_find(&rows, 4)->value, 5);
		CHECK_EQ(v8_positions_find(&rows, 9)->value, 5);
		CHECK_EQ(v8_positions_find(&rows, 10)->value, 3);
	}
}

static int count_read(void *ctx, const struct process *process UNUSED, uint64_t runtime_addr UNUSED,
		      void *data UNUSED, size_t size)
{
	*(uint64_t *)ctx += size;
	return 0;
}

TEST(reads_of_one_process_stop_at_its_budget_and_resume_with_time)
{
	uint64_t read_bytes = 0;
	const struct memory_reader reader = { count_read, &read_bytes };
	struct read_budget budget = { 0 };
	const struct v8_heap heap = { &(struct process){ .memory = &reader }, NULL, &budget };

	read_budget_refill(&budget, 1000 * NS_PER_MS);
	for (int i = 0; i < 1000; i++)
		v8_read_memory(&heap, 0, NULL, MIB);
	CHECK_EQ(read_bytes, READ_BUDGET_BYTES - MIB);
	read_budget_refill(&budget, 900 * NS_PER_MS);
	CHECK(!v8_read_memory(&heap, 0, NULL, 8));
	read_budget_refill(&budget, 1010 * NS_PER_MS);
	CHECK(v8_read_memory(&heap, 0, NULL, MIB));
	CHECK(!v8_read_memory(&heap, 0, NULL, MIB));
}

#define HEAP_START 0x10000000
#define HEAP_WORDS 12
#define OBJECT_AT(word) (HEAP_START + 8 * (word) + 1)

static int read_words(void *words, const struct process *process UNUSED, uint64_t runtime_addr,
		      void *data, size_t size)
{
	if (runtime_addr < HEAP_START || runtime_addr + size > HEAP_START + 8 * HEAP_WORDS)
		return -EFAULT;
	memcpy(data, (char *)words + (runtime_addr - HEAP_START), size);
	return 0;
}

TEST(bytes_that_only_look_like_a_string_are_not_read)
{
	const uint64_t one_byte_string = UINT64_C(8) << 32, length_of_3 = UINT64_C(3) << 32;
	uint64_t words[HEAP_WORDS] = {
		[0] = OBJECT_AT(0),		     /* the map of maps */
		[2] = OBJECT_AT(0), one_byte_string, /* a string's map */
		[4] = OBJECT_AT(2), length_of_3,     /* a string */
		[8] = OBJECT_AT(4), length_of_3, /* a field that points to it, and what follows */
	};
	const struct memory_reader reader = { read_words, words };
	const struct v8_build build = { .constants[V8_INSTANCE_TYPE_OFFSET] = 12 };
	struct read_budget budget = { 0 };
	const struct v8_heap heap = { &(struct process){ .memory = &reader }, &build, &budget };

	read_budget_refill(&budget, 1000 * NS_PER_MS);
	CHECK_EQ(v8_string_length(&heap, OBJECT_AT(4)), 3);
	CHECK_EQ(v8_string_length(&heap, OBJECT_AT(8)), -1);
}
