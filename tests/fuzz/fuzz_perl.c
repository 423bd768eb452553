/* Perl's structures in a process's memory, the items that a walk gives, and its ELF file. */
#include "runtime/perl/probe.h"
#include "runtime/perl/versions.h"
#include "side_stacks.h"

#define NATIVE_FRAMES 8

/* The input's last bytes say which function each native frame runs. */
static void check_build(unsigned int version, enum perl_root root, const uint8_t *data, size_t size)
{
	struct unwind_frame frames[NATIVE_FRAMES];
	struct perl_image image = { .process = { .layout = *perl_layout_find(version),
						 .root = root,
						 .variable = { MEMORY_ADDR + 8 * root, false },
						 .cop = { MEMORY_ADDR + 24, true } } };
	struct sample_record record = { .tid = size % 4 == 3, .thread_pointer = MEMORY_ADDR };

	for (uint64_t i = 0; i < PERL_FUNCTIONS; i++)
		image.functions[i].parts[0] = (struct code_part){ i, i + 1 };
	for (size_t i = 0; i < NATIVE_FRAMES; i++) {
		const uint8_t byte = i < size ? data[size - 1 - i] : 0;

		frames[i] = (struct unwind_frame){ byte % 8, 64 * (i + 1), byte & 8 ? NULL : &own };
	}
	check_side_stacks(
		&(struct side_case){ &image, &image.process, &record, frames, NATIVE_FRAMES }, data,
		size);
}

static void check_builds(const uint8_t *data, size_t size)
{
	check_build(36, PERL_ROOT_GLOBALS, data, size);
	check_build(36, PERL_ROOT_KEY, data, size);
	check_build(32, PERL_ROOT_FIRST, data, size);
}

static void check_file(const struct runtime_file *found)
{
	const struct perl_image *image = found->data;

	FUZZ_CHECK(found->unsupported || perl_layout_find(image->process.layout.version));
}

static const struct side_fuzzer fuzzer = {
	.runtime = &perl_runtime,
	.file_name = "perl",
	.memory_bytes = 0x2000,
	.check_builds = check_builds,
	.check_file = check_file,
};
