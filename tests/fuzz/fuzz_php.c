/* PHP's structures in a process's memory, the items that a walk of them gives, and its ELF file. */
#include <sys/mman.h>

#include "fuzz.h"
#include "runtime/php/probe.h"
#include "runtime/php/versions.h"
#include "runtime/placement.h"

/* Low, so that mutations find pointers. fuzz_php.py has the same address. */
#define MEMORY_ADDR 0x10000
#define MEMORY_BYTES 0x10000
#define DEPTH 16

static void *reader;
static void *memory;

static void check_decoding(const struct runtime_sample *sample, struct cursor part)
{
	struct frame_list list = { 0 };
	struct side_stack_header start;

	cursor_read(&part, &start, sizeof(start));
	if (!php_runtime.name_side_stack(sample, part, (enum side_stack_end)start.end, &list) &&
	    placement_run(sample, &list, start.end != SIDE_STACK_WHOLE)) {
		vec_for_each(frame, &list.frames) {
			FUZZ_CHECK(frame->function < list.text.len && frame->file < list.text.len);
			FUZZ_CHECK(frame->native_index <= sample->native->count);
			FUZZ_CHECK(frame == list.frames.items ||
				   frame[-1].native_index <= frame->native_index);
		}
	}
	frame_list_free(&list);
}

static void check_layout(const struct php_layout *layout, const uint8_t *data, size_t size)
{
	struct object object = { .id = 1 };
	const struct mapping own = { .object = &object }, compiled = { .backing.inode = 1 };
	const struct unwind_frame frames[] = {
		{ 9, MEMORY_ADDR, size % 3 ? &own : &compiled },
		{ 1, MEMORY_ADDR + 0x100, &own },
		{ 3, MEMORY_ADDR + 0x200, &own },
		{ 9, MEMORY_ADDR + 0x400, NULL },
		{ 1, MEMORY_ADDR + 0x800, &own },
		{ 9, MEMORY_ADDR + 0x1000, &own },
		{ 9, MEMORY_ADDR + 0x2000, &own },
	};
	struct php_image image = {
		.process = { .globals_addr = MEMORY_ADDR - layout->current_frame,
			     .frameless_addr = MEMORY_ADDR + 8,
			     .layout = *layout },
		.evaluator.parts = { { 0, 2 } },
		.invoker.parts = { { 3, 4 } },
	};
	const struct runtime_instance instance = {
		.runtime = &php_runtime,
		.shared = reader,
		.data = &image,
		.layout = &image.process,
		.object_id = object.id,
	};
	const struct process process = { .pid = (uint32_t)getpid(), .memory = &memory_reader_live };
	const struct runtime_sample sample = {
		&instance, &process, &(struct sample_record){ .tid = size % 5 == 0 },
		&(struct unwind_result){ .frames = frames,
					 .count = ARRAY_SIZE(frames),
					 .cause = size % 2 ? CAUSE_BAD_STACK : 0 }
	};

	check_decoding(&sample, php_runtime.read_side_stack(&sample, DEPTH));
	check_decoding(&sample, cursor_over(data, MIN(size, SAMPLE_SIDE_STACK_BYTES_MAX)));
}

static void check_file(const uint8_t *data, size_t size)
{
	struct elf_file *file with_cleanup(elf_file_closep) = fuzz_elf(data, size);
	struct php_image image = { 0 };
	struct runtime_file found = { .data = &image };

	if (file && php_runtime.recognise(file, "php", &found))
		FUZZ_CHECK(!found.unsupported == !!image.process.layout.current_frame);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!reader) {
		reader = php_runtime.open();
		memory = mmap((void *)MEMORY_ADDR, MEMORY_BYTES, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	}
	FUZZ_CHECK(reader && memory != MAP_FAILED);
	memset(memory, 0, MEMORY_BYTES);
	memcpy(memory, data, MIN(size, MEMORY_BYTES));
	check_layout(php_layout_find(7, 4), data, size);
	check_layout(php_layout_find(8, 5), data, size);
	check_file(data, size);
	return 0;
}
