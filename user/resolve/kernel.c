#include "resolve/kernel.h"

#include "base/log.h"
#include "base/text/parse.h"
#include "resolve/frames.h"
#include "resolve/kernel_copy.h"
#include "resolve/kernel_tables.h"
#include "symbols/kernel/identity.h"
#include "symbols/kernel/image.h"
#include "symbols/kernel/kcore.h"

struct kernel_resolver {
	struct symbol_sources sources;
	struct kernel_debug *debug;
	struct kernel_tables tables;

	/* The build that is being worked on. Its table is looked for when it is first needed. */
	struct kernel_build build;
	struct build_id kernel_id;
	struct ksym_table *table;
	bool sought_table;
	struct symbol_frame frame;
};

/* False for BPF programs and trampolines, which have no build. */
static bool select_mapping(struct kernel_resolver *resolver, const struct profile *profile,
			   uint32_t id)
{
	const struct profile_mapping *mapping = &profile->mappings.items[id - 1];
	struct kernel_build build =
		kernel_build_named(profile_string(profile, mapping->path),
				   profile_string(profile, profile->meta.kernel_release));
	struct kernel_module module = { 0 };

	memcpy(module.name, build.name, sizeof(module.name));
	resolver->kernel_id = (struct build_id){ 0 };
	build_id_parse(profile_string(profile, profile->meta.kernel_build_id),
		       &resolver->kernel_id);
	if (!build_id_parse(profile_string(profile, mapping->build_id), &build.build_id) &&
	    kernel_module_is_core(&module))
		build.build_id = resolver->kernel_id;
	if (kernel_module_is_core(&module))
		resolver->kernel_id = build.build_id;
	if (strcmp(build.name, resolver->build.name) != 0 ||
	    memcmp(&build.build_id, &resolver->build.build_id, sizeof(build.build_id)) != 0) {
		ksym_table_free(take_ptr(resolver->table));
		resolver->sought_table = false;
	}
	resolver->build = build;
	return !kernel_module_is_generated(&module);
}

static const struct ksym_table *selected_table(struct kernel_resolver *resolver)
{
	if (!resolver->sought_table && !kernel_tables_load_given(&resolver->tables, NULL))
		resolver->table = kernel_tables_find(&resolver->tables, &resolver->build,
						     &resolver->kernel_id);
	resolver->sought_table = true;
	return resolver->table;
}

static bool lookup_in_table(struct kernel_resolver *resolver, uint64_t module_off,
			    struct symbol *symbol)
{
	const struct ksym_table *table = selected_table(resolver);
	uint64_t base = table ? table->parts.modules->base : 0;
	uint32_t index = table ? ksym_table_find(table, base + module_off) : KSYM_NONE;

	if (index == KSYM_NONE)
		return false;
	resolver->frame = (struct symbol_frame){ .name = ksym_table_name(table, index) };
	*symbol = (struct symbol){ .name = resolver->frame.name,
				   .start = table->parts.starts[index] - base,
				   .size = table->parts.entries[index].size_bytes,
				   .frames = &resolver->frame,
				   .frame_count = 1 };
	return true;
}

/*
 * Where both the kallsyms table and a debug file know the function, the table's alias is used, so
 * that names match those given while recording.
 */
static bool describe(struct kernel_resolver *resolver, uint64_t module_off, struct symbol *symbol)
{
	bool is_in_table = lookup_in_table(resolver, module_off, symbol);
	struct symbol detailed;

	if (!kernel_debug_lookup(resolver->debug, &resolver->build, module_off,
				 is_in_table ? symbol->name : NULL, &detailed))
		return is_in_table;
	if (is_in_table && !detailed.size) {
		detailed.start = symbol->start;
		detailed.size = symbol->size;
	}
	*symbol = detailed;
	return true;
}

bool kernel_resolver_describe(struct kernel_resolver *resolver, const struct profile *profile,
			      uint32_t mapping, uint64_t module_off, struct symbol *symbol)
{
	return select_mapping(resolver, profile, mapping) && describe(resolver, module_off, symbol);
}

/* A module's file does not serve for code: its calls have no targets until it is loaded. */
static int report_missing(const struct kernel_resolver *resolver, bool needs_code,
			  struct error *err)
{
	const struct kernel_build *build = &resolver->build;
	bool file_serves = !needs_code || !strcmp(build->name, KERNEL_CORE_NAME);
	char id[BUILD_ID_TEXT_BYTES];

	return error_set(err, -ENOENT,
			 "no %s for [%s] with build ID %s: %srun 'kprof cache add --kernel' where "
			 "it runs%s and pass that cache with --cache-dir",
			 needs_code ? "code" : "symbols", build->name,
			 build->build_id.size ? build_id_format(&build->build_id, id) : "none",
			 file_serves ? "pass its file with --vmlinux, or " : "",
			 needs_code ? ", if there is a " KCORE_PATH "," : "");
}

