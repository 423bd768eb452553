#include "resolve/resolver.h"

#include "advice/advice.h"
#include "base/clock.h"
#include "base/container/cache.h"
#include "base/log.h"
#include "profile/view/unnamed.h"
#include "resolve/frames.h"
#include "resolve/kernel.h"
#include "resolve/package.h"
#include "resolve/segments.h"
#include "resolve/shelf.h"
#include "symbols/elf/find/finder.h"

/* Addresses come in order, so what was parsed for earlier ones is seldom needed again. */
#define DWARF_BYTES_MAX (6 * MIB)
#define LOOKUPS_BETWEEN_RESTS 64

/* What one file may add to a profile. Its names can overlap, so a small file can have gigabytes. */
#define NAMES_BYTES_MAX (64 * MIB)

#define ORIGINS_MAX 256

struct resolver {
	const struct clock *clock;
	struct finder *finder;
	struct kernel_resolver *kernel;
	enum elf_detail detail;
	bool notes_packages;
	struct shelf shelf;
	struct cache origins; /* struct package_origin by object ID */
	bool has_debuginfod;
	bool keeps_files;      /* most run once, and keep nothing */
	const char *spill_dir; /* for unpacked DWARF, or NULL */
};

/* A location that wants a name. */
struct pending {
	uint64_t file_off;
	uint32_t mapping, location;
};

typedef VEC(struct pending) pending_vec;

/* The work on one mapping. */
struct job {
	struct profile *profile;
	uint32_t mapping;
	const char *path;
	struct elf_symbols *symbols;
	struct known_names *known; /* NULL unless the file is kept */
	struct copied_answer copied;
	size_t lookups;
	bool had_trouble;
	enum cause missing; /* why there are no symbols */
	enum elf_detail detail;
	struct naming naming;
	enum cause dwarf_cause;
};

int resolver_new(const struct resolver_options *options, struct resolver **resolver,
		 struct error *err)
{
	struct resolver *made with_cleanup(resolver_freep) = calloc(1, sizeof(*made));

	if (!made || finder_new(&options->sources, &made->finder) ||
	    kernel_resolver_new(&options->sources, made->finder, &made->kernel))
		return error_sys(err, -ENOMEM, "cannot name frames");
	made->clock = options->clock ?: &clock_live;
	made->notes_packages = !options->no_packages;
	made->detail = options->no_dwarf ? ELF_FUNCTION : ELF_LINES;
	made->keeps_files = options->runs_often;
	made->spill_dir = options->runs_often ? options->sources.cache_dir : NULL;
	made->origins.max_entries = ORIGINS_MAX;
	made->has_debuginfod =
		options->sources.debuginfod_urls && *options->sources.debuginfod_urls;
	*resolver = take_ptr(made);
	return 0;
}

void resolver_free(struct resolver *resolver)
{
	if (!resolver)
		return;
	cache_free(&resolver->origins);
	shelf_free(&resolver->shelf);
	kernel_resolver_free(resolver->kernel);
	finder_free(resolver->finder);
	free(resolver);
}

static bool is_named(const struct profile_location *location)
{
	return location->lines && !location->cause;
}

static bool has_source(const struct profile *profile, const struct profile_location *location)
{
	size_t count;
	const struct profile_line *lines = profile_lines(profile, location->lines, &count);

	return count > 1 || (count && profile->functions.items[lines->function - 1].file);
}

static int compare_pending(const void *a, const void *b)
{
	const struct pending *left = a, *right = b;

	return COMPARE(left->mapping, right->mapping) ?: COMPARE(left->file_off, right->file_off);
}

/* With `wants_lines`, also those that have only a name, since a debug file may have come since. */
static int list_pending(const struct profile *profile, bool wants_lines, pending_vec *list)
{
	for (size_t i = 0; i < profile->locations.len; i++) {
		const struct profile_location *location = &profile->locations.items[i];

		if (location->kind != FRAME_USER || !location->mapping ||
		    (is_named(location) && (!wants_lines || has_source(profile, location))))
			continue;
		if (vec_push(list, (struct pending){ location->offset, location->mapping,
						     (uint32_t)i + 1 }))
			return -ENOMEM;
	}
	vec_sort(list, compare_pending);
	return 0;
}

static const char *segments_of(const struct job *job)
{
	return profile_string(job->profile,
			      job->profile->mappings.items[job->mapping - 1].segments);
}

static bool to_vaddr(const struct job *job, uint64_t file_off, uint64_t *elf_vaddr)
{
	const struct elf_file *binary =
		job->symbols ? elf_symbols_parts(job->symbols)->binary : NULL;

	if (binary)
		return elf_file_off_to_vaddr(binary, file_off, elf_vaddr);
	return segments_to_vaddr(segments_of(job), file_off, elf_vaddr);
}

