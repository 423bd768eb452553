/*
 * A sample as perf writes it, and its conversion to a struct sample_record.
 *
 * perf gives the thread's IDs, its user registers, the kernel's frames, and a copy of the stack
 * from the stack pointer up to the first page that is not in memory. Who the task is must come from
 * elsewhere (`identify` in capture.h).
 */
#pragma once

#include <linux/perf_event.h>

#include "base/io/cursor.h"
#include "wire/records.h"

/* The room that a converted sample can take. A record of perf's has a 16-bit size. */
#define PLAIN_SAMPLE_BYTES_MAX                                                                     \
	(sizeof(struct sample_record) + 3 * sizeof(struct part_header) + UINT16_MAX)

/* What an event's samples hold. */
struct sample_form {
	uint32_t stack_bytes;
	bool has_kernel, has_cgroup;
	bool has_period; /* since the kernel varies it */
};

/* How every sample starts, after its header. */
struct sample_head {
	uint32_t pid, tid;
	uint64_t time_ns;
	uint64_t event_id; /* of the event that was opened, also in a task that has inherited it */
};

void plain_sample_describe(const struct sample_form *form, struct perf_event_attr *attr);

/*
 * Converts what follows the header. `sample` has PLAIN_SAMPLE_BYTES_MAX of room, and lacks its CPU
 * and source afterwards, and its weight unless the form has a period. False if the record is short.
 */
bool plain_sample_convert(const struct sample_form *form, struct perf_event_header header,
			  struct cursor body, struct sample_record *sample);
