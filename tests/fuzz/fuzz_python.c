/* Python's objects in a process's memory, the items that a walk of them gives, and its ELF file. */
#include "runtime/python/probe.h"
#include "runtime/python/versions.h"
#include "side_stacks.h"

/* fuzz_python.py has the same numbers. */
#define THREAD_POINTER 0x7000
#define TABLE_OFFSET 0xc00 /* of _Py_DebugOffsets */

static uint32_t tid; /* a new one each time, so that its name is read again */

static void check_version(const struct python_version *version, const uint8_t *data, size_t size)
{
	const struct unwind_frame frames[] = { { 1, MEMORY_ADDR, &own },
					       { 1, MEMORY_ADDR + 0x800, &own },
					       { 9, MEMORY_ADDR + 0x1000, NULL },
					       { 1, MEMORY_ADDR + 0x2000, &own } };
	struct python_image image = {
		.process = { .root_addr = MEMORY_ADDR,
			     .runtime_bytes = 8,
			     .layout = version->layout },
		.type_shared_keys = version->type_shared_keys,
		.evaluator.parts = { { 0, 2 } },
		.collector.parts = { { 9, 10 } },
	};
	struct sample_record record = { .tid = ++tid, .thread_pointer = THREAD_POINTER };

	check_side_stacks(
		&(struct side_case){ &image, &image.process, &record, frames, ARRAY_SIZE(frames) },
		data, size);
}

static void check_builds(const uint8_t *data, size_t size)
{
	for (unsigned int minor = PYTHON_MINOR_MIN; minor <= PYTHON_MINOR_MAX; minor++) {
		struct python_version version;

		if (python_version_find(minor, cursor_at(cursor_over(data, size), TABLE_OFFSET),
					&version))
			check_version(&version, data, size);
	}
}

static void check_file(const struct runtime_file *found)
{
	const struct python_image *image = found->data;

	FUZZ_CHECK(found->unsupported || (image->process.layout.minor >= PYTHON_MINOR_MIN &&
					  image->process.layout.minor <= PYTHON_MINOR_MAX));
}

static const struct side_fuzzer fuzzer = {
	.runtime = &python_runtime,
	.file_name = "python",
	.memory_bytes = 0x10000,
	.thread_name_bytes_max = 4 * PYTHON_TEXT_BYTES_MAX,
	.check_builds = check_builds,
	.check_file = check_file,
};
