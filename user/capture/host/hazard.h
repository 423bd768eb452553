/* Kernel faults by which a profiler can bring a host down, and the versions that have them. */
#pragma once

#include "base/macros.h"

#define LINUX(major, minor, patch) ((uint64_t)(major) << 32 | (uint64_t)(minor) << 16 | (patch))

/*
 * The upstream version, as LINUX() gives it; 0 if it cannot be told. Debian and Ubuntu keep a patch
 * level of 0 in `release` (uname -r). Debian has the true one in `version` (uname -v), and Ubuntu
 * at the end of `signature` (/proc/version_signature).
 */
uint64_t kernel_version_parse(const char *release, const char *version, const char *signature);
uint64_t kernel_version_running(void);

enum hazard_id {
	HAZARD_USER_READS,
	HAZARD_FREED_UPROBE_STATE,
	HAZARD_EXITING_MM,
	HAZARD_EVENT_REFRESH,
};

struct hazard {
	const char *name;
	const char *fix_commit;
	const char *description;
	const char *avoidance; /* what kprof does */
	struct {
		uint64_t first, fixed;
	} ranges[5]; /* ended by zeros */
};

/* NULL past the last. */
const struct hazard *hazard_at(size_t index);

bool hazard_affects(const struct hazard *hazard, uint64_t kernel_version);
