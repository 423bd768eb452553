/*
 * Unit tests, over CUnit. A test registers itself:
 *
 *	TEST(later_entry_wins)
 *	{
 *		REQUIRE_OK(table_add(&table, 1, "new"));
 *		CHECK_STR(table_find(&table, 1), "new");
 *	}
 *
 * A failed CHECK prints both values and goes on; a failed REQUIRE also ends the test. Both belong
 * on the test's own thread. Each file runs in a process of its own, from the top of the source
 * tree, and fails if it leaks.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct unit_test {
	const char *file;
	const char *name;
	void (*run)(void);
	struct unit_test *next;
};

#define TEST(name)                                                                                 \
	static void test_##name(void);                                                             \
	__attribute__((constructor)) static void register_##name(void)                             \
	{                                                                                          \
		static struct unit_test test = { __FILE__, #name, test_##name, NULL };             \
		unit_register(&test);                                                              \
	}                                                                                          \
	static void test_##name(void)

#define UNIT_AT(text) ((struct unit_site){ __FILE__, __LINE__, text })

/* Each CHECK is an expression: true if it held. The value under test comes first. */
#define CHECK(cond) unit_check(UNIT_AT(#cond), !!(cond), NULL)
#define CHECK_MSG(cond, ...) unit_check(UNIT_AT(#cond), !!(cond), __VA_ARGS__)
/* Integers of any type and sign. */
#define CHECK_EQ(got, want) UNIT_COMPARE(got, ==, want)
#define CHECK_NE(got, other) UNIT_COMPARE(got, !=, other)
#define CHECK_LT(got, limit) UNIT_COMPARE(got, <, limit)
#define CHECK_LE(got, limit) UNIT_COMPARE(got, <=, limit)
#define CHECK_GT(got, limit) UNIT_COMPARE(got, >, limit)
#define CHECK_GE(got, limit) UNIT_COMPARE(got, >=, limit)
#define CHECK_NEAR(got, want, margin) unit_check_near(UNIT_AT(#got), got, want, margin)
/* For calls that return 0 or -errno: CHECK_OK(f()), CHECK_ERR(f(), -ENOENT). */
#define CHECK_OK(call) unit_check_errno(UNIT_AT(#call), call, 0)
#define CHECK_ERR(call, want) unit_check_errno(UNIT_AT(#call), call, want)
/* Either string may be NULL. */
#define CHECK_STR(got, want) unit_check_str(UNIT_AT(#got), got, want)
#define CHECK_CONTAINS(got, part) unit_check_contains(UNIT_AT(#got), got, part)
/* For a test that goes on to follow the advice. scripts/check-advice.py looks for it. */
#define CHECK_ADVICE(got, words) CHECK_CONTAINS(got, words)
#define CHECK_MEM(got, want, size) unit_check_mem(UNIT_AT(#got), got, want, size)

#define REQUIRE(cond) ((cond) ? (void)0 : (unit_check(UNIT_AT(#cond), false, NULL), unit_abort()))
#define REQUIRE_OK(call) (CHECK_OK(call) ? (void)0 : unit_abort())
#define REQUIRE_EQ(got, want) (CHECK_EQ(got, want) ? (void)0 : unit_abort())

/*
 * Files. The directory is new for each test; it and every string returned here go away when the
 * test ends. A failure ends the test.
 */
const char *unit_tmpdir(void);
const char *unit_path(const char *name);
/* Writes NAME in the test's directory, making its parents, and returns its path. */
const char *unit_write_file(const char *name, const void *data, size_t size);
const char *unit_write_text(const char *name, const char *text);
/* The file's bytes with a NUL after them. SIZE may be NULL. */
const char *unit_read_file(const char *path, size_t *size);
__attribute__((format(printf, 1, 2))) const char *unit_format(const char *format, ...);

/* Random numbers, seeded from the test's name and $KPROF_TEST_SEED: the same on every run. */
uint64_t unit_random(void);
uint64_t unit_random_below(uint64_t limit);
void unit_random_bytes(void *data, size_t size);

/*
 * Fails the Nth allocation from now, counted from 1, once; 0 turns that off. It sees malloc(),
 * strdup(), asprintf() and their kin in kprof's code, but not inside shared libraries.
 */
void unit_fail_alloc(unsigned long nth);
/* Whether the allocation chosen last was reached. */
bool unit_alloc_failed(void);

/*
 * Runs its body with the first allocation failing, then the second, until a run has no failure:
 *
 *	FOR_EACH_ALLOC_FAILURE {
 *		int err = table_new(&table);
 *
 *		CHECK_ERR(err, unit_alloc_failed() ? -ENOMEM : 0);
 *		...
 *	}
 */
#define FOR_EACH_ALLOC_FAILURE for (unsigned long unit_nth = 1; unit_next_failure(unit_nth++);)

/* What follows serves the macros. */

struct unit_site {
	const char *file;
	unsigned int line;
	const char *text;
};

#define UNIT_COMPARE(got, op, want)                                                                \
	unit_check_int(UNIT_AT(#got " " #op " " #want), (__int128)(got), (__int128)(want),         \
		       (const bool[]){ -1 op 0, 1 op 1, 1 op 0 })

void unit_register(struct unit_test *test);
__attribute__((noreturn)) void unit_abort(void);
__attribute__((format(printf, 3, 4))) bool unit_check(struct unit_site at, bool held,
						      const char *format, ...);
bool unit_check_int(struct unit_site at, __int128 got, __int128 want, const bool holds_by_order[3]);
bool unit_check_near(struct unit_site at, double got, double want, double margin);
bool unit_check_errno(struct unit_site at, long got, long want);
bool unit_check_str(struct unit_site at, const char *got, const char *want);
bool unit_check_contains(struct unit_site at, const char *got, const char *part);
bool unit_check_mem(struct unit_site at, const void *got, const void *want, size_t size);
bool unit_next_failure(unsigned long nth);
