/* A JVM's memory: its tables, its code cache, its methods, its threads and a stack. */
#include "fuzz.h"
#include "runtime/hotspot/jvm.h"

/* Low, so that mutations find pointers. fuzz_hotspot.py has the same numbers. */
#define MEMORY_ADDR 0x10000
#define MEMORY_BYTES 0x10000
#define REGISTERS_ADDR (MEMORY_ADDR + 8 * VM_EXPORT_COUNT) /* IP, SP, FP, and all the others */
#define DEPTH 16

static unsigned char memory[MEMORY_BYTES];

static int read_memory(void *ctx UNUSED, const struct process *process UNUSED, uint64_t addr,
		       void *data, size_t size)
{
	if (addr - MEMORY_ADDR > MEMORY_BYTES || size > MEMORY_BYTES - (addr - MEMORY_ADDR))
		return -EFAULT;
	memcpy(data, memory + (addr - MEMORY_ADDR), size);
	return 0;
}

static void walk(const struct runtime_sample *sample)
{
	static struct unwind_memory stack;
	struct frame_list list = { 0 };
	struct unwind_state state;
	enum unwind_end end = UNWIND_GOES_ON;

	stack_memory_start(&stack, sample->process, sample->record);
	unwind_start(&state, &sample->record->regs, 8, ~0ULL);
	for (int depth = 0; depth < DEPTH && end == UNWIND_GOES_ON; depth++) {
		const struct user_regs before = state.regs;
		struct frame_note note = { 0 };

		end = hotspot_runtime.step(sample->instance, &state, &stack, &note);
		FUZZ_CHECK(end == UNWIND_GOES_ON || !memcmp(&before, &state.regs, sizeof(before)));
		hotspot_runtime.name_frame(sample, &(struct unwind_frame){ 0 }, &note, &list);
	}
	vec_for_each(frame, &list.frames)
		FUZZ_CHECK(frame->function < list.text.len && frame->file < list.text.len);
	frame_list_free(&list);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct memory_reader reader = { .read = read_memory };
	const struct process process = { .memory = &reader };
	struct jvm jvm = { 0 };
	struct runtime_instance instance = { .runtime = &hotspot_runtime,
					     .shared = hotspot_runtime.open(),
					     .data = &jvm };
	struct sample_record record = { .header.bytes = sizeof(record),
					.flags = SAMPLE_STILL_BLOCKED };
	const struct runtime_sample sample = { &instance, &process, &record,
					       &(struct unwind_result){ 0 } };
	uint64_t registers[4];

	memset(memory, 0, sizeof(memory));
	memcpy(memory, data, MIN(size, sizeof(memory)));
	for (size_t i = 0; i < VM_EXPORT_COUNT; i++)
		jvm.exports[i] = MEMORY_ADDR + 8 * i;
	jvm.routine_list_vaddr = REGISTERS_ADDR + 3 * 8;
	memcpy(registers, memory + (REGISTERS_ADDR - MEMORY_ADDR), sizeof(registers));
	for (size_t i = 0; i < ARCH_REG_COUNT; i++)
		record.regs.r[i] = registers[3];
	record.regs.r[ARCH_REG_IP] = registers[0];
	record.regs.r[ARCH_REG_SP] = registers[1];
	record.regs.r[ARCH_REG_FP] = registers[2];
	if (!hotspot_runtime.attach(&instance, &process)) {
		const char *thread = hotspot_runtime.name_thread(&sample);

		FUZZ_CHECK(!thread || *thread);
		walk(&sample);
		hotspot_runtime.detach(&instance);
	}
	hotspot_runtime.close(instance.shared);
	return 0;
}
