#include "symbols/jit/code_batch.h"
#include "unit.h"

#define auto_table with_cleanup(code_table_free)

enum {
	SPACE = 6000,
	STEPS = 3000
};

/* The naive model: every step in order, searched from the last. */
struct step {
	uint64_t start, end;
	char name[8];
};

static const struct step *model_find(const struct step *steps, size_t count, uint64_t addr)
{
	while (count--)
		if (steps[count].start <= addr && addr < steps[count].end)
			return &steps[count];
	return NULL;
}

static void check_against_model(bool is_timed, uint64_t longest)
{
	static struct step steps[STEPS];
	struct code_table table auto_table = { 0 };

	for (size_t now = 1; now <= STEPS; now++) {
		struct step *step = &steps[now - 1];
		uint64_t size = unit_random_below(unit_random_below(100) ? 8 : longest);
		uint64_t addr = unit_random_below(SPACE), then = unit_random_below(now + 1);
		const struct step *wanted;
		struct code_match match = { 0 };

		step->start = unit_random_below(SPACE);
		step->end = step->start + size;
		snprintf(step->name, sizeof(step->name), "f%zu", now);
		REQUIRE_OK(code_table_add(&table, &(struct code_spec){ .start = step->start,
								       .size_bytes = size,
								       .time_ns = now,
								       .is_timed = is_timed,
								       .name = step->name }));
		wanted = model_find(steps, then, addr);
		/* A perf map may be written late, so its first entry for an address has no
		 * beginning. */
		for (size_t later = then + 1; !is_timed && !wanted && later <= now; later++)
			wanted = model_find(steps + later - 1, 1, addr);
		REQUIRE_EQ(code_table_find(&table, addr, then, &match), !!wanted);
		if (wanted)
			REQUIRE(!strcmp(match.name, wanted->name) && match.start == wanted->start);
	}
}

TEST(the_table_agrees_with_a_naive_model_at_any_time)
{
	check_against_model(true, 8);
	check_against_model(true, 2000);
	check_against_model(false, 8);
	check_against_model(false, 2000);
}

TEST(a_batch_gives_what_adding_one_by_one_gives)
{
	struct code_table single auto_table = { 0 }, batched auto_table = { 0 };
	struct code_batch batch with_cleanup(code_batch_free) = { 0 };
	struct code_spec spec = { .time_ns = 1 };

	for (size_t turn = 1; turn <= STEPS; turn++) {
		spec.start = unit_random_below(SPACE);
		spec.size_bytes = unit_random_below(unit_random_below(100) ? 8 : 200);
		spec.name = unit_format("f%zu", turn);
		REQUIRE_OK(code_table_add(&single, &spec));
		REQUIRE_OK(code_batch_add(&batch, spec.start, spec.size_bytes, spec.name));
		if (turn % (STEPS / 3) == 0) {
			REQUIRE_OK(code_batch_flush(&batch, &batched, spec));
			spec.time_ns++;
		}
	}
	for (uint64_t addr = 0; addr < SPACE; addr++) {
		struct code_match wanted = { .name = "" }, got = { .name = "" };

		code_table_find(&single, addr, addr % 4, &wanted);
		code_table_find(&batched, addr, addr % 4, &got);
		REQUIRE(!strcmp(got.name, wanted.name) && got.start == wanted.start);
	}
}

TEST(memory_stays_flat_while_one_range_is_used_again_and_again)
{
	struct code_table table auto_table = { 0 };
	struct code_spec spec = { .size_bytes = 16, .is_timed = true, .name = "f" };
	size_t settled_bytes = 0;
	struct code_match match;

	for (spec.time_ns = 1; spec.time_ns <= 3 * CODE_TABLE_PAST_MAX; spec.time_ns++) {
		spec.start = 0x1000 + spec.time_ns % 100 * 16;
		if (code_table_add(&table, &spec))
			break;
		if (spec.time_ns == 2 * CODE_TABLE_PAST_MAX)
			settled_bytes = code_table_bytes(&table);
	}
	CHECK_EQ(code_table_bytes(&table), settled_bytes);
	CHECK_EQ(table.past.len, CODE_TABLE_PAST_MAX);
	CHECK(code_table_find(&table, 0x1000, spec.time_ns - 1000, &match));
	CHECK(!code_table_find(&table, 0x1000, 1000, &match));
}

TEST(a_full_table_refuses_more)
{
	struct code_table table auto_table = { .functions_bytes = CODE_TABLE_MAX_BYTES };
	struct code_spec spec = { .start = 16, .size_bytes = 16, .name = "f" };

	CHECK_OK(code_table_add(&table, &spec));
	spec.start = 32;
	CHECK_ERR(code_table_add(&table, &spec), -E2BIG);
}

TEST(allocation_failure_never_leaves_a_displaced_name)
{
	FOR_EACH_ALLOC_FAILURE {
		struct code_table table auto_table = { 0 };
		struct code_match match;

		for (uint64_t i = 0; i < 130; i++)
			code_table_add(&table, &(struct code_spec){ 64 * i, 64, .name = "old" });
		code_table_add(&table, &(struct code_spec){ 80, 8, 5, .name = "new" });
		if (code_table_find(&table, 80, 9, &match))
			CHECK_STR(match.name, "new");
		else
			CHECK(unit_alloc_failed());
	}
}
