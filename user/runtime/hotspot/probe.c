#include "runtime/hotspot/probe.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>

#include "base/error.h"
#include "base/io/file.h"
#include "base/io/lines.h"
#include "base/text/parse.h"
#include "base/text/text.h"

#define STATUS_MAX_BYTES MIB
#define SEARCHED_MAX_BYTES (8 * MIB)
#define PERF_DATA_PREFIX "/hsperfdata_"

struct libraries {
	bool has_jvm, has_launcher;
};

/* What follows a key such as "\nUid:" in /proc/PID/status, or "". */
static const char *status_field(const struct buf *status, const char *key)
{
	const char *at = strstr(buf_str(status), key);

	return at ? at + strlen(key) + strspn(at + strlen(key), " \t") : "";
}

static bool scan_effective_id(const char *ids, uint32_t *id)
{
	uint64_t value;

	if (!scan_dec(&ids, &value) || *ids++ != '\t' || !scan_dec(&ids, &value))
		return false;
	*id = (uint32_t)value;
	return true;
}

int jvm_read_owner(int pid_fd, uid_t *uid, gid_t *gid)
{
	struct buf status auto_buf = { 0 };
	int ret = file_read(pid_fd, "status", STATUS_MAX_BYTES, &status);

	if (!ret && (!scan_effective_id(status_field(&status, "\nUid:"), uid) ||
		     !scan_effective_id(status_field(&status, "\nGid:"), gid)))
		return -EBADMSG;
	return ret;
}

static bool runs_and_catches_sigquit(int pid_fd)
{
	struct buf status auto_buf = { 0 };
	const char *caught, *state;
	uint64_t mask;

	if (file_read(pid_fd, "status", STATUS_MAX_BYTES, &status))
		return false;
	caught = status_field(&status, "\nSigCgt:");
	state = status_field(&status, "\nState:");
	return strchr("RSD", *state) && scan_hex(&caught, &mask) && mask >> (SIGQUIT - 1) & 1;
}

/* "VM Thread" is HotSpot's alone, and its signal dispatcher starts once it can be attached to. */
static bool has_hotspot_threads(int pid_fd)
{
	auto_closedir DIR *tasks = file_open_listing(pid_fd, "task");
	bool has_vm = false, has_dispatcher = false;
	char path[NAME_MAX + sizeof("/comm")], name[32];

	if (!tasks)
		return false;
	for (struct dirent *task; !(has_vm && has_dispatcher) && (task = readdir(tasks));) {
		snprintf(path, sizeof(path), "%s/comm", task->d_name);
		if (task->d_name[0] == '.' ||
		    file_read_text(dirfd(tasks), path, name, sizeof(name)))
			continue;
		has_vm |= !strcmp(name, "VM Thread");
		has_dispatcher |= !strcmp(name, "Signal Dispatch");
	}
	return has_vm && has_dispatcher;
}

/* What it has mapped now. `perf_data` gets the path of its counters below /tmp, if any. */
static struct libraries read_maps(int pid_fd, struct buf *perf_data)
{
	auto_close int fd = openat(pid_fd, "maps", O_RDONLY | O_CLOEXEC);
	struct line_reader reader with_cleanup(line_reader_free) =
		line_reader_over(fd, (size_t)2 * PATH_MAX);
	struct libraries found = { 0 };
	char *line;

	while (fd >= 0 && line_reader_next(&reader, &line, NULL) > 0) {
		const char *counters = strstr(line, PERF_DATA_PREFIX);

		found.has_jvm |= !!strstr(line, "/libjvm.so");
		found.has_launcher |= !!strstr(line, "/libjli.so");
		if (counters && !perf_data->len)
			buf_puts(perf_data, counters);
	}
	return found;
}

/* The counter sun.rt.jvmCapabilities starts with '1' if it allows attaching. 0 if there is none. */
static char attach_capability(int tmp_fd, const char *perf_data)
{
	static const char name[] = "sun.rt.jvmCapabilities";
	auto_close int fd = file_open_in_root(tmp_fd, perf_data, false, NULL);
	struct buf counters auto_buf = { 0 };
	const char *at;

	if (fd < 0 || file_read_fd(fd, SEARCHED_MAX_BYTES, &counters))
		return 0;
	at = memmem(buf_str(&counters), counters.len, name, sizeof(name));
	for (at = at ? at + sizeof(name) : NULL; at && at < counters.data + counters.len; at++)
		if (*at)
			return *at;
	return 0;
}

/* Options in a file cannot be seen, so naming one counts as disabling. */
static bool may_disable_attach(int pid_fd, const char *file)
{
	static const char *const signs[] = { "+DisableAttachMechanism",
					     "-XX:Flags=", "-XX:VMOptionsFile=" };
	struct buf text auto_buf = { 0 };

	if (file_read(pid_fd, file, SEARCHED_MAX_BYTES, &text))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(signs); i++)
		if (memmem(buf_str(&text), text.len, signs[i], strlen(signs[i])))
			return true;
	return memmem(buf_str(&text), text.len, "\0@", 2);
}

int jvm_probe(int pid_fd, int tmp_fd)
{
	struct buf perf_data auto_buf = { 0 };
	struct libraries libraries = read_maps(pid_fd, &perf_data);
	char capability = 0;

	if (!libraries.has_jvm || !has_hotspot_threads(pid_fd))
		return -EAGAIN;
	/* Whose handler a signal has cannot be seen, and a host may have put in its own. */
	if (!libraries.has_launcher)
		return -ENOEXEC;
	if (perf_data.len)
		capability = attach_capability(tmp_fd, perf_data.data);
	if (capability ? capability != '1'
		       : may_disable_attach(pid_fd, "cmdline") ||
				 may_disable_attach(pid_fd, "environ"))
		return -EPERM;
	return runs_and_catches_sigquit(pid_fd) ? 0 : -EAGAIN;
}
