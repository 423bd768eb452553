/* Walks of generated code that is written by hand, on stacks that are built by hand. */
#include "unit.h"
#include "unwind/image.h"
#include "unwind/rules/rule_cache.h"
#include "unwind/unwinder.h"
#include "wire/walk_tables.h"

#ifdef ARCH_X86_64

#define BASE 0x400000
#define CODE 0x900000
#define CODE_BYTES 0x8000
#define STACK 0x7000000
#define SECOND_NS 1000000000

/* Return addresses in a file. Each follows a call. */
#define START (BASE + 0x1105)  /* has no caller */
#define FRAMED (BASE + 0x1205) /* has a frame pointer */

struct scene {
	struct process *process;
	struct object *object;
	struct unwinder *unwinder;
	struct memory_reader reader;
	unsigned char code[CODE_BYTES];
	struct unwind_result result;
	struct sample_record sample;
	uint64_t parts[64];
};

static int read_code(void *ctx, const struct process *process UNUSED, uint64_t runtime_addr,
		     void *data, size_t size)
{
	const struct scene *scene = ctx;

	if (runtime_addr < CODE || runtime_addr + size > CODE + CODE_BYTES)
		return -EFAULT;
	memcpy(data, scene->code + (runtime_addr - CODE), size);
	return 0;
}

static void scene_free(struct scene *scene)
{
	unwinder_free(scene->unwinder);
	process_free(scene->process);
	object_unref(scene->object);
}

static void scene_start(struct scene *scene, const char *code, size_t size)
{
	struct image image = { .machine = EM_X86_64 };

	image_add_code(&image, 0x1100, BYTES("\xe8\0\0\0\0"));
	image_add_code(&image, 0x1200, BYTES("\xe8\0\0\0\0"));
	image_add_fde(&image, 0x1100, 32, BYTES("\x07\x10"));
	image_add_fde(&image, 0x1200, 32, BYTES("\x0c\x06\x10\x86\x02"));
	scene->object = image_save(&image, "program");
	scene->reader = (struct memory_reader){ read_code, scene };
	scene->process = process_new(0, 1);
	scene->process->memory = &scene->reader;
	memcpy(scene->code, code, size);
	REQUIRE_OK(address_space_map(&scene->process->mappings,
				     &(struct mapping){ BASE + 0x1000, BASE + 0x3000, 0x1000,
							.object = scene->object }));
	REQUIRE_OK(address_space_map(&scene->process->mappings,
				     &(struct mapping){ .start = CODE, .end = CODE + CODE_BYTES }));
	REQUIRE_OK(unwinder_new(&(struct unwinder_options){ 0 }, &scene->unwinder));
}

#define SCENE(name, code)                                                                          \
	struct scene name with_cleanup(scene_free) = { 0 };                                        \
	scene_start(&name, BYTES(code))

/* Gives the number of frames of a whole stack, and that number negated for a cut one. */
static int walk(struct scene *scene, enum part_tag part, const uint64_t *words, size_t size)
{
	scene->sample.header.bytes = sizeof(scene->sample);
	scene->sample.header.time_ns += SECOND_NS;
	scene->sample.stack_addr = STACK;
	sample_add_part(&scene->sample, part, words, size);
	unwinder_walk(scene->unwinder, scene->process, &scene->sample, NULL, &scene->result);
	return scene->result.cause ? -(int)scene->result.count : (int)scene->result.count;
}

static void stop_at(struct scene *scene, uint64_t ip, uint64_t sp, uint64_t fp)
{
	scene->sample.regs.r[ARCH_REG_IP] = ip;
	scene->sample.regs.r[ARCH_REG_SP] = sp;
	scene->sample.regs.r[ARCH_REG_FP] = fp;
}

#define WORDS(...) (uint64_t[]){ __VA_ARGS__ }, sizeof((uint64_t[]){ __VA_ARGS__ })
#define WALK(scene, ip, fp, ...)                                                                   \
	(stop_at(scene, ip, STACK, fp), walk(scene, PART_STACK, WORDS(__VA_ARGS__)))

#define POP_RET "\x58\xc3"
#define POP_POP_POP_RET "\x58\x58\x58\xc3"
#define JUMP_RBX "\xff\xe3"

TEST(generated_code_that_is_replaced_is_read_anew)
{
	SCENE(scene, POP_RET);

	CHECK_EQ(WALK(&scene, CODE, STACK + 16, 0, FRAMED, 0, START), 3);
	memcpy(scene.code, BYTES(POP_POP_POP_RET));
	/* The first return address is left over, and would make a whole stack of two. */
	CHECK_EQ(WALK(&scene, CODE, STACK + 32, 0, START, 0, FRAMED, 0, START), 3);
}

static int walk_from_bpf(struct scene *scene)
{
	stop_at(scene, START, STACK + 16, 0);
	return walk(scene, PART_WALKED_FRAMES,
		    WORDS(CODE | WALKED_SP_FOLLOWS << WALKED_ADDRESS_BITS | WALKED_CALLER_GUESSED,
			  STACK));
}

TEST(frame_that_bpf_left_by_the_rule_of_replaced_code_is_cut)
{
	SCENE(scene, POP_RET);

	CHECK_EQ(WALK(&scene, CODE, 0, 0, START), 2);
	CHECK_EQ(walk_from_bpf(&scene), 2);
	memcpy(scene.code, BYTES(POP_POP_POP_RET));
	for (int i = 0; i < 2; i++) {
		CHECK_EQ(walk_from_bpf(&scene), -1);
		CHECK_EQ(scene.result.cause, CAUSE_MAPPING_CHANGED);
	}
}

