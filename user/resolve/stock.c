#include "resolve/stock.h"

#include "base/log.h"
#include "base/text/text.h"
#include "symbols/elf/find/contents.h"

static bool has_better(const char *cache_dir, const char *item, const struct elf_file *file)
{
	auto_close int fd = build_cache_read(cache_dir, &file->build_id, item);
	struct elf_file *cached with_cleanup(elf_file_closep) = NULL;

	return fd >= 0 && !elf_file_open(fd, &cached) &&
	       build_id_equal(&cached->build_id, &file->build_id) &&
	       contents_names_level(cached) > contents_names_level(file);
}

/* The section headers come last, so a file that was cut has lost them. */
static bool is_cut(const struct elf_file *file)
{
	struct cursor headers = cursor_at(file->bytes, file->header.e_shoff);

	cursor_skip(&headers, (uint64_t)file->header.e_shnum * file->header.e_shentsize);
	return headers.failed;
}

int stock_add_file(struct build_cache *cache, const char *cache_dir, const char *name,
		   const struct elf_file *file, struct error *err)
{
	bool has_code = contents_has_code(file);
	const char *item = has_code ? CACHE_ITEM_BINARY : CACHE_ITEM_DEBUG;
	char id[BUILD_ID_TEXT_BYTES];
	int ret;

	if (is_cut(file))
		return error_set(err, -ENOEXEC, "cannot add %s: it is cut short; copy it again",
				 name);
	if (!file->build_id.size)
		return error_set(err, -ENOEXEC,
				 "cannot add %s: it has no build ID; link it with -Wl,--build-id",
				 name);
	if (has_better(cache_dir, item, file)) {
		log_info("%s: the cache has a copy with more names", name);
		return 0;
	}
	ret = build_cache_write(cache, &file->build_id, name, item, file->bytes.data,
				file->bytes.size, err);
	if (!ret)
		log_info("added %s %s%s", build_id_format(&file->build_id, id), name,
			 has_code ? "" : " (debug file)");
	return ret;
}

static int add_parts(struct build_cache *cache, const char *cache_dir, const char *name,
		     const struct elf_parts *parts, struct error *err)
{
	const struct elf_file *files[] = { parts->binary, parts->debug, parts->shared };
	int ret = 0;

	for (size_t i = 0; i < ARRAY_SIZE(files) && !ret; i++)
		if (files[i])
			ret = stock_add_file(cache, cache_dir, name, files[i], err);
	return ret;
}

static bool is_kernel_path(const char *path)
{
	return starts_with(path, "[") && strcmp(path, "[vdso]") != 0;
}

int stock_add_profile(struct build_cache *cache, const struct symbol_sources *sources,
		      const struct profile *profile, size_t *missing, struct error *err)
{
	struct finder *finder with_cleanup(finder_freep) = NULL;
	int ret = finder_new(sources, &finder);

	for (size_t i = 0; i < profile->mappings.len && !ret; i++) {
		const struct profile_mapping *mapping = &profile->mappings.items[i];
		const char *path = profile_string(profile, mapping->path);
		const char *id = profile_string(profile, mapping->build_id);
		/* The kernel's own symbols serve without a file, which can be a gigabyte. */
		bool is_kernel = is_kernel_path(path);
		struct wanted_build wanted = { .path = path,
					       .needs_code = true,
					       .no_download = is_kernel };
		struct elf_parts parts with_cleanup(elf_parts_close) = { 0 };

		if (!build_id_parse(id, &wanted.build_id)) {
			if (*path == '/')
				log_warn("%s has no build ID, so the cache cannot hold it", path);
			continue;
		}
		ret = finder_complete(finder, &wanted, &parts)
			      ?: add_parts(cache, sources->cache_dir, path, &parts, err);
		if (ret == -ENOENT && !is_kernel) {
			log_warn("cannot find %s with build ID %s", path, id);
			++*missing;
		}
		if (ret == -ENOENT && !parts.binary && !parts.debug)
			ret = 0;
	}
	return ret;
}

static bool has_build(const cached_build_vec *builds, const struct build_id *id)
{
	vec_for_each(build, builds)
		if (build_id_equal(&build->id, id))
			return true;
	return false;
}

int stock_check_kernel(const char *cache_dir, const struct profile *profile, struct error *err)
{
	cached_build_vec builds auto_vec = { 0 };
	int ret = build_cache_list(cache_dir, &builds, err);

	for (size_t i = 0; !ret && i < profile->mappings.len; i++) {
		const char *path = profile_string(profile, profile->mappings.items[i].path);
		const char *text = profile_string(profile, profile->mappings.items[i].build_id);
		struct build_id id;

		if (is_kernel_path(path) && build_id_parse(text, &id) && id.size &&
		    !has_build(&builds, &id))
			log_warn("%s with build ID %s is left out, so annotate cannot show it: add "
				 "it "
				 "as root where it runs, or with --vmlinux",
				 path, text);
	}
	return ret;
}
