#include "cli/files/sink.h"

#include <fcntl.h>
#include <poll.h>

#include "base/io/file.h"
#include "base/io/safe_dir.h"
#include "base/io/sudo.h"
#include "base/log.h"
#include "base/text/parse.h"
#include "base/text/text.h"

static const struct {
	int code;
	const char *advice;
} advice[] = {
	{ ENOENT, "; create its directory first" },
	{ EACCES, "; choose another place" },
	{ EPERM, "; choose another place" },
	{ EROFS, "; choose another place" },
	{ ELOOP, ", or another user's link; give the path that it leads to" },
	{ EISDIR, "; name a file in it" },
	{ ENOSPC, "; free some space, or write to another disk" },
	{ EDQUOT, "; free some space, or write to another disk" },
	{ EFBIG, "; raise the limit with ulimit -f" },
	{ EPIPE, "; the program that read it has ended" },
};

/* Folders such as /proc answer ENOENT for a file that they will not make. */
static bool has_directory(const char *path)
{
	auto_free char *directory = strndup(path, (size_t)(path_base(path) - path));

	return directory && !access(*directory ? directory : ".", F_OK);
}

int sink_error(struct error *err, int code, const char *path)
{
	const int meant = code == -ENOENT && has_directory(path) ? EACCES : -code;
	const char *tail = "";

	for (size_t i = 0; i < ARRAY_SIZE(advice); i++)
		if (advice[i].code == meant)
			tail = advice[i].advice;
	return error_set(err, code, "cannot write %.600s: %s%s",
			 strcmp(path, SINK_STDOUT) ? path : "to standard output", strerror(-code),
			 tail);
}

bool sink_lost_its_reader(int fd)
{
	struct pollfd state = { .fd = fd };
	struct stat st;

	return !fstat(fd, &st) && (S_ISFIFO(st.st_mode) || S_ISSOCK(st.st_mode)) &&
	       poll(&state, 1, 0) > 0;
}

/* The descriptor that a path such as /dev/fd/63 stands for, or -1. */
static int inherited_fd(const char *path)
{
	static const char *const prefixes[] = { "/dev/fd/", "/proc/self/fd/" };
	uint64_t fd;

	if (!strcmp(path, SINK_STDOUT) || !strcmp(path, "/dev/stdout"))
		return STDOUT_FILENO;
	if (!strcmp(path, "/dev/stdin"))
		return STDIN_FILENO;
	if (!strcmp(path, "/dev/stderr"))
		return STDERR_FILENO;
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (starts_with(path, prefixes[i]) && parse_dec(path + strlen(prefixes[i]), &fd) &&
		    fd <= INT32_MAX)
			return (int)fd;
	return -1;
}

