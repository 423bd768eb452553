/* Walks of stacks that are built by hand, for what real programs seldom show. */
#include "steering/steering.h"
#include "unit.h"
#include "unwind/image.h"
#include "unwind/rules/rule_cache.h"
#include "unwind/unwinder.h"
#include "wire/walk_tables.h"

#ifdef ARCH_X86_64

#define BASE 0x400000
#define GENERATED 0x900000
#define STACK 0x7000000

/* Return addresses: each follows a call. */
#define START (BASE + 0x1105)	/* has no caller */
#define PLAIN (BASE + 0x1205)	/* has one word below its return address */
#define FRAMED (BASE + 0x1305)	/* has a frame pointer */
#define LARGE (BASE + 0x1405)	/* has a frame of 8 KB */
#define DAMAGED (BASE + 0x1505) /* restores a state that it never remembered */
#define INDEXED (BASE + 0x1605) /* has its CFA, less 8, at rsp + 8 + 8 * r9 */

struct scene {
	struct process *process;
	struct object *object;
	struct unwinder *unwinder;
	struct steering *steering; /* NULL unless a test needs it */
	struct unwind_result result;
	struct sample_record sample;
	uint64_t parts[2048];
	uint64_t words[1024];	 /* the stack, of which a walk sets the first few */
	size_t copy_bytes;	 /* of the next walk, if more than those */
	struct outer_word outer; /* sent if it has an address */
};

static struct object *save_program(const char *name)
{
	struct image image = { .machine = EM_X86_64 };

	for (uint64_t at = 0x1100; at <= 0x1600; at += 0x100)
		image_add_code(&image, at, BYTES("\xe8\0\0\0\0"));
	image_add_fde(&image, 0x1100, 32, BYTES("\x07\x10"));
	image_add_fde(&image, 0x1200, 32, BYTES("\x0e\x10"));
	image_add_fde(&image, 0x1300, 32, BYTES("\x0c\x06\x10\x86\x02"));
	image_add_fde(&image, 0x1400, 32, BYTES("\x0e\x80\x40"));
	image_add_fde(&image, 0x1500, 32, BYTES("\x0b"));
	image_add_fde(&image, 0x1600, 32, BYTES("\x0f\x0a\x77\x08\x79\0\x38\x1e\x22\x06\x23\x08"));
	return image_save(&image, name);
}

static void scene_free(struct scene *scene)
{
	steering_free(scene->steering);
	unwinder_free(scene->unwinder);
	process_free(scene->process);
	object_unref(scene->object);
}

static void scene_start(struct scene *scene, struct unwinder_options options)
{
	scene->object = save_program("program");
	scene->process = process_new(0, 1);
	scene->process->ended_ns = 1;
	REQUIRE_OK(address_space_map(&scene->process->mappings,
				     &(struct mapping){ BASE + 0x1000, BASE + 0x3000, 0x1000,
							.object = scene->object }));
	REQUIRE_OK(address_space_map(
		&scene->process->mappings,
		&(struct mapping){ .start = GENERATED, .end = GENERATED + 0x1000 }));
	REQUIRE_OK(unwinder_new(&options, &scene->unwinder));
}

static void walk_sample(struct scene *scene)
{
	struct unwind_guide guide = { 0 };

	if (scene->steering)
		steering_guide(scene->steering, scene->process, &guide);
	unwinder_walk(scene->unwinder, scene->process, &scene->sample, &guide, &scene->result);
	if (scene->steering)
		steering_learn(scene->steering, scene->process, &(struct process_runtimes){ 0 },
			       &scene->sample, &scene->result);
}

static enum cause walk_words(struct scene *scene, uint64_t ip, uint64_t fp, const uint64_t *words,
			     size_t size)
{
	struct sample_record *sample = &scene->sample;

	memcpy(scene->words, words, size);
	sample->regs.r[ARCH_REG_IP] = ip;
	sample->regs.r[ARCH_REG_FP] = fp;
	sample->regs.r[ARCH_REG_SP] = sample->stack_addr = STACK;
	sample->header.bytes = sizeof(*sample);
	if (scene->outer.addr)
		sample_add_part(sample, PART_OUTER_WORDS, &scene->outer, sizeof(scene->outer));
	sample_add_part(sample,
			sample->flags & SAMPLE_KERNEL_WALKED ? PART_WALKED_FRAMES : PART_STACK,
			scene->words, MAX(size, scene->copy_bytes));
	walk_sample(scene);
	scene->copy_bytes = 0;
	return scene->result.cause;
}

