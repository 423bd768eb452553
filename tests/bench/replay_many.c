/*
 * replay_many KIND COUNT RECORDING: replays a run with that many of one thing, saves it with its
 * timeline, and prints the CPU time in seconds that kprof's own part of this took.
 *
 * The target is a copy of this process, so every stack is whole and named.
 */
#include <fcntl.h>

#include "base/io/outfile.h"
#include "format/pprof/pprof.h"
#include "replay/made.h"
#include "replay/replay.h"
#include "wire/heap.h"

#define PID 5000000
#define FEW_PATH_BITS 10
#define MANY_PATH_BITS 24
#define THREAD_SAMPLES 10
#define UNSAMPLED_MAPPINGS 20 /* that are given up for each that is sampled and stays */
#define MAPPING_BYTES (64 * KIB)
#define ADDED_PER_READ 512

typedef struct sample_record *step_fn(struct tape *tape, uint64_t path, int bits);

/* A path's bits choose between two functions, so each path has a stack of its own. */
#define STEP(name)                                                                                 \
	__attribute__((noinline)) static struct sample_record *name(struct tape *tape,             \
								    uint64_t path, int bits)       \
	{                                                                                          \
		struct sample_record *volatile sample =                                            \
			bits ? (path & 1 ? one : zero)(tape, path >> 1, bits - 1)                  \
			     : made_sample_here(tape, PID);                                        \
                                                                                                   \
		__asm__ volatile("# " #name); /* or the compiler could fold the two into one */    \
		return sample;                                                                     \
	}

static step_fn zero, one;
STEP(zero)
STEP(one)

static void add_stack(struct tape *tape, uint64_t number)
{
	zero(tape, number, MANY_PATH_BITS);
}

static struct sample_record *add_common_sample(struct tape *tape)
{
	tape->now_ns += 100 * NS_PER_US;
	return zero(tape, (uint64_t)lrand48(), FEW_PATH_BITS);
}

static void add_entry(struct tape *tape, uint64_t number)
{
	add_common_sample(tape)->tid += number % 4;
}

static void add_thread(struct tape *tape, uint64_t number)
{
	for (int i = 0; i < THREAD_SAMPLES; i++)
		add_common_sample(tape)->tid += number;
}

/* In no order, and never twice. */
static struct heap_block block_of(uint64_t number, uint64_t mapped_bytes)
{
	return (struct heap_block){ { (uint32_t)(number * 0x9e3779b1) * MAPPING_BYTES, PID, 0 },
				    mapped_bytes };
}

static void add_leak(struct tape *tape, struct heap_block block)
{
	const struct sample_record *model = add_common_sample(tape);
	struct tape_entry *shorter = tape->entries.items[--tape->entries.len];
	struct sample_record *sample =
		tape_add(tape, TAPE_RECORD, NULL,
			 model->header.bytes + sizeof(struct part_header) + sizeof(block));

	memcpy(sample, model, model->header.bytes);
	free(shorter);
	sample->header.source = SOURCE_LEAKS;
	sample->weight = block.mapped_bytes ?: 16 + (uint64_t)lrand48() % 1000;
	sample_add_part(sample, PART_BLOCK, &block, sizeof(block));
}

static void add_block(struct tape *tape, uint64_t number)
{
	add_leak(tape, block_of(number, 0));
}

static void add_mapping(struct tape *tape, uint64_t number)
{
	struct unmap_record unmap = { .header = { .bytes = sizeof(unmap), .kind = RECORD_UNMAP } };
	const uint64_t first = number * (UNSAMPLED_MAPPINGS + 1);

	add_leak(tape, block_of(first, MAPPING_BYTES));
	for (uint64_t i = 1; i <= UNSAMPLED_MAPPINGS; i++) {
		unmap.range = block_of(first + i, MAPPING_BYTES);
		tape_add(tape, TAPE_RECORD, &unmap, sizeof(unmap));
	}
}

static const struct kind {
	const char *name;
	void (*add)(struct tape *tape, uint64_t number);
	uint64_t samples; /* for each */
	bool is_leak;
} kinds[] = {
	{ "stacks", add_stack, 1, false },
	{ "entries", add_entry, 1, false },
	{ "threads", add_thread, THREAD_SAMPLES, false },
	{ "blocks", add_block, 1, true },
	{ "mappings", add_mapping, 1, true },
};

/* Returns the CPU time that went into making the tape. */
static uint64_t play(struct tape *tape, struct replay *replay, const struct kind *kind,
		     uint64_t count)
{
	const uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	for (uint64_t number = 0; number < count; number++) {
		kind->add(tape, number);
		if (number % ADDED_PER_READ == 0 || number + 1 == count) {
			replay_play(replay);
			replay_drop_played(replay);
		}
	}
	return clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
}

static void save(const struct profile *profile, const char *path)
{
	auto_buf struct buf data = { 0 };

	TAPE_MUST(!pprof_encode(profile, &(struct pprof_options){ .packing = PACKING_ZSTD }, &data,
				NULL));
	TAPE_MUST(!outfile_save(AT_FDCWD, path, 0600, data.data, data.len, false));
}

static void record(const struct kind *kind, uint64_t count, const char *path)
{
	struct tape tape with_cleanup(tape_free) =
		made_tape(kind->is_leak ? CAPTURE_NO_TIME : CAPTURE_CPU);
	struct profile *profile with_cleanup(profile_freep) = NULL;
	struct subscription *subscription;
	struct recorder_options options;
	struct recorder *recorder;
	struct replay *replay;
	uint64_t other_ns;

	made_self(&tape, PID);
	replay = replay_new(&tape);
	options = replay_options(replay);
	options.timeline = options.resolver.no_dwarf = true;
	options.capture.leaks = kind->is_leak;
	other_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - replay_proc_cpu_ns(replay);
	TAPE_MUST(!recorder_start(&options, &recorder, &subscription, NULL));
	other_ns += play(&tape, replay, kind, count);
	recorder_stop(recorder);
	TAPE_MUST(!recorder_take(recorder, subscription, &profile, NULL));
	TAPE_MUST(profile->health.complete_stacks == count * kind->samples);
	TAPE_MUST(kind->add != add_stack || profile->samples.len == count);
	save(profile, path);
	recorder_free(recorder);
	other_ns += replay_proc_cpu_ns(replay);
	printf("%f\n", (double)(clock_ns(CLOCK_PROCESS_CPUTIME_ID) - other_ns) / NS_PER_SEC);
	replay_free(replay);
}

int main(int argc, char **argv)
{
	for (size_t i = 0; argc == 4 && i < ARRAY_SIZE(kinds); i++) {
		if (!strcmp(argv[1], kinds[i].name)) {
			record(&kinds[i], strtoull(argv[2], NULL, 10), argv[3]);
			return 0;
		}
	}
	return 2;
}
