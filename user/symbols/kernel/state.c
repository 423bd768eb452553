#include "symbols/kernel/state.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "base/log.h"
#include "symbols/kernel/boot_cache.h"
#include "symbols/kernel/image.h"
#include "symbols/kernel/kallsyms.h"

#define CHECK_INTERVAL_NS (240 * NS_PER_SEC)

/* kallsyms is read for trampolines at most this often, however many events are lost. */
#define TRAMPOLINE_INTERVAL_NS (5 * NS_PER_SEC)

static void begin_change(struct kernel_symbols *symbols)
{
	pthread_rwlock_wrlock(&symbols->lock);
}

static void end_change(struct kernel_symbols *symbols)
{
	symbols->generation++;
	pthread_rwlock_unlock(&symbols->lock);
}

struct loaded_module *kernel_state_module_at(const struct kernel_symbols *symbols,
					     uint64_t runtime_addr)
{
	size_t after = vec_upper_bound(&symbols->modules, module.base, runtime_addr);
	struct loaded_module *found = after ? &symbols->modules.items[after - 1] : NULL;

	return found && runtime_addr - found->module.base < found->module.size_bytes ? found : NULL;
}

/* Takes the module list as it is now. A module that is new counts from `since_ns`. */
static void sync_modules(struct kernel_symbols *symbols, uint64_t since_ns)
{
	kernel_module_vec listed auto_vec = { 0 };
	loaded_module_vec modules = { 0 };

	if (kernel_modules_read(symbols->root_fd, &listed) || vec_reserve(&modules, listed.len))
		listed.len = 0;
	vec_for_each(module, &listed) {
		const struct loaded_module *known = kernel_state_module_at(symbols, module->base);
		struct loaded_module entry = { *module, since_ns, false };

		if (known && kernel_module_equal(&known->module, module)) {
			entry.since_ns = MIN(known->since_ns, since_ns);
			entry.was_sought = known->was_sought;
		}
		modules.items[modules.len++] = entry;
	}
	begin_change(symbols);
	vec_free(&symbols->modules);
	symbols->modules = modules;
	end_change(symbols);
}

static void list_programs(struct kernel_symbols *symbols)
{
	generated_vec listed = { 0 };

	symbols->can_list_programs = symbols->is_host && !generated_add_bpf_programs(&listed);
	symbols->has_programs = true;
	begin_change(symbols);
	/* Keep what events have reported before the first listing. */
	vec_for_each(symbol, &listed)
		if (!generated_find(&symbols->generated, symbol->start))
			generated_add(&symbols->generated, symbol->start,
				      (uint32_t)(symbol->end - symbol->start), symbol->name,
				      symbol->since_ns);
	end_change(symbols);
	generated_free(&listed);
}

static int read_kallsyms(struct kernel_symbols *symbols, struct error *err)
{
	struct ksym_table *table, *old = symbols->table;
	int ret = kallsyms_read_live(symbols->root_fd, &table, err);

	symbols->has_trampolines = true;
	symbols->kallsyms_read_ns = clock_monotonic_ns(symbols->clock);
	if (ret)
		return ret;
	if (symbols->cache_dir && (ret = boot_cache_save(symbols->cache_dir, table)))
		log_debug("cannot keep the kernel's symbols in %s: %s", symbols->cache_dir,
			  strerror(-ret));
	begin_change(symbols);
	symbols->table = table;
	generated_add_table(&symbols->generated, table, !symbols->can_list_programs);
	end_change(symbols);
	ksym_table_free(old);
	return 0;
}

/* With kptr_restrict=2 nobody is to see addresses, so a table from before is not used either. */
static bool may_use_cache(const struct kernel_symbols *symbols)
{
	char level[8] = "";

	file_read_text(symbols->root_fd, "proc/sys/kernel/kptr_restrict", level, sizeof(level));
	return symbols->cache_dir && level[0] != '2';
}

static int load_table(struct kernel_symbols *symbols)
{
	struct ksym_table *table;

	if (symbols->table || symbols->load_failure)
		return symbols->load_failure;
	if (may_use_cache(symbols) &&
	    !boot_cache_load(symbols->cache_dir, &symbols->identity, &table)) {
		begin_change(symbols);
		symbols->table = table;
		end_change(symbols);
		return 0;
	}
	/* With the programs known, this one reading also serves for generated code. */
	if (!symbols->has_programs)
		list_programs(symbols);
	symbols->load_error.text[0] = '\0';
	symbols->load_failure = read_kallsyms(symbols, &symbols->load_error);
	return symbols->load_failure;
}

