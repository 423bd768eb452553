/* A recording's timeline, in the runs of events that profile.proto describes. */
#pragma once

#include "format/pprof/decoder.h"

/* Appends them to a Profile message in which the profile's samples stand in order. 0 or -ENOMEM. */
int pprof_write_events(const struct profile *profile, struct buf *out);

/* Adds one run. `samples` has, for each sample of the file, the profile's index plus one, or 0. */
int pprof_read_events(struct pprof_decoder *decoder, const Pb__Events *run, const u32_vec *samples);