static int look_up(struct job *job, const struct pending *pending)
{
	const struct profile_location *old = &job->profile->locations.items[pending->location - 1];
	enum cause cause = job->missing ?: CAUSE_NO_SYMBOL;
	uint64_t address = pending->file_off;
	struct symbol symbol = { 0 };

	if (to_vaddr(job, pending->file_off, &address) && job->symbols) {
		cause = namer_lookup(elf_symbols_namer(job->symbols, job->detail), address,
				     NAMER_TIME_NOW, &job->naming);
		symbol = job->naming.symbol;
	}
	if (cause == CAUSE_OUT_OF_MEMORY)
		return -ENOMEM;
	if (symbol.dwarf_cause && !is_named(old))
		job->dwarf_cause = symbol.dwarf_cause;
	if (!cause && (!is_named(old) || symbol.frames[0].file))
		return frames_name_location(job->profile, pending->location, &symbol);
	/* What the run itself found out is better than finding nothing now. */
	if (is_named(old) || (old->lines && !symbol.size))
		return 0;
	return frames_stand_in(job->profile, pending->location, job->path,
			       symbol.size ? symbol.start : address, cause);
}

static int resolve_location(struct job *job, const struct pending *pending)
{
	const struct profile_location *location =
		&job->profile->locations.items[pending->location - 1];
	const bool uses_known = job->known && job->symbols && !location->lines;
	int ret = uses_known ? known_names_apply(job->known, job->profile, pending->location,
						 &job->copied)
			     : -ENOENT;

	if (ret != -ENOENT)
		return ret;
	job->naming.symbol.dwarf_cause = CAUSE_NONE;
	ret = look_up(job, pending);
	/* Each profile counts its own trouble with a file. */
	if (job->naming.symbol.dwarf_cause || location->cause == CAUSE_BAD_ELF)
		job->had_trouble = true;
	else if (!ret && uses_known)
		known_names_add(job->known, job->profile, pending->location);
	if (job->symbols && ++job->lookups % LOOKUPS_BETWEEN_RESTS == 0)
		elf_symbols_rest(job->symbols);
	return ret;
}

static int run_job(struct job *job, const struct pending *pending, size_t count)
{
	const struct arena *names = &job->profile->strings.arena;
	const size_t full_bytes = names->total_bytes + NAMES_BYTES_MAX;
	const struct elf_file *binary = NULL;
	int ret = 0;

	if (job->symbols) {
		binary = elf_symbols_parts(job->symbols)->binary;
		elf_symbols_limit_dwarf(job->symbols, DWARF_BYTES_MAX);
	}
	if (binary)
		ret = segments_note(job->profile, job->mapping, binary);
	else if (job->symbols)
		elf_symbols_place_code(job->symbols, segments_first(segments_of(job)));
	for (size_t i = 0; i < count && !ret; i++) {
		if (names->total_bytes > full_bytes) {
			job->symbols = NULL;
			job->missing = CAUSE_BAD_ELF;
		}
		ret = resolve_location(job, &pending[i]);
	}
	if (job->dwarf_cause) {
		log_debug("cannot read the debug information of %s", job->path);
		job->profile->health.causes[job->dwarf_cause]++;
	}
	return ret;
}

/* Without a build ID, only the very file that was mapped will do. */
static enum cause open_saved(struct resolver *resolver, const struct profile *profile,
			     const struct profile_mapping *mapping, struct elf_symbols **symbols)
{
	struct wanted_build wanted = { .path = profile_string(profile, mapping->path) };
	struct object *object with_cleanup(object_unrefp) = NULL;

	if (build_id_parse(profile_string(profile, mapping->build_id), &wanted.build_id))
		return finder_open_build(resolver->finder, &wanted, symbols);
	if (object_open_path(wanted.path, &object) || object->id != mapping->object_id)
		return CAUSE_FILE_GONE;
	return finder_open_object(resolver->finder, object, symbols);
}

static size_t size_of(const struct elf_file *file)
{
	return file ? file->bytes.size : 0;
}

static bool has_overwritten_debug_file(const struct shelved *file)
{
	const struct elf_parts *parts = elf_symbols_parts(file->symbols);

	return elf_file_has_changed(parts->debug) || elf_file_has_changed(parts->shared);
}

/* Looks for a kept file's debug files again now and then, and starts afresh if they are others. */
static void seek_again(struct resolver *resolver, struct object *object, struct shelved *file,
		       uint64_t now_ns)
{
	struct elf_symbols *found with_cleanup(elf_symbols_freep) = NULL;
	const struct elf_parts *was = elf_symbols_parts(file->symbols), *is;

	if (now_ns - file->sought_ns <= SHELF_SECONDS_MAX * NS_PER_SEC ||
	    finder_open_object(resolver->finder, object, &found))
		return;
	file->sought_ns = now_ns;
	is = elf_symbols_parts(found);
	if (!file->had_trouble && size_of(is->binary) == size_of(was->binary) &&
	    size_of(is->debug) == size_of(was->debug) &&
	    size_of(is->shared) == size_of(was->shared))
		return;
	shelved_free(file);
	file->symbols = take_ptr(found);
	file->had_trouble = false;
}

