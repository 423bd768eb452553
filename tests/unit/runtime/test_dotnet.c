/* .NET's step and names, in a made-up runtime. The code is as its JIT compiler writes it. */
#include "base/clock.h"
#include "proc/maps.h"
#include "runtime/dotnet/metadata.h"
#include "runtime/dotnet/methods.h"
#include "runtime/made_dotnet.h"
#include "unit.h"

#ifdef ARCH_X86_64

#define STACK_ADDR 0x70000000
#define STACK_WORDS 8192
#define FP (STACK_ADDR + 0x1000)
#define RBX 3
#define R15 15
#define OWN_MEMORY_ADDR 0x400000

#define PUSH(end, reg) MADE_SLOT(end, 0, reg)
#define ALLOCATE(end, bytes) MADE_SLOT(end, 2, (bytes) / 8 - 1)

#define for_each_version(major) for (unsigned int major = 8; (major) <= 10; (major)++)

struct rig {
	struct made_clr clr;
	struct memory_reader reader;
	struct process *process;
	struct dotnet_process data;
	struct runtime_instance instance;
	uint64_t stack[STACK_WORDS]; /* each word holds its own address */
	struct sample_record record;
	struct unwind_memory memory;
	struct unwind_state state;
	struct frame_note note;
	size_t reads;
	unsigned char bytes[MADE_CLR_BYTES];
};

static int read_made(void *ctx, const struct process *process UNUSED, uint64_t addr, void *data,
		     size_t size)
{
	struct rig *rig = ctx;
	struct cursor bytes = cursor_over(rig->bytes, sizeof(rig->bytes));

	rig->reads++;
	cursor_seek(&bytes, addr - MADE_CLR_ADDR);
	cursor_read(&bytes, data, size);
	return bytes.failed ? -EFAULT : 0;
}

static void rig_free(struct rig *rig)
{
	dotnet_runtime.close(rig->instance.shared);
	process_free(rig->process);
	free(rig);
}
DEFINE_CLEANUP(struct rig *, rig_free);

#define RIG(name, ...)                                                                             \
	struct rig *name with_cleanup(rig_freep) = rig_new((struct made_clr_options){ __VA_ARGS__ })

static struct rig *rig_new(struct made_clr_options options)
{
	struct rig *rig = calloc(1, sizeof(*rig));

	REQUIRE(rig);
	made_clr_start(&rig->clr, rig->bytes, options);
	rig->reader = (struct memory_reader){ read_made, rig };
	rig->process = process_new(1, 1);
	rig->process->memory = &rig->reader;
	rig->data = (struct dotnet_process){ .version = *dotnet_version_find(options.major),
					     .globals_vaddr = MADE_CLR_ADDR };
	rig->instance =
		(struct runtime_instance){ .data = &rig->data, .shared = dotnet_runtime.open() };
	for (size_t i = 0; i < STACK_WORDS; i++)
		rig->stack[i] = STACK_ADDR + 8 * i;
	rig->memory = (struct unwind_memory){ .process = rig->process,
					      .bytes = (const unsigned char *)rig->stack,
					      .start = STACK_ADDR,
					      .size = sizeof(rig->stack),
					      .word_bytes = 8 };
	REQUIRE_EQ(dotnet_runtime.attach(&rig->instance, rig->process), CAUSE_NONE);
	return rig;
}

static enum unwind_end step(struct rig *rig, uint64_t ip, bool is_interrupted)
{
	const struct user_regs regs = {
		.r = { [ARCH_REG_IP] = ip, [ARCH_REG_SP] = STACK_ADDR, [ARCH_REG_FP] = FP }
	};

	unwind_start(&rig->state, &regs, 8, UINT64_MAX);
	rig->state.is_interrupted = is_interrupted;
	rig->note = (struct frame_note){ 0 };
	return dotnet_runtime.step(&rig->instance, &rig->state, &rig->memory, &rig->note);
}

/* From the stack pointer to the return address, at an interrupted instruction. */
static uint64_t frame_bytes(struct rig *rig, uint64_t ip)
{
	REQUIRE_EQ(step(rig, ip, true), UNWIND_GOES_ON);
	CHECK_EQ(rig->state.regs.r[ARCH_REG_SP], rig->state.regs.r[ARCH_REG_IP] + 8);
	return rig->state.regs.r[ARCH_REG_IP] - STACK_ADDR;
}

