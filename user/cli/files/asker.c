#include "cli/files/asker.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>

#include "base/container/vec.h"
#include "base/error.h"
#include "base/io/file.h"
#include "base/io/sudo.h"

#define NOBODY 65534

/* What the kernel checks a path against. */
struct file_rights {
	uid_t uid;
	gid_t gid;
	VEC(gid_t) groups;
};

static void file_rights_free(struct file_rights *rights)
{
	vec_free(&rights->groups);
}

static int get_own_rights(struct file_rights *rights)
{
	int count = getgroups(0, NULL);

	rights->uid = geteuid();
	rights->gid = getegid();
	if (count < 0 || vec_resize(&rights->groups, (size_t)count))
		return -ENOMEM;
	return getgroups(count, rights->groups.items) == count ? 0 : -EAGAIN;
}

static int get_askers_rights(struct file_rights *rights)
{
	const struct passwd *user;
	int count = 0;

	rights->uid = rights->gid = NOBODY;
	if (!sudo_has_user())
		return 0;
	rights->uid = sudo_uid();
	if (sudo_gid() != SUDO_NO_ID)
		rights->gid = sudo_gid();
	user = getpwuid(rights->uid);
	while (user && getgrouplist(user->pw_name, rights->gid, rights->groups.items, &count) < 0) {
		if ((size_t)count <= rights->groups.len ||
		    vec_resize(&rights->groups, (size_t)count))
			return -ENOMEM;
	}
	rights->groups.len = (size_t)count;
	return 0;
}

/*
 * For this thread only; libc's setgroups() would change all threads. While the file-system UID is
 * not 0, the kernel withholds the capabilities that override a file's mode.
 */
static int take_rights(const struct file_rights *rights)
{
	bool has_groups = !syscall(SYS_setgroups, rights->groups.len, rights->groups.items);

	setfsgid(rights->gid);
	setfsuid(rights->uid);
	/* Neither call reports a failure, but an invalid ID reads the current one back. */
	if ((gid_t)setfsgid(SUDO_NO_ID) != rights->gid ||
	    (uid_t)setfsuid(SUDO_NO_ID) != rights->uid)
		return -EACCES;
	return has_groups ? 0 : -EACCES;
}

/* From / down, since the current directory and the links of /proc lead past closed folders. */
static int open_from_top(const char *path, struct stat *st)
{
	auto_close int root_fd = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
	auto_free char *here = *path == '/' ? strdup("") : getcwd(NULL, 0);
	struct buf whole auto_buf = { 0 };

	if (root_fd < 0 || !here)
		return neg_errno();
	buf_printf(&whole, "%s/%s", here, path);
	return buf_status(&whole) ?: file_open_in_root(root_fd, whole.data, true, st);
}

int asker_open(const char *path, struct stat *st)
{
	struct file_rights own with_cleanup(file_rights_free) = { 0 };
	struct file_rights asker with_cleanup(file_rights_free) = { 0 };
	auto_close int fd = -1;
	int ret;

	if (geteuid())
		return file_open_regular(AT_FDCWD, path, st);
	ret = get_own_rights(&own) ?: get_askers_rights(&asker);
	if (ret)
		return ret;
	fd = take_rights(&asker) ?: open_from_top(path, st);
	take_rights(&own);
	/* The user nobody may own private files. */
	return fd < 0 || sudo_has_user() || (st->st_mode & S_IROTH) ? take_fd(fd) : -EACCES;
}
