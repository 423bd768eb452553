#include "symbols/elf/find/finder.h"

#include "base/io/file.h"
#include "base/log.h"
#include "symbols/elf/find/contents.h"
#include "symbols/elf/find/download.h"
#include "symbols/elf/find/places.h"

struct finder {
	struct symbol_sources sources;
	struct downloader downloader;
	struct buf debug_path; /* of the present build's debug file; empty if not known */
};

enum part {
	PART_BINARY,
	PART_DEBUG,
	PART_SHARED
};

/* The search for one part. */
struct hunt {
	enum part part;
	struct place_query query;
	uint32_t crc;		/* of a debug file, where there is no build ID */
	enum names_level level; /* of the files found so far, which a debug file must exceed */
	struct elf_file **found;
	struct buf *found_path; /* may be NULL */
};

static const struct archive_member whole_file;

int finder_new(const struct symbol_sources *sources, struct finder **finder)
{
	struct finder *made = calloc(1, sizeof(*made));

	if (!made)
		return -ENOMEM;
	made->sources = *sources;
	*finder = made;
	return 0;
}

void finder_free(struct finder *finder)
{
	if (!finder)
		return;
	downloader_free(&finder->downloader);
	buf_free(&finder->debug_path);
	free(finder);
}

static bool is_of_use(const struct hunt *hunt, const struct elf_file *file)
{
	if (hunt->part == PART_DEBUG)
		return contents_names_level(file) > hunt->level;
	return contents_has_code(file) == (hunt->part == PART_BINARY);
}

/* A file with symbols alone is kept while the search for DWARF goes on. */
static int consider(int fd, const struct archive_member *member, const char *path, void *ctx)
{
	struct elf_file *file with_cleanup(elf_file_closep) = NULL;
	struct hunt *hunt = ctx;
	int ret = elf_file_open_member(fd, member, &file);

	if (ret || !is_of_use(hunt, file))
		return ret == -ENOMEM ? ret : -ENOENT;
	if (hunt->query.build_id->size ? !build_id_equal(hunt->query.build_id, &file->build_id)
				       : !contents_crc_is(file, hunt->crc)) {
		log_debug("not using %s: it is of another build", path);
		return -ENOENT;
	}
	log_debug("for %s, using %s", hunt->query.path ?: "a build", path);
	hunt->level = contents_names_level(file);
	elf_file_close(*hunt->found);
	*hunt->found = take_ptr(file);
	if (hunt->found_path) {
		buf_free(hunt->found_path);
		buf_puts(hunt->found_path, path);
	}
	return hunt->part == PART_DEBUG && hunt->level < NAMES_DWARF ? -ENOENT : 0;
}

/* 0, whether or not it is found, or -ENOMEM. */
static int run_hunt(struct finder *finder, struct hunt *hunt, bool may_download)
{
	const char *urls = finder->sources.debuginfod_urls;
	int ret = places_search(&finder->sources, &hunt->query, consider, hunt);
	char id[BUILD_ID_TEXT_BYTES];
	auto_close int fd = -1;

	if (ret == -ENOENT && may_download && urls && *urls && hunt->query.build_id->size)
		fd = download_file(&finder->downloader, hunt->query.build_id,
				   hunt->part != PART_BINARY,
				   hunt->query.path ? path_base(hunt->query.path)
						    : build_id_format(hunt->query.build_id, id));
	if (fd >= 0)
		ret = consider(fd, &whole_file, "debuginfod's file", hunt);
	return ret == -ENOMEM ? ret : 0;
}

static int find_binary(struct finder *finder, const struct wanted_build *wanted,
		       struct elf_parts *parts)
{
	struct hunt hunt = { .part = PART_BINARY,
			     .query = { &wanted->build_id, wanted->path, NULL, wanted->root },
			     .found = &parts->binary };
	struct object *vdso with_cleanup(object_unrefp) = NULL;

	if (parts->binary || !wanted->build_id.size)
		return 0;
	if (wanted->path && !strcmp(wanted->path, "[vdso]") && !object_open_vdso(&vdso) &&
	    !consider(vdso->fd, &whole_file, "this kernel's", &hunt))
		return 0;
	return run_hunt(finder, &hunt, wanted->needs_code && !wanted->no_download);
}