/* From the stack pointer to where the last step found a register. */
static uint64_t saved_at(struct rig *rig, uint64_t reg)
{
	return unwind_reg(&rig->state, &rig->memory, reg) - STACK_ADDR;
}

/* The last step's frame: "" if it has no name, and "-" if it is folded into its caller. */
static const char *name_under(struct rig *rig, const struct mapping *caller)
{
	const struct unwind_frame frames[] = { { 0 }, { .mapping = caller } };
	const struct runtime_sample sample = { &rig->instance, rig->process, &rig->record,
					       &(struct unwind_result){ .frames = frames,
									.count = caller ? 2 : 1 } };
	struct frame_list list with_cleanup(frame_list_free) = { 0 };
	const struct runtime_frame *frame;

	CHECK_EQ(dotnet_runtime.name_frame(&sample, frames, &rig->note, &list), CAUSE_NONE);
	frame = list.frames.items;
	if (!list.frames.len || frame->is_folded)
		return list.frames.len ? "-" : "";
	return unit_format("%s (%s)", list.text.data + frame->function,
			   list.text.data + frame->file);
}

static const char *name_at(struct rig *rig, uint64_t ip)
{
	step(rig, ip, true);
	return name_under(rig, NULL);
}

static uint64_t compile(struct rig *rig, enum made_clr_method row, struct made_clr_function body)
{
	return made_clr_compile(&rig->clr, made_clr_method(&rig->clr, row), &body, 1);
}

static const struct made_clr_function plain = { .code_bytes = 40 };

static const struct made_clr_function saving = {
	MADE_CODE("\x55"		 /* 0: push rbp */
		  "\x41\x57"		 /* 1: push r15 */
		  "\x53"		 /* 3: push rbx */
		  "\x48\x83\xec\x10"	 /* 4: sub rsp, 16 */
		  "\x48\x8d\x6c\x24\x20" /* 8: lea rbp, [rsp + 32] */
		  "\xff\xd0"		 /* 13: call rax */
		  "\x48\x83\xc4\x10"	 /* 15: add rsp, 16 */
		  "\x5b"		 /* 19: pop rbx */
		  "\x41\x5f"		 /* 20: pop r15 */
		  "\x5d"		 /* 22: pop rbp */
		  "\xc3"),		 /* 23: ret */
	MADE_SLOTS(ALLOCATE(8, 16), PUSH(4, 3), PUSH(3, 15), PUSH(1, 5))
};

TEST(each_instruction_of_a_method_finds_its_caller)
{
	static const uint64_t frames[][2] = { { 0, 0 },	  { 1, 8 },   { 3, 16 },  { 4, 24 },
					      { 8, 40 },  { 13, 40 }, { 15, 40 }, { 19, 24 },
					      { 20, 16 }, { 22, 8 },  { 23, 0 } };
	RIG(rig, .major = 10);
	const uint64_t method = made_clr_method(&rig->clr, MADE_TOTAL);
	const uint64_t starts[] = { made_clr_compile(&rig->clr, method, &saving, 1),
				    made_clr_precompile(&rig->clr, method, &saving, 1) };

	for (size_t i = 0; i < 2 * ARRAY_SIZE(frames); i++) {
		const uint64_t bytes = frames[i / 2][1];

		CHECK_EQ(frame_bytes(rig, starts[i % 2] + frames[i / 2][0]), bytes);
		CHECK_EQ(saved_at(rig, ARCH_REG_FP), bytes ? bytes - 8 : FP - STACK_ADDR);
		if (bytes >= 24) {
			CHECK_EQ(saved_at(rig, R15), bytes - 16);
			CHECK_EQ(saved_at(rig, RBX), bytes - 24);
		}
	}
}

