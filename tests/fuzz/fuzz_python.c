/* Python's objects in a process's memory, the items that a walk of them gives, and its ELF file. */
#include <sys/mman.h>

#include "fuzz.h"
#include "runtime/placement.h"
#include "runtime/python/probe.h"
#include "runtime/python/versions.h"

/* Low, so that mutations find pointers. fuzz_python.py has the same numbers. */
#define MEMORY_ADDR 0x10000
#define MEMORY_BYTES 0x10000
#define THREAD_POINTER 0x7000
#define TABLE_OFFSET 0xc00 /* of _Py_DebugOffsets */
#define DEPTH 16

static void *reader;
static void *memory;
static uint32_t tid; /* a new one each time, so that its name is read again */

static void check_decoding(const struct runtime_sample *sample, struct cursor part)
{
	struct unwind_result native = *sample->native;
	struct frame_list list = { 0 };
	struct side_stack_header start;

	cursor_read(&part, &start, sizeof(start));
	if (!python_runtime.name_side_stack(sample, part, (enum side_stack_end)start.end, &list) &&
	    placement_run(sample, &list, start.end != SIDE_STACK_WHOLE)) {
		struct runtime_frames named = { .frames = list.frames.items,
						.count = list.frames.len };

		placement_limit(&named, &native, DEPTH);
		FUZZ_CHECK(named.count <= DEPTH);
		list.frames.len = named.count;
		vec_for_each(frame, &list.frames) {
			FUZZ_CHECK(frame->function < list.text.len && frame->file < list.text.len);
			FUZZ_CHECK(frame == list.frames.items ||
				   frame[-1].native_index <= frame->native_index);
		}
	}
	FUZZ_CHECK(strlen(python_runtime.name_thread(sample) ?: "") <= 4 * PYTHON_TEXT_BYTES_MAX);
	frame_list_free(&list);
}

static void check_version(const struct python_version *version, const uint8_t *data, size_t size)
{
	struct object object = { .id = 1 };
	const struct mapping own = { .object = &object };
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
	const struct runtime_instance instance = {
		.runtime = &python_runtime,
		.shared = reader,
		.data = &image,
		.start = MEMORY_ADDR,
		.end = MEMORY_ADDR + MEMORY_BYTES,
		.object_id = object.id,
	};
	const struct process process = { .pid = (uint32_t)getpid(), .memory = &memory_reader_live };
	const struct runtime_sample sample = {
		&instance, &process,
		&(struct sample_record){ .tid = ++tid, .thread_pointer = THREAD_POINTER },
		&(struct unwind_result){ .frames = frames,
					 .count = ARRAY_SIZE(frames),
					 .cause = size % 2 ? CAUSE_BAD_STACK : 0 }
	};

	check_decoding(&sample, python_runtime.read_side_stack(&sample, DEPTH));
	check_decoding(&sample, cursor_over(data, MIN(size, SAMPLE_SIDE_STACK_BYTES_MAX)));
}

static void check_file(const uint8_t *data, size_t size)
{
	struct elf_file *file with_cleanup(elf_file_closep) = fuzz_elf(data, size);
	struct python_image image = { 0 };
	struct runtime_file found = { .data = &image };

	if (file && python_runtime.recognise(file, "python", &found) && !found.unsupported)
		FUZZ_CHECK(image.process.layout.minor >= PYTHON_MINOR_MIN &&
			   image.process.layout.minor <= PYTHON_MINOR_MAX);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!reader) {
		reader = python_runtime.open();
		memory = mmap((void *)MEMORY_ADDR, MEMORY_BYTES, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	}
	FUZZ_CHECK(reader && memory != MAP_FAILED);
	memset(memory, 0, MEMORY_BYTES);
	memcpy(memory, data, MIN(size, MEMORY_BYTES));
	for (unsigned int minor = PYTHON_MINOR_MIN; minor <= PYTHON_MINOR_MAX; minor++) {
		struct python_version version;

		if (python_version_find(minor, cursor_at(cursor_over(data, size), TABLE_OFFSET),
					&version))
			check_version(&version, data, size);
	}
	check_file(data, size);
	return 0;
}
