/*
 * replay record DIR [--wall] COMMAND...	samples a command, and saves its tape in DIR
 * replay record DIR [--wall] -p PID MS		the same for a running process
 * replay play DIR				plays the tape; this needs no root
 *
 * Each prints the profile as folded stacks with lines and threads, and its health on stderr.
 */
#include <poll.h>

#include "capture/bpf/capture.h"
#include "cli/child.h"
#include "cli/files/stats.h"
#include "format/format.h"
#include "replay/replay.h"
#include "replay/tap.h"

#define FREQUENCY_HZ 999

static struct error err;

static void check(int ret)
{
	if (ret) {
		fprintf(stderr, "replay: %s\n", error_text(&err, ret));
		exit(1);
	}
}

static struct profile *record(const char *dir, char **args)
{
	struct recorder_options options = { .method = &capture_by_bpf,
					    .capture.frequency_hz = FREQUENCY_HZ };
	struct child child = CHILD_INIT;
	struct subscription *subscription;
	struct recorder *recorder;
	struct profile *profile;
	int duration_ms = -1;
	struct tap *tap;
	sigset_t mask;
	uint32_t pid;

	if (!strcmp(args[0], "--wall") && args[1]) {
		options.capture.mode = CAPTURE_WALL;
		args++;
	}
	if (!strcmp(args[0], "-p") && args[1] && args[2]) {
		pid = (uint32_t)strtoul(args[1], NULL, 10);
		duration_ms = (int)strtol(args[2], NULL, 10);
	} else {
		sigemptyset(&mask);
		check(child_hold(&child,
				 &(struct child_options){ .argv = (const char *const *)args,
							  .mask = &mask,
							  .no_streams = true },
				 &err));
		pid = (uint32_t)child.pid;
		options.capture.target.from_exec = true;
	}
	options.capture.target.pids = (u32_vec){ &pid, 1, 1 };
	tap = tap_new(&options);
	check(recorder_start(&options, &recorder, &subscription, &err));
	if (child.pid)
		check(child_release(&child, &err));
	poll(&(struct pollfd){ .fd = recorder_ended_fd(recorder), .events = POLLIN }, 1,
	     duration_ms);
	recorder_stop(recorder);
	check(recorder_take(recorder, subscription, &profile, &err));
	recorder_free(recorder);
	child_close(&child);
	tap_finish(tap, dir);
	return profile;
}

static struct profile *play(const char *dir)
{
	struct tape tape with_cleanup(tape_free);
	struct recorder_options options;
	struct profile *profile;
	struct replay *replay;

	tape_load(&tape, dir);
	replay = replay_new(&tape);
	options = replay_options(replay);
	profile = replay_run(replay, &options);
	replay_free(replay);
	return profile;
}

int main(int argc, char **argv)
{
	const struct write_options options = { .view = { .lines = true, .threads = true } };
	struct profile *profile with_cleanup(profile_freep) = NULL;

	if (argc > 3 && !strcmp(argv[1], "record"))
		profile = record(argv[2], argv + 3);
	else if (argc == 3 && !strcmp(argv[1], "play"))
		profile = play(argv[2]);
	else
		check(error_set(&err, -EINVAL, "the top of tests/replay/main.c has the usage"));
	check(format_by_name("folded")->write(profile, &options, stdout, &err));
	stats_print(&profile->health, stderr);
	return 0;
}