TEST(generated_code_that_was_seen_serves_after_its_process_has_ended)
{
	SCENE(scene, POP_POP_POP_RET);

	memcpy(scene.code + 0x4000, BYTES(POP_RET));
	CHECK_EQ(WALK(&scene, CODE + 3, STACK + 8, FRAMED, 0, START), 3);
	scene.process->ended_ns = 1;
	CHECK_EQ(WALK(&scene, CODE + 2, STACK + 16, 0, FRAMED, 0, START), 3);
	CHECK_EQ(WALK(&scene, CODE + 0x4000, STACK + 16, 0, FRAMED, 0, START), -1);
}

TEST(frame_pointer_is_followed_only_if_no_return_address_is_nearer)
{
	SCENE(scene, JUMP_RBX);

	CHECK_EQ(WALK(&scene, CODE, STACK + 32, 0, 0, FRAMED, 0, 0, START), -1);
	CHECK_EQ(scene.result.cause, CAUSE_NO_FRAME_POINTER);
	scene.sample.regs.r[13] = FRAMED;
	CHECK_EQ(WALK(&scene, CODE, STACK + 32, 0, 0, 0, 0, 0, START), -1);
	scene.sample.regs.r[13] = 0;
	CHECK_EQ(WALK(&scene, CODE, STACK + 32, 0, 0, 0, 0, 0, START), 2);
	/* Now that it is proven, a word that is left over in the frame does no harm. */
	CHECK_EQ(WALK(&scene, CODE, STACK + 32, 0, 0, FRAMED, 0, 0, START), 2);
}

TEST(return_that_tells_no_frame_is_not_taken_for_an_endless_loop)
{
	/* cmovns %rax,%rsi; mov %rsi,%rsp; ret */
	SCENE(scene, "\x48\x0f\x49\xf0\x48\x89\xf4\xc3");

	CHECK_EQ(WALK(&scene, CODE, 0, START, 0, FRAMED), -1);
}

TEST(frame_may_be_no_whole_number_of_words)
{
	/* add $12,%rsp; ret */
	SCENE(scene, "\x48\x83\xc4\x0c\xc3");

	stop_at(&scene, CODE, STACK + 4, STACK + 24);
	CHECK_EQ(walk(&scene, PART_STACK, WORDS(0, 0, FRAMED, 0, START)), 3);
}

TEST(stack_pointer_may_wait_in_a_register_that_the_callee_leaves_alone)
{
	/* ret; pop %rcx; ret; call *%rax; mov %rcx,%rsp; ret */
	SCENE(scene, "\xc3\x59\xc3\xff\xd0\x48\x89\xcc\xc3");

	scene.sample.regs.r[2] = STACK + 24;
	CHECK_EQ(WALK(&scene, CODE, 0, CODE + 5, 0, 0, START), 3);
	CHECK_EQ(WALK(&scene, CODE + 1, 0, 0, CODE + 5, 0, FRAMED), -2);
}

TEST(callee_may_take_its_arguments_off_the_stack)
{
	/* call 1f; pop %rax; ret; 1: ret $16 */
	SCENE(scene, "\xe8\x02\0\0\0\x58\xc3\xc2\x10\0");

	CHECK_EQ(WALK(&scene, CODE, STACK + 32, 0, START, 0, FRAMED, 0, START), 3);
}

TEST(exchange_of_the_stack_pointer_is_followed)
{
	/* xchg %rax,%rsp; push %rax; pop %rsp; ret */
	SCENE(scene, "\x48\x94\x50\x5c\xc3");

	scene.sample.regs.r[0] = STACK + 24;
	memcpy(scene.code + 0x100, BYTES("\xff\xd0\xc3"));
	CHECK_EQ(WALK(&scene, CODE, 0, CODE + 0x102, START, 0, START), 3);
}

TEST(loop_that_pushes_is_not_read_from_its_entry)
{
	/* call 1f; ret; 1: push (%rsp); dec %esi; jnz 1b; jmp *%rbx */
	SCENE(scene, "\xe8\x01\0\0\0\xc3\xff\x34\x24\xff\xce\x75\xf9\xff\xe3");

	CHECK_EQ(WALK(&scene, CODE + 9, 0, CODE + 5, CODE + 5, CODE + 5, FRAMED), -1);
}

TEST(return_address_that_no_call_made_is_a_root_only_on_a_fiber)
{
	SCENE(scene, "\x90\x90\x90\x90\x90\x90\x90\x90\x0f\x0b");

	CHECK_EQ(WALK(&scene, FRAMED, STACK, 0, 0), -1);
	CHECK_EQ(WALK(&scene, FRAMED, STACK, 0, CODE + 8), -2);
	scene.sample.flags = SAMPLE_ON_FIBER;
	CHECK_EQ(WALK(&scene, FRAMED, STACK, 0, 0), 1);
	CHECK_EQ(WALK(&scene, FRAMED, STACK, 0, CODE + 8), 2);
	CHECK_EQ(WALK(&scene, FRAMED, STACK, 0, 0x1234), -1);
}

TEST(pages_of_generated_code_stay_within_their_bound)
{
	SCENE(scene, "");
	struct cache *pages = &unwinder_rules(scene.unwinder)->pages;

	pages->max_entries = 3;
	memset(scene.code, 0xc3, sizeof(scene.code));
	for (uint64_t at = 0; at < CODE_BYTES; at += 1000)
		CHECK_EQ(WALK(&scene, CODE + at, 0, START), 2);
	CHECK(pages->len == 3 && pages->evictions);
}

#endif