TEST(tail_call_has_no_frame_and_a_jump_within_the_method_has)
{
	static const struct {
		char code[8];
		bool leaves;
	} jumps[] = { { "\x48\xff\xe0", true },
		      { "\x49\xff\x23", true },
		      { "\xff\x25\0\0\0\0", true },
		      { "\xe9\x40\0\0\0", true },
		      { "\xe9\xfa\xff\xff\xff", true },
		      { "\xe9\0\0\0\0", false },
		      { "\xff\xe0", false },
		      { "\x48\xff\xc0", false } };
	RIG(rig, .major = 10);

	for (size_t i = 0; i < ARRAY_SIZE(jumps); i++) {
		char code[16] = "\x50"; /* push rax */

		memcpy(code + 1, jumps[i].code, sizeof(jumps[i].code));
		CHECK_EQ(frame_bytes(rig, compile(rig, MADE_ADD,
						  (struct made_clr_function){
							  code, sizeof(code),
							  MADE_SLOTS(ALLOCATE(1, 8)) }) +
						  1),
			 jumps[i].leaves ? 0 : 8);
	}
}

TEST(frame_that_grows_is_found_by_its_frame_pointer)
{
	RIG(rig, .major = 10);
	const uint64_t small = compile(
		rig, MADE_ADD,
		(struct made_clr_function){
			NULL, 40, MADE_SLOTS(MADE_SLOT(10, 3, 0), ALLOCATE(5, 32), PUSH(1, 5)),
			.frame_reg_and_offset = 0x25 });
	const uint64_t large = compile(
		rig, MADE_ADD,
		(struct made_clr_function){ NULL, 40,
					    MADE_SLOTS(MADE_SLOT(16, 11, 0), 1024 / 16, 0,
						       MADE_SLOT(8, 1, 0), 1024 / 8, PUSH(1, 5)),
					    .frame_reg_and_offset = 0xf5 });

	CHECK_EQ(frame_bytes(rig, small + 5), 40);
	CHECK_EQ(frame_bytes(rig, small + 20), FP + 8 - STACK_ADDR);
	CHECK_EQ(frame_bytes(rig, large + 8), 1032);
	CHECK_EQ(frame_bytes(rig, large + 20), FP + 8 - STACK_ADDR);
}

TEST(method_that_replaced_a_running_one_leaves_both_frames)
{
	RIG(rig, .major = 10);
	const uint64_t start =
		compile(rig, MADE_ADD,
			(struct made_clr_function){ NULL, 40,
						    MADE_SLOTS(MADE_SLOT(17, 4, 3), 40008 / 8,
							       ALLOCATE(9, 16), MADE_SLOT(0, 1, 1),
							       40000, 0, PUSH(0, 5)) });

	CHECK_EQ(frame_bytes(rig, start), 40008);
	CHECK_EQ(frame_bytes(rig, start + 20), 40024);
	CHECK_EQ(saved_at(rig, ARCH_REG_FP), 40016);
	CHECK_EQ(saved_at(rig, RBX), 40008);
}

TEST(fault_at_a_method_s_first_instruction_is_in_that_method)
{
	RIG(rig, .major = 10);

	compile(rig, MADE_ADD, saving);
	CHECK_EQ(step(rig, compile(rig, MADE_TOTAL, saving), false), UNWIND_GOES_ON);
	CHECK_EQ(rig->state.regs.r[ARCH_REG_IP], STACK_ADDR);
	CHECK_STR(name_under(rig, NULL), "Shop.Cart.Total (Shop.dll)");
}

TEST(every_byte_of_small_and_large_methods_has_its_name)
{
	static const size_t sizes[] = { 1, 30, 300, 2, 70, 9000, 5, 600, 40, 41 };

	for_each_version(major)
	{
		RIG(rig, .major = major);
		uint64_t starts[ARRAY_SIZE(sizes)];

		for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
			starts[i] = compile(rig, i % 2 ? MADE_MAIN : MADE_PRICE,
					    (struct made_clr_function){ .code_bytes = sizes[i] });
		for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
			for (size_t off = 0; off<sizes[i]; off += off> 600 ? 61 : 1)
				CHECK_STR(name_at(rig, starts[i] + off),
					  i % 2 ? "Program.Main (Shop.dll)"
						: "Shop.Cart.Line.Price (Shop.dll)");
		}
	}
}

