#include "symbols/kernel/debug.h"

#include <fts.h>
#include <limits.h>

#include "base/container/cache.h"
#include "base/log.h"
#include "symbols/kernel/image.h"

struct debug_file {
	struct elf_symbols *symbols; /* NULL if none was found */
	uint64_t base_vaddr;
	bool tried_download;
};

struct kernel_debug {
	const struct symbol_sources *sources;
	struct finder *finder;
	struct cache files; /* of struct debug_file, by build ID */
	VEC(struct symbol_frame) frames;
};

/*
 * Where distributions and `make install` leave a vmlinux, below /usr/lib/debug or the root. Each
 * pair is the text before and after the kernel's release.
 */
static const char *const vmlinux_places[][2] = {
	{ "/boot/vmlinux-", "" },
	{ "/lib/modules/", "/vmlinux" },
	{ "/lib/modules/", "/build/vmlinux" },
};

struct kernel_build kernel_build_named(const char *bracketed, const char *release)
{
	struct kernel_build build = { .release = strchr(release, '/') ? "" : release };
	const char *name = bracketed + (*bracketed == '[');

	memcpy(build.name, name, MIN(strcspn(name, "]/"), sizeof(build.name) - 1));
	return build;
}

static bool is_core(const struct kernel_build *build)
{
	return !strcmp(build->name, KERNEL_CORE_NAME);
}

/* A file of another build is logged at `level`: as a warning only if the user named its folder. */
static struct elf_symbols *try_path(struct kernel_debug *debug, const struct kernel_build *build,
				    const char *path, enum log_level level)
{
	struct elf_symbols *symbols = NULL;
	struct kernel_module image;
	struct error err = { 0 };

	if (kernel_image_identify(path, &image, NULL))
		return NULL;
	if (build_id_equal(&image.build_id, &build->build_id)) {
		if (finder_open_path(debug->finder, path, &symbols, &err))
			log_warn("%s", err.text);
	} else if (!strcmp(image.name, build->name)) {
		kernel_image_refuse(path, &image, "wanted", &build->build_id, &err);
		log_line(level, "%s", err.text);
	}
	return symbols;
}

/* A module's name has '_' where its file's may have '-'. */
static bool is_file_of_module(const char *file, const char *module)
{
	for (; *module && (*file == *module || (*file == '-' && *module == '_')); file++)
		module++;
	return !*module && (!strcmp(file, ".ko") || !strcmp(file, ".ko.debug"));
}

/* Debian's packages have no links by build ID, so only a walk finds a module. */
static struct elf_symbols *try_module_tree(struct kernel_debug *debug,
					   const struct kernel_build *build, const char *base)
{
	struct elf_symbols *symbols = NULL;
	char path[PATH_MAX];
	FTS *tree;

	snprintf(path, sizeof(path), "%s/lib/modules/%s", base, build->release);
	tree = fts_open((char *[]){ path, NULL },
			FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL);
	if (!tree)
		return NULL;
	for (FTSENT *entry; !symbols && (entry = fts_read(tree));)
		if (is_file_of_module(entry->fts_name, build->name))
			symbols = try_path(debug, build, entry->fts_path, LOG_LEVEL_DEBUG);
	fts_close(tree);
	return symbols;
}

static struct elf_symbols *try_usual_places(struct kernel_debug *debug,
					    const struct kernel_build *build, const char *base)
{
	struct elf_symbols *symbols = NULL;
	char path[PATH_MAX];

	if (!is_core(build))
		return try_module_tree(debug, build, base);
	for (size_t i = 0; !symbols && i < ARRAY_SIZE(vmlinux_places); i++) {
		snprintf(path, sizeof(path), "%s%s%s%s", base, vmlinux_places[i][0], build->release,
			 vmlinux_places[i][1]);
		symbols = try_path(debug, build, path, LOG_LEVEL_DEBUG);
	}
	return symbols;
}

