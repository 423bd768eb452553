/*
 * Captures itself with the clock, waits and page faults, and switches among them. For each choice
 * it does all three kinds of work, and prints the samples of each source and the milliseconds
 * blocked.
 */
#include <sys/mman.h>

#include "../spin.h"
#include "capture/bpf/capture.h"

#define OR_DIE(ret) ((ret) ? (fprintf(stderr, "%s: %s\n", #ret, err.text), exit(1)) : (void)0)
#define FAULTS 100

struct seen {
	uint64_t samples[SOURCE_COUNT], blocked_ns;
};

static void on_record(void *ctx, const struct record_header *record)
{
	struct seen *seen = ctx;

	if (record->kind == RECORD_SAMPLE)
		seen->samples[record->source] += sample_count((const void *)record);
	else if (record->kind == RECORD_WAIT_TIME)
		seen->blocked_ns += ((const struct wait_time_record *)record)->time.blocked_ns;
}

static void on_side(void *ctx UNUSED, const struct side_event *event UNUSED)
{
}

static void work(void)
{
	static _Alignas(65536) volatile char page[65536];

	SPIN(0.1);
	usleep(200000);
	for (int i = 0; i < FAULTS; i++) {
		madvise((void *)page, sizeof(page), MADV_DONTNEED);
		page[0] = 1;
	}
}

int main(int argc, char **argv)
{
	struct capture_options options = {
		.mode = CAPTURE_WALL, .event = "faults", .event_period = 1, .frequency_hz = 499
	};
	struct seen seen = { 0 };
	const struct capture_request request = {
		.options = &options,
		.setup.max_depth = 64,
		.handlers = { .record = on_record, .side = on_side, .ctx = &seen },
		.clock = &clock_live
	};
	struct capture *capture = NULL;
	struct error err = { "" };

	OR_DIE(vec_push(&options.target.pids, (uint32_t)getpid()));
	OR_DIE(capture_by_bpf.open(&capture_by_bpf, &request, &capture, &err));
	OR_DIE(capture_start(capture, &err));
	for (int i = 1; i < argc; i++) {
		OR_DIE(capture_use_sources(capture, (uint32_t)strtoul(argv[i], NULL, 2), &err));
		capture_flush(capture);
		seen = (struct seen){ 0 };
		work();
		capture_flush(capture);
		printf("%lu %lu %lu %lu\n", seen.samples[SOURCE_CLOCK], seen.samples[SOURCE_WAITS],
		       seen.samples[SOURCE_EVENT], (uint64_t)(seen.blocked_ns / NS_PER_MS));
	}
	capture_stop(capture);
	capture_close(capture);
	vec_free(&options.target.pids);
	return 0;
}