TEST(each_form_of_module_is_read)
{
	for_each_version(major)
	{
		for (unsigned int form = 0; form < 6; form++) {
			RIG(rig, .major = major, .is_wide = form % 2, .is_flat = form / 2 == 1,
			    .is_emitted = form / 2 == 2);

			CHECK_STR(name_at(rig, compile(rig, MADE_PRICE, plain)),
				  form / 2 == 2 ? "Shop.Cart.Line.Price (Shop)"
						: "Shop.Cart.Line.Price (Shop.dll)");
		}
	}
}

TEST(precompiled_methods_are_named_despite_collisions)
{
	for_each_version(major)
	{
		RIG(rig, .major = major);

		for (int i = 0; i < 10; i++) {
			const uint64_t method =
				made_clr_method(&rig->clr, i % 2 ? MADE_ADD : MADE_MAIN);

			CHECK_STR(
				name_at(rig, made_clr_precompile(&rig->clr, method, &plain, 1) + 9),
				i % 2 ? "Shop.Cart.Add (Shop.dll)" : "Program.Main (Shop.dll)");
		}
	}
}

TEST(funclet_is_a_frame_only_where_the_runtime_called_it)
{
	const struct made_clr_function parts[] = { saving, plain, plain };
	struct mapping managed = { 0 }, native = { 0 };
	RIG(rig, .major = 10);
	const uint64_t method = made_clr_method(&rig->clr, MADE_TOTAL);
	const uint64_t starts[] = { made_clr_compile(&rig->clr, method, parts, 3),
				    made_clr_precompile(&rig->clr, method, parts, 3) };

	REQUIRE_OK(object_open_path("/usr/bin/true", &native.object));
	for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
		CHECK_EQ(frame_bytes(rig, starts[i] + saving.code_bytes + 50), 0);
		CHECK_STR(name_under(rig, &managed), "-");
		CHECK_STR(name_under(rig, &native), "Shop.Cart.Total (Shop.dll)");
		step(rig, starts[i] + 15, false);
		CHECK_STR(name_under(rig, &managed), "Shop.Cart.Total (Shop.dll)");
	}
	object_unref(native.object);
}

TEST(stub_is_left_past_the_words_that_it_pushed)
{
	RIG(rig, .major = 10);
	const uint64_t stub = made_clr_stub(&rig->clr, &plain);
	const uint64_t caller = compile(rig, MADE_TOTAL, saving) + 15;

	CHECK_EQ(step(rig, stub, true), UNWIND_BAD_FRAME);
	rig->stack[1] = caller - 2; /* code, but after no call */
	rig->stack[2] = caller;
	CHECK_EQ(step(rig, stub + 1, true), UNWIND_GOES_ON);
	CHECK_EQ(rig->state.regs.r[ARCH_REG_IP], caller);
	CHECK_EQ(rig->state.regs.r[ARCH_REG_SP], STACK_ADDR + 24);
	CHECK_STR(name_under(rig, NULL), "call_stub (stub)");
	CHECK_EQ(step(rig, stub + 1, false), UNWIND_BAD_RULE);
	CHECK_STR(name_under(rig, NULL), "");
}

TEST(return_address_that_the_runtime_has_replaced_ends_the_stack)
{
	RIG(rig, .major = 10);
	const uint64_t stub = made_clr_stub(&rig->clr, &plain);
	const uint64_t method = compile(rig, MADE_ADD, plain);
	const uint64_t own = compile(rig, MADE_TOTAL, saving);

	rig->data.layout.start = own;
	rig->data.layout.end = own + saving.code_bytes;
	rig->stack[0] = rig->stack[1] = own + 15;
	CHECK_EQ(step(rig, method, true), UNWIND_GOES_ON);
	rig->stack[0] = own;
	CHECK_EQ(step(rig, stub, true), UNWIND_BAD_FRAME);
	CHECK_EQ(step(rig, method, true), UNWIND_BAD_FRAME);
	CHECK_STR(name_under(rig, NULL), "Shop.Cart.Add (Shop.dll)");
}