/* --vmlinux must be one of the builds that the profile has under its name, if it has any. */
static int check_vmlinux(struct kernel_resolver *resolver, const struct profile *profile,
			 const u32_vec *mappings, struct error *err)
{
	const char *path = resolver->sources.vmlinux;
	struct kernel_module image;
	int ret = path ? kernel_image_identify(path, &image, err) : 0;

	if (!path || ret)
		return ret;
	vec_for_each(mapping, mappings) {
		select_mapping(resolver, profile, *mapping);
		if (build_id_equal(&image.build_id, &resolver->build.build_id))
			return 0;
		if (!strcmp(image.name, resolver->build.name))
			ret = kernel_image_refuse(path, &image, "recorded",
						  &resolver->build.build_id, err);
	}
	return ret;
}

/* The function that a location is in, or NULL. `has_detail`: it has lines or inlined calls. */
static const char *recorded_name(const struct profile *profile,
				 const struct profile_location *location, bool *has_detail)
{
	size_t count = 0;
	const struct profile_line *lines = profile_lines(profile, location->lines, &count);

	*has_detail = count > 1 || (count && lines->line);
	if (!count || location->cause)
		return NULL;
	return profile_string(profile,
			      profile->functions.items[lines[count - 1].function - 1].name);
}

/* kallsyms has no build ID, so it has to agree with the names that the profile has already. */
static int check_kallsyms(struct kernel_resolver *resolver, const struct profile *profile,
			  const struct profile_location *location, struct error *err)
{
	bool has_detail;
	const char *name = recorded_name(profile, location, &has_detail);
	char id[BUILD_ID_TEXT_BYTES];
	struct symbol symbol;
	uint32_t index;

	if (!name || !lookup_in_table(resolver, location->offset, &symbol))
		return 0;
	index = ksym_table_find(resolver->table,
				resolver->table->parts.modules->base + location->offset);
	if (!strcmp(symbol.name, name) ||
	    ksym_table_find_name(resolver->table, name, index) == index)
		return 0;
	return error_set(err, -ESTALE,
			 "%s is not of the recorded [%s] (build ID %s): it has %s where the "
			 "profile has %.200s",
			 resolver->sources.kallsyms, resolver->build.name,
			 build_id_format(&resolver->build.build_id, id), symbol.name, name);
}

static int resolve_location(struct kernel_resolver *resolver, struct profile *profile, uint32_t id,
			    bool dwarf)
{
	const struct profile_location *location = &profile->locations.items[id - 1];
	bool has_detail;
	const char *name = recorded_name(profile, location, &has_detail);
	struct symbol symbol;

	if (name ? has_detail || !dwarf ||
			    !kernel_debug_lookup(resolver->debug, &resolver->build,
						 location->offset, name, &symbol)
		 : !describe(resolver, location->offset, &symbol))
		return 0;
	return frames_name_location(profile, id, &symbol);
}

static int resolve_mapping(struct kernel_resolver *resolver, struct profile *profile,
			   const u32_vec *locations, bool dwarf, struct error *err)
{
	bool lacks_names = false, has_detail;
	struct error missing;
	int ret = 0;

	vec_for_each(id, locations) {
		const struct profile_location *location = &profile->locations.items[*id - 1];

		lacks_names |= !recorded_name(profile, location, &has_detail);
		if (!ret && resolver->tables.given)
			ret = check_kallsyms(resolver, profile, location, err);
	}
	if (!ret && lacks_names && !selected_table(resolver) &&
	    !kernel_debug_find(resolver->debug, &resolver->build, true)) {
		report_missing(resolver, false, &missing);
		log_warn("%s", missing.text);
	}
	for (size_t i = 0; !ret && i < locations->len; i++)
		ret = resolve_location(resolver, profile, locations->items[i], dwarf);
	return ret;
}

static int compare_places(const void *left, const void *right, void *ctx)
{
	const struct profile *profile = ctx;
	const struct profile_location *a = &profile->locations.items[*(const uint32_t *)left - 1];
	const struct profile_location *b = &profile->locations.items[*(const uint32_t *)right - 1];

	return a->mapping != b->mapping ? COMPARE(a->mapping, b->mapping)
					: COMPARE(a->offset, b->offset);
}

