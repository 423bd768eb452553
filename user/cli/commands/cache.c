/* kprof cache: adds to, lists and empties the build-ID cache. */
#include <fcntl.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/log.h"
#include "base/text/nearest.h"
#include "cli/options/groups.h"
#include "format/format.h"
#include "resolve/kernel_copy.h"
#include "resolve/stock.h"

struct cache_args {
	text_vec recordings;
	bool kernel;
	uint64_t max_bytes, max_age_ns;
	struct symbol_args symbols;
};

struct request {
	const struct cache_args *args;
	struct symbol_sources sources;
	const char *const *operands; /* after the verb; ended by NULL */
	struct build_cache *cache;   /* open if the verb changes it */
};

struct verb {
	const char *name;
	const char *needs; /* what its operands are; NULL if it takes none */
	bool changes_cache;
	int (*run)(const struct request *request, struct error *err);
};

static int open_elf(const char *path, struct elf_file **file, struct error *err)
{
	struct archive_member member;
	auto_close int fd = archive_open_path(-1, path, &member);
	int ret = fd < 0 ? fd : elf_file_open_member(fd, &member, file);

	if (ret == -ENOEXEC || ret == -ENOTSUP)
		return error_set(err, ret, "%s is not an ELF file; for a recording, use add --for",
				 path);
	return ret ? error_sys(err, ret, "cannot read %s", path) : 0;
}

static int add_file(const struct request *request, const char *path, struct error *err)
{
	struct elf_file *file with_cleanup(elf_file_closep) = NULL;
	auto_free char *whole_path = realpath(path, NULL);

	return open_elf(path, &file, err)
		       ?: stock_add_file(request->cache, request->sources.cache_dir,
					 whole_path ?: path, file, err);
}

static int add_kernel(const struct request *request, const struct profile *profile,
		      struct error *err)
{
	size_t count = 0;
	int ret = kernel_copy_save(request->cache, &request->sources, profile, &count, err);

	if (!ret && count)
		log_info("added the running kernel's symbols: %zu build%s", count,
			 count == 1 ? "" : "s");
	if (!ret && request->sources.vmlinux)
		ret = add_file(request, request->sources.vmlinux, err);
	return ret;
}

static int add_for(const struct request *request, const char *path, size_t *missing,
		   struct error *err)
{
	struct profile *profile with_cleanup(profile_freep) = NULL;
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
	int ret = fd < 0 ? error_sys(err, neg_errno(), "cannot read %s", path)
			 : format_read(fd, path, &profile, err);

	if (ret)
		return ret;
	if (!profile->mappings.len)
		return error_set(err, -EINVAL,
				 "%s names no files; --for takes a recording (.pb.zst)", path);
	return stock_add_profile(request->cache, &request->sources, profile, missing, err)
		       ?: add_kernel(request, profile, err)
		       ?: stock_check_kernel(request->sources.cache_dir, profile, err);
}

/* One bad operand does not keep the others out. The last failure is the command's. */
static void note_result(int ret, struct error *failure, int *status, struct error *err)
{
	if (!ret)
		return;
	if (*status)
		log_warn("%s", error_text(err, *status));
	*err = *failure;
	*failure = (struct error){ 0 };
	*status = ret;
}

static int run_add(const struct request *request, struct error *err)
{
	struct error failure = { 0 };
	size_t missing = 0;
	int status = 0;

	for (const char *const *path = request->operands; *path; path++)
		note_result(add_file(request, *path, &failure), &failure, &status, err);
	vec_for_each(path, &request->args->recordings)
		note_result(add_for(request, *path, &missing, &failure), &failure, &status, err);
	if (request->args->kernel)
		note_result(add_kernel(request, NULL, &failure), &failure, &status, err);
	if (request->args->max_bytes != BUILD_CACHE_OWN_LIMIT)
		note_result(build_cache_remember_limit(request->cache, &failure), &failure, &status,
			    err);
	if (!status && missing)
		return error_set(err, -ENOENT,
				 "could not find %zu of the files; name a directory that has them "
				 "with --symfs or --debug-dir",
				 missing);
	return status;
}

static int run_list(const struct request *request, struct error *err)
{
	cached_build_vec builds auto_vec = { 0 };
	int ret = build_cache_list(request->sources.cache_dir, &builds, err);
	uint64_t total_bytes = 0;

	if (ret)
		return ret;
	vec_for_each(build, &builds) {
		time_t used = (time_t)(build->used_ns / NS_PER_SEC);
		char id[BUILD_ID_TEXT_BYTES], day[32] = "";
		struct tm parts;

		if (gmtime_r(&used, &parts))
			strftime(day, sizeof(day), "%F", &parts);
		printf("%s\t%ju\t%s\t%s\t%s\n", build_id_format(&build->id, id),
		       (uintmax_t)build->size_bytes, day, build->items, build->name);
		total_bytes += build->size_bytes;
	}
	fflush(stdout);
	log_info("%zu build%s, %.1f MiB, in %s", builds.len, builds.len == 1 ? "" : "s",
		 (double)total_bytes / MIB, request->sources.cache_dir);
	return 0;
}

static int remove_build(const struct request *request, const char *word, struct error *err)
{
	struct elf_file *file with_cleanup(elf_file_closep) = NULL;
	struct build_id id;
	int ret;

	if (!access(word, F_OK) && !open_elf(word, &file, NULL))
		id = file->build_id;
	else if (!build_id_parse(word, &id))
		return error_set(err, -EINVAL, "%s is neither a build ID nor an ELF file", word);
	ret = build_cache_remove(request->cache, &id);
	if (ret == -ENOENT)
		return error_set(err, ret, "%s is not in the cache; see kprof cache list", word);
	return ret ? error_sys(err, ret, "cannot remove %s from the cache", word) : 0;
}

