#include "symbols/elf/find/split_files.h"

#include "base/container/buf.h"
#include "base/io/file.h"
#include "base/log.h"
#include "symbols/elf/find/places.h"

struct split_files {
	struct symbol_sources sources;
	struct root *root;
	char *paths[2]; /* of the program and its debug file; empty if not known */
};

struct pick {
	const struct split_files *files;
	size_t to_skip;
	struct elf_file **file;
};

struct split_files *split_files_new(const struct symbol_sources *sources, struct root *root,
				    const char *path, const char *debug_path)
{
	struct split_files *files = malloc(sizeof(*files));

	if (!files)
		return NULL;
	*files = (struct split_files){ *sources,
				       root_ref(root),
				       { strdup(path ?: ""), strdup(debug_path ?: "") } };
	if (files->paths[0] && files->paths[1])
		return files;
	split_files_free(files);
	return NULL;
}

void split_files_free(struct split_files *files)
{
	if (!files)
		return;
	root_unref(files->root);
	free(files->paths[0]);
	free(files->paths[1]);
	free(files);
}

static int consider(int fd, const struct archive_member *member, const char *path, void *ctx)
{
	struct elf_file *file with_cleanup(elf_file_closep) = NULL;
	const int ret = elf_file_open_member(fd, member, &file);
	struct pick *pick = ctx;

	if (ret || pick->to_skip--)
		return ret == -ENOMEM ? ret : -ENOENT;
	log_debug("for the split DWARF of %s, trying %s", pick->files->paths[0], path);
	*pick->file = take_ptr(file);
	return 0;
}

/* Looks for the path that the pieces make. The first has `start_len` bytes. */
static int try_path(struct pick *pick, const char *start, size_t start_len, const char *middle,
		    const char *end)
{
	const struct split_files *files = pick->files;
	auto_buf struct buf path = { 0 };

	buf_printf(&path, "%.*s%s%s%s", (int)start_len, start, middle, *middle ? "/" : "", end);
	return buf_status(&path)
		       ?: places_search(&files->sources,
					&(struct place_query){ &(struct build_id){ 0 }, path.data,
							       NULL, files->root },
					consider, pick);
}

int split_files_open(const struct split_files *files, const char *dir, const char *name,
		     size_t number, struct elf_file **file)
{
	struct pick pick = { files, number, file };
	int ret = -ENOENT;

	dir = dir && *name != '/' ? dir : "";
	for (size_t i = 0; i < ARRAY_SIZE(files->paths) && ret == -ENOENT; i++)
		ret = try_path(&pick, files->paths[i], strlen(files->paths[i]), "", ".dwp");
	if (ret == -ENOENT)
		ret = try_path(&pick, "", 0, dir, name);
	for (size_t i = 0; i < ARRAY_SIZE(files->paths) && ret == -ENOENT; i++) {
		const char *path = files->paths[i];
		const size_t folder_len = (size_t)(path_base(path) - path);

		ret = try_path(&pick, path, folder_len, *dir == '/' ? "" : dir, name);
		if (ret == -ENOENT)
			ret = try_path(&pick, path, folder_len, "", path_base(name));
	}
	return ret;
}