#define WALK(scene, ip, fp, ...)                                                                   \
	walk_words(scene, ip, fp, (uint64_t[]){ __VA_ARGS__ }, sizeof((uint64_t[]){ __VA_ARGS__ }))

#define SCENE(name, ...)                                                                           \
	struct scene name with_cleanup(scene_free) = { 0 };                                        \
	scene_start(&name, (struct unwinder_options){ __VA_ARGS__ })

TEST(one_stack_mixes_tables_and_frame_pointers)
{
	static const uint64_t want[][2] = {
		{ PLAIN, 0 }, { GENERATED + 7, 16 }, { FRAMED - 1, 40 }, { START - 1, 64 }
	};
	SCENE(scene, 0);

	CHECK_EQ(WALK(&scene, PLAIN, STACK + 24, 0, GENERATED + 8, 0, STACK + 48, FRAMED, 0, 0,
		      START),
		 CAUSE_NONE);
	REQUIRE_EQ(scene.result.count, ARRAY_SIZE(want));
	for (size_t i = 0; i < ARRAY_SIZE(want); i++) {
		CHECK_EQ(scene.result.frames[i].runtime_addr, want[i][0]);
		CHECK_EQ(scene.result.frames[i].sp, STACK + want[i][1]);
	}
}

TEST(frame_is_found_past_an_array_whose_length_is_in_a_register)
{
	SCENE(scene, 0);

	scene.sample.regs.r[9] = 2;
	CHECK_EQ(WALK(&scene, INDEXED, 0, 0, 0, 0, STACK + 40, 0, START), CAUSE_NONE);
	/* The callee's table says that it has left that register alone. */
	CHECK_EQ(WALK(&scene, PLAIN, 0, 0, INDEXED, 0, 0, 0, STACK + 48, START), CAUSE_NONE);
	/* A frame pointer says no such thing. */
	CHECK_EQ(WALK(&scene, GENERATED, STACK, 0, INDEXED, 0, 0, 0, STACK + 48, START),
		 CAUSE_BAD_UNWIND_INFO);
}

#define CHECK_CUT(scene, walk, cause, frames)                                                      \
	(CHECK_EQ(walk, cause), CHECK_EQ((scene).result.count, frames))

TEST(corrupt_stack_is_cut_with_no_frame_invented)
{
	SCENE(scene, 0);

	CHECK_CUT(scene, WALK(&scene, PLAIN, 0, 0, PLAIN, 0, 0x1234), CAUSE_BAD_STACK, 2);
	CHECK_CUT(scene, WALK(&scene, PLAIN, 0, 0, 0), CAUSE_BAD_STACK, 1);
	CHECK_CUT(scene, WALK(&scene, FRAMED, STACK, STACK, FRAMED), CAUSE_BAD_STACK, 2);
	CHECK_CUT(scene, WALK(&scene, GENERATED, STACK, STACK, GENERATED + 8),
		  CAUSE_NO_FRAME_POINTER, 2);
	/* The address of code, but not one that follows a call. */
	CHECK_CUT(scene, WALK(&scene, GENERATED, STACK, 0, PLAIN + 4), CAUSE_NO_FRAME_POINTER, 1);
	CHECK_CUT(scene, WALK(&scene, GENERATED, 0, 0), CAUSE_NO_FRAME_POINTER, 1);
	CHECK_CUT(scene, WALK(&scene, 0x1234, 0, 0), CAUSE_UNKNOWN_CODE, 1);
}

TEST(damaged_table_cuts_only_the_stacks_that_need_it)
{
	SCENE(scene, 0);

	CHECK_CUT(scene, WALK(&scene, PLAIN, 0, 0, DAMAGED, START), CAUSE_BAD_UNWIND_INFO, 2);
	CHECK_CUT(scene, WALK(&scene, PLAIN, 0, 0, START), CAUSE_NONE, 2);
}

TEST(missing_part_of_the_copy_names_its_cause)
{
	SCENE(scene, 0);

	scene.sample.flags = SAMPLE_COPY_CUT;
	CHECK_CUT(scene, WALK(&scene, LARGE, 0, 0), CAUSE_STACK_TOO_LARGE, 1);
	scene.words[1023] = START;
	scene.copy_bytes = 8192;
	scene.sample.absent_pieces = 1;
	CHECK_CUT(scene, WALK(&scene, LARGE, 0, 0), CAUSE_NONE, 2);
	scene.copy_bytes = 8192;
	scene.sample.absent_pieces = 2;
	CHECK_CUT(scene, WALK(&scene, LARGE, 0, 0), CAUSE_STACK_UNREADABLE, 1);
}

