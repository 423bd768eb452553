#include "truth/sampler.h"

#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "capture/bpf/capture.h"
#include "capture/perf/cpu_events.h"
#include "recorder/user_stacks.h"

static struct recorder *recorder;
static struct subscription *subscription;
static int clock_program_fd = -1;
static pthread_mutex_t answers_lock = PTHREAD_MUTEX_INITIALIZER;
static VEC(struct answer) answers;

/* The linker's --wrap puts these two in the place of kprof's own. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__typeof__(cpu_events_start_sampler) __wrap_cpu_events_start_sampler;
__typeof__(user_stacks_walk) __wrap_user_stacks_walk, __real_user_stacks_walk;

int __wrap_cpu_events_start_sampler(struct cpu_events *events UNUSED, enum source_id id UNUSED,
				    const struct sampler *sampler UNUSED, int program_fd,
				    struct error *err UNUSED)
{
	clock_program_fd = program_fd;
	return 0;
}

int __wrap_user_stacks_walk(struct user_stacks *stacks, struct walk *walk)
{
	struct answer answer = {
		.time_ns = walk->sample->header.time_ns,
		.tid = (pid_t)walk->sample->tid,
		.was_walked_in_bpf = sample_part_words(walk->sample, PART_WALKED_FRAMES),
	};

	MUST(!__real_user_stacks_walk(stacks, walk));
	answer.cause = walk->user.cause;
	answer.chain.is_whole = answer.cause == CAUSE_NONE;
	for (size_t i = 0; i < walk->user.count; i++)
		MUST(!vec_push(&answer.chain.addrs, walk->user.frames[i].runtime_addr));
	pthread_mutex_lock(&answers_lock);
	MUST(!vec_push(&answers, answer));
	pthread_mutex_unlock(&answers_lock);
	return 0;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

void sampler_start(pid_t pid, enum unwind_mode mode)
{
	static struct recorder_options options;
	static uint32_t target;
	struct error err = { 0 };
	int ret;

	target = (uint32_t)pid;
	/* The budget would leave samples out. Interpreters' frames have no native truth. */
	options = (struct recorder_options){
		.method = &capture_by_bpf,
		.capture = { .target = { .pids = { &target, 1, 1 }, .from_exec = true },
			     .frequency_hz = 999,
			     .no_budget = true },
		.unwind = mode,
		.max_depth = UNWIND_DEPTH_DEFAULT,
		.no_interp = true,
	};
	ret = recorder_start(&options, &recorder, &subscription, &err);
	if (ret)
		fprintf(stderr, "truth: %s\n", error_text(&err, ret));
	MUST(!ret && clock_program_fd >= 0);
}

void sampler_stop(void)
{
	recorder_stop(recorder);
	/* This waits for the worker. */
	recorder_unsubscribe(recorder, subscription);
	recorder_free(recorder);
}

int sampler_open_trigger(pid_t tid)
{
	struct perf_event_attr attr = { .size = sizeof(attr),
					.type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_CONTEXT_SWITCHES,
					.sample_period = 1,
					.disabled = 1 };
	const int fd = (int)syscall(SYS_perf_event_open, &attr, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);

	MUST(fd < 0 ? errno == ESRCH : !ioctl(fd, PERF_EVENT_IOC_SET_BPF, clock_program_fd));
	return fd;
}

uint64_t sampler_sample(struct tracee *tracee, int trigger_fd)
{
	uint64_t samples = 0;
	bool is_alive;

	ioctl(trigger_fd, PERF_EVENT_IOC_RESET, 0);
	ioctl(trigger_fd, PERF_EVENT_IOC_ENABLE, 0);
	ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL);
	/* Reading its registers waits until it has left the CPU, so the sample has been taken. */
	is_alive = tracee_run(tracee, PTRACE_CONT) && tracee->status >> 16 == PTRACE_EVENT_STOP;
	ioctl(trigger_fd, PERF_EVENT_IOC_DISABLE, 0);
	return is_alive && read(trigger_fd, &samples, sizeof(samples)) > 0 ? samples : 0;
}

bool sampler_take(struct answer *answer)
{
	bool has_one;

	pthread_mutex_lock(&answers_lock);
	has_one = answers.len;
	if (has_one) {
		*answer = answers.items[0];
		vec_remove(&answers, 0, 1);
	}
	pthread_mutex_unlock(&answers_lock);
	return has_one;
}