static struct elf_symbols *search(struct kernel_debug *debug, const struct kernel_build *build,
				  bool download)
{
	const struct symbol_sources *sources = debug->sources;
	struct wanted_build wanted = { .build_id = build->build_id, .no_download = true };
	struct elf_symbols *symbols = NULL;
	char path[PATH_MAX];

	if (sources->vmlinux)
		symbols = try_path(debug, build, sources->vmlinux, LOG_LEVEL_DEBUG);
	for (size_t i = 0; !symbols && i < sources->debug_dir_count; i++) {
		snprintf(path, sizeof(path), "%s/%s%s", sources->debug_dirs[i],
			 is_core(build) ? "vmlinux" : build->name, is_core(build) ? "" : ".ko");
		symbols = try_path(debug, build, path, LOG_LEVEL_WARN)
				  ?: try_usual_places(debug, build, sources->debug_dirs[i]);
	}
	if (!symbols)
		finder_open_build(debug->finder, &wanted, &symbols);
	snprintf(path, sizeof(path), "%s/usr/lib/debug", sources->symfs ?: "");
	if (!symbols)
		symbols = try_usual_places(debug, build, path);
	if (!symbols && is_core(build))
		symbols = try_usual_places(debug, build, sources->symfs ?: "");
	wanted.no_download = false;
	if (!symbols && download)
		finder_open_build(debug->finder, &wanted, &symbols);
	return symbols;
}

static struct debug_file *find_file(struct kernel_debug *debug, const struct kernel_build *build,
				    bool download)
{
	const struct build_id *id = &build->build_id;
	struct debug_file *file;

	if (!id->size)
		return NULL;
	file = cache_get(&debug->files, id->bytes, id->size);
	if (file && (file->symbols || file->tried_download || !download))
		return file->symbols ? file : NULL;
	file = file ?: cache_add(&debug->files, id->bytes, id->size, sizeof(*file));
	if (!file)
		return NULL;
	file->tried_download = download;
	file->symbols = search(debug, build, download);
	if (file->symbols && is_core(build))
		file->base_vaddr = kernel_image_text(file->symbols).start;
	return file->symbols ? file : NULL;
}

bool kernel_debug_find(struct kernel_debug *debug, const struct kernel_build *build, bool download)
{
	return find_file(debug, build, download);
}

/* A module's layout is worked out from its file, so it counts only where kallsyms agrees. */
static bool is_laid_out_as_loaded(struct debug_file *file, uint64_t module_off, const char *name)
{
	struct symbol symbol;
	uint64_t start, size;

	if (elf_symbols_lookup(file->symbols, module_off, ELF_FUNCTION, &symbol))
		return false;
	return !strcmp(symbol.name, name) ||
	       (!elf_symbols_find(file->symbols, name, &start, &size) && start == symbol.start);
}

bool kernel_debug_lookup(struct kernel_debug *debug, const struct kernel_build *build,
			 uint64_t module_off, const char *name, struct symbol *symbol)
{
	struct debug_file *file = find_file(debug, build, false);
	struct symbol found;

	if (!file || (name && !is_core(build) && !is_laid_out_as_loaded(file, module_off, name)) ||
	    elf_symbols_lookup(file->symbols, file->base_vaddr + module_off, ELF_LINES, &found))
		return false;
	debug->frames.len = 0;
	if (vec_append(&debug->frames, found.frames, found.frame_count))
		return false;
	found.name = vec_last(&debug->frames)->name = name ?: found.name;
	found.frames = debug->frames.items;
	found.start -= file->base_vaddr;
	*symbol = found;
	return true;
}

struct cursor kernel_debug_code(struct kernel_debug *debug, const struct kernel_build *build,
				uint64_t module_off, uint16_t *machine)
{
	struct debug_file *file = is_core(build) ? find_file(debug, build, false) : NULL;
	const struct elf_parts *parts = file ? elf_symbols_parts(file->symbols) : NULL;
	const struct elf_file *elf = parts ? parts->binary ?: parts->debug : NULL;

	/* A file of debug information alone keeps its segments, but not what is in them. */
	if (!elf || elf_file_section_bytes(elf, ".text").failed)
		return (struct cursor){ .failed = true };
	*machine = elf->header.e_machine;
	return elf_file_at_vaddr(elf, file->base_vaddr + module_off);
}

static void close_file(void *file)
{
	elf_symbols_free(((struct debug_file *)file)->symbols);
}

int kernel_debug_new(const struct symbol_sources *sources, struct finder *finder,
		     struct kernel_debug **debug)
{
	struct kernel_debug *made = malloc(sizeof(*made));

	if (!made)
		return -ENOMEM;
	*made = (struct kernel_debug){ .sources = sources,
				       .finder = finder,
				       .files = { .max_entries = KERNEL_DEBUG_MAX_FILES,
						  .release = close_file } };
	*debug = made;
	return 0;
}

void kernel_debug_free(struct kernel_debug *debug)
{
	if (!debug)
		return;
	cache_free(&debug->files);
	vec_free(&debug->frames);
	free(debug);
}
