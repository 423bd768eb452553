/*
 * Records a tape from a live run.
 *
 * A tap stands between a recorder and its real capture and system, changes nothing, and notes what
 * passes. It keeps only what concerns the target, which is a command or one PID. It keeps one
 * version of each mapped file, and of each perf map the last.
 */
#pragma once

#include "recorder/recorder.h"

struct tap;

/* Changes `options` so that a recorder that is started with them runs through the tap. */
struct tap *tap_new(struct recorder_options *options);

/* Once the recorder has been freed: saves the tape and its files in `dir`, and frees the tap. */
void tap_finish(struct tap *tap, const char *dir);
