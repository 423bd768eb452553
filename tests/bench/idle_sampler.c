/*
 * idle_sampler HZ COMMAND...: runs the command under a BPF program that does nothing, on kprof's
 * timer. No profiler on that timer can slow its target less.
 */
#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "capture/perf/cpu_events.h"

int main(int argc, char **argv)
{
	const struct bpf_insn return_zero[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
						{ .code = BPF_JMP | BPF_EXIT } };
	struct perf_event_attr attr = { .size = sizeof(attr),
					.type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_CPU_CLOCK,
					.exclude_idle = 1 };
	u32_vec cpus auto_vec = { 0 };
	uint64_t frequency_hz;
	int program;

	if (argc < 3 || !parse_dec(argv[1], &frequency_hz) || !frequency_hz)
		return 2;
	attr.sample_period = NS_PER_SEC / frequency_hz;
	program = bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, "idle", "Dual BSD/GPL", return_zero,
				ARRAY_SIZE(return_zero), NULL);
	if (program < 0 || cpus_read_online(&cpus, NULL))
		return 1;
	/* The events stay open across the exec, and end with the command. */
	vec_for_each(cpu, &cpus) {
		int event = (int)syscall(SYS_perf_event_open, &attr, -1, *cpu, -1, 0);

		if (event < 0 || ioctl(event, PERF_EVENT_IOC_SET_BPF, program))
			return 1;
	}
	execvp(argv[2], argv + 2);
	return 127;
}