TEST(unlisted_code_is_the_runtime_s_only_in_its_own_memory)
{
	struct mapping own = { .start = OWN_MEMORY_ADDR, .end = OWN_MEMORY_ADDR + 0x2000 };
	RIG(rig, .major = 10);

	rig->stack[0] = compile(rig, MADE_TOTAL, saving) + 15;
	CHECK_EQ(step(rig, OWN_MEMORY_ADDR, true), UNWIND_NO_RULE);
	REQUIRE_OK(object_new(-ENOEXEC, DOTNET_MEMORY_PATH, NULL, &own.object));
	REQUIRE_OK(address_space_map(&rig->process->mappings, &own));
	CHECK(mapping_is_jit(&own));
	CHECK_STR(name_at(rig, OWN_MEMORY_ADDR + 0x10), "write_barrier (stub)");
	CHECK_STR(name_at(rig, OWN_MEMORY_ADDR + 0x1000), "call_stub (stub)");
	object_unref(own.object);
}

TEST(code_appended_to_an_elf_file_is_not_its_own)
{
	struct object *object with_cleanup(object_unrefp) = NULL;

	REQUIRE_OK(object_open_path("/usr/bin/true", &object));
	CHECK(!mapping_is_jit(&(struct mapping){ .file_off = 0x2000, .object = object }));
	CHECK(mapping_is_jit(&(struct mapping){ .file_off = MIB, .object = object }));
}

TEST(freed_method_lends_no_name_to_an_earlier_sample)
{
	for_each_version(major)
	{
		RIG(rig, .major = major, .is_collectible = true);
		const uint64_t method = made_clr_dynamic_method(&rig->clr, "first");
		const uint64_t name_addr = rig->clr.data_end - 8;
		const uint64_t start = made_clr_compile(&rig->clr, method, &plain, 1);

		/* A late step counts only if the method was also seen before the sample. */
		CHECK_STR(name_at(rig, start), "");
		CHECK_STR(name_at(rig, start), "");
		rig->record.header.time_ns = monotonic_ns();
		CHECK_STR(name_at(rig, start), "first (dynamic)");
		made_clr_put(&rig->clr, name_addr, 'x', 2);
		CHECK_STR(name_under(rig, NULL), "");
		/* For a while only a step at the time of the sample counts. */
		CHECK_STR(name_at(rig, start), "");
		rig->note.words[DOTNET_NOTE_KIND] &= ~((uint64_t)DOTNET_FRAME_READ_LATE << 8);
		CHECK_STR(name_under(rig, NULL), "x (dynamic)");
		rig->record.header.time_ns = monotonic_ns() + 60 * NS_PER_SEC;
		CHECK_STR(name_at(rig, start), "x (dynamic)");
		/* A method that was unreadable at the step may have been another. */
		rig->note.words[DOTNET_NOTE_KIND] &= UINT32_MAX;
		CHECK_STR(name_under(rig, NULL), "");
		/* Two late steps that differ show reuse too. */
		rig->record.header.time_ns += 60 * NS_PER_SEC;
		made_clr_put(&rig->clr, name_addr, 'y', 2);
		CHECK_STR(name_at(rig, start), "");
		CHECK_STR(name_at(rig, start), "");
	}
}

TEST(collectible_code_is_looked_up_each_time_and_other_code_once)
{
	for (int is_collectible = 0; is_collectible <= 1; is_collectible++) {
		RIG(rig, .major = 10, .is_collectible = is_collectible);
		const uint64_t method = made_clr_method(&rig->clr, MADE_TOTAL);
		const uint64_t start = made_clr_compile(&rig->clr, method, &plain, 1);

		CHECK_STR(name_at(rig, start), "Shop.Cart.Total (Shop.dll)");
		made_clr_put(&rig->clr, method, MADE_ADD, 2);
		rig->reads = 0;
		CHECK_STR(name_at(rig, start), is_collectible ? "Shop.Cart.Add (Shop.dll)"
							      : "Shop.Cart.Total (Shop.dll)");
		CHECK_EQ(rig->reads > 0, is_collectible);
	}
}

