#include "resolve/kernel_tables.h"

#include "base/log.h"
#include "resolve/kernel_copy.h"
#include "symbols/kernel/kallsyms.h"

int kernel_tables_load_given(struct kernel_tables *tables, struct error *err)
{
	if (!tables->sources->kallsyms || tables->given)
		return 0;
	return kallsyms_read_file(tables->sources->kallsyms, &tables->given, err);
}

struct ksym_table *kernel_tables_find_running(struct kernel_tables *tables,
					      const struct kernel_build *build,
					      const struct build_id *kernel_id)
{
	const struct symbol_sources sources = { .cache_dir = tables->sources->cache_dir };
	struct ksym_table *table = NULL;

	if (!tables->running && kernel_symbols_new(&sources, &tables->running, NULL))
		return NULL;
	if (!kernel_id->size || build_id_equal(kernel_id, kernel_symbols_build_id(tables->running)))
		kernel_symbols_copy_build(tables->running, &build->build_id, &table);
	return table;
}

struct ksym_table *kernel_tables_find(struct kernel_tables *tables,
				      const struct kernel_build *build,
				      const struct build_id *kernel_id)
{
	const struct kernel_module *given =
		tables->given ? ksym_table_module_named(tables->given, build->name) : NULL;
	struct ksym_table *table = NULL;

	if (given)
		ksym_table_slice(tables->given, given, &table);
	if (!table)
		table = kernel_tables_find_running(tables, build, kernel_id);
	if (!table && build->build_id.size &&
	    kernel_copy_read_table(tables->sources->cache_dir, &build->build_id, &table) ==
		    -EBADMSG)
		log_warn("the cache's copy of [%s] is damaged: add it again", build->name);
	return table;
}

void kernel_tables_free(struct kernel_tables *tables)
{
	ksym_table_free(take_ptr(tables->given));
	kernel_symbols_free(take_ptr(tables->running));
}
