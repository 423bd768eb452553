#include "proc/procfs.h"

#include <fcntl.h>
#include <sys/mount.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/text/parse.h"

#define STATUS_MAX_BYTES MIB /* a process may be in 65,536 groups */
#define STAT_FIELD_STATE 3
#define STAT_FIELD_FLAGS 9
#define STAT_FIELD_START_TIME 22
#define STAT_FIELD_CODE_START 26
#define STAT_FIELD_CODE_END 27
#define STAT_FIELD_STACK_START 28
#define STAT_FLAG_EXITING 0x4

static bool shows_own_namespace(int proc_fd)
{
	char link[16] = { 0 };
	uint64_t pid;

	return readlinkat(proc_fd, "self", link, sizeof(link) - 1) > 0 && parse_dec(link, &pid) &&
	       pid == (uint64_t)getpid();
}

int procfs_open(struct error *err)
{
	auto_close int fd = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	auto_close int context = -1;
	int mounted = -1;

	if (fd >= 0 && shows_own_namespace(fd))
		return take_fd(fd);
	context = fsopen("proc", FSOPEN_CLOEXEC);
	if (context >= 0 && !fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
		mounted = fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
	if (mounted < 0)
		return error_set(err, neg_errno(),
				 "/proc does not show kprof's PID namespace; "
				 "mount one that does: mount -t proc proc /proc");
	return mounted;
}

const char *procfs_path(char path[PROC_PATH_BYTES], uint32_t tid, const char *name)
{
	snprintf(path, PROC_PATH_BYTES, "%u/%s", tid, name);
	return path;
}

/* The `index`th number of a line, counted from 0; the last one if there are fewer. */
static uint64_t status_number(const char *text, const char *key, unsigned int index)
{
	uint64_t value = 0;

	text = strstr(text, key);
	if (!text)
		return 0;
	text += strlen(key);
	do
		text += strspn(text, " \t");
	while (scan_dec(&text, &value) && index--);
	return value;
}

int procfs_read_status(int proc_fd, uint32_t tid, struct proc_status *status)
{
	char path[PROC_PATH_BYTES];
	auto_buf struct buf text = { 0 };
	int ret = file_read(proc_fd, procfs_path(path, tid, "status"), STATUS_MAX_BYTES, &text);

	if (ret)
		return ret;
	/* The kernel escapes a newline in the process's name, so these keys cannot be forged. */
	status->pid = (uint32_t)status_number(buf_str(&text), "\nTgid:", 0);
	status->inner_pid =
		(uint32_t)status_number(buf_str(&text), "\nNStgid:", UINT32_MAX) ?: status->pid;
	status->parent_pid = (uint32_t)status_number(buf_str(&text), "\nPPid:", 0);
	status->uid = (uint32_t)status_number(buf_str(&text), "\nUid:", 1);
	status->peak_rss_bytes = status_number(buf_str(&text), "\nVmHWM:", 0) * KIB;
	return 0;
}

/* `fields` follows the name, which is the second. */
static const char *stat_field(const char *fields, unsigned int number)
{
	for (unsigned int i = 2; i < number && *fields; i++) {
		fields += strcspn(fields, " ");
		fields += *fields == ' ';
	}
	return fields;
}

static uint64_t stat_number(const char *fields, unsigned int number)
{
	const char *field = stat_field(fields, number);
	uint64_t value = 0;

	scan_dec(&field, &value);
	return value;
}

int procfs_read_stat(int proc_fd, uint32_t tid, struct proc_stat *stat)
{
	char path[PROC_PATH_BYTES], text[1024];
	int ret = file_read_text(proc_fd, procfs_path(path, tid, "stat"), text, sizeof(text));
	const char *fields = ret ? NULL : strrchr(text, ')');
	const uint64_t tick_ns = NS_PER_SEC / (uint64_t)sysconf(_SC_CLK_TCK);

	if (!fields)
		return ret ?: -EINVAL;
	*stat = (struct proc_stat){
		.is_zombie = *stat_field(fields, STAT_FIELD_STATE) == 'Z',
		.is_exiting = stat_number(fields, STAT_FIELD_FLAGS) & STAT_FLAG_EXITING,
		.start_boot_ns = stat_number(fields, STAT_FIELD_START_TIME) * tick_ns,
		.code_start = stat_number(fields, STAT_FIELD_CODE_START),
		.code_end = stat_number(fields, STAT_FIELD_CODE_END),
		.stack_start = stat_number(fields, STAT_FIELD_STACK_START),
	};
	return 0;
}

unsigned int procfs_count_threads(int proc_fd, uint32_t pid)
{
	char path[PROC_PATH_BYTES];
	struct stat st;

	if (fstatat(proc_fd, procfs_path(path, pid, "task"), &st, 0) || st.st_nlink < 2)
		return 0;
	return (unsigned int)st.st_nlink - 2;
}

/* Following this link makes the same check as opening `maps`, and also fails for a zombie. */
bool procfs_may_inspect(int proc_fd, uint32_t tid)
{
	char path[PROC_PATH_BYTES];

	return !faccessat(proc_fd, procfs_path(path, tid, "root"), F_OK, AT_EACCESS);
}

bool procfs_has_thread(int proc_fd, uint32_t pid, uint32_t tid)
{
	char path[PROC_PATH_BYTES];

	snprintf(path, sizeof(path), "%u/task/%u", pid, tid);
	return !faccessat(proc_fd, path, F_OK, 0) || errno != ENOENT;
}

static bool has_memory(int proc_fd, uint32_t tid)
{
	char path[PROC_PATH_BYTES], target[1];

	return readlinkat(proc_fd, procfs_path(path, tid, "exe"), target, 1) > 0 || errno == EACCES;
}

uint32_t procfs_find_live_thread(int proc_fd, uint32_t pid)
{
	auto_closedir DIR *threads = NULL;
	char path[PROC_PATH_BYTES];
	struct dirent *entry;
	uint64_t tid;

	if (has_memory(proc_fd, pid))
		return pid;
	threads = file_open_listing(proc_fd, procfs_path(path, pid, "task"));
	while (threads && (entry = readdir(threads))) {
		if (parse_dec(entry->d_name, &tid) && has_memory(proc_fd, (uint32_t)tid))
			return (uint32_t)tid;
	}
	return 0;
}
