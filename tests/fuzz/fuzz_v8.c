/* V8's objects in a process's memory, a frame's note, its builtins, its file, and a script's
 * source. */
#include "fuzz.h"
#include "runtime/v8/naming.h"

/* fuzz_v8.py has the same numbers. The input's first bytes are the note and the frame's address. */
#define MEMORY_ADDR 0x100000
#define MEMORY_BYTES 0x10000
#define BLOCK_ADDR (MEMORY_ADDR + 0x800)
#define BLOCK_BYTES 0x100
#define NAMES_ADDR (MEMORY_ADDR + 0x8000)

static const int32_t constants[V8_CONSTANT_COUNT] = {
	[V8_INSTANCE_TYPE_OFFSET] = 12, [V8_TYPE_ODDBALL] = 131,
	[V8_TYPE_SHARED] = 132,		[V8_TYPE_SCOPE_INFO] = 133,
	[V8_TYPE_SCRIPT] = 134,		[V8_TYPE_CODE] = 135,
	[V8_TYPE_BYTECODE] = 136,	[V8_TYPE_INTERPRETER_DATA] = 137,
	[V8_TYPE_DEBUG_INFO] = 138,	[V8_TYPE_BYTE_ARRAY] = 139,
	[V8_TYPE_STREAM] = 140,		[V8_BYTECODE_HEADER_BYTES] = 64,
	[V8_KIND_INTERPRETED] = 9,	[V8_KIND_BASELINE] = 10,
	[V8_CODE_HEADER_BYTES] = 128,	[V8_STREAM_HEADER_BYTES] = 32,
	[V8_MARKER_REGEXP] = 31,	[V8_MARKER_WASM_FIRST] = 4,
};

static unsigned char memory[MEMORY_BYTES];

static int read_memory(void *ctx UNUSED, const struct process *process UNUSED,
		       uint64_t runtime_addr, void *data, size_t size)
{
	struct cursor at =
		cursor_at(cursor_over(memory, sizeof(memory)), runtime_addr - MEMORY_ADDR);

	cursor_read(&at, data, size);
	return at.failed ? -EFAULT : 0;
}

static const struct memory_reader reader = { read_memory, NULL };

static struct v8_build build_of(const struct v8_version *version)
{
	struct v8_build build = { .version = version,
				  .builtin_names_vaddr = NAMES_ADDR,
				  .bss_vaddr = MEMORY_ADDR + MEMORY_BYTES - 64,
				  .bss_bytes = 64,
				  .text_vaddr = MEMORY_ADDR,
				  .text_bytes = MEMORY_BYTES };

	memcpy(build.constants, constants, sizeof(constants));
	for (size_t i = 0; i < sizeof(build.bytecode_bytes); i++)
		build.bytecode_bytes[i / 256][i % 256] = i % 4;
	return build;
}

/* One of each role, in a copy of the block. */
static void add_builtins(struct v8_process *v8)
{
	v8->builtins.block_bytes = BLOCK_BYTES;
	v8->builtins_copy = BLOCK_ADDR;
	buf_puts(&v8->builtins.names, "builtin");
	for (uint8_t role = 0; role <= (uint8_t)V8_BUILTIN_HANDLER; role++)
		FUZZ_CHECK(!vec_push(&v8->builtins.by_start,
				     (struct v8_builtin){ 64U * role, 60, 0, role, role }));
}

/* The second time, it finds what the first has cached. */
static void check_naming(const struct v8_version *version, struct process *process)
{
	struct v8_process v8 = { .build = build_of(version),
				 .layout.function_shared = version->function_shared };
	struct runtime_instance instance = { .shared = v8_runtime.open(), .data = &v8 };
	static const struct sample_record record;
	const struct runtime_sample sample = { &instance, process, &record, NULL };
	struct cursor head = cursor_over(memory, sizeof(memory));
	struct unwind_frame frame = { 0 };
	struct frame_list list = { 0 };
	struct frame_note note;

	cursor_read(&head, &note, sizeof(struct v8_note));
	frame.runtime_addr = MEMORY_ADDR + cursor_u16(&head);
	frame.mapping = address_space_find(&process->mappings, frame.runtime_addr);
	FUZZ_CHECK(instance.shared);
	add_builtins(&v8);
	for (int i = 0; i < 2; i++)
		v8_runtime.name_frame(&sample, &frame, &note, &list);
	vec_for_each(named, &list.frames)
		FUZZ_CHECK(named->is_folded || MAX(named->function, named->file) < list.text.len);
	frame_list_free(&list);
	v8_runtime.detach(&instance);
	v8_runtime.close(instance.shared);
}

static void check_builtins(const struct process *process)
{
	const struct v8_build build = build_of(v8_version_find(13, 6));
	struct v8_builtins builtins = { 0 };

	if (v8_builtins_read(&(struct v8_heap){ process, &build, &(struct read_budget){ 0 } }, 0,
			     &builtins)) {
		vec_for_each(builtin, &builtins.by_start)
			FUZZ_CHECK(builtin->name < builtins.names.len &&
				   builtin->start < builtins.block_bytes);
	}
	v8_builtins_free(&builtins);
}

static void check_memory(const uint8_t *data, size_t size)
{
	static const uint64_t edges[] = { MEMORY_ADDR, BLOCK_ADDR, BLOCK_ADDR + BLOCK_BYTES,
					  MEMORY_ADDR + MEMORY_BYTES };
	struct process process = { .memory = &reader };

	memset(memory, 0, sizeof(memory));
	memcpy(memory, data, MIN(size, sizeof(memory)));
	for (size_t i = 1; i < ARRAY_SIZE(edges); i++)
		FUZZ_CHECK(!address_space_map(
			&process.mappings,
			&(struct mapping){ .start = edges[i - 1], .end = edges[i] }));
	for (int number = 100; number < 200; number++) {
		if (v8_version_find(number / 10, number % 10))
			check_naming(v8_version_find(number / 10, number % 10), &process);
	}
	check_builtins(&process);
	process_unmap_all(&process);
}

static void check_file(const uint8_t *data, size_t size)
{
	struct elf_file *file with_cleanup(elf_file_closep) = fuzz_elf(data, size);
	struct v8_process v8 = { 0 };
	struct runtime_file found = { .data = &v8 };

	if (file && v8_runtime.recognise(file, "node", &found))
		FUZZ_CHECK(found.unsupported || v8.build.version);
}

static void check_source(const uint8_t *data, size_t size)
{
	class_spans spans auto_vec = { 0 };

	classes_find(cursor_over(data, size), &spans);
	vec_for_each(span, &spans)
		FUZZ_CHECK(span->name + span->name_length <= size &&
			   (span == spans.items || span[-1].start <= span->start));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static fuzz_parser_fn *const parsers[] = { check_memory, check_file, check_source };

	fuzz_one_of(parsers, ARRAY_SIZE(parsers), data, size);
	return 0;
}
