/*
 * Times as people write them. Every option, variable, URL and HTTP parameter that takes a time goes
 * through one of these three calls, so all take the same forms and refuse the same ones.
 *
 * A duration is how long something takes; an age is how long data is kept; a moment is a point in
 * time. A wrong age or moment silently deletes or selects the wrong data, so a text that has
 * several likely meanings is refused, and the error names them. Each call returns 0 or -EINVAL, and
 * leaves its output alone on failure. Spaces around the text and between its parts do not matter.
 */
#pragma once

#include "base/error.h"

/* "10" (seconds), "1.5s", "500ms", "5 min", "1h30m", "30days". */
int times_parse_duration(const char *text, uint64_t *duration_ns, struct error *err);

/* The same, but only 0 may lack a unit. */
int times_parse_age(const char *text, uint64_t *age_ns, struct error *err);

/*
 * Nanoseconds since 1970, and never 0, which queries take for "no limit". The forms are:
 *
 *	now, 15m, 15 min ago, @1772323200
 *	2026-03-01, today, yesterday            the start of that day
 *	2026-03-01 04:06, yesterday 04:06:30.5  also with T for the space
 *	04:06                                   today
 *
 * A day or a time of day may be followed by a zone (Z, UTC, +01, +0100, +01:00), and else is local.
 */
int times_parse_moment(const char *text, uint64_t now_ns, uint64_t *time_ns, struct error *err);
