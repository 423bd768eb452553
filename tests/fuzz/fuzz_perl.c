/* Perl's structures in a process's memory, the items that a walk of them gives, and its ELF file.
 */
#include <sys/mman.h>

#include "fuzz.h"
#include "runtime/perl/probe.h"
#include "runtime/perl/versions.h"
#include "runtime/placement.h"

/* Low, so that mutations find pointers. fuzz_perl.py has the same number. */
#define MEMORY_ADDR 0x10000
#define MEMORY_BYTES 0x2000
#define NATIVE_FRAMES 8
#define DEPTH 16

static void *reader;
static void *memory;

static void check_decoding(const struct runtime_sample *sample, struct cursor part)
{
	struct frame_list list = { 0 };
	struct side_stack_header start;

	cursor_read(&part, &start, sizeof(start));
	if (!perl_runtime.name_side_stack(sample, part, (enum side_stack_end)start.end, &list) &&
	    placement_run(sample, &list, start.end != SIDE_STACK_WHOLE)) {
		vec_for_each(frame, &list.frames) {
			FUZZ_CHECK(frame->function < list.text.len && frame->file < list.text.len);
			FUZZ_CHECK(frame->native_index <= NATIVE_FRAMES);
			FUZZ_CHECK(frame == list.frames.items ||
				   frame[-1].native_index <= frame->native_index);
		}
	}
	frame_list_free(&list);
}

/* The input's last bytes say which function each native frame runs. */
static void check_build(unsigned int version, enum perl_root root, const uint8_t *data, size_t size)
{
	struct object object = { .id = 1 };
	const struct mapping own = { .object = &object };
	struct unwind_frame frames[NATIVE_FRAMES];
	struct perl_image image = { .process = { .layout = *perl_layout_find(version),
						 .root = root,
						 .variable = { MEMORY_ADDR + 8 * root, false },
						 .cop = { MEMORY_ADDR + 24, true } } };
	const struct runtime_instance instance = {
		.runtime = &perl_runtime, .shared = reader, .data = &image, .object_id = object.id
	};
	const struct process process = { .pid = (uint32_t)getpid(), .memory = &memory_reader_live };
	const struct runtime_sample sample = {
		&instance, &process,
		&(struct sample_record){ .tid = size % 4 == 3, .thread_pointer = MEMORY_ADDR },
		&(struct unwind_result){ .frames = frames,
					 .count = NATIVE_FRAMES,
					 .cause = size % 2 ? CAUSE_BAD_STACK : 0 }
	};

	for (uint64_t i = 0; i < PERL_FUNCTIONS; i++)
		image.functions[i].parts[0] = (struct code_part){ i, i + 1 };
	for (size_t i = 0; i < NATIVE_FRAMES; i++) {
		const uint8_t byte = i < size ? data[size - 1 - i] : 0;

		frames[i] = (struct unwind_frame){ byte % 8, 64 * (i + 1), byte & 8 ? NULL : &own };
	}
	check_decoding(&sample, perl_runtime.read_side_stack(&sample, DEPTH));
	check_decoding(&sample, cursor_over(data, MIN(size, SAMPLE_SIDE_STACK_BYTES_MAX)));
}

static void check_file(const uint8_t *data, size_t size)
{
	struct elf_file *file with_cleanup(elf_file_closep) = fuzz_elf(data, size);
	struct perl_image image = { 0 };
	struct runtime_file found = { .data = &image };

	if (file && perl_runtime.recognise(file, "perl", &found) && !found.unsupported)
		FUZZ_CHECK(perl_layout_find(image.process.layout.version));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!reader) {
		reader = perl_runtime.open();
		memory = mmap((void *)MEMORY_ADDR, MEMORY_BYTES, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	}
	FUZZ_CHECK(reader && memory != MAP_FAILED);
	memset(memory, 0, MEMORY_BYTES);
	memcpy(memory, data, MIN(size, MEMORY_BYTES));
	check_build(36, PERL_ROOT_GLOBALS, data, size);
	check_build(36, PERL_ROOT_KEY, data, size);
	check_build(32, PERL_ROOT_FIRST, data, size);
	check_file(data, size);
	return 0;
}