/* Finds out what can be known without writing a byte. */
static int check_stream(const struct sink *sink)
{
	int fd = sink->fd;
	struct stat st;

	if (fstat(fd, &st))
		return neg_errno();
	if ((fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
		return -EBADF;
	if (!sink->is_stdout && sink_lost_its_reader(fd))
		return -EPIPE;
	return S_ISCHR(st.st_mode) && !isatty(fd) && write(fd, "", 0) < 0 ? neg_errno() : 0;
}

static bool same_inode(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static int open_special(struct sink *sink, const struct stat *seen)
{
	const int flags = O_WRONLY | O_CLOEXEC | O_NOCTTY | O_NOFOLLOW;
	auto_close int dir_fd = safe_dir_open_parent(AT_FDCWD, sink->path);
	struct stat st;

	if (dir_fd < 0)
		return dir_fd;
	if (!(S_ISFIFO(seen->st_mode) || S_ISCHR(seen->st_mode)) || !sudo_trusts(seen->st_uid))
		return -EPERM;
	sink->fd = openat(dir_fd, path_base(sink->path), flags | O_NONBLOCK);
	if (sink->fd < 0 && errno == ENXIO && S_ISFIFO(seen->st_mode)) {
		log_info("Waiting for a reader of %s", sink->path);
		sink->fd = openat(dir_fd, path_base(sink->path), flags);
	}
	if (sink->fd < 0 || fstat(sink->fd, &st))
		return neg_errno();
	return same_inode(&st, seen) ? check_stream(sink) : -EPERM;
}

/* Whether the rename at the end will be allowed, and is what the file's owner would want. */
static int check_replaceable(const struct sink *sink, const struct stat *old)
{
	struct stat dir;

	if (S_ISREG(old->st_mode) && faccessat(AT_FDCWD, sink->path, W_OK, AT_EACCESS) &&
	    errno != ETXTBSY)
		return neg_errno();
	if (geteuid() && !fstat(sink->file.dir_fd, &dir) && (dir.st_mode & S_ISVTX) &&
	    old->st_uid != geteuid() && dir.st_uid != geteuid())
		return -EPERM;
	return 0;
}

static int open_file(struct sink *sink, const struct stat *old)
{
	/* A file that was private stays so. */
	mode_t mode = old && S_ISREG(old->st_mode) ? (old->st_mode & 0666) | 0600 : 0666;
	int ret = outfile_open(&sink->file, AT_FDCWD, sink->path, mode);

	if (!ret && old)
		ret = check_replaceable(sink, old);
	if (ret)
		return ret;
	sink->is_file = true;
	sink->fd = sink->file.fd;
	/* A disk that is full already shows now. */
	if (pwrite(sink->fd, "", 1, 0) < 0 || ftruncate(sink->fd, 0))
		return neg_errno();
	return 0;
}

static int open_path(struct sink *sink)
{
	int inherited = inherited_fd(sink->path);
	struct stat st;

	if (inherited >= 0) {
		sink->is_stdout = inherited == STDOUT_FILENO;
		sink->fd = fcntl(inherited, F_DUPFD_CLOEXEC, 0);
		return sink->fd < 0 ? neg_errno() : check_stream(sink);
	}
	if (lstat(sink->path, &st))
		return open_file(sink, NULL);
	if (S_ISREG(st.st_mode) || S_ISLNK(st.st_mode) || S_ISDIR(st.st_mode))
		return open_file(sink, &st);
	return open_special(sink, &st);
}

/* Keeps the first failure, which stdio forgets, and waits on a descriptor that does not block. */
static ssize_t write_stream(void *cookie, const char *data, size_t size)
{
	struct sink *sink = cookie;

	for (size_t done = 0; done < size && !sink->write_error;) {
		ssize_t put = write(sink->fd, data + done, size - done);

		if (put >= 0)
			done += (size_t)put;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){ .fd = sink->fd, .events = POLLOUT }, 1, -1);
		else if (errno != EINTR)
			sink->write_error = neg_errno();
	}
	return sink->write_error ? 0 : (ssize_t)size;
}

int sink_open(const char *path, struct sink **result, struct error *err)
{
	struct sink *sink with_cleanup(sink_freep) = malloc(sizeof(*sink));
	int ret;

	if (!sink)
		return -ENOMEM;
	*sink = (struct sink){ .path = path, .fd = -1, .file = OUTFILE_INIT };
	ret = open_path(sink);
	if (ret)
		return sink_error(err, ret, path);
	sink->stream = fopencookie(sink, "w", (cookie_io_functions_t){ .write = write_stream });
	if (!sink->stream)
		return -ENOMEM;
	*result = take_ptr(sink);
	return 0;
}

int sink_commit(struct sink *sink, struct error *err)
{
	int ret;

	fflush(sink->stream);
	ret = sink->is_stdout && sink_lost_its_reader(sink->fd) ? 0 : sink->write_error;
	if (!ret && sink->is_file) {
		/* Some file systems have no owners, and the profile matters more. */
		if (fchown(sink->fd, sudo_uid(), sudo_gid()))
			log_debug("cannot give %s to the user who ran sudo: %m", sink->path);
		ret = outfile_commit(&sink->file, false);
	}
	return ret ? sink_error(err, ret, sink->path) : 0;
}

void sink_free(struct sink *sink)
{
	if (!sink)
		return;
	sink->write_error = -ECANCELED;
	cleanup_fclose(&sink->stream);
	if (!sink->is_file)
		close_fd(&sink->fd);
	outfile_close(&sink->file);
	free(sink);
}

bool sink_overwrites(const struct sink *sink, const struct stat *file)
{
	struct stat own;

	if (sink->is_file ? stat(sink->path, &own) : fstat(sink->fd, &own))
		return false;
	return S_ISREG(own.st_mode) && same_inode(&own, file);
}

bool sink_same_file(const struct sink *a, const struct sink *b)
{
	struct stat a_stat, b_stat;

	if (a->is_file && b->is_file)
		return !strcmp(a->file.name, b->file.name) && !fstat(a->file.dir_fd, &a_stat) &&
		       !fstat(b->file.dir_fd, &b_stat) && same_inode(&a_stat, &b_stat);
	/* The shell may have redirected a stream into the file. */
	if (a->is_file)
		return !fstat(b->fd, &b_stat) && sink_overwrites(a, &b_stat);
	if (b->is_file)
		return sink_same_file(b, a);
	return a->is_stdout && b->is_stdout;
}
