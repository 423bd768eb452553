#include "replay/made.h"

#include <fcntl.h>
#include <limits.h>

#include "base/io/file.h"
#include "proc/process.h"

#define PARTS_ROOM_BYTES KIB
#define RED_ZONE_BYTES 128

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): glibc's name */
extern void *__libc_stack_end;

struct tape made_tape(enum capture_mode mode)
{
	/* In 2001, so that no real file seems to have changed since it was mapped. */
	return (struct tape){ .run = { .start_ns = 1000 * NS_PER_SEC,
				       .start_realtime_ns = 1000000000 * NS_PER_SEC,
				       .frequency_hz = MADE_HZ,
				       .mode = mode,
				       .cpus = 2 },
			      .now_ns = 1000 * NS_PER_SEC };
}

void made_pause(struct tape *tape, uint64_t duration_ns)
{
	tape->now_ns += duration_ns;
	tape_add(tape, TAPE_READ_END, NULL, 0);
}

struct side_event *made_side(struct tape *tape, enum side_kind kind, uint32_t pid, const char *name)
{
	const size_t name_bytes = strlen(name) + 1;
	struct side_event *event;

	tape->now_ns += NS_PER_US;
	event = tape_add(tape, TAPE_SIDE, NULL, sizeof(*event) + name_bytes);
	*event = (struct side_event){
		.time_ns = tape->now_ns, .kind = kind, .pid = pid, .tid = pid
	};
	memcpy(event->name, name, name_bytes);
	return event;
}

struct side_event *made_mmap(struct tape *tape, uint32_t pid, uint64_t addr, uint64_t bytes,
			     const char *path)
{
	struct side_event *event = made_side(tape, SIDE_MMAP, pid, path);

	event->addr = addr;
	event->size = bytes;
	return event;
}

void made_program(struct tape *tape, uint32_t pid, const char *path)
{
	made_side(tape, SIDE_EXEC, pid, "");
	made_mmap(tape, pid, MADE_CODE, MADE_CODE_BYTES, path);
}

void made_self(struct tape *tape, uint32_t pid)
{
	auto_free char *program = realpath("/proc/self/exe", NULL);
	auto_buf struct buf maps = { 0 };

	TAPE_MUST(program && !file_read(AT_FDCWD, "/proc/self/maps", GIB, &maps));
	tape_add_proc_file(tape, pid, "exe", program);
	tape_add_proc_file(tape, pid, "maps", buf_str(&maps));
}

static struct sample_record *add_sample(struct tape *tape, uint32_t pid, size_t parts_bytes)
{
	struct sample_record *sample;

	tape->now_ns += NS_PER_US;
	sample = tape_add(tape, TAPE_RECORD, NULL, sizeof(*sample) + parts_bytes);
	*sample = (struct sample_record){ .header = { .time_ns = tape->now_ns,
						      .bytes = sizeof(*sample),
						      .kind = RECORD_SAMPLE,
						      .source = SOURCE_CLOCK },
					  .weight = NS_PER_SEC / MADE_HZ,
					  .pid = pid,
					  .tid = pid,
					  .inner_pid = pid,
					  .uid = geteuid(),
					  .process_name = "made",
					  .thread_name = "made" };
	return sample;
}

struct sample_record *made_sample(struct tape *tape, uint32_t pid, uint64_t ip)
{
	struct sample_record *sample = add_sample(tape, pid, PARTS_ROOM_BYTES);

	sample->regs.r[ARCH_REG_IP] = ip;
	sample->regs.r[ARCH_REG_SP] = sample->stack_addr = 0x7000000;
	return sample;
}

static struct user_regs registers_of(const mcontext_t *context)
{
	struct user_regs regs = { 0 };
#ifdef ARCH_X86_64
	static const int by_dwarf_number[ARCH_REG_COUNT] = {
		REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
		REG_R9,	 REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP
	};

	for (size_t i = 0; i < ARCH_REG_COUNT; i++)
		regs.r[i] = (uint64_t)context->gregs[by_dwarf_number[i]];
#else
	memcpy(regs.r, context->regs, sizeof(context->regs));
	regs.r[ARCH_REG_SP] = context->sp;
	regs.r[ARCH_REG_IP] = context->pc;
#endif
	return regs;
}

struct sample_record *made_sample_of(struct tape *tape, uint32_t pid, const ucontext_t *context)
{
	const struct process self = { .pid = (uint32_t)getpid(), .memory = &memory_reader_live };
	const struct user_regs regs = registers_of(&context->uc_mcontext);
	const uint64_t low = regs.r[ARCH_REG_SP] - RED_ZONE_BYTES;
	const size_t bytes = (uintptr_t)__libc_stack_end + sizeof(uint64_t) - low;
	struct sample_record *sample;

	TAPE_MUST(bytes <= SAMPLE_STACK_BYTES_MAX);
	sample = add_sample(tape, pid, sizeof(struct part_header) + bytes);
	sample->regs = regs;
	sample->stack_addr = low;
	/* Through the kernel, since AddressSanitizer forbids reading between variables. */
	TAPE_MUST(!process_read_memory(&self, low, sample_add_part(sample, PART_STACK, NULL, bytes),
				       bytes));
	return sample;
}

__attribute__((noinline)) struct sample_record *made_sample_here(struct tape *tape, uint32_t pid)
{
	static ucontext_t context;
	struct sample_record *volatile sample; /* or a tail call would end this frame too soon */

	getcontext(&context);
	sample = made_sample_of(tape, pid, &context);
	return sample;
}

struct sample_record *made_copy(struct tape *tape, const struct sample_record *sample)
{
	struct sample_record *copy;

	tape->now_ns += NS_PER_US;
	copy = tape_add(tape, TAPE_RECORD, sample, sample->header.bytes);
	copy->header.time_ns = tape->now_ns;
	return copy;
}

struct wait_time_record *made_wait(struct tape *tape, struct sample_record *sample,
				   uint64_t blocked_ns)
{
	struct wait_time_record record = { .header = { .bytes = sizeof(record),
						       .kind = RECORD_WAIT_TIME,
						       .source = SOURCE_WAITS },
					   .time.blocked_ns = blocked_ns,
					   .stack_ns = sample->header.time_ns,
					   .one_in = 1,
					   .tid = sample->tid };

	sample->header.source = SOURCE_WAITS;
	sample->weight = 0;
	tape->now_ns += blocked_ns;
	record.header.time_ns = tape->now_ns;
	return tape_add(tape, TAPE_RECORD, &record, sizeof(record));
}

void made_counters(struct tape *tape, struct counters counters)
{
	tape_add(tape, TAPE_COUNTERS, &counters, sizeof(counters));
}
