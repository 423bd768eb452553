/* Ruby's objects in a process's memory, the items that a walk of them gives, and its ELF file. */
#include <sys/mman.h>

#include "fuzz.h"
#include "runtime/placement.h"
#include "runtime/ruby/probe.h"

/* Low, so that mutations find pointers. fuzz_ruby.py has the same numbers. */
#define MEMORY_ADDR 0x10000
#define MEMORY_BYTES 0x10000
#define DEPTH 16

/* Addresses of code. */
enum {
	EXEC = 1,
	LOOP,
	OTHER
};

static void *reader;
static void *memory;
static uint32_t tid; /* a new one each time, so that its name is read again */

static void check_decoding(const struct runtime_sample *sample, struct cursor part)
{
	struct frame_list list = { 0 };
	struct side_stack_header start;

	cursor_read(&part, &start, sizeof(start));
	if (!ruby_runtime.name_side_stack(sample, part, (enum side_stack_end)start.end, &list) &&
	    placement_run(sample, &list, start.end != SIDE_STACK_WHOLE)) {
		vec_for_each(frame, &list.frames) {
			FUZZ_CHECK(frame->is_folded || (frame->function < list.text.len &&
							frame->file < list.text.len));
			FUZZ_CHECK(frame->native_index <= sample->native->count);
			FUZZ_CHECK(frame == list.frames.items ||
				   frame[-1].native_index <= frame->native_index);
		}
	}
	FUZZ_CHECK(strlen(ruby_runtime.name_thread(sample) ?: "") <= SIDE_TEXT_BYTES_MAX + 6);
	frame_list_free(&list);
}

static void check_version(const struct ruby_layout *layout, const uint8_t *data, size_t size)
{
	static struct object object = { .id = 1, .fd = -ENOENT, .is_probed = true, .is_elf = true };
	const struct mapping own = { .object = &object }, generated = { 0 };
	const struct unwind_frame frames[] = {
		{ OTHER, 0x100, &generated }, { LOOP, 0x200, &own },  { EXEC, 0x300, &own },
		{ OTHER, 0x400, NULL },	      { OTHER, 0x500, &own }, { EXEC, 0x600, &own },
		{ OTHER, 0x700, &own },	      { OTHER, 0x800, &own },
	};
	struct ruby_process ruby = {
		.context = { MEMORY_ADDR + 0x10, 0, 16 },
		.names_addr = MEMORY_ADDR + 0x20,
		.path_id_addr = MEMORY_ADDR + 0x28,
		.interpreter = { [RUBY_EXEC] = { EXEC, EXEC + 1 },
				 [RUBY_LOOP] = { LOOP, LOOP + 1 } },
		.collector = { 8, 8, 8 },
		.layout = *layout,
	};
	const struct runtime_instance instance = {
		.runtime = &ruby_runtime,
		.shared = reader,
		.data = &ruby,
		.start = MEMORY_ADDR,
		.end = MEMORY_ADDR + MEMORY_BYTES,
		.object_id = object.id,
	};
	const struct process process = { .pid = (uint32_t)getpid(), .memory = &memory_reader_live };
	const struct runtime_sample sample = {
		&instance, &process,
		&(struct sample_record){ .tid = ++tid,
					 .thread_pointer = MEMORY_ADDR,
					 .thread_name = "block in a_long" },
		&(struct unwind_result){ .frames = frames,
					 .count =
						 ARRAY_SIZE(frames) - size / 2 % ARRAY_SIZE(frames),
					 .cause = size % 2 ? CAUSE_BAD_STACK : 0 }
	};

	check_decoding(&sample, ruby_runtime.read_side_stack(&sample, DEPTH));
	check_decoding(&sample, cursor_over(data, MIN(size, SAMPLE_SIDE_STACK_BYTES_MAX)));
}

static void check_file(const uint8_t *data, size_t size)
{
	struct elf_file *file with_cleanup(elf_file_closep) = fuzz_elf(data, size);
	struct ruby_process ruby = { 0 };
	struct runtime_file found = { .data = &ruby };

	if (file && ruby_runtime.recognise(file, "ruby", &found) && !found.unsupported)
		FUZZ_CHECK(ruby.layout.version && ruby.code.end);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!reader) {
		reader = ruby_runtime.open();
		memory = mmap((void *)MEMORY_ADDR, MEMORY_BYTES, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	}
	FUZZ_CHECK(reader && memory != MAP_FAILED);
	memset(memory, 0, MEMORY_BYTES);
	memcpy(memory, data, MIN(size, MEMORY_BYTES));
	for (const struct ruby_layout *layout = ruby_layouts; layout->version; layout++)
		check_version(layout, data, size);
	check_file(data, size);
	return 0;
}
