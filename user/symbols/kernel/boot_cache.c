#include "symbols/kernel/boot_cache.h"

#include <fcntl.h>

#include "base/io/file.h"
#include "base/io/outfile.h"

#define FILE_NAME_BYTES 32

static const char *file_name(char name[FILE_NAME_BYTES])
{
	snprintf(name, FILE_NAME_BYTES, "kernel-%u.table", geteuid());
	return name;
}

int boot_cache_load(const char *cache_dir, const struct kernel_identity *identity,
		    struct ksym_table **table)
{
	struct ksym_table *saved with_cleanup(ksym_table_freep) = NULL;
	char name[FILE_NAME_BYTES];
	struct stat st = { 0 };
	auto_close int dir_fd = open(cache_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
	auto_close int fd =
		dir_fd < 0 ? neg_errno() : file_open_in_root(dir_fd, file_name(name), false, &st);
	int ret;

	if (fd < 0)
		return fd;
	if (st.st_uid != geteuid() || st.st_mode & (S_IRWXG | S_IRWXO))
		return -EPERM;
	ret = ksym_table_map(fd, &saved);
	if (ret)
		return ret;
	if (!identity->boot_id[0] || strcmp(saved->parts.boot_id, identity->boot_id) != 0 ||
	    memcmp(&saved->parts.modules[0].build_id, &identity->build_id,
		   sizeof(identity->build_id)) != 0)
		return -ESTALE;
	*table = take_ptr(saved);
	return 0;
}

int boot_cache_save(const char *cache_dir, const struct ksym_table *table)
{
	char name[FILE_NAME_BYTES];
	auto_close int dir_fd = file_open_dir_to_fill(cache_dir, 0700);

	if (dir_fd < 0)
		return dir_fd;
	return outfile_save(dir_fd, file_name(name), 0600, table->image, table->image_bytes, false);
}
