#include "store/directory/folder.h"

#include "base/io/file.h"
#include "format/format.h"
#include "profile/merge.h"
#include "store/directory/layout.h"
#include "store/store.h"

static bool is_profile_name(const char *name)
{
	const struct format *format = format_by_extension(name);

	return format && format->is_read && format->is_binary;
}

/* `path` is the folder's own, ends in a slash unless it is empty, and is left as it was. */
static int list_below(int parent_fd, const char *name, struct buf *path, int depth,
		      struct strtab *paths)
{
	auto_closedir DIR *folder = NULL;
	const size_t path_len = path->len;
	int ret = layout_list_folder(parent_fd, name, &folder);

	if (ret)
		return depth && ret != -ENOMEM && ret != -EMFILE ? 0 : ret;
	for (const struct dirent *file; !ret && (file = readdir(folder));) {
		uint32_t id;

		if (file->d_name[0] == '.' || file->d_type == DT_LNK)
			continue;
		buf_puts(path, file->d_name);
		if (file->d_type != DT_DIR && is_profile_name(file->d_name)) {
			ret = buf_status(path) ?: strtab_intern_str(paths, path->data, &id);
			ret = ret ?: id > FOLDER_FILES_MAX ? -E2BIG : 0;
		} else if (file->d_type != DT_REG && depth < FOLDER_DEPTH_MAX) {
			buf_putc(path, '/');
			ret = list_below(dirfd(folder), file->d_name, path, depth + 1, paths);
		}
		buf_truncate(path, path_len);
	}
	return ret;
}

int folder_list(int folder_fd, struct strtab *paths)
{
	auto_buf struct buf path = { 0 };

	return list_below(folder_fd, ".", &path, 0, paths);
}

struct origin {
	const char *path, *host;
};

static int add_labels(void *ctx, label_vec *labels)
{
	const struct origin *origin = ctx;
	const char *service = labels_get(labels, LABEL_SERVICE)
				      ?: labels_get(labels, LABEL_PROCESS)
				      ?: path_base(origin->path);
	const char *host = labels_get(labels, LABEL_HOST) ?: origin->host;

	return labels_set(labels, LABEL_FILE, origin->path)
		       ?: labels_set(labels, LABEL_SERVICE, service)
		       ?: (host ? labels_set(labels, LABEL_HOST, host) : 0);
}

int folder_load(int folder_fd, const char *path, struct profile **profile, struct error *err)
{
	struct profile *found with_cleanup(profile_freep) = NULL;
	struct origin origin = { .path = path };
	struct stat st;
	auto_close int fd = file_open_in_root(folder_fd, path, false, &st);
	int ret;

	if (fd < 0)
		return error_sys(err, fd, "cannot open %s", path);
	ret = format_read(fd, path, &found, err);
	if (ret)
		return ret;
	found->meta.start_ns = found->meta.start_ns ?: timespec_ns(st.st_mtim);
	/* An agent's recording has its labels, and a `file` for each would only multiply stacks. */
	if (!layout_is_recording_name(path_base(path))) {
		origin.host = profile_run_label(found, LABEL_HOST);
		ret = profile_replace_with_copy(
			&found, &(struct merge_options){ .relabel = add_labels, .ctx = &origin },
			err);
	}
	if (!ret)
		*profile = take_ptr(found);
	return ret;
}
