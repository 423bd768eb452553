/*
 * OpenTelemetry's profiles (otlp.proto): the body of an export request, which is also the content
 * of a file. The samples of each process become a resource, which has a profile for each source.
 * All share one dictionary of stacks and names (dictionary.h). Labels and frames get the attributes
 * that OpenTelemetry's semantic conventions have for them (conventions.h).
 */
#pragma once

#include "base/container/buf.h"
#include "format/format.h"

/*
 * Appends a request. A stack deeper than `max_depth`, unless that is 0, loses its root end and gets
 * "[truncated]". Samples have their times if the profile has a whole timeline. 0 or -ENOMEM.
 */
int otlp_encode(const struct profile *profile, size_t max_depth, struct buf *out);

format_write_fn otlp_write;