static int run_remove(const struct request *request, struct error *err)
{
	struct error failure = { 0 };
	int status = 0;

	for (const char *const *word = request->operands; *word; word++)
		note_result(remove_build(request, *word, &failure), &failure, &status, err);
	return status;
}

static int run_prune(const struct request *request, struct error *err)
{
	uint64_t freed_bytes = 0;
	cached_build_vec removed auto_vec = { 0 };
	int ret = build_cache_prune(request->cache, request->args->max_age_ns, &removed, err);

	vec_for_each(build, &removed) {
		log_debug("removed %s", build->name);
		freed_bytes += build->size_bytes;
	}
	log_info("removed %zu build%s, %.1f MiB", removed.len, removed.len == 1 ? "" : "s",
		 (double)freed_bytes / MIB);
	return ret;
}

static const struct verb verbs[] = {
	{ "add", "a FILE, --for RECORDING or --kernel", true, run_add },
	{ "list", NULL, false, run_list },
	{ "remove", "a build ID or a FILE", true, run_remove },
	{ "prune", NULL, true, run_prune },
};

static const char *verb_name_at(size_t index)
{
	return index < ARRAY_SIZE(verbs) ? verbs[index].name : NULL;
}

static int choose_verb(const struct invocation *call, const struct verb **chosen, struct error *err)
{
	const struct cache_args *args = call->args;
	bool has_operands = call->operands.len > 1, adds = args->kernel || args->recordings.len;
	struct nearest nearest = { .word = call->operands.items[0] };
	const struct verb *verb = verbs;
	char all[OPTION_TEXT_MAX];

	for (; verb < verbs + ARRAY_SIZE(verbs) && strcmp(verb->name, nearest.word) != 0; verb++)
		nearest_offer(&nearest, verb->name);
	if (verb == verbs + ARRAY_SIZE(verbs))
		return usage_error(err, "there is no 'cache %s'; did you mean %s?", nearest.word,
				   nearest.best ?: option_list_choices(verb_name_at, all));
	if (adds && verb->run != run_add)
		return usage_error(err, "--for and --kernel go with 'cache add' only");
	if (verb->needs && !has_operands && !adds)
		return usage_error(err, "'cache %s' needs %s", verb->name, verb->needs);
	if (!verb->needs && has_operands)
		return usage_error(err, "'cache %s' takes no files", verb->name);
	*chosen = verb;
	return 0;
}

static int run_cache(struct invocation *call, struct error *err)
{
	struct request request = { .args = call->args, .operands = call->operands.items + 1 };
	const struct verb *verb = NULL;
	int ret = choose_verb(call, &verb, err)
			  ?: symbol_args_get(call, &request.args->symbols, &request.sources, err);

	if (ret)
		return ret;
	if (!request.sources.cache_dir)
		return usage_error(err, "there is no cache to work on; name one with --cache-dir");
	if (verb->changes_cache)
		ret = build_cache_open(request.sources.cache_dir, request.args->max_bytes,
				       &request.cache, err);
	if (!ret)
		ret = verb->run(&request, err);
	build_cache_close(request.cache);
	return ret;
}

static const struct option_spec cache_specs[] = {
	{ "for", 0, "RECORDING", "add all that this recording needs; may be repeated",
	  OPTION_TEXTS(struct cache_args, recordings), .completion = "file" },
	{ "kernel", 0, NULL, "add the running kernel's symbols, modules and code",
	  OPTION_FLAG(struct cache_args, kernel) },
	{ "max-size", 0, "SIZE",
	  "make room by removing what was used least lately; add remembers it (4G at first)",
	  OPTION_SIZE(struct cache_args, max_bytes) },
	{ "max-age", 0, "TIME", "prune also what has not been used for this long (90d)",
	  OPTION_AGE(struct cache_args, max_age_ns) },
	{ 0 },
};

static const struct option_group cache_group = { "The cache", cache_specs };

const struct command cache_command = {
	.name = "cache",
	.summary = "keep binaries and debug files by build ID, to name frames later",
	.usage = "add FILE... | --for RECORDING | --kernel\nlist\nremove BUILD_ID|FILE...\nprune",
	.description =
		"The cache holds binaries, debug files and kernel symbols by build ID, so that a "
		"recording can be named after its programs are gone, or on another machine.\n"
		"list prints a line for each build, with tabs between its ID, size in bytes, day "
		"of last use, contents and name.",
	.examples =
		(const struct command_example[]){
			{ "kprof cache add server.debug", "name a stripped program's frames" },
			{ "kprof cache add --for run.pb.zst", "keep all that a recording needs" },
			{ "kprof cache prune --max-size 0", "empty the cache" },
			{ 0 },
		},
	.options =
		(const struct option_use[]){
			{ .group = &cache_group },
			{ .group = &symbol_group, .offset = offsetof(struct cache_args, symbols) },
			{ 0 },
		},
	.args_size = sizeof(struct cache_args),
	.defaults = &(const struct cache_args){ .max_bytes = BUILD_CACHE_OWN_LIMIT,
						.max_age_ns = NS_PER_SEC * 3600 * 24 * 90 },
	.min_operands = 1,
	.max_operands = SIZE_MAX,
	.verbs = verb_name_at,
	.run = run_cache,
};
