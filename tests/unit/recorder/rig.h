/* A recorder that runs on a made-up tape. Add to `tape`, play it, and take what came of it. */
#pragma once

#include "replay/made.h"
#include "replay/replay.h"
#include "unit.h"

#define RIG_PID 5000001 /* no real process has one as high */

struct rig {
	struct tape tape;
	struct replay *replay;
	struct recorder_options options; /* a test may change them before rig_start() */
	struct recorder *recorder;
	struct subscription *subscription;
	struct profile *profile; /* the last one taken */
};

#define auto_rig with_cleanup(rig_close)

/* The tape starts with RIG_PID running, as a copy of the test's own process. */
void rig_open(struct rig *rig, enum capture_mode mode);
void rig_start(struct rig *rig);
void rig_close(struct rig *rig);

/* Both start the recorder if need be. The second then takes a profile, and gives its health. */
void rig_play(struct rig *rig);
const struct health *rig_take(struct rig *rig);

/* The sum of counts and of weights over the stacks that have a frame of this name. */
struct profile_sample rig_sum(const struct profile *profile, const char *function);

/* How many descriptors this process has for files whose paths contain `part`. */
unsigned int rig_count_open(const char *part);
