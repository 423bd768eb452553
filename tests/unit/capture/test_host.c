#include <linux/capability.h>
#include <string.h>

#include "capture/host/hazard.h"
#include "capture/host/host.h"
#include "unit.h"

#define CAP(name) (UINT64_C(1) << CAP_##name)

TEST(hidden_patch_levels_are_found)
{
	static const struct {
		const char *release, *version, *signature;
		uint64_t want;
	} cases[] = {
		{ "6.1.0-18-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.76-1 (2024-02-01)", "",
		  LINUX(6, 1, 76) },
		{ "6.1.0-rpi7-rpi-v8", "#1 SMP Debian 1:6.1.63-1+rpt1", "", LINUX(6, 1, 63) },
		{ "6.2.0-39-generic", "#40-Ubuntu SMP", "Ubuntu 6.2.0-39.40-generic 6.2.16",
		  LINUX(6, 2, 16) },
		{ "6.12.43+deb12-cloud-amd64", "#1 SMP Debian 6.12.43-1~bpo12+1", "",
		  LINUX(6, 12, 43) },
		{ "6.3.9-arch1-1", "#1 SMP built on Debian 12.2", "", LINUX(6, 3, 9) },
		{ "6.4-rc1", "", "", LINUX(6, 4, 0) },
		{ "custom", "Debian ", " ", 0 },
		{ "6.99999999.1", "", "", 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		CHECK_EQ(kernel_version_parse(cases[i].release, cases[i].version,
					      cases[i].signature),
			 cases[i].want);
}

TEST(hazards_end_at_their_fixes)
{
	static const struct {
		enum hazard_id id;
		uint64_t affected, free;
	} edges[] = {
		{ HAZARD_USER_READS, LINUX(5, 19, 0), LINUX(5, 18, 19) },
		{ HAZARD_USER_READS, LINUX(6, 1, 35), LINUX(6, 1, 36) },
		{ HAZARD_USER_READS, LINUX(6, 2, 16), LINUX(6, 4, 0) },
		{ HAZARD_USER_READS, LINUX(6, 3, 9), LINUX(6, 3, 10) },
		{ HAZARD_FREED_UPROBE_STATE, LINUX(6, 1, 113), LINUX(6, 1, 112) },
		{ HAZARD_EXITING_MM, LINUX(6, 12, 34), LINUX(6, 12, 35) },
		{ HAZARD_EVENT_REFRESH, LINUX(6, 16, 0), LINUX(6, 15, 11) },
		{ HAZARD_EVENT_REFRESH, LINUX(6, 17, 7), LINUX(6, 17, 8) },
	};

	for (size_t i = 0; i < ARRAY_SIZE(edges); i++) {
		CHECK(hazard_affects(hazard_at(edges[i].id), edges[i].affected));
		CHECK(!hazard_affects(hazard_at(edges[i].id), edges[i].free));
	}
}

static const char *first_complaint(const struct host *host, bool required)
{
	struct error err;

	for (size_t i = 0; host_check_at(i); i++)
		if (host_check_at(i)->is_required == required && host_check_at(i)->run(host, &err))
			return unit_format("%s", err.text);
	return NULL;
}

TEST(each_condition_names_its_fix)
{
	const struct host good = { .capabilities = UINT64_MAX, .has_proc = true, .has_btf = true };
	struct host host = good;

	CHECK_STR(first_complaint(&host, true), NULL);
	CHECK_STR(first_complaint(&host, false), NULL);
	host.kptr_restrict = 2;
	CHECK_CONTAINS(first_complaint(&host, false), "sysctl kernel.kptr_restrict=1");
	host.locked_down = true;
	CHECK_CONTAINS(first_complaint(&host, true), "lockdown=integrity");
	host.has_btf = false;
	CHECK_CONTAINS(first_complaint(&host, true), "CONFIG_DEBUG_INFO_BTF=y");
	host.in_user_namespace = true;
	CHECK_CONTAINS(first_complaint(&host, true), "user namespace");

	host = good;
	host.capabilities = CAP(BPF);
	CHECK_CONTAINS(first_complaint(&host, true),
		       "CAP_BPF and CAP_PERFMON (the second is missing)");
	host.capabilities |= CAP(PERFMON);
	CHECK_STR(first_complaint(&host, true), NULL);
	CHECK_CONTAINS(first_complaint(&host, false), "CAP_SYS_PTRACE");
	host.perf_paranoid = 3;
	host.perf_errno = EACCES;
	CHECK_CONTAINS(first_complaint(&host, true), "kernel.perf_event_paranoid=2");
}
