#include "capture/host/host.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/text/parse.h"
#include "capture/host/hazard.h"
#include "capture/host/realtime.h"

/* The kernel gives its first user namespace this inode number. */
#define INITIAL_USER_NAMESPACE_INODE 0xEFFFFFFDU

static int read_sysctl(const char *name, int otherwise)
{
	char path[64], text[32];

	snprintf(path, sizeof(path), "/proc/sys/kernel/%s", name);
	return file_read_text(AT_FDCWD, path, text, sizeof(text)) ? otherwise
								  : (int)strtol(text, NULL, 10);
}

uint64_t host_max_frequency_hz(void)
{
	return (uint64_t)read_sysctl("perf_event_max_sample_rate", INT32_MAX);
}

uint64_t host_counter_interrupt_ns(void)
{
	const int percent = read_sysctl("perf_cpu_time_max_percent", 25);
	const int rate_hz = read_sysctl("perf_event_max_sample_rate", 100000);

	if (percent <= 0 || percent >= 100 || rate_hz <= 0)
		return 0;
	return MAX(NS_PER_SEC / (uint64_t)rate_hz * (uint64_t)percent / 100, 1);
}

static uint64_t read_capabilities(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = { 0 };

	if (syscall(SYS_capget, &header, data))
		return UINT64_MAX;
	return (uint64_t)data[1].effective << 32 | data[0].effective;
}

bool host_may_trace_all(void)
{
	const uint64_t capabilities = read_capabilities();

	return capabilities != UINT64_MAX && capabilities >> CAP_SYS_PTRACE & 1;
}

static int try_perf_event(pid_t pid, bool excludes_kernel)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_SW_DUMMY,
		.disabled = 1,
		.exclude_kernel = excludes_kernel,
	};
	auto_close int fd = (int)syscall(SYS_perf_event_open, &attr, pid, MAX(sched_getcpu(), 0),
					 -1, PERF_FLAG_FD_CLOEXEC);

	/* ENODEV: that CPU has just gone offline. */
	return fd < 0 && errno != ENODEV ? errno : 0;
}

void host_read(struct host *host)
{
	/* Whoever may sample a whole CPU may sample their own tasks, so those need no trial. */
	const int perf_errno = try_perf_event(-1, false);
	char lockdown[128] = "";
	struct stat st;

	file_read_text(AT_FDCWD, "/sys/kernel/security/lockdown", lockdown, sizeof(lockdown));
	*host = (struct host){
		.capabilities = read_capabilities(),
		.is_root = !geteuid(),
		.has_proc = !access("/proc/self/maps", F_OK),
		.has_btf = !access(HOST_BTF_PATH, F_OK),
		.in_user_namespace = !stat("/proc/self/ns/user", &st) &&
				     st.st_ino != INITIAL_USER_NAMESPACE_INODE,
		.locked_down = strstr(lockdown, "[confidentiality]") != NULL,
		.ring_lock_sleeps = realtime_ring_lock_sleeps(),
		.perf_errno = perf_errno,
		.own_perf_errno = perf_errno ? try_perf_event(0, true) : 0,
		.can_sample_kernel = !perf_errno || !try_perf_event(0, false),
		.perf_paranoid = read_sysctl("perf_event_paranoid", 2),
		.kptr_restrict = read_sysctl("kptr_restrict", 0),
	};
}

static bool has(const struct host *host, int capability)
{
	return host->capabilities >> capability & 1;
}

static int check_privileges(const struct host *host, struct error *err)
{
	bool bpf = has(host, CAP_BPF), perfmon = has(host, CAP_PERFMON);
	const char *missing = bpf	? " (the second is missing)"
			      : perfmon ? " (the first is missing)"
					: "";

	if (!(bpf && perfmon) && !has(host, CAP_SYS_ADMIN))
		return error_set(
			err, -EPERM,
			host->is_root
				? "root lacks the capabilities CAP_BPF and CAP_PERFMON%s here: "
				  "start kprof's container with them, as --privileged does"
				: "sampling needs root, or the capabilities CAP_BPF and "
				  "CAP_PERFMON%s: "
				  "run kprof with sudo",
			missing);
	if (host->in_user_namespace)
		return error_set(
			err, -EPERM,
			"CAP_BPF and CAP_PERFMON do not count in a user namespace, such as a "
			"rootless container: run kprof on the host");
	return 0;
}

static int check_proc(const struct host *host, struct error *err)
{
	if (host->has_proc)
		return 0;
	return error_set(err, -ENOENT,
			 "/proc does not show kprof's own process: mount -t proc proc /proc");
}

static int check_btf(const struct host *host, struct error *err)
{
	if (host->has_btf)
		return 0;
	return error_set(err, -ENOENT,
			 "the kernel has no BTF at " HOST_BTF_PATH ": /sys is not mounted, or "
			 "the kernel was built without CONFIG_DEBUG_INFO_BTF=y");
}