int kernel_symbols_load(struct kernel_symbols *symbols, struct error *err)
{
	int ret;

	pthread_mutex_lock(&symbols->update_lock);
	ret = load_table(symbols);
	if (ret)
		error_format(err, "%s", error_text(&symbols->load_error, ret));
	pthread_mutex_unlock(&symbols->update_lock);
	return ret;
}

/* Whether kallsyms should be read to get a module's symbols. That is tried once for each. */
static bool seek_module(const struct kernel_symbols *symbols, struct loaded_module *loaded)
{
	const struct kernel_module *known;

	if (!loaded || loaded->was_sought)
		return false;
	loaded->was_sought = true;
	known = ksym_table_module_named(symbols->table, loaded->module.name);
	return !known || !kernel_module_equal(known, &loaded->module);
}

static bool may_seek_trampolines(const struct kernel_symbols *symbols)
{
	return !symbols->trampolines_sought_ns ||
	       clock_monotonic_ns(symbols->clock) - symbols->trampolines_sought_ns >
		       TRAMPOLINE_INTERVAL_NS;
}

/* Whether kallsyms should be read to find trampolines. */
static bool seek_trampolines(struct kernel_symbols *symbols)
{
	if (symbols->has_trampolines)
		return false;
	symbols->are_trampolines_put_off = !may_seek_trampolines(symbols);
	if (symbols->are_trampolines_put_off)
		return false;
	symbols->trampolines_sought_ns = clock_monotonic_ns(symbols->clock);
	return true;
}

static bool learn(struct kernel_symbols *symbols, uint64_t runtime_addr)
{
	bool is_stale = seek_module(symbols, kernel_state_module_at(symbols, runtime_addr));

	if (!runtime_addr)
		vec_for_each(loaded, &symbols->modules)
			is_stale |= seek_module(symbols, loaded);
	if (!symbols->has_programs) {
		list_programs(symbols);
		if (!is_stale)
			return true;
	}
	if (!is_stale && !seek_trampolines(symbols))
		return false;
	read_kallsyms(symbols, NULL);
	return true;
}

bool kernel_state_learn(struct kernel_symbols *symbols, uint64_t runtime_addr)
{
	bool learnt;

	pthread_mutex_lock(&symbols->update_lock);
	learnt = !symbols->is_copy && symbols->table && learn(symbols, runtime_addr);
	pthread_mutex_unlock(&symbols->update_lock);
	return learnt;
}

/* Only kallsyms shows trampolines, so those are read again when an address calls for it. */
static void check(struct kernel_symbols *symbols, bool with_trampolines)
{
	uint64_t now_ns = clock_monotonic_ns(symbols->clock);

	sync_modules(symbols, now_ns);
	begin_change(symbols);
	generated_free(&symbols->generated);
	end_change(symbols);
	symbols->load_failure = 0;
	if (symbols->has_programs)
		list_programs(symbols);
	if (with_trampolines) {
		symbols->has_trampolines = false;
	} else if (symbols->has_trampolines && symbols->table) {
		begin_change(symbols);
		generated_add_table(&symbols->generated, symbols->table,
				    !symbols->can_list_programs);
		end_change(symbols);
	}
	symbols->checked_ns = clock_monotonic_ns(symbols->clock);
	symbols->check_cost_ns = symbols->checked_ns - now_ns;
}

void kernel_state_catch_up(struct kernel_symbols *symbols)
{
	uint64_t now_ns;

	pthread_mutex_lock(&symbols->update_lock);
	now_ns = clock_monotonic_ns(symbols->clock);
	if (!symbols->is_copy && now_ns - symbols->checked_ns > 10 * symbols->check_cost_ns)
		check(symbols, now_ns - symbols->kallsyms_read_ns > TRAMPOLINE_INTERVAL_NS);
	pthread_mutex_unlock(&symbols->update_lock);
}

static void check_if_older(struct kernel_symbols *symbols, uint64_t age_ns)
{
	pthread_mutex_lock(&symbols->update_lock);
	if (!symbols->is_copy && clock_monotonic_ns(symbols->clock) - symbols->checked_ns >= age_ns)
		check(symbols, true);
	pthread_mutex_unlock(&symbols->update_lock);
}

