#include "capture/host/hazard.h"

#include <fcntl.h>
#include <sys/utsname.h>

#include "base/io/file.h"
#include "base/text/parse.h"

static const struct hazard hazards[] = {
	[HAZARD_USER_READS] = {
		"user reads", "d319f344561d",
		"reading user memory from BPF can deadlock with hardened usercopy",
		"kprof follows frame pointers only; if the fix was backported, pass "
		"--assume-safe-kernel",
		{ { LINUX(5, 19, 0), LINUX(6, 1, 36) }, { LINUX(6, 2, 0), LINUX(6, 3, 10) } },
	},
	[HAZARD_FREED_UPROBE_STATE] = {
		"uprobes", "b583ef82b671",
		"a stack walk can meet an exiting task's freed uprobe state",
		"kprof walks no user stack of a task that is exiting",
		{ { LINUX(6, 1, 113), LINUX(6, 1, 131) }, { LINUX(6, 6, 55), LINUX(6, 6, 83) },
		  { LINUX(6, 10, 14), LINUX(6, 12, 19) } },
	},
	[HAZARD_EXITING_MM] = {
		"exiting tasks", "4f6fc7821283",
		"a stack walk can meet an address space in teardown",
		"kprof walks no user stack of a task that is exiting",
		{ { LINUX(3, 7, 0), LINUX(6, 1, 142) }, { LINUX(6, 2, 0), LINUX(6, 6, 95) },
		  { LINUX(6, 7, 0), LINUX(6, 12, 35) }, { LINUX(6, 13, 0), LINUX(6, 15, 4) } },
	},
	[HAZARD_EVENT_REFRESH] = {
		"event refresh", "eb3182ef0405",
		"PERF_EVENT_IOC_REFRESH on cpu-clock freezes the host",
		"kprof never uses that ioctl",
		{ { LINUX(6, 16, 0), LINUX(6, 17, 8) } },
	},
};

const struct hazard *hazard_at(size_t index)
{
	return index < ARRAY_SIZE(hazards) ? &hazards[index] : NULL;
}

bool hazard_affects(const struct hazard *hazard, uint64_t kernel_version)
{
	for (size_t i = 0; hazard->ranges[i].fixed; i++)
		if (kernel_version >= hazard->ranges[i].first &&
		    kernel_version < hazard->ranges[i].fixed)
			return true;
	return false;
}

/* "6.1.76-1", "6.4-rc1", or with Debian's epoch "1:6.1.21-1". */
static uint64_t scan_version(const char *text)
{
	uint64_t major, minor, patch = 0;

	if (text[0] && text[1] == ':')
		text += 2;
	if (!scan_dec(&text, &major) || *text++ != '.' || !scan_dec(&text, &minor))
		return 0;
	if (*text++ == '.')
		scan_dec(&text, &patch);
	return MAX(major, MAX(minor, patch)) > UINT16_MAX ? 0 : LINUX(major, minor, patch);
}

uint64_t kernel_version_parse(const char *release, const char *version, const char *signature)
{
	const char *debian = strstr(version, "Debian "), *ubuntu = strrchr(signature, ' ');
	uint64_t named = scan_version(release), hidden = 0;

	if (debian)
		hidden = scan_version(debian + strlen("Debian "));
	else if (ubuntu)
		hidden = scan_version(ubuntu + 1);
	return hidden >> 16 == named >> 16 ? MAX(hidden, named) : named;
}

uint64_t kernel_version_running(void)
{
	char signature[128] = "";
	struct utsname name;

	if (uname(&name))
		return 0;
	file_read_text(AT_FDCWD, "/proc/version_signature", signature, sizeof(signature));
	return kernel_version_parse(name.release, name.version, signature);
}