static int find_debug(struct finder *finder, const struct wanted_build *wanted,
		      struct elf_parts *parts)
{
	struct hunt hunt = { .part = PART_DEBUG,
			     .query = { &wanted->build_id, wanted->path, NULL, wanted->root },
			     .level = contents_names_level(parts->binary),
			     .found = &parts->debug,
			     .found_path = &finder->debug_path };

	buf_free(&finder->debug_path);
	if (parts->binary) {
		hunt.query.build_id = &parts->binary->build_id;
		hunt.query.link = contents_debug_link(parts->binary, &hunt.crc);
	}
	if (parts->debug || hunt.level == NAMES_DWARF ||
	    (!hunt.query.build_id->size && !hunt.query.link))
		return 0;
	return run_hunt(finder, &hunt, !wanted->no_download);
}

static int find_shared(struct finder *finder, const struct wanted_build *wanted,
		       struct elf_parts *parts)
{
	const struct elf_file *file = parts->debug ?: parts->binary;
	struct build_id id;
	const char *link = contents_shared_link(file, &id);
	struct hunt hunt = { .part = PART_SHARED,
			     .query = { &id, wanted->path, link, wanted->root },
			     .found = &parts->shared };

	if (parts->shared || !link)
		return 0;
	if (*link == '/') {
		hunt.query.path = link;
		hunt.query.link = NULL;
	} else if (finder->debug_path.len) {
		/* The link counts from the file that has it. */
		hunt.query.path = finder->debug_path.data;
		if (run_hunt(finder, &hunt, false) || parts->shared)
			return parts->shared ? 0 : -ENOMEM;
		hunt.query.path = wanted->path;
	}
	return run_hunt(finder, &hunt, !wanted->no_download);
}

int finder_complete(struct finder *finder, const struct wanted_build *wanted,
		    struct elf_parts *parts)
{
	if (find_binary(finder, wanted, parts) || find_debug(finder, wanted, parts))
		return -ENOMEM;
	return parts->binary || parts->debug ? find_shared(finder, wanted, parts) : -ENOENT;
}

static enum cause open_parts(struct finder *finder, const struct wanted_build *wanted,
			     struct elf_parts *parts, struct elf_symbols **symbols)
{
	int ret = finder_complete(finder, wanted, parts);

	if (!ret) {
		parts->split = split_files_new(&finder->sources, wanted->root, wanted->path,
					       finder->debug_path.data);
		ret = parts->split ? elf_symbols_new(parts, symbols) : -ENOMEM;
	}
	elf_parts_close(parts);
	if (ret)
		return ret == -ENOMEM ? CAUSE_OUT_OF_MEMORY : CAUSE_FILE_GONE;
	return CAUSE_NONE;
}

enum cause finder_open_object(struct finder *finder, struct object *object,
			      struct elf_symbols **symbols)
{
	const struct wanted_build wanted = { .build_id = *object_build_id(object),
					     .path = object->path,
					     .root = object->root };
	struct elf_parts parts = { 0 };
	enum cause cause = object_open_elf(object, &parts.binary), found;

	if (parts.binary && !contents_has_code(parts.binary))
		parts.debug = take_ptr(parts.binary);
	found = open_parts(finder, &wanted, &parts, symbols);
	return found ? cause ?: found : CAUSE_NONE;
}

enum cause finder_open_build(struct finder *finder, const struct wanted_build *wanted,
			     struct elf_symbols **symbols)
{
	struct elf_parts parts = { 0 };

	return open_parts(finder, wanted, &parts, symbols);
}

int finder_open_path(struct finder *finder, const char *path, struct elf_symbols **symbols,
		     struct error *err)
{
	struct object *object with_cleanup(object_unrefp) = NULL;
	auto_free char *whole_path = realpath(path, NULL);
	int ret = object_open_path(whole_path ?: path, &object);
	enum cause cause;

	if (ret == -ENOTSUP)
		return error_set(err, ret, "cannot read %s: it is not a regular file", path);
	if (ret)
		return error_sys(err, ret, "cannot read %s", path);
	cause = finder_open_object(finder, object, symbols);
	if (cause == CAUSE_OUT_OF_MEMORY)
		return error_sys(err, -ENOMEM, "cannot read %s", path);
	if (cause)
		return error_set(err, -ENOEXEC, "cannot read %s: %s", path,
				 cause_info(cause)->description);
	return 0;
}
