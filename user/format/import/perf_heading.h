/*
 * The line that starts a sample in the text of `perf script`. -F chooses its fields, but perf
 * always prints them in one order:
 *
 *	COMM PID/TID [CPU] MISC TIME: PERIOD EVENT: REST
 *
 * A COMM may hold blanks and digits, so fields are found outwards from the time.
 */
#pragma once

#include "base/macros.h"

#define PERF_ADDRESS_COLUMNS 16

/* Its strings are parts of the line, and "" for fields that are absent. */
struct perf_heading {
	const char *comm, *pid, *tid, *event;
	char *rest; /* a tracepoint's fields, or the only frame of a sample without a stack */
	uint64_t time_ns, period;
	uint16_t cpu;
	bool has_time, has_period;
};

/* Whether the line has a time, followed by a colon. */
bool perf_heading_has_time(const char *line);

/*
 * The address of a sample without a stack, with the blanks before it; NULL if there is none. It is
 * told from other numbers by its width, and comes last of such fields.
 */
char *perf_heading_find_address(char *text);

/* Cuts the line into its fields. Any line has a COMM at least. */
struct perf_heading perf_heading_parse(char *line);