/* Lists the kernel's locations by mapping and offset, and their mappings. */
static int list_locations(struct profile *profile, u32_vec *locations, u32_vec *mappings)
{
	for (uint32_t id = 1; id <= profile->locations.len; id++) {
		const struct profile_location *location = &profile->locations.items[id - 1];

		if (location->kind == FRAME_KERNEL && location->mapping && vec_push(locations, id))
			return -ENOMEM;
	}
	if (locations->len)
		qsort_r(locations->items, locations->len, sizeof(uint32_t), compare_places,
			profile);
	vec_for_each(id, locations) {
		uint32_t mapping = profile->locations.items[*id - 1].mapping;

		if ((!mappings->len || *vec_last(mappings) != mapping) &&
		    vec_push(mappings, mapping))
			return -ENOMEM;
	}
	return 0;
}

int kernel_resolver_run(struct kernel_resolver *resolver, struct profile *profile, bool dwarf,
			struct error *err)
{
	u32_vec locations auto_vec = { 0 }, mappings auto_vec = { 0 };
	int ret = list_locations(profile, &locations, &mappings);
	size_t next = 0;

	if (!ret)
		ret = check_vmlinux(resolver, profile, &mappings, err);
	if (!ret && locations.len)
		ret = kernel_tables_load_given(&resolver->tables, err);
	for (size_t i = 0; !ret && i < mappings.len; i++) {
		u32_vec part = { .items = locations.items + next };

		for (; next < locations.len &&
		       profile->locations.items[locations.items[next] - 1].mapping ==
			       mappings.items[i];
		     next++)
			part.len++;
		if (select_mapping(resolver, profile, mappings.items[i]))
			ret = resolve_mapping(resolver, profile, &part, dwarf, err);
	}
	return ret;
}

static bool read_from_vmlinux(struct kernel_resolver *resolver, struct kernel_function *function,
			      void *data, size_t size)
{
	struct cursor code = kernel_debug_code(resolver->debug, &resolver->build,
					       function->module_off, &function->machine);

	cursor_read(&code, data, size);
	return !code.failed;
}

static bool read_from_kcore(struct kernel_resolver *resolver, struct kernel_function *function,
			    void *data, size_t size)
{
	struct ksym_table *table with_cleanup(ksym_table_freep) = kernel_tables_find_running(
		&resolver->tables, &resolver->build, &resolver->kernel_id);

	return table && !kcore_read(KCORE_PATH, table->parts.modules->base + function->module_off,
				    data, size, &function->machine);
}

static bool read_from_cache(struct kernel_resolver *resolver, struct kernel_function *function,
			    void *data, size_t size)
{
	return !kernel_copy_read_code(resolver->sources.cache_dir, &resolver->build.build_id,
				      function->module_off, data, size, &function->machine);
}

static const struct {
	const char *origin;
	bool (*read)(struct kernel_resolver *resolver, struct kernel_function *function, void *data,
		     size_t size);
} code_sources[] = {
	{ "vmlinux", read_from_vmlinux },
	{ KCORE_PATH, read_from_kcore },
	{ "the cache", read_from_cache },
};

int kernel_resolver_read_function(struct kernel_resolver *resolver, const struct profile *profile,
				  uint32_t mapping, uint64_t module_off,
				  struct kernel_function *function, struct error *err)
{
	struct buf code auto_buf = { 0 };
	struct kernel_function found = { 0 };
	struct symbol symbol;
	char *room;

	if (!select_mapping(resolver, profile, mapping))
		return error_set(err, -ENOTSUP, "code in [%s] is generated, and is not kept",
				 resolver->build.name);
	if (!selected_table(resolver))
		kernel_debug_find(resolver->debug, &resolver->build, true);
	if (!describe(resolver, module_off, &symbol) || !symbol.size ||
	    symbol.size > KSYM_MAX_SIZE_BYTES)
		return report_missing(resolver, true, err);
	room = buf_reserve(&code, symbol.size);
	if (!room)
		return -ENOMEM;
	found.module_off = symbol.start;
	for (size_t i = 0; !found.origin && i < ARRAY_SIZE(code_sources); i++)
		if (code_sources[i].read(resolver, &found, room, symbol.size))
			found.origin = code_sources[i].origin;
	if (!found.origin)
		return report_missing(resolver, true, err);
	buf_commit(&code, symbol.size);
	found.code = code;
	code = (struct buf){ 0 };
	*function = found;
	return 0;
}

int kernel_resolver_new(const struct symbol_sources *sources, struct finder *finder,
			struct kernel_resolver **resolver)
{
	auto_free struct kernel_resolver *made = calloc(1, sizeof(*made));

	if (!made || kernel_debug_new(&made->sources, finder, &made->debug))
		return -ENOMEM;
	made->sources = *sources;
	made->tables.sources = &made->sources;
	*resolver = take_ptr(made);
	return 0;
}

void kernel_resolver_free(struct kernel_resolver *resolver)
{
	if (!resolver)
		return;
	ksym_table_free(resolver->table);
	kernel_tables_free(&resolver->tables);
	kernel_debug_free(resolver->debug);
	free(resolver);
}
