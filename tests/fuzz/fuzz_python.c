/* Python's objects in a process's memory, the items that a walk of them gives, and its ELF file. */
#include <sys/mman.h>

#include "fuzz.h"
#include "runtime/placement.h"
#include "runtime/python/python.h"
#include "runtime/python/versions.h"

/* Low, so that mutations find pointers. fuzz_python.py has the same numbers. */
#define MEMORY_ADDR 0x10000
#define MEMORY_BYTES 0x10000
#define THREAD_POINTER 0x7000
#define DEPTH 16

static void *reader;
static void *memory;

static void check_decoding(const struct interp_subject *subject, struct cursor part)
{
	struct unwind_result native = *subject->native;
	struct interp_draft draft = { 0 };
	struct interp_part start;

	cursor_read(&part, &start, sizeof(start));
	if (!python_language.decode(reader, subject, part, (enum interp_end)start.end, &draft) &&
	    placement_run(subject, &draft, start.end != INTERP_WHOLE)) {
		placement_limit(&draft, &native, DEPTH);
		FUZZ_CHECK(draft.frames.len <= DEPTH);
		vec_for_each(frame, &draft.frames) {
			FUZZ_CHECK(frame->function < draft.text.len &&
				   frame->file < draft.text.len);
			FUZZ_CHECK(frame == draft.frames.items ||
				   frame[-1].native_index <= frame->native_index);
		}
	}
	vec_free(&draft.frames);
	vec_free(&draft.places);
	buf_free(&draft.text);
}

static void check_version(unsigned int minor, const uint8_t *data, size_t size)
{
	struct object object = { .id = 1 };
	const struct mapping own = { .object = &object };
	const struct unwind_frame frames[] = { { 1, MEMORY_ADDR, &own },
					       { 1, MEMORY_ADDR + 0x800, &own },
					       { 9, MEMORY_ADDR + 0x1000, NULL },
					       { 1, MEMORY_ADDR + 0x2000, &own } };
	const struct interp_image image = {
		.layout = { .root_addr = MEMORY_ADDR,
			    .python = python_version_find(minor)->layout },
		.eval_end = 2,
		.start = MEMORY_ADDR,
		.end = MEMORY_ADDR + MEMORY_BYTES,
		.object_id = object.id,
	};
	const struct process process = { .pid = (uint32_t)getpid(), .memory = &memory_reader_live };
	const struct interp_subject subject = {
		&image, &process, &(struct sample_record){ .thread_pointer = THREAD_POINTER },
		&(struct unwind_result){ frames, ARRAY_SIZE(frames),
					 size % 2 ? CAUSE_BAD_STACK : 0 }
	};

	check_decoding(&subject, python_language.walk(reader, &subject, DEPTH));
	check_decoding(&subject, cursor_over(data, MIN(size, SAMPLE_INTERP_BYTES_MAX)));
}

static void check_file(const uint8_t *data, size_t size)
{
	struct elf_file *file with_cleanup(elf_file_closep) = fuzz_elf(data, size);
	struct interp_image image = { 0 };

	if (file && python_language.probe(file, "python", &image) && !image.unsupported)
		FUZZ_CHECK(python_version_find(image.layout.python.minor));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!reader) {
		reader = python_language.reader_new();
		memory = mmap((void *)MEMORY_ADDR, MEMORY_BYTES, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	}
	FUZZ_CHECK(reader && memory != MAP_FAILED);
	memset(memory, 0, MEMORY_BYTES);
	memcpy(memory, data, MIN(size, MEMORY_BYTES));
	for (unsigned int minor = 10; python_version_find(minor); minor++)
		check_version(minor, data, size);
	check_file(data, size);
	return 0;
}
