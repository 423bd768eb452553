/* An enumerator of Linux 5.13. */
#include_next <linux/perf_event.h>

#define PERF_COUNT_SW_CGROUP_SWITCHES 11