static int resolve_mapping(struct resolver *resolver, struct profile *profile,
			   struct object *object, const struct pending *pending, size_t count,
			   uint64_t now_ns)
{
	const struct profile_mapping *mapping = &profile->mappings.items[pending->mapping - 1];
	struct job job = { .profile = profile,
			   .mapping = pending->mapping,
			   .path = profile_string(profile, mapping->path),
			   .detail = resolver->detail };
	bool may_keep = object && resolver->keeps_files && object_is_unchanged(object);
	struct shelved file = { 0 };
	int ret;

	/* A stand-in has the file's name, and hard links have several. */
	if (may_keep)
		file = shelf_take(&resolver->shelf,
				  object->id ^ hash_bytes(job.path, strlen(job.path)), now_ns);
	if (file.symbols && has_overwritten_debug_file(&file))
		shelved_free(&file);
	if (file.symbols)
		seek_again(resolver, object, &file, now_ns);
	else
		job.missing = object ? finder_open_object(resolver->finder, object, &file.symbols)
				     : open_saved(resolver, profile, mapping, &file.symbols);
	if (job.missing == CAUSE_OUT_OF_MEMORY)
		return -ENOMEM;
	job.symbols = file.symbols;
	if (may_keep && file.symbols) {
		job.known = &file.names;
		elf_symbols_spill_dwarf(file.symbols, resolver->spill_dir);
	}
	ret = run_job(&job, pending, count);
	naming_free(&job.naming);
	if (!job.known) {
		shelved_free(&file);
		return ret;
	}
	if (job.lookups || !file.bytes)
		file.bytes = elf_symbols_rest(file.symbols);
	file.had_trouble |= job.had_trouble;
	shelf_put(&resolver->shelf, file, now_ns);
	return ret;
}

static int resolve_user(struct resolver *resolver, struct profile *profile,
			const struct locator *live)
{
	pending_vec list auto_vec = { 0 };
	uint64_t now_ns = clock_monotonic_ns(resolver->clock);
	int ret = list_pending(profile, !live && resolver->detail == ELF_LINES, &list);

	shelf_expire(&resolver->shelf, list.len, now_ns);
	for (size_t first = 0, end; first < list.len && !ret; first = end) {
		uint32_t mapping = list.items[first].mapping;

		end = vec_upper_bound(&list, mapping, mapping);
		ret = resolve_mapping(resolver, profile,
				      live ? locator_object(live, mapping) : NULL,
				      &list.items[first], end - first, now_ns);
	}
	shelf_drop_brief(&resolver->shelf, now_ns);
	resolver->keeps_files = true;
	return ret;
}

/* For the stripped files that advice will speak of, while their roots are at hand. */
static int note_packages(struct resolver *resolver, struct profile *profile,
			 const struct locator *live)
{
	const struct profile_mapping *files[ADVICE_FILES_MAX];
	size_t count = unnamed_files(profile, CAUSE_STRIPPED, files, ARRAY_SIZE(files));

	for (size_t i = 0; i < count; i++) {
		const size_t index = (size_t)(files[i] - profile->mappings.items);
		struct profile_mapping *mapping = &profile->mappings.items[index];
		struct object *object = locator_object(live, (uint32_t)index + 1);
		struct package_origin *origin;

		if (!object)
			continue;
		origin = cache_get(&resolver->origins, &object->id, sizeof(object->id));
		if (!origin) {
			origin = cache_add(&resolver->origins, &object->id, sizeof(object->id),
					   sizeof(*origin));
			if (!origin)
				return -ENOMEM;
			*origin = package_find(object);
		}
		if (profile_add_string(profile, origin->distribution, &mapping->distribution) ||
		    profile_add_string(profile, origin->debug_package, &mapping->debug_package))
			return -ENOMEM;
	}
	return 0;
}

int resolver_run(struct resolver *resolver, struct profile *profile, struct locator *live,
		 struct error *err)
{
	int ret = live ? locator_retry_unnamed(live) : 0;

	ret = ret ?: resolve_user(resolver, profile, live);
	if (!ret && live && resolver->notes_packages)
		ret = note_packages(resolver, profile, live);
	if (ret)
		return error_sys(err, ret, "cannot name frames");
	if (resolver->has_debuginfod)
		profile->meta.run_options |= RUN_DEBUGINFOD;
	ret = kernel_resolver_run(resolver->kernel, profile, resolver->detail == ELF_LINES, err);
	if (!ret)
		unnamed_recount(profile);
	return ret;
}