static int check_lockdown(const struct host *host, struct error *err)
{
	if (!host->locked_down)
		return 0;
	return error_set(err, -EPERM,
			 "the kernel is in lockdown (confidentiality), which forbids sampling it: "
			 "boot with lockdown=integrity");
}

static int check_ring_lock(const struct host *host, struct error *err)
{
	if (!host->ring_lock_sleeps)
		return 0;
	return error_set(err, -ENOTSUP,
			 "sampling can hang this PREEMPT_RT kernel, which lacks fix 8b62645b09f8 "
			 "of Linux 6.12");
}

static int check_perf_events(const struct host *host, struct error *err)
{
	if (!host->perf_errno)
		return 0;
	/* Levels above 2 come from Debian's and Ubuntu's patches, which ignore CAP_PERFMON. */
	if (host->perf_paranoid > 2 && !has(host, CAP_SYS_ADMIN))
		return error_set(err, -EACCES,
				 "kernel.perf_event_paranoid is %d, which asks for CAP_SYS_ADMIN: "
				 "sudo sysctl kernel.perf_event_paranoid=2",
				 host->perf_paranoid);
	if (!host->own_perf_errno)
		return error_set(err, -host->perf_errno,
				 "perf events open only on this user's own processes; -a and "
				 "cgroups need CAP_PERFMON");
	return error_set(
		err, -host->perf_errno,
		"cannot open a perf event: %s; it needs CAP_PERFMON, CONFIG_PERF_EVENTS=y, "
		"and a seccomp or security policy that allows perf_event_open",
		strerror(host->perf_errno));
}

static int check_kernel_names(const struct host *host, struct error *err)
{
	if (host->kptr_restrict >= 2)
		return error_set(err, -EPERM,
				 "kernel.kptr_restrict is %d, so kernel frames get no names: sudo "
				 "sysctl kernel.kptr_restrict=1",
				 host->kptr_restrict);
	if (!has(host, CAP_SYSLOG) && (host->kptr_restrict || host->perf_paranoid > 1))
		return error_set(err, -EPERM, "kernel frames get no names without CAP_SYSLOG");
	return 0;
}

static int check_other_users(const struct host *host, struct error *err)
{
	if (!has(host, CAP_SYS_PTRACE) ||
	    !(has(host, CAP_DAC_READ_SEARCH) || has(host, CAP_DAC_OVERRIDE)))
		return error_set(
			err, -EPERM,
			"other users' processes need CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH");
	if (!has(host, CAP_CHECKPOINT_RESTORE) && !has(host, CAP_SYS_ADMIN))
		return error_set(err, -EPERM,
				 "deleted and replaced files need CAP_CHECKPOINT_RESTORE");
	return 0;
}

const struct host_check *host_check_at(size_t index)
{
	static const struct host_check checks[] = {
		{ "privileges", "CAP_BPF and CAP_PERFMON are there", true, check_privileges },
		{ "/proc", "mounted", true, check_proc },
		{ "BTF", HOST_BTF_PATH, true, check_btf },
		{ "lockdown", "none that forbids sampling", true, check_lockdown },
		{ "PREEMPT_RT", "free of the fault fixed by 8b62645b09f8", true, check_ring_lock },
		{ "perf events", "can be opened", true, check_perf_events },
		{ "kernel names", "/proc/kallsyms shows addresses", false, check_kernel_names },
		{ "user names", "every process's files can be read", false, check_other_users },
	};

	return index < ARRAY_SIZE(checks) ? &checks[index] : NULL;
}

int host_check_bpf(const struct host *host, struct error *err)
{
	int ret = 0;

	for (size_t i = 0; !ret && host_check_at(i); i++)
		if (host_check_at(i)->is_required)
			ret = host_check_at(i)->run(host, err);
	return ret;
}

int host_check_perf_events(const struct host *host, bool needs_cpus, struct error *err)
{
	const int ret = check_proc(host, err);

	if (ret || !(needs_cpus ? host->perf_errno : host->own_perf_errno))
		return ret;
	if (!needs_cpus)
		return check_perf_events(host, err);
	return check_privileges(host, err) ?: check_perf_events(host, err);
}

int host_check_frequency(uint64_t frequency_hz, struct error *err)
{
	uint64_t limit_hz = host_max_frequency_hz();

	if (frequency_hz <= limit_hz)
		return 0;
	return error_set(err, -ERANGE,
			 "%" PRIu64 " Hz is over the kernel's limit of %" PRIu64 ": use -F %" PRIu64
			 ", or sudo sysctl kernel.perf_event_max_sample_rate=%" PRIu64,
			 frequency_hz, limit_hz, limit_hz, frequency_hz);
}

bool host_user_reads_unsafe(void)
{
	return hazard_affects(hazard_at(HAZARD_USER_READS), kernel_version_running());
}
