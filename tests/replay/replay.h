/*
 * Plays a tape into a real recorder, with no kernel, no root and no timing.
 *
 * A replay is both the recorder's capture and its system: clock, /proc and memory. Time stands
 * still except while the test plays, and after each batch of records the replay waits for the
 * worker. So one tape always gives one profile, and nothing is lost unless the test arranges it.
 *
 *	struct replay *replay = replay_new(&tape);
 *	struct recorder_options options = replay_options(replay);
 *
 *	recorder_start(&options, &recorder, &subscription, NULL);
 *	replay_play(replay);
 *	recorder_take(recorder, subscription, &profile, NULL);
 *
 * The test may add to the tape between two plays. Free the recorder first, and the tape last.
 */
#pragma once

#include "recorder/recorder.h"
#include "replay/tape.h"

struct replay;

struct replay *replay_new(struct tape *tape);
void replay_free(struct replay *replay);

/* Those of the tape's run, with the replay as method and system. They serve one recorder. */
struct recorder_options replay_options(struct replay *replay);

/* Plays the rest of the tape, or the entries up to a time. Returns when the worker has finished. */
void replay_play(struct replay *replay);
void replay_play_until(struct replay *replay, uint64_t time_ns);

/* Between two plays: frees the entries that have been played, so that a long tape takes no room. */
void replay_drop_played(struct replay *replay);

/* The CPU time that keeping up its /proc has taken, which a benchmark leaves out. */
uint64_t replay_proc_cpu_ns(const struct replay *replay);

/*
 * Overload. While the worker is held, it stops at its next question about memory or a wait, and
 * playing goes on without it. Let it go before a cut.
 */
void replay_hold_worker(struct replay *replay, bool is_held);

/* Sets the date, as an administrator or NTP might. */
void replay_shift_realtime(struct replay *replay, int64_t by_ns);

/* A folder whose proc/ is the replay's /proc. A made-up tape's kernel is described there too. */
const char *replay_dir(const struct replay *replay);

/* Plays the whole tape into a new recorder, stops it, and returns the profile. */
struct profile *replay_run(struct replay *replay, const struct recorder_options *options);
