/* CoreCLR's structures in a process's memory, with an assembly; its descriptor; and its ELF file.
 */
#include "fuzz.h"
#include "runtime/dotnet/metadata.h"
#include "runtime/dotnet/methods.h"

/* As in made_dotnet.h, whose runtime is the seed. */
#define MEMORY_ADDR 0x10000
#define IMAGE_CODE_ADDR 0x1a000
#define HEAP_ADDR 0x1c000
#define STEP_READS_MAX 500
#define NAME_READS_MAX 200000

struct memory {
	struct cursor bytes;
	size_t reads;
};

static int read_input(void *ctx, const struct process *process UNUSED, uint64_t addr, void *data,
		      size_t size)
{
	struct memory *memory = ctx;
	struct cursor bytes = cursor_at(memory->bytes, addr - MEMORY_ADDR);

	memory->reads++;
	cursor_read(&bytes, data, size);
	return bytes.failed ? -EFAULT : 0;
}

static void check_address(const struct runtime_sample *sample, struct memory *memory, uint64_t ip)
{
	const struct user_regs regs = { .r = { [ARCH_REG_IP] = ip,
					       [ARCH_REG_SP] = MEMORY_ADDR,
					       [ARCH_REG_FP] = MEMORY_ADDR + 64 } };
	struct unwind_memory stack = { .process = sample->process,
				       .bytes = memory->bytes.data,
				       .start = MEMORY_ADDR,
				       .size = memory->bytes.size,
				       .word_bytes = 8 };
	struct frame_list list with_cleanup(frame_list_free) = { 0 };
	struct frame_note note = { 0 };
	struct unwind_state state;
	enum unwind_end end;

	unwind_start(&state, &regs, 8, UINT64_MAX);
	state.is_interrupted = ip % 2;
	memory->reads = 0;
	end = dotnet_runtime.step(sample->instance, &state, &stack, &note);
	FUZZ_CHECK(memory->reads <= STEP_READS_MAX);
	FUZZ_CHECK(end == UNWIND_GOES_ON ? state.regs.r[ARCH_REG_SP] > MEMORY_ADDR
					 : !memcmp(&state.regs, &regs, sizeof(regs)));
	FUZZ_CHECK(!dotnet_runtime.name_frame(sample, sample->native->frames, &note, &list));
	FUZZ_CHECK(memory->reads <= NAME_READS_MAX);
	FUZZ_CHECK(list.text.len <= (2 * DOTNET_NESTING_MAX + 2) * (DOTNET_STRING_BYTES_MAX + 1));
}

static void check_memory(unsigned int major, const uint8_t *data, size_t size)
{
	struct memory memory = { .bytes = cursor_over(data, size) };
	const struct process process = { .memory = &(struct memory_reader){ read_input, &memory } };
	struct dotnet_process runtime = { .version = *dotnet_version_find(major),
					  .globals_vaddr = MEMORY_ADDR };
	struct runtime_instance instance = { .data = &runtime, .shared = dotnet_runtime.open() };
	const struct runtime_sample sample = {
		&instance, &process, &(struct sample_record){ 0 },
		&(struct unwind_result){ .frames = &(struct unwind_frame){ 0 }, .count = 1 }
	};

	FUZZ_CHECK(instance.shared);
	if (!dotnet_runtime.attach(&instance, &process)) {
		for (uint64_t off = 0; off < 40; off += 7)
			check_address(&sample, &memory, IMAGE_CODE_ADDR + off);
		for (uint64_t off = 0; off < 400; off += 11)
			check_address(&sample, &memory, HEAP_ADDR + off);
	}
	dotnet_runtime.close(instance.shared);
}

/* The input as an assembly's file, with nothing around it to dilute the mutations. */
static void check_assembly(const uint8_t *data, size_t size)
{
	struct memory memory = { .bytes = cursor_over(data, size) };
	const struct process process = { .memory = &(struct memory_reader){ read_input, &memory } };
	struct dotnet_metadata metadata;
	auto_buf struct buf name = { 0 };
	struct dotnet_span span;

	if (!dotnet_image_find_metadata(&process, MEMORY_ADDR, &span) ||
	    !dotnet_metadata_open(&process, span, &metadata))
		return;
	for (uint32_t rows = 0; rows < 36; rows++)
		dotnet_metadata_name_method(&metadata, rows / 6, rows % 6, &name);
	dotnet_metadata_name_module(&metadata, &name);
	dotnet_metadata_name_assembly(&metadata, &name);
	FUZZ_CHECK(strlen(buf_str(&name)) == name.len);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct elf_file *file with_cleanup(elf_file_closep) = fuzz_elf(data, size);
	struct dotnet_process runtime = { 0 };
	struct runtime_file found = { .data = &runtime };

	for (unsigned int major = 8; dotnet_version_find(major); major++)
		check_memory(major, data, size);
	check_assembly(data, size);
	if (file && dotnet_runtime.recognise(file, "libcoreclr.so", &found) && !found.unsupported)
		FUZZ_CHECK(dotnet_version_find(runtime.version.major));
	dotnet_apply_descriptor(data, size, &runtime.version);
	return 0;
}