void kernel_symbols_tend(struct kernel_symbols *symbols)
{
	check_if_older(symbols, CHECK_INTERVAL_NS);
	pthread_mutex_lock(&symbols->update_lock);
	/* Callers cache an address that had no name until the generation changes. */
	if (symbols->are_trampolines_put_off && may_seek_trampolines(symbols)) {
		symbols->are_trampolines_put_off = false;
		symbols->generation++;
	}
	pthread_mutex_unlock(&symbols->update_lock);
}

void kernel_symbols_recheck(struct kernel_symbols *symbols)
{
	check_if_older(symbols, 0);
}

void kernel_symbols_note(struct kernel_symbols *symbols, uint64_t runtime_addr, uint32_t size,
			 const char *name, bool removed)
{
	pthread_mutex_lock(&symbols->update_lock);
	begin_change(symbols);
	if (removed)
		generated_remove(&symbols->generated, runtime_addr, size);
	else
		generated_add(&symbols->generated, runtime_addr, size, name, 0);
	end_change(symbols);
	pthread_mutex_unlock(&symbols->update_lock);
}

void kernel_symbols_note_module(struct kernel_symbols *symbols, const char *name, bool removed)
{
	loaded_module_vec *modules = &symbols->modules;

	pthread_mutex_lock(&symbols->update_lock);
	if (!removed)
		sync_modules(symbols, clock_monotonic_ns(symbols->clock));
	begin_change(symbols);
	for (size_t i = modules->len; i--;) {
		if (strcmp(modules->items[i].module.name, name) != 0)
			continue;
		modules->items[i].since_ns = 0;
		if (removed)
			vec_remove(modules, i, 1);
	}
	end_change(symbols);
	pthread_mutex_unlock(&symbols->update_lock);
}

uint64_t kernel_symbols_generation(const struct kernel_symbols *symbols)
{
	return symbols->generation;
}

const struct build_id *kernel_symbols_build_id(const struct kernel_symbols *symbols)
{
	return &symbols->identity.build_id;
}

/* A module that is not loaded now may be loaded later, so its file is no error. */
static int check_image(const struct kernel_symbols *symbols, const char *path, struct error *err)
{
	const struct build_id *running = NULL;
	struct kernel_module image;
	int ret = kernel_image_identify(path, &image, err);

	if (ret)
		return ret;
	if (kernel_module_is_core(&image))
		running = &symbols->identity.build_id;
	vec_for_each(loaded, &symbols->modules)
		if (!strcmp(loaded->module.name, image.name))
			running = &loaded->module.build_id;
	if (running && !build_id_equal(running, &image.build_id))
		return kernel_image_refuse(path, &image, "running", running, err);
	return 0;
}

int kernel_symbols_new_at(const char *root, const struct clock *clock,
			  const struct symbol_sources *sources, struct kernel_symbols **symbols,
			  struct error *err)
{
	struct kernel_symbols *made with_cleanup(kernel_symbols_freep) = malloc(sizeof(*made));
	int ret = 0;

	if (!made)
		return -ENOMEM;
	*made = (struct kernel_symbols){
		.root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC),
		.is_host = !strcmp(root, "/"),
		.is_copy = sources->kallsyms,
		.update_lock = PTHREAD_MUTEX_INITIALIZER,
		.lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
		.clock = clock,
		.checked_ns = clock_monotonic_ns(clock),
	};
	if (made->root_fd < 0)
		return error_sys(err, neg_errno(), "cannot open %s", root);
	if (sources->cache_dir && !(made->cache_dir = strdup(sources->cache_dir)))
		return -ENOMEM;
	if (made->is_copy) {
		ret = kallsyms_read_file(sources->kallsyms, &made->table, err);
	} else {
		kernel_identity_read(made->root_fd, &made->identity);
		sync_modules(made, 0);
		if (sources->vmlinux)
			ret = check_image(made, sources->vmlinux, err);
	}
	if (!ret)
		*symbols = take_ptr(made);
	return ret;
}

int kernel_symbols_new(const struct symbol_sources *sources, struct kernel_symbols **symbols,
		       struct error *err)
{
	return kernel_symbols_new_at("/", &clock_live, sources, symbols, err);
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
	if (!symbols)
		return;
	ksym_table_free(symbols->table);
	vec_free(&symbols->modules);
	generated_free(&symbols->generated);
	close_fd(&symbols->root_fd);
	free(symbols->cache_dir);
	free(symbols);
}
