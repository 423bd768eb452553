/* Ruby's objects in a process's memory, the items that a walk of them gives, and its ELF file. */
#include "runtime/ruby/probe.h"
#include "side_stacks.h"

/* Addresses of code. */
enum {
	EXEC = 1,
	LOOP,
	OTHER
};

static uint32_t tid; /* a new one each time, so that its name is read again */

static void check_version(const struct ruby_layout *layout, const uint8_t *data, size_t size)
{
	const struct mapping generated = { 0 };
	const struct unwind_frame frames[] = {
		{ OTHER, 0x100, &generated }, { LOOP, 0x200, &own },  { EXEC, 0x300, &own },
		{ OTHER, 0x400, NULL },	      { OTHER, 0x500, &own }, { EXEC, 0x600, &own },
		{ OTHER, 0x700, &own },	      { OTHER, 0x800, &own },
	};
	const size_t count = ARRAY_SIZE(frames) - size / 2 % ARRAY_SIZE(frames);
	struct ruby_process ruby = {
		.context = { .index_addr = MEMORY_ADDR + 0x10, .entry_bytes = 16 },
		.names_addr = MEMORY_ADDR + 0x20,
		.path_id_addr = MEMORY_ADDR + 0x28,
		.interpreter = { [RUBY_EXEC] = { EXEC, EXEC + 1 },
				 [RUBY_LOOP] = { LOOP, LOOP + 1 } },
		.collector = { 8, 8, 8 },
		.layout = *layout,
	};
	struct sample_record record = { .tid = ++tid,
					.thread_pointer = MEMORY_ADDR,
					.thread_name = "block in a_long" };

	check_side_stacks(&(struct side_case){ &ruby, &ruby, &record, frames, count }, data, size);
}

static void check_builds(const uint8_t *data, size_t size)
{
	for (const struct ruby_layout *layout = ruby_layouts; layout->version; layout++)
		check_version(layout, data, size);
}

static void check_file(const struct runtime_file *found)
{
	const struct ruby_process *ruby = found->data;

	FUZZ_CHECK(found->unsupported || (ruby->layout.version && ruby->code.end));
}

static const struct side_fuzzer fuzzer = {
	.runtime = &ruby_runtime,
	.file_name = "ruby",
	.memory_bytes = 0x10000,
	.thread_name_bytes_max = SIDE_TEXT_BYTES_MAX + 6,
	.check_builds = check_builds,
	.check_file = check_file,
};
