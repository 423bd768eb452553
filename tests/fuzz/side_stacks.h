/*
 * What the fuzzers of runtimes with a side stack share. One input is read in three ways: as a
 * process's memory, as the items that a walk has written, and as the runtime's ELF file.
 */
#pragma once

#include <sys/mman.h>

#include "fuzz.h"
#include "runtime/placement.h"

/* Low, so that mutations find pointers. Each fuzzer's seeds have the same address. */
#define MEMORY_ADDR 0x10000
#define DEPTH 16

/* The runtime's file, for the mappings of native frames. */
static struct object own_object = { .id = 1, .fd = -ENOENT, .is_probed = true, .is_elf = true };
static const struct mapping own = { .object = &own_object };

struct side_fuzzer {
	const struct runtime *runtime;
	const char *file_name;
	size_t memory_bytes, thread_name_bytes_max;
	/* Calls check_side_stacks() for each build. */
	void (*check_builds)(const uint8_t *data, size_t size);
	/* Checks what recognise() has made of a file. */
	void (*check_file)(const struct runtime_file *found);
};

/* Each fuzzer defines it. */
static const struct side_fuzzer fuzzer;
static void *reader;

static void check_frames(const struct runtime_sample *sample, const struct frame_list *list)
{
	struct runtime_frames named = { .frames = list->frames.items, .count = list->frames.len };
	struct unwind_result native = *sample->native;
	size_t shown = 0;

	vec_for_each(frame, &list->frames) {
		FUZZ_CHECK(frame->is_folded ||
			   (frame->function < list->text.len && frame->file < list->text.len));
		FUZZ_CHECK(frame->native_index <= native.count);
		FUZZ_CHECK(frame == list->frames.items ||
			   frame[-1].native_index <= frame->native_index);
	}
	placement_limit(&named, &native, DEPTH);
	for (size_t i = 0; i < named.count; i++)
		shown += !named.frames[i].is_folded;
	FUZZ_CHECK(shown <= DEPTH);
}

static void check_decoding(const struct runtime_sample *sample, struct cursor part)
{
	const struct runtime *runtime = fuzzer.runtime;
	struct frame_list list = { 0 };
	struct side_stack_header start;

	cursor_read(&part, &start, sizeof(start));
	if (!runtime->name_side_stack(sample, part, (enum side_stack_end)start.end, &list) &&
	    placement_run(sample, &list, start.end != SIDE_STACK_WHOLE))
		check_frames(sample, &list);
	if (runtime->name_thread)
		FUZZ_CHECK(strlen(runtime->name_thread(sample) ?: "") <=
			   fuzzer.thread_name_bytes_max);
	frame_list_free(&list);
}

/* One build in one process, and a sample of it. */
struct side_case {
	void *image; /* the instance's data */
	const void *layout;
	struct sample_record *record;
	const struct unwind_frame *frames;
	size_t frame_count;
};

/* With an input of odd size, the native stack is truncated. */
static void check_side_stacks(const struct side_case *build, const uint8_t *data, size_t size)
{
	const struct runtime_instance instance = { .runtime = fuzzer.runtime,
						   .shared = reader,
						   .data = build->image,
						   .layout = build->layout,
						   .start = MEMORY_ADDR,
						   .end = MEMORY_ADDR + fuzzer.memory_bytes,
						   .object_id = own_object.id };
	const struct process process = { .pid = (uint32_t)getpid(), .memory = &memory_reader_live };
	const struct unwind_result native = { .frames = build->frames,
					      .count = build->frame_count,
					      .cause = size % 2 ? CAUSE_BAD_STACK : 0 };
	const struct runtime_sample sample = { &instance, &process, build->record, &native };

	check_decoding(&sample, fuzzer.runtime->read_side_stack(&sample, DEPTH));
	check_decoding(&sample, cursor_over(data, MIN(size, SAMPLE_SIDE_STACK_BYTES_MAX)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct elf_file *file with_cleanup(elf_file_closep) = fuzz_elf(data, size);
	auto_free void *image = calloc(1, fuzzer.runtime->data_bytes);
	struct runtime_file found = { .data = image };
	static void *memory;

	if (!reader) {
		reader = fuzzer.runtime->open();
		memory = mmap((void *)MEMORY_ADDR, fuzzer.memory_bytes, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	}
	FUZZ_CHECK(image && reader && memory != MAP_FAILED);
	memset(memory, 0, fuzzer.memory_bytes);
	memcpy(memory, data, MIN(size, fuzzer.memory_bytes));
	fuzzer.check_builds(data, size);
	if (file && fuzzer.runtime->recognise(file, fuzzer.file_name, &found))
		fuzzer.check_file(&found);
	return 0;
}
