#include "capture/perf/kernel_probe.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/mount.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "base/io/file.h"
#include "base/text/nearest.h"
#include "base/text/parse.h"

#define TRACEFS_PATH "/sys/kernel/tracing"
#define KPROBE_TYPE_PATH "/sys/bus/event_source/devices/kprobe/type"
#define KPROBE_CONFIG_RETURN 1 /* as its format/retprobe says on every kernel */
#define LIST_BYTES_MAX (256 * MIB)

static int open_event(struct perf_event_attr *attr)
{
	int fd;

	attr->size = sizeof(*attr);
	fd = (int)syscall(SYS_perf_event_open, attr, -1, sched_getcpu(), -1, PERF_FLAG_FD_CLOEXEC);
	return fd < 0 ? neg_errno() : fd;
}

static int read_number(int dir_fd, const char *path, uint64_t *number)
{
	char text[32];

	return file_read_text(dir_fd, path, text, sizeof(text))
		       ?: (parse_dec(text, number) ? 0 : -EINVAL);
}

static int refuse_name(const char *what, const struct nearest *nearest, struct error *err)
{
	if (nearest->best)
		return error_set(err, -ENOENT, "this kernel has no %s %s: did you mean %s?", what,
				 nearest->word, nearest->best);
	return error_set(err, -ENOENT, "this kernel has no %s %s", what, nearest->word);
}

/* Where it is not mounted, as in a container, kprof makes a mount that only it can see. */
static int open_tracefs(void)
{
	auto_close int context_fd = -1;
	int fd;

	if (!access(TRACEFS_PATH "/events", F_OK) || errno != ENOENT) {
		fd = open(TRACEFS_PATH, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		return fd < 0 ? neg_errno() : fd;
	}
	context_fd = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
	if (context_fd < 0 || syscall(SYS_fsconfig, context_fd, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
		return neg_errno();
	fd = (int)syscall(SYS_fsmount, context_fd, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
	return fd < 0 ? neg_errno() : fd;
}

static int refuse_tracepoint(int tracefs_fd, const char *name, struct error *err)
{
	struct nearest nearest = { .word = name };
	struct buf names auto_buf = { 0 };
	const char *in_other_subsystem = NULL;

	file_read(tracefs_fd, "available_events", LIST_BYTES_MAX, &names);
	for (char *rest = names.data; rest;) {
		const char *known = strsep(&rest, "\n");

		nearest_offer(&nearest, known);
		if (!strcmp(strchrnul(known, ':'), strchr(name, ':')))
			in_other_subsystem = known;
	}
	nearest.best = in_other_subsystem ?: nearest.best;
	return refuse_name("tracepoint", &nearest, err);
}

int tracepoint_open(const char *name, struct error *err)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT };
	const int subsystem_len = (int)strcspn(name, ":");
	auto_close int tracefs_fd = open_tracefs();
	char path[PATH_MAX];
	uint64_t id = 0;
	int ret;

	snprintf(path, sizeof(path), "events/%.*s/%s/id", subsystem_len, name,
		 name + subsystem_len + 1);
	ret = tracefs_fd < 0 ? tracefs_fd : read_number(tracefs_fd, path, &id);
	if (tracefs_fd >= 0 && (ret == -ENOENT || ret == -ENOTDIR))
		return refuse_tracepoint(tracefs_fd, name, err);
	if (ret)
		return error_sys(err, ret, "cannot look %s up in " TRACEFS_PATH, name);
	attr.config = id;
	ret = open_event(&attr);
	return ret < 0 ? error_sys(err, ret, "cannot open the tracepoint %s", name) : ret;
}

int kprobe_find(const char *function, kernel_addr_vec *addrs, struct error *err)
{
	struct nearest nearest = { .word = function };
	struct buf symbols auto_buf = { 0 };
	VEC(const char *) names auto_vec = { 0 };
	int ret;

	if (access(KPROBE_TYPE_PATH, F_OK))
		return error_set(err, -ENOTSUP, "this kernel was built without kprobes");
	ret = file_read(AT_FDCWD, "/proc/kallsyms", LIST_BYTES_MAX, &symbols);
	for (char *rest = symbols.data; !ret && rest;) {
		char *line = strsep(&rest, "\n");
		const char *addr = strsep(&line, " "), *type = strsep(&line, " ");
		const char *name = strsep(&line, "\t");
		uint64_t runtime_addr;

		if (!name || !strchr("tTwW", *type) || !parse_hex(addr, &runtime_addr))
			continue;
		/* Padding lies before each function, under a name of its own. */
		if (!strcmp(name, function))
			ret = vec_push(addrs, runtime_addr);
		else if (strncmp(name, "__pfx_", strlen("__pfx_")) != 0)
			ret = vec_push(&names, name);
	}
	if (ret || addrs->len)
		return ret ? error_sys(err, ret, "cannot read /proc/kallsyms") : 0;
	vec_for_each(name, &names)
		nearest_offer(&nearest, *name);
	return refuse_name("function", &nearest, err);
}

int kprobe_open(const char *function, uint64_t runtime_addr, bool is_return, struct error *err)
{
	struct perf_event_attr attr = { .config = is_return ? KPROBE_CONFIG_RETURN : 0,
					.kprobe_func = runtime_addr ? 0 : (uintptr_t)function,
					.kprobe_addr = runtime_addr };
	uint64_t type = 0;
	int ret = read_number(AT_FDCWD, KPROBE_TYPE_PATH, &type);

	attr.type = (uint32_t)type;
	ret = ret ?: open_event(&attr);
	if (ret == -EINVAL)
		return error_set(err, ret, "the kernel allows no probe on %s", function);
	return ret < 0 ? error_sys(err, ret, "cannot probe the kernel's %s", function) : ret;
}
