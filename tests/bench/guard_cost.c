/*
 * guard_cost HZ HZ SECONDS: samples its own stack of 30 frames with two captures at once, the first
 * with the budget and the second without. Every 0.1 s it prints what the kernel has counted for
 * each one's BPF program: its runs, and their nanoseconds. The rates should differ, so that neither
 * always follows the other.
 */
#include <bpf/bpf.h>
#include <sched.h>
#include <stdio.h>

#include "capture/bpf/capture.h"

#define FRAMES 30
#define DESCRIPTORS_MAX 256

static void on_record(void *ctx UNUSED, const struct record_header *record UNUSED)
{
}

static void on_side(void *ctx UNUSED, const struct side_event *event UNUSED)
{
}

static __attribute__((noinline)) int spin(int depth, uint64_t end_ns)
{
	volatile int turns = 0; /* so that the call is no jump */

	if (depth > 1)
		turns = spin(depth - 1, end_ns);
	while (monotonic_ns() < end_ns)
		turns++;
	return turns;
}

/* Descriptors are given out in order, so the first capture's program comes first. */
static void print_costs(void)
{
	for (int fd = 0; fd < DESCRIPTORS_MAX; fd++) {
		struct bpf_prog_info info = { 0 };
		uint32_t size = sizeof(info);

		if (!bpf_obj_get_info_by_fd(fd, &info, &size) &&
		    size > offsetof(struct bpf_prog_info, run_cnt) &&
		    !strcmp(info.name, "kprof_clock"))
			printf("%llu %llu ", info.run_cnt, info.run_time_ns);
	}
	puts("");
}

static int start(struct capture_options *options, const char *rate, uint32_t cpu,
		 struct capture **capture)
{
	const struct capture_request request = {
		.options = options,
		.setup = { .max_depth = 1024, .walk = true, .read_interpreters = true },
		.handlers = { .record = on_record, .side = on_side },
		.clock = &clock_live
	};

	return !parse_dec(rate, &options->frequency_hz) ||
	       vec_push(&options->target.pids, (uint32_t)getpid()) ||
	       vec_push(&options->target.cpus, cpu) ||
	       capture_by_bpf.open(&capture_by_bpf, &request, capture, NULL) ||
	       capture_start(*capture, NULL);
}

int main(int argc, char **argv)
{
	static struct capture_options guarded, bare = { .no_budget = true };
	static struct capture *captures[2];
	const uint32_t cpu = (uint32_t)sched_getcpu();
	uint64_t seconds;
	cpu_set_t only;

	if (argc != 4 || !parse_dec(argv[3], &seconds))
		return 2;
	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	/* From the last of these on, the kernel times BPF programs, until this process ends. */
	if (sched_setaffinity(0, sizeof(only), &only) ||
	    start(&guarded, argv[1], cpu, &captures[0]) ||
	    start(&bare, argv[2], cpu, &captures[1]) || bpf_enable_stats(BPF_STATS_RUN_TIME) < 0)
		return 1;
	for (uint64_t tenth = 0; tenth < 10 * seconds; tenth++) {
		spin(FRAMES, monotonic_ns() + 100 * NS_PER_MS);
		capture_read(captures[0]);
		capture_read(captures[1]);
		print_costs();
	}
	return 0;
}
