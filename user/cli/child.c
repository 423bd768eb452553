#include "cli/child.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "cli/command.h"

#define DESCENDANTS_MAX 65536

/* What the child sends if it cannot become the command. */
struct failure {
	int code;
	int in_exec;
};

static int find_user(const char *name, struct passwd *user, struct error *err)
{
	const struct passwd *found = getpwnam(name);
	uint64_t id = 0;

	if (!found && (!parse_dec(name, &id) || id >= UINT32_MAX))
		return error_set(err, -ENOENT, "there is no user '%.200s' for --as", name);
	if (!found)
		found = getpwuid((uid_t)id);
	*user = found ? *found : (struct passwd){ .pw_uid = (uid_t)id, .pw_gid = (gid_t)id };
	return 0;
}

static bool become(const struct passwd *user)
{
	const char *name = user->pw_name;

	if (name && (setenv("HOME", user->pw_dir, 1) || setenv("USER", name, 1) ||
		     setenv("LOGNAME", name, 1)))
		return false;
	if (user->pw_uid != getuid() &&
	    (name ? initgroups(name, user->pw_gid) : setgroups(0, NULL)))
		return false;
	return !setgid(user->pw_gid) && !setuid(user->pw_uid) &&
	       !prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0);
}

static bool arrange_streams(const struct child_options *options)
{
	if (options->no_streams) {
		int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);

		return dup2(null_fd, 0) == 0 && dup2(null_fd, 1) == 1 && dup2(null_fd, 2) == 2;
	}
	return !options->stdout_to_stderr || dup2(STDERR_FILENO, STDOUT_FILENO) >= 0;
}

static _Noreturn void run_held(const struct child_options *options, const struct passwd *user,
			       int link_fd)
{
	struct failure failure = { 0 };
	char go;

	if (!arrange_streams(options) || (user && !become(user)))
		failure.code = neg_errno();
	/* The link closes without a byte if kprof fails or is killed. */
	if (TEMP_FAILURE_RETRY(read(link_fd, &go, 1)) != 1)
		_exit(STATUS_FAILED);
	if (!failure.code) {
		sigprocmask(SIG_SETMASK, options->mask, NULL);
		execvp(options->argv[0], (char *const *)options->argv);
		failure = (struct failure){ neg_errno(), true };
	}
	file_write_all(link_fd, &failure, sizeof(failure));
	_exit(STATUS_FAILED);
}

int child_hold(struct child *child, const struct child_options *options, struct error *err)
{
	struct passwd user;
	int link[2], ret = options->user ? find_user(options->user, &user, err) : 0;
	pid_t pid;

	if (ret)
		return ret;
	child->name = options->argv[0];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, link))
		return error_sys(err, neg_errno(), "cannot start %.200s", child->name);
	/* If kprof's parent left it ignored, the kernel would discard the exit status. */
	signal(SIGCHLD, SIG_DFL);
	pid = fork();
	if (!pid) {
		close(link[0]);
		run_held(options, options->user ? &user : NULL, link[1]);
	}
	if (pid > 0) {
		child->pid = pid;
		child->ended_fd = (int)syscall(SYS_pidfd_open, pid, 0);
	}
	if (child->ended_fd < 0)
		ret = error_sys(err, neg_errno(), "cannot start %.200s", child->name);
	child->link_fd = link[0];
	close(link[1]);
	return ret;
}

static int describe_failure(const char *name, const struct failure *failure, struct error *err)
{
	uint64_t number;

	if (!failure->in_exec)
		return error_set(err, failure->code, "cannot start %.200s: %s; --as needs root",
				 name, strerror(-failure->code));
	if (failure->code != -ENOENT)
		return error_set(err, STATUS_CANNOT_RUN, "cannot run %.600s: %s", name,
				 strerror(-failure->code));
	if (parse_dec(name, &number))
		return error_set(err, STATUS_NOT_FOUND,
				 "%s: command not found; for a running process, use -p %s", name,
				 name);
	if (command_by_name(name))
		return error_set(err, STATUS_NOT_FOUND,
				 "%s: command not found; for kprof %s, put the options after it",
				 name, name);
	if (!strchr(name, '/') && !access(name, X_OK))
		return error_set(err, STATUS_NOT_FOUND, "%.400s: command not found; try ./%.400s",
				 name, name);
	if (!access(name, X_OK))
		return error_set(err, STATUS_NOT_FOUND,
				 "cannot run %.600s: its interpreter or loader was not found",
				 name);
	return error_set(err, STATUS_NOT_FOUND, "%.600s: command not found%s", name,
			 getenv("SUDO_UID") && !strchr(name, '/')
				 ? "; sudo has its own PATH, so give the whole path"
				 : "");
}

int child_release(struct child *child, struct error *err)
{
	auto_close int link_fd = take_fd(child->link_fd);
	struct failure failure;

	/* A successful exec closes the link. So does a signal, which child_wait() will tell. */
	if (send(link_fd, "", 1, MSG_NOSIGNAL) != 1 ||
	    TEMP_FAILURE_RETRY(read(link_fd, &failure, sizeof(failure))) != sizeof(failure))
		return 0;
	return describe_failure(child->name, &failure, err);
}

static void add_children(u32_vec *pids, uint32_t parent)
{
	auto_closedir DIR *tasks = NULL;
	char path[300];

	snprintf(path, sizeof(path), "/proc/%u/task", parent);
	tasks = opendir(path);
	for (struct dirent *task; tasks && (task = readdir(tasks));) {
		struct buf text auto_buf = { 0 };
		const char *next;
		uint64_t pid;

		snprintf(path, sizeof(path), "%s/children", task->d_name);
		file_read(dirfd(tasks), path, MIB, &text);
		for (next = buf_str(&text); scan_dec(&next, &pid); next += *next == ' ')
			if (pids->len == DESCENDANTS_MAX || vec_push(pids, (uint32_t)pid))
				return;
	}
}

void child_signal(const struct child *child, int signal_number)
{
	u32_vec descendants auto_vec = { 0 };

	if (!child->pid)
		return;
	/* Listed first, because the end of a parent hides its children. */
	add_children(&descendants, (uint32_t)child->pid);
	for (size_t i = 0; i < descendants.len; i++)
		add_children(&descendants, descendants.items[i]);
	kill(child->pid, signal_number);
	vec_for_each(pid, &descendants)
		kill((pid_t)*pid, signal_number);
}

int child_wait(const struct child *child)
{
	siginfo_t info = { 0 };

	if (TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOWAIT)))
		return STATUS_FAILED;
	return info.si_status + (info.si_code == CLD_EXITED ? 0 : STATUS_SIGNAL);
}

uint64_t child_cpu_ns(const struct child *child)
{
	struct rusage usage = { 0 };
	struct timeval sum;
	siginfo_t info;

	/* libc's waitid() lacks the last argument. */
	if (child->pid)
		syscall(SYS_waitid, P_PID, child->pid, &info, WEXITED | WNOWAIT | WNOHANG, &usage);
	timeradd(&usage.ru_utime, &usage.ru_stime, &sum);
	return (uint64_t)sum.tv_sec * NS_PER_SEC + (uint64_t)sum.tv_usec * NS_PER_US;
}

void child_close(struct child *child)
{
	bool held = child->link_fd >= 0;

	close_fd(&child->link_fd);
	close_fd(&child->ended_fd);
	if (child->pid)
		waitpid(child->pid, NULL, held ? 0 : WNOHANG);
	*child = CHILD_INIT;
}
