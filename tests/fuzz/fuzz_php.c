/* PHP's structures in a process's memory, the items that a walk of them gives, and its ELF file. */
#include "runtime/php/probe.h"
#include "runtime/php/versions.h"
#include "side_stacks.h"

/* The words that lead to a thread's globals. fuzz_php.py has the same addresses. */
enum {
	BLOCK_OFFSET_ADDR = MEMORY_ADDR + 0x18,
	THREAD_POINTER = MEMORY_ADDR + 0x28,
	GLOBALS_ENTRY_ADDR = MEMORY_ADDR + 0x30,
};

static void check_build(const struct php_layout *layout, bool is_threaded, const uint8_t *data,
			size_t size)
{
	const struct mapping compiled = { .backing.inode = 1 };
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
		.process = { .globals = { is_threaded ? GLOBALS_ENTRY_ADDR
						      : MEMORY_ADDR - layout->current_frame,
					  is_threaded },
			     .thread_block.offset_addr = BLOCK_OFFSET_ADDR,
			     .is_threaded = is_threaded,
			     .frameless_addr = MEMORY_ADDR + 8,
			     .layout = *layout },
		.evaluator.parts = { { 0, 2 } },
		.invoker.parts = { { 3, 4 } },
	};
	struct sample_record record = { .tid = size % 5 == 0, .thread_pointer = THREAD_POINTER };

	check_side_stacks(
		&(struct side_case){ &image, &image.process, &record, frames, ARRAY_SIZE(frames) },
		data, size);
}

static void check_builds(const uint8_t *data, size_t size)
{
	check_build(php_layout_find(7, 4), false, data, size);
	check_build(php_layout_find(8, 5), false, data, size);
	check_build(php_layout_find(8, 5), true, data, size);
}

static void check_file(const struct runtime_file *found)
{
	const struct php_image *image = found->data;

	FUZZ_CHECK(!found->unsupported == !!image->process.layout.current_frame);
}

static const struct side_fuzzer fuzzer = {
	.runtime = &php_runtime,
	.file_name = "php",
	.memory_bytes = 0x10000,
	.check_builds = check_builds,
	.check_file = check_file,
};