TEST(outer_word_finishes_a_cut_copy_only_if_it_is_the_one_needed)
{
	SCENE(scene, 0);

	scene.sample.flags = SAMPLE_COPY_CUT;
	scene.outer = (struct outer_word){ STACK + 8184, START };
	CHECK_CUT(scene, WALK(&scene, LARGE, 0, 0), CAUSE_NONE, 2);
	scene.outer.addr -= 8;
	CHECK_CUT(scene, WALK(&scene, LARGE, 0, 0), CAUSE_STACK_TOO_LARGE, 1);
}

TEST(stray_pointer_to_the_entry_code_is_no_root)
{
	struct image image = { .machine = EM_X86_64 };
	struct file_rules *rules with_cleanup(file_rules_closep) = NULL;
	struct elf_file *file;

	image_add_fde(&image, 0x1080, 32, BYTES("\x07\x10"));
	image_add_fde(&image, 0x1100, 32, BYTES("\x07\x10"));
	file = image_open(&image);
	file->header.e_entry = 0x1080;
	REQUIRE_OK(file_rules_open(file, &rules));
	CHECK_EQ(file_rules_from_code(rules, 0x1080 - 1, true).kind, RULE_UNKNOWN);
	/* A coroutine's first function returns to the start of such code. */
	CHECK_EQ(file_rules_from_code(rules, 0x1100 - 1, true).kind, RULE_TOP);
}

TEST(file_that_was_rewritten_gives_no_rules)
{
	SCENE(scene, 0);

	CHECK(object_is_elf(scene.object));
	REQUIRE_OK(truncate(unit_path("program"), 100));
	CHECK_CUT(scene, WALK(&scene, PLAIN, 0, 0, START), CAUSE_UNWIND_FILE_GONE, 1);
}

TEST(stack_of_exactly_the_greatest_depth_is_whole)
{
	SCENE(scene, .max_depth = 2);

	CHECK_CUT(scene, WALK(&scene, PLAIN, 0, 0, START), CAUSE_NONE, 2);
	CHECK_CUT(scene, WALK(&scene, PLAIN, 0, 0, PLAIN, 0, START), CAUSE_MAX_DEPTH, 2);
}

TEST(frame_pointer_mode_ignores_the_tables)
{
	SCENE(scene, .mode = UNWIND_FP);

	CHECK_CUT(scene, WALK(&scene, DAMAGED, STACK + 8, 0, 0, START), CAUSE_NONE, 2);
	CHECK_CUT(scene, WALK(&scene, PLAIN, 0, 0, START), CAUSE_NO_FRAME_POINTER, 1);
}

TEST(walk_by_the_kernel_is_checked_and_whole_only_at_a_root)
{
	SCENE(scene, 0);

	scene.sample.flags = SAMPLE_KERNEL_WALKED;
	CHECK_CUT(scene, WALK(&scene, FRAMED, 0, FRAMED, FRAMED, START, PLAIN), CAUSE_NONE, 3);
	CHECK_CUT(scene, WALK(&scene, FRAMED, 0, FRAMED, FRAMED, PLAIN + 4, START),
		  CAUSE_UNSAFE_KERNEL, 2);
	CHECK_CUT(scene, WALK(&scene, FRAMED, 0, FRAMED, FRAMED), CAUSE_UNSAFE_KERNEL, 2);
	/* The frame pointer in PLAIN is its caller's, so the kernel has skipped that. */
	CHECK_CUT(scene, WALK(&scene, FRAMED, 0, FRAMED, PLAIN, START), CAUSE_UNSAFE_KERNEL, 2);
}

/* As BPF sends it after two frames, by the first version of the process's table. */
static enum cause walk_from_bpf(struct scene *scene)
{
	scene->sample = (struct sample_record){
		.walk_version = 1,
		.regs = { { [ARCH_REG_IP] = START, [ARCH_REG_SP] = STACK + 32 } },
	};
	scene->words[0] = PLAIN | WALKED_SP_FOLLOWS << WALKED_ADDRESS_BITS;
	scene->words[1] = STACK;
	scene->words[2] = (PLAIN - 1) | (16ULL / WALKED_DISTANCE_UNIT) << WALKED_ADDRESS_BITS;
	sample_add_part(&scene->sample, PART_WALKED_FRAMES, scene->words, 3 * sizeof(uint64_t));
	walk_sample(scene);
	return scene->result.cause;
}