TEST(caches_forget_their_oldest_entries)
{
	RIG(rig, .major = 10);
	const uint64_t start = compile(rig, MADE_TOTAL, plain);
	const uint64_t last = MAX(DOTNET_FRAMES_MAX, DOTNET_NAMES_BYTES_MAX / 100) + 2;
	size_t first_reads;

	rig->reads = 0;
	name_at(rig, start);
	first_reads = rig->reads;
	for (rig->process->serial = 2; rig->process->serial < last; rig->process->serial++)
		name_at(rig, start);
	rig->process->serial = 1;
	rig->reads = 0;
	CHECK_STR(name_at(rig, start), "Shop.Cart.Total (Shop.dll)");
	CHECK_EQ(rig->reads, first_reads);
}

TEST(runtime_s_own_methods_are_stubs_and_long_names_are_cut)
{
	char name[2 * DOTNET_STRING_BYTES_MAX] = { 0 };
	RIG(rig, .major = 10);
	uint64_t method = made_clr_dynamic_method(&rig->clr, "IL_STUB_PInvoke");

	CHECK_STR(name_at(rig, made_clr_compile(&rig->clr, method, &plain, 1)),
		  "IL_STUB_PInvoke (stub)");
	method = made_clr_dynamic_method(&rig->clr, memset(name, 'n', sizeof(name) - 1));
	CHECK_STR(name_at(rig, made_clr_compile(&rig->clr, method, &plain, 1)),
		  unit_format("%.*s (dynamic)", DOTNET_STRING_BYTES_MAX, name));
}

TEST(method_that_its_type_does_not_have_gets_no_name_and_keeps_its_caller)
{
	RIG(rig, .major = 10);
	const uint64_t method = made_clr_method(&rig->clr, MADE_TOTAL);

	made_clr_put(&rig->clr, method, MADE_MAIN, 2);
	CHECK_EQ(frame_bytes(rig, made_clr_compile(&rig->clr, method, &saving, 1) + 13), 40);
	CHECK_STR(name_under(rig, NULL), "");
}

TEST(cycles_and_unknown_codes_end_a_step)
{
	RIG(rig, .major = 10);
	const uint64_t odd =
		compile(rig, MADE_ADD,
			(struct made_clr_function){ NULL, 9, MADE_SLOTS(MADE_SLOT(0, 10, 0)) });
	uint64_t fragment;

	CHECK_EQ(step(rig, odd, true), UNWIND_BAD_RULE);
	REQUIRE_OK(process_read_memory(rig->process, rig->clr.tree_slot, &fragment, 8));
	made_clr_put(&rig->clr, fragment, fragment, 8);
	CHECK_EQ(step(rig, compile(rig, MADE_ADD, plain), true), UNWIND_BAD_RULE);
	CHECK_EQ(rig->state.regs.r[ARCH_REG_SP], STACK_ADDR);
}

static bool apply(const char *json, struct dotnet_version *version)
{
	return dotnet_apply_descriptor(json, strlen(json), version);
}

TEST(descriptor_moves_offsets_or_rules_the_runtime_out)
{
	struct dotnet_version version = *dotnet_version_find(10);

	CHECK(apply(
		"{\"types\": {\"Module\": {\"Base\": 232, \"Other\": [8, \"pointer\"]},"
		"\"RangeSection\": {\"HeapList\": 40}}, \"globals\": {\"Module\": {\"Base\": 1}}}",
		&version));
	CHECK_EQ(version.image_path[0], 232);
	CHECK(!apply("{\"types\": {\"RangeSection\": {\"HeapList\": 48}}}", &version));
	CHECK(!apply("{\"types\": ", &version));
	CHECK(!dotnet_version_find(7) && !dotnet_version_find(11));
}

TEST(runtime_that_has_not_started_is_tried_again)
{
	RIG(rig, .major = 10);

	rig->data.descriptor_vaddr = MADE_CLR_HEAP_ADDR;
	CHECK_EQ(dotnet_runtime.attach(&rig->instance, rig->process), CAUSE_DOTNET_UNSUPPORTED);
	made_clr_put(&rig->clr, MADE_CLR_ADDR, 0, 8);
	CHECK_EQ(dotnet_runtime.attach(&rig->instance, rig->process), CAUSE_INTERP_NOT_READY);
}

#endif
