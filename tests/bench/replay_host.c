/*
 * replay_host CPUS PROCESSES SECONDS: replays a made-up busy host at the agent's rate, and prints
 * the CPU seconds that the drain, the worker and naming took.
 */
#include "replay/made.h"
#include "replay/replay.h"

#define HZ 19
#define FIRST_PID 5000001

static void add_samples(struct tape *tape, const struct sample_record *model, uint32_t processes,
			uint64_t ticks)
{
	uint32_t turn = 0;

	while (ticks--) {
		for (uint32_t cpu = 0; cpu < tape->run.cpus; cpu++) {
			struct sample_record *sample = made_copy(tape, model);

			sample->header.cpu = (uint16_t)cpu;
			sample->pid = sample->tid = FIRST_PID + turn++ % processes;
		}
		made_pause(tape, NS_PER_SEC / HZ);
	}
}

int main(int argc, char **argv)
{
	struct tape tape with_cleanup(tape_free) = made_tape(CAPTURE_CPU);
	const struct sample_record *model;
	struct subscription *subscription;
	struct recorder_options options;
	struct recorder *recorder;
	struct profile *profile;
	struct replay *replay;
	uint64_t set_up_ns, cpu_ns;
	uint32_t processes;

	TAPE_MUST(argc == 4);
	tape.run.frequency_hz = HZ;
	tape.run.cpus = (uint32_t)strtoul(argv[1], NULL, 10);
	processes = (uint32_t)strtoul(argv[2], NULL, 10);
	made_self(&tape, FIRST_PID);
	model = made_sample_here(&tape, FIRST_PID);
	for (uint32_t i = 1; i < processes; i++)
		made_side(&tape, SIDE_FORK, FIRST_PID + i, "")->parent_pid = FIRST_PID;
	set_up_ns = tape.now_ns;
	add_samples(&tape, model, processes, HZ * strtoull(argv[3], NULL, 10));

	replay = replay_new(&tape);
	options = replay_options(replay);
	options.no_task_labels = true;
	TAPE_MUST(!recorder_start(&options, &recorder, &subscription, NULL));
	/* Most of the forks' cost is that of the replay's own /proc. */
	replay_play_until(replay, set_up_ns);
	cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	replay_play(replay);
	TAPE_MUST(!recorder_take(recorder, subscription, &profile, NULL));
	printf("%f\n", (double)(clock_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_ns) / 1e9);
	TAPE_MUST(profile->health.complete_stacks == profile->health.taken);
	profile_free(profile);
	recorder_free(recorder);
	replay_free(replay);
	return 0;
}
