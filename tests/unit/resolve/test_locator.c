#include "resolve/locator.h"
#include "unit.h"

#define REUSED_NS 100

/* A runtime that publishes its code only when asked to settle, and replaces it at REUSED_NS. */
struct late_namer {
	struct namer namer;
	int settled;
	bool is_freed;
};

static enum cause look_up(struct namer *namer, uint64_t address, uint64_t time_ns,
			  struct naming *naming)
{
	const struct symbol_frame frames[] = { { "_Z5innerv", "a.js", 3, 0 },
					       { "outer", NULL, 9, 0 } };

	if (!((struct late_namer *)namer)->settled)
		return CAUSE_JIT_NO_MAP;
	if (address >= 0x100)
		return CAUSE_JIT_NO_ENTRY;
	if (time_ns >= REUSED_NS)
		return naming_copy_frames(naming, &(struct symbol_frame){ .name = "later" }, 1);
	return naming_copy_frames(naming, frames, ARRAY_SIZE(frames));
}

static void tend(struct namer *namer, bool settle)
{
	((struct late_namer *)namer)->settled += settle;
}

static void note_freed(struct namer *namer)
{
	((struct late_namer *)namer)->is_freed = true;
}

static const struct namer_ops late_ops = { .lookup = look_up, .tend = tend, .free = note_freed };

static uint32_t add(struct locator *locator, struct late_namer *late, uint64_t address,
		    uint64_t time_ns)
{
	const struct code_frame frame = { &late->namer, FRAME_JIT, address, time_ns,
					  (uintptr_t)late };
	uint32_t location = 0;

	REQUIRE_OK(locator_add_code(locator, &frame, &location));
	return location;
}

/* "name file:line;..." from the innermost call on, or the cause. */
static const char *describe(const struct profile *profile, uint32_t id)
{
	const struct profile_location *location = &profile->locations.items[id - 1];
	const char *text = location->cause ? cause_info(location->cause)->name : "";
	size_t count;
	const struct profile_line *lines = profile_lines(profile, location->lines, &count);

	for (size_t i = 0; i < count; i++) {
		const struct profile_function *function =
			&profile->functions.items[lines[i].function - 1];

		text = unit_format("%s%s %s:%u;", text, profile_string(profile, function->name),
				   profile_string(profile, function->file), lines[i].line);
	}
	return text;
}

TEST(code_without_a_name_is_asked_for_again_as_of_its_sample_after_its_process_has_gone)
{
	struct profile *profile with_cleanup(profile_freep) = profile_new();
	struct late_namer one = { .namer = NAMER_INIT(&late_ops) };
	struct late_namer other = { .namer = NAMER_INIT(&late_ops) };
	uint32_t named, elsewhere, unknown;
	struct locator locator;

	locator_init(&locator, profile);
	named = add(&locator, &one, 0x10, 77);
	elsewhere = add(&locator, &other, 0x10, 77);
	unknown = add(&locator, &one, 0x200, 77);
	CHECK_NE(named, elsewhere);
	CHECK_EQ(add(&locator, &one, 0x10, 77), named);
	CHECK_STR(describe(profile, named), "jit_no_map");
	namer_unref(&one.namer);
	CHECK(!one.is_freed);

	REQUIRE_OK(locator_retry_unnamed(&locator));
	CHECK_STR(describe(profile, named), "_Z5innerv a.js:3;outer :9;");
	CHECK_STR(describe(profile, unknown), "jit_no_entry");
	CHECK(one.settled == 1 && other.settled == 1);
	locator_free(&locator);
	CHECK(one.is_freed && !other.is_freed);
}

TEST(an_address_that_was_reused_before_it_had_a_name_gets_neither_name)
{
	struct profile *profile with_cleanup(profile_freep) = profile_new();
	struct late_namer late = { .namer = NAMER_INIT(&late_ops) };
	struct locator locator with_cleanup(locator_free);
	uint32_t reused, steady;

	locator_init(&locator, profile);
	reused = add(&locator, &late, 0x10, 1);
	steady = add(&locator, &late, 0x20, REUSED_NS);
	add(&locator, &late, 0x10, REUSED_NS);
	add(&locator, &late, 0x20, REUSED_NS + 1);
	REQUIRE_OK(locator_retry_unnamed(&locator));
	CHECK_STR(describe(profile, reused), "jit_reused");
	CHECK_STR(describe(profile, steady), "later :0;");
}

TEST(equal_offsets_in_two_files_are_two_locations_and_each_file_is_kept)
{
	struct profile *profile with_cleanup(profile_freep) = profile_new();
	struct locator locator with_cleanup(locator_free);
	uint32_t ids[4];

	locator_init(&locator, profile);
	for (size_t i = 0; i < ARRAY_SIZE(ids); i++) {
		struct object *object with_cleanup(object_unrefp) = NULL;
		const char *name = i % 2 ? "b" : "a";

		REQUIRE_OK(object_open_path(i < 2 ? unit_write_text(name, "") : unit_path(name),
					    &object));
		REQUIRE_OK(locator_add_file(&locator, object, 0x40, &ids[i]));
	}
	CHECK(ids[0] != ids[1] && ids[2] == ids[0] && ids[3] == ids[1]);
	CHECK_STR(locator_object(&locator, profile->locations.items[ids[1] - 1].mapping)->path,
		  unit_path("b"));
}
