#include "runtime/hotspot/attach.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/io/file.h"
#include "base/text/text.h"
#include "runtime/hotspot/probe.h"

#define TIMEOUT_NS (3 * NS_PER_SEC)
#define RETRY_US 5000

/* The protocol's version, a command, and always three arguments. */
static const char REQUEST[] = "1\0jcmd\0Compiler.perfmap\0\0";

struct attempt {
	struct jit_target *target;
	int tmp_fd;
	uid_t uid;
	gid_t gid;
	uint64_t deadline_ns;
};

static bool shares_user_namespace(int pid_fd)
{
	struct stat own, other;

	return stat("/proc/self/ns/user", &own) || fstatat(pid_fd, "ns/user", &other, 0) ||
	       own.st_ino == other.st_ino;
}

struct identity {
	uid_t uid;
	gid_t gid;
	bool was_left;
};

/* Unlike libc's functions, these system calls change only the calling thread. */
static void resume_identity(const struct identity *own)
{
	if (!own->was_left)
		return;
	syscall(SYS_setresuid, -1, own->uid, -1);
	syscall(SYS_setresgid, -1, own->gid, -1);
}

/*
 * The JVM serves its own user and the root of its user namespace, and nobody else may be able to
 * create a file in its /tmp. Anyone else takes on that user until resume_identity().
 */
static int act_as_owner(const struct attempt *attempt, struct identity *own)
{
	*own = (struct identity){ geteuid(), getegid(), false };
	if ((own->uid == attempt->uid && own->gid == attempt->gid) ||
	    (!own->uid && shares_user_namespace(attempt->target->pid_fd)))
		return 0;
	own->was_left = true;
	if (syscall(SYS_setresgid, -1, attempt->gid, -1) ||
	    syscall(SYS_setresuid, -1, attempt->uid, -1))
		return -EACCES;
	return 0;
}

static int connect_as_owner(const struct attempt *attempt, int fd,
			    const struct sockaddr_un *address)
{
	struct identity own with_cleanup(resume_identity) = { 0 };
	int ret = act_as_owner(attempt, &own);

	if (!ret && connect(fd, (const struct sockaddr *)address, sizeof(*address)))
		return neg_errno();
	return ret;
}

/* A connection to the target itself and to nothing else. -ENOENT if it does not listen. */
static int connect_to_jvm(const struct attempt *attempt)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	auto_close int path_fd = -1, fd = -1;
	socklen_t peer_size = sizeof(struct ucred);
	struct ucred peer;
	struct stat st;
	char name[32];
	int ret;

	snprintf(name, sizeof(name), ".java_pid%u", attempt->target->inner_pid);
	path_fd = file_find_in_root(attempt->tmp_fd, name, false);
	if (path_fd < 0)
		return path_fd;
	if (fstat(path_fd, &st) || !S_ISSOCK(st.st_mode) || st.st_uid != attempt->uid)
		return -EACCES;
	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", path_fd);
	fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	ret = fd < 0 ? neg_errno() : connect_as_owner(attempt, fd, &address);
	if (ret)
		return ret == -ECONNREFUSED ? -ENOENT : ret; /* an earlier JVM left it */
	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &peer_size) ||
	    (uint32_t)peer.pid != attempt->target->pid)
		return -EACCES;
	return take_fd(fd);
}

/* The JVM heeds the file only if it is its own user's. */
static int create_trigger(const struct attempt *attempt, const char *name)
{
	struct identity own with_cleanup(resume_identity) = { 0 };
	auto_close int fd = -1;
	struct stat st;

	if (act_as_owner(attempt, &own))
		return -EACCES;
	fd = openat(attempt->tmp_fd, name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);
	if (fd < 0 && errno != EEXIST)
		return -EACCES;
	if (fd >= 0 && geteuid() != attempt->uid && fchown(fd, attempt->uid, attempt->gid)) {
		unlinkat(attempt->tmp_fd, name, 0);
		return -EACCES;
	}
	if (fstatat(attempt->tmp_fd, name, &st, AT_SYMLINK_NOFOLLOW) || !S_ISREG(st.st_mode) ||
	    st.st_uid != attempt->uid)
		return -EACCES;
	return 0;
}

static int send_signal(const struct attempt *attempt, const char *trigger)
{
	struct jit_target *target = attempt->target;
	int ret = jvm_probe(target->pid_fd, attempt->tmp_fd) ?: create_trigger(attempt, trigger);

	if (ret)
		return ret;
	if (syscall(SYS_pidfd_send_signal, target->pid_fd, SIGQUIT, NULL, 0)) {
		unlinkat(attempt->tmp_fd, trigger, 0);
		return -EACCES;
	}
	target->was_signalled = true;
	return 0;
}

static int open_connection(const struct attempt *attempt)
{
	int fd = connect_to_jvm(attempt);
	char trigger[32];

	snprintf(trigger, sizeof(trigger), ".attach_pid%u", attempt->target->inner_pid);
	if (fd == -ENOENT && !attempt->target->was_signalled) {
		int ret = send_signal(attempt, trigger);

		if (ret)
			return ret;
		while ((fd = connect_to_jvm(attempt)) == -ENOENT &&
		       !faccessat(attempt->target->pid_fd, "root", F_OK, AT_EACCESS) &&
		       monotonic_ns() < attempt->deadline_ns)
			usleep(RETRY_US);
	}
	/* A JVM that comes to the signal late must still find the file, or it dumps its threads. */
	if (fd == -ENOENT && !faccessat(attempt->target->pid_fd, "root", F_OK, AT_EACCESS))
		return -ETIMEDOUT;
	if (attempt->target->was_signalled)
		unlinkat(attempt->tmp_fd, trigger, 0);
	return fd;
}

/* The answer is a status on a line of its own, then the command's output, which should be none. */
static int read_answer(int fd, uint64_t deadline_ns)
{
	char answer[512];
	size_t len = 0;

	for (ssize_t got = 1; got && len < sizeof(answer) - 1;) {
		struct pollfd readable = { .fd = fd, .events = POLLIN };
		uint64_t now_ns = monotonic_ns();

		if (now_ns >= deadline_ns)
			return -ETIMEDOUT;
		poll(&readable, 1, (int)((deadline_ns - now_ns) / NS_PER_MS) + 1);
		got = read(fd, answer + len, sizeof(answer) - 1 - len);
		if (got < 0 && errno != EAGAIN && errno != EINTR)
			return neg_errno();
		len += (size_t)MAX(got, 0);
	}
	answer[len] = '\0';
	if (strstr(answer, "Unknown diagnostic command"))
		return -ENOTSUP;
	return starts_with(answer, "0\n") ? 0 : -EPROTO;
}

int jvm_request_perf_map(struct jit_target *target)
{
	auto_close int tmp_fd = file_find_in_root(target->root_fd, "/tmp", true), fd = -1;
	struct attempt attempt = { .target = target,
				   .tmp_fd = tmp_fd,
				   .deadline_ns = monotonic_ns() + TIMEOUT_NS };
	int ret = tmp_fd < 0 ? tmp_fd : jvm_read_owner(target->pid_fd, &attempt.uid, &attempt.gid);

	if (ret)
		return ret;
	fd = open_connection(&attempt);
	if (fd < 0)
		return fd;
	if (send(fd, REQUEST, sizeof(REQUEST), MSG_NOSIGNAL) != sizeof(REQUEST))
		return -EPIPE;
	return read_answer(fd, attempt.deadline_ns);
}