TEST(frames_from_bpf_keep_their_stack_pointers_and_end_where_a_mapping_changed)
{
	struct object *other with_cleanup(object_unrefp) = save_program("other");
	/* Every write to these fails, and only userspace's side is under test. */
	const struct bpf_tables tables = { .fds = { -1, -1, -1, -1, -1 } };
	SCENE(scene, 0);

	scene.steering = steering_new(&(struct steering_options){
		.tables = &tables, .unwinder = scene.unwinder, .walks_in_bpf = true });
	scene.process->ended_ns = 0;
	scene.sample.flags = SAMPLE_COPY_CUT;
	CHECK_EQ(WALK(&scene, LARGE, 0, 0), CAUSE_STACK_TOO_LARGE);
	CHECK_CUT(scene, walk_from_bpf(&scene), CAUSE_NONE, 3);
	for (size_t i = 0; i < scene.result.count; i++)
		CHECK_EQ(scene.result.frames[i].sp, STACK + 16 * i);
	REQUIRE_OK(address_space_map(
		&scene.process->mappings,
		&(struct mapping){ BASE + 0x1000, BASE + 0x3000, 0x1000, .object = other }));
	CHECK_CUT(scene, walk_from_bpf(&scene), CAUSE_MAPPING_CHANGED, 1);
	/* The table is right by now, but this sample too was walked by the old one. */
	CHECK_CUT(scene, walk_from_bpf(&scene), CAUSE_MAPPING_CHANGED, 1);
}

TEST(without_tables_frames_from_bpf_are_trusted_and_hints_start_after_them)
{
	SCENE(scene, 0);

	CHECK_CUT(scene, walk_from_bpf(&scene), CAUSE_NONE, 3);
	REQUIRE_EQ(scene.result.hints.count, 1);
	CHECK_EQ(scene.result.hints.frames[0].runtime_addr, START - 1);
	CHECK_EQ(scene.result.hints.uses[0].file_off, START - 1 - BASE);
}

TEST(lack_of_memory_cuts_one_stack_and_no_later_one)
{
	SCENE(scene, 0);
	unsigned int cut = 0;

	object_build_id(scene.object);
	scene.sample.regs.r[9] = 2;
	FOR_EACH_ALLOC_FAILURE {
		unwinder_free(take_ptr(scene.unwinder));
		if (unwinder_new(&(struct unwinder_options){ 0 }, &scene.unwinder))
			continue;
		WALK(&scene, PLAIN, 0, 0, INDEXED, 0, 0, 0, STACK + 48, START);
		/* A plain rule gets a second try, unlike the program of INDEXED. */
		if (unit_alloc_failed() && scene.result.cause == CAUSE_UNWIND_OUT_OF_MEMORY) {
			cut++;
			WALK(&scene, PLAIN, 0, 0, INDEXED, 0, 0, 0, STACK + 48, START);
		}
		CHECK_EQ(scene.result.cause, CAUSE_NONE);
		CHECK_EQ(scene.result.count, 3);
	}
	CHECK(cut > 0);
}

TEST(rule_cache_stays_within_its_bounds)
{
	struct rule_cache cache with_cleanup(rule_cache_free);
	struct object *objects[5];

	rule_cache_init(&cache, 0);
	cache.rules.max_entries = 20;
	cache.files.max_entries = 3;
	cache.plain_files.max_bytes = KIB;
	for (size_t i = 0; i < ARRAY_SIZE(objects); i++)
		objects[i] = save_program(unit_format("program%zu", i));
	for (int i = 0; i < 500; i++) {
		const struct cached_rule *found =
			rule_cache_get(&cache, objects[unit_random_below(ARRAY_SIZE(objects))],
				       0x1400 + unit_random_below(32), false);

		REQUIRE(found && found->rule.cfa_offset == 8192);
		REQUIRE(cache.rules.len <= 20 && cache.files.len <= 3);
	}
	for (int i = 0; i < 500; i++) {
		struct object *object = objects[unit_random_below(ARRAY_SIZE(objects))];
		const uint64_t file_off = 0x1400 + unit_random_below(32);
		const struct unwind_rule *plain = rule_cache_plain(&cache, object, file_off, 8);

		REQUIRE(plain && plain->cfa_offset == 8192);
		REQUIRE(!rule_cache_plain(&cache, object, file_off, 4));
		REQUIRE(cache.plain_files.bytes <= KIB);
	}
	CHECK(cache.plain_files.evictions > 0);
	for (size_t i = 0; i < ARRAY_SIZE(objects); i++)
		object_unref(objects[i]);
}

#endif
