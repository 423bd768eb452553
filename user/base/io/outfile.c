#include "base/io/outfile.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/io/safe_dir.h"

static void choose_temp_name(struct outfile *file)
{
	uint64_t token;

	if (getrandom(&token, sizeof(token), GRND_NONBLOCK) != sizeof(token))
		token = realtime_ns() ^ (uint64_t)gettid() << 40;
	snprintf(file->temp_name, sizeof(file->temp_name), OUTFILE_TEMP_PREFIX "%016" PRIx64,
		 token);
}

static int create(struct outfile *file, int dir_fd, const char *path, mode_t mode)
{
	const char *name = path_base(path);
	struct stat st;

	file->name = strdup(name);
	if (!file->name)
		return -ENOMEM;
	file->dir_fd = safe_dir_open_parent(dir_fd, path);
	if (file->dir_fd < 0)
		return file->dir_fd;
	if (!fstatat(file->dir_fd, name, &st, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)) {
		if (S_ISDIR(st.st_mode))
			return -EISDIR;
	} else if (errno != ENOENT) {
		return neg_errno();
	}
	/* A nameless file is linked in through /proc. */
	if (!access("/proc/self/fd", F_OK))
		file->fd = openat(file->dir_fd, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
	if (file->fd >= 0)
		return 0;
	choose_temp_name(file);
	file->fd =
		openat(file->dir_fd, file->temp_name, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
	if (file->fd >= 0)
		return 0;
	file->temp_name[0] = '\0';
	return neg_errno();
}

int outfile_open(struct outfile *file, int dir_fd, const char *path, mode_t mode)
{
	int ret;

	*file = OUTFILE_INIT;
	ret = create(file, dir_fd, path, mode);
	if (ret)
		outfile_close(file);
	return ret;
}

static int put_in_place(struct outfile *file)
{
	if (!file->temp_name[0]) {
		char link[48];

		snprintf(link, sizeof(link), "/proc/self/fd/%d", file->fd);
		if (!linkat(AT_FDCWD, link, file->dir_fd, file->name, AT_SYMLINK_FOLLOW))
			return 0;
		/* linkat() cannot replace a file, so link under a temporary name and rename. */
		choose_temp_name(file);
		if (linkat(AT_FDCWD, link, file->dir_fd, file->temp_name, AT_SYMLINK_FOLLOW)) {
			file->temp_name[0] = '\0';
			return neg_errno();
		}
	}
	if (renameat(file->dir_fd, file->temp_name, file->dir_fd, file->name))
		return neg_errno();
	file->temp_name[0] = '\0';
	return 0;
}

int outfile_commit(struct outfile *file, bool durable)
{
	auto_close int dir_fd = -1;
	int ret;

	if (durable && fsync(file->fd))
		return neg_errno();
	ret = put_in_place(file);
	if (ret || !durable)
		return ret;
	dir_fd = openat(file->dir_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return dir_fd < 0 || fsync(dir_fd) ? neg_errno() : 0;
}

void outfile_close(struct outfile *file)
{
	if (file->temp_name[0])
		unlinkat(file->dir_fd, file->temp_name, 0);
	close_fd(&file->fd);
	close_fd(&file->dir_fd);
	free(file->name);
	*file = OUTFILE_INIT;
}

int outfile_save(int dir_fd, const char *path, mode_t mode, const void *data, size_t size,
		 bool durable)
{
	struct outfile file with_cleanup(outfile_close) = OUTFILE_INIT;
	int ret = outfile_open(&file, dir_fd, path, mode);

	if (!ret)
		ret = file_write_all(file.fd, data, size);
	return ret ? ret : outfile_commit(&file, durable);
}
