/*
 * The health of each host that recorded in a range: what store_hosts() gives, so that an operator
 * sees which hosts have gone quiet, lose samples or lack names.
 *
 * A source adds what it finds with host_list_add(), in any order. store_hosts() then sorts.
 */
#pragma once

#include "base/container/strtab.h"
#include "base/container/vec.h"
#include "profile/health.h"

#define HOST_LIST_MAX 20000

struct listed_host {
	const char *name;
	uint64_t first_ns;   /* when its first recording started */
	uint64_t last_ns;    /* when its last recording ended */
	uint64_t recordings; /* an interval counts once, however many types it has */

	/*
	 * The sum over those recordings, of every type. All sources give `samples`, `lost`,
	 * `complete_stacks`, `sampling_ns`, `collector_cpu_ns`, `peak_rss_bytes` and `causes`.
	 * `frames` and `named_frames` are 0 where they were not stored.
	 */
	struct health health;
};

/* Zeroed is empty. It owns all that it points to. */
struct host_list {
	VEC(struct listed_host) hosts;
	struct strtab names;
	VEC(uint32_t) index_of; /* by a name's number: its host's index plus one, until sorted */
};

void host_list_free(struct host_list *list);

/* Adds to the host of that name, which is copied. 0, -ENOMEM, or -E2BIG past HOST_LIST_MAX. */
int host_list_add(struct host_list *list, const struct listed_host *more);

/* By name. Nothing can be added afterwards. */
void host_list_sort(struct host_list *list);
