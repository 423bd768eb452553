/* Answers questions from the state that state.c keeps. */
#include "symbols/kernel/state.h"

/* Addresses that are looked up under one hold of the lock. */
#define BATCH_SIZE 128

static void set_module(struct kernel_symbol *symbol, const char *name, uint64_t module_off)
{
	char *end = mempcpy(symbol->module + 1, name, strnlen(name, KERNEL_MODULE_BYTES - 1));

	symbol->module[0] = '[';
	memcpy(end, "]", 2);
	symbol->module_off = module_off;
}

/* `name_bytes` may reach past the name's end, which spares a search for it. */
static void set_name(struct kernel_symbol *symbol, const char *name, size_t name_bytes,
		     uint64_t start, uint64_t size_bytes)
{
	name_bytes = MIN(name_bytes, sizeof(symbol->name));
	/* Not memcpy(), which gcc turns into a slow string instruction once it knows a bound. */
	memmove(symbol->name, name, name_bytes);
	symbol->name[name_bytes - 1] = '\0';
	symbol->start = start;
	symbol->size_bytes = (uint32_t)size_bytes;
	symbol->cause = CAUSE_NONE;
}

static void set_unknown(struct kernel_symbol *symbol, enum cause cause)
{
	set_name(symbol, "", 1, 0, 0);
	symbol->cause = cause;
	symbol->module[0] = '\0';
	symbol->module_off = 0;
	symbol->build_id = (struct build_id){ 0 };
}

static void set_place(struct kernel_symbol *symbol, const struct kernel_module *module,
		      uint64_t addr)
{
	if (kernel_module_is_core(module)) {
		strcpy(symbol->module, "[" KERNEL_CORE_NAME "]");
		symbol->module_off = addr - module->base;
	} else {
		set_module(
			symbol, module->name,
			addr - (kernel_module_is_generated(module) ? symbol->start : module->base));
	}
	symbol->build_id = module->build_id;
}

static inline void set_from_table(struct kernel_symbol *symbol, const struct ksym_table *table,
				  uint32_t index, uint64_t addr)
{
	set_name(symbol, ksym_table_name(table, index), ksym_table_names_bytes(table, index),
		 table->parts.starts[index], table->parts.entries[index].size_bytes);
	set_place(symbol, ksym_table_module(table, index), addr);
}

/* Whether the address lies in the core's text, which is the same for the whole boot. */
static bool is_in_core(const struct ksym_table *table, uint64_t addr)
{
	const struct kernel_module *core = table->parts.modules;

	return addr - core->base < core->size_bytes;
}

/* `index` is the table's symbol at the address, which may be that of an unloaded module. */
static void describe_outside_core(const struct kernel_symbols *symbols, uint64_t addr,
				  uint32_t index, uint64_t time_ns, struct kernel_symbol *symbol)
{
	const struct generated_symbol *generated = generated_find(&symbols->generated, addr);
	const struct loaded_module *loaded = kernel_state_module_at(symbols, addr);

	set_unknown(symbol, CAUSE_KERNEL_NO_SYMBOL);
	if (generated && generated->since_ns <= time_ns) {
		set_name(symbol, generated->name, strlen(generated->name) + 1, generated->start,
			 generated->end - generated->start);
		set_module(symbol, generated_module(generated), addr - generated->start);
	} else if (index != KSYM_NONE && symbols->is_copy) {
		set_from_table(symbol, symbols->table, index, addr);
	} else if (loaded && loaded->since_ns <= time_ns && !generated) {
		if (index != KSYM_NONE &&
		    kernel_module_equal(ksym_table_module(symbols->table, index), &loaded->module))
			set_from_table(symbol, symbols->table, index, addr);
		else
			set_place(symbol, &loaded->module, addr);
	}
}

/* Returns whether the answer is final: the core never changes. */
static bool describe(const struct kernel_symbols *symbols, uint64_t addr, uint32_t index,
		     uint64_t time_ns, struct kernel_symbol *symbol)
{
	const struct ksym_table *table = symbols->table;

	if (index != KSYM_NONE && !table->parts.entries[index].module) {
		set_from_table(symbol, table, index, addr);
		return true;
	}
	if (index == KSYM_NONE && is_in_core(table, addr)) {
		set_unknown(symbol, CAUSE_KERNEL_NO_SYMBOL);
		set_place(symbol, table->parts.modules, addr);
		return true;
	}
	describe_outside_core(symbols, addr, index, time_ns, symbol);
	/* User space has the lower half. */
	return symbols->is_copy || addr <= INT64_MAX;
}

static void describe_again(struct kernel_symbols *symbols, uint64_t addr, uint64_t time_ns,
			   struct kernel_symbol *symbol)
{
	pthread_rwlock_rdlock(&symbols->lock);
	describe(symbols, addr, ksym_table_find(symbols->table, addr), time_ns, symbol);
	pthread_rwlock_unlock(&symbols->lock);
}

static void settle(struct kernel_symbols *symbols, uint64_t addr, uint64_t time_ns,
		   struct kernel_symbol *symbol)
{
	if (time_ns == KERNEL_TIME_NOW) {
		kernel_state_catch_up(symbols);
		describe_again(symbols, addr, time_ns, symbol);
	}
	/* Look again even if nothing was loaded: another thread may just have loaded it. */
	for (bool learnt = true; symbol->cause && learnt;) {
		learnt = kernel_state_learn(symbols, addr);
		describe_again(symbols, addr, time_ns, symbol);
	}
}

/* Takes the lock for reading, unless there is no table. */
static int lock_table(struct kernel_symbols *symbols)
{
	int ret;

	pthread_rwlock_rdlock(&symbols->lock);
	if (symbols->table)
		return 0;
	pthread_rwlock_unlock(&symbols->lock);
	ret = kernel_symbols_load(symbols, NULL);
	if (!ret)
		pthread_rwlock_rdlock(&symbols->lock);
	return ret;
}

static void lookup_some(struct kernel_symbols *symbols, const uint64_t *addrs, size_t count,
			uint64_t time_ns, struct kernel_symbol *results)
{
	uint32_t indexes[BATCH_SIZE];
	bool is_final[BATCH_SIZE];
	int ret = lock_table(symbols);

	if (ret) {
		for (size_t i = 0; i < count; i++)
			set_unknown(&results[i], ret == -EPERM ? CAUSE_KERNEL_RESTRICTED
							       : CAUSE_KERNEL_UNREADABLE);
		return;
	}
	ksym_table_find_batch(symbols->table, addrs, count, indexes);
	for (size_t i = 0; i < count; i++)
		is_final[i] = describe(symbols, addrs[i], indexes[i], time_ns, &results[i]);
	pthread_rwlock_unlock(&symbols->lock);
	for (size_t i = 0; i < count; i++)
		if (!is_final[i])
			settle(symbols, addrs[i], time_ns, &results[i]);
}

void kernel_symbols_lookup_batch(struct kernel_symbols *symbols, const uint64_t *runtime_addrs,
				 size_t count, uint64_t time_ns, struct kernel_symbol *results)
{
	for (size_t done = 0; done < count; done += BATCH_SIZE)
		lookup_some(symbols, runtime_addrs + done, MIN(count - done, BATCH_SIZE), time_ns,
			    results + done);
}

enum cause kernel_symbols_lookup(struct kernel_symbols *symbols, uint64_t runtime_addr,
				 uint64_t time_ns, struct kernel_symbol *symbol)
{
	lookup_some(symbols, &runtime_addr, 1, time_ns, symbol);
	return symbol->cause;
}

static bool is_current(const struct kernel_symbols *symbols, uint32_t index)
{
	const struct ksym_table *table = symbols->table;
	const struct kernel_module *module = ksym_table_module(table, index);
	const struct loaded_module *loaded = kernel_state_module_at(symbols, module->base);

	return symbols->is_copy || module == table->parts.modules ||
	       (loaded && kernel_module_equal(module, &loaded->module));
}

/* 0 if there is none. */
static uint64_t find_known_name(struct kernel_symbols *symbols, const char *name, uint64_t from)
{
	uint64_t found = 0;

	if (lock_table(symbols))
		return 0;
	for (uint32_t i = 0;
	     !found && (i = ksym_table_find_name(symbols->table, name, i)) != KSYM_NONE; i++)
		if (symbols->table->parts.starts[i] >= from && is_current(symbols, i))
			found = symbols->table->parts.starts[i];
	vec_for_each(symbol, &symbols->generated)
		if (symbol->start >= from && (!found || symbol->start < found) &&
		    !strcmp(symbol->name, name))
			found = symbol->start;
	pthread_rwlock_unlock(&symbols->lock);
	return found;
}

bool kernel_symbols_find_name(struct kernel_symbols *symbols, const char *name, uint64_t from,
			      uint64_t *runtime_addr)
{
	uint64_t found;

	kernel_state_catch_up(symbols);
	do
		found = find_known_name(symbols, name, from);
	while (!found && !from && kernel_state_learn(symbols, 0));
	if (found)
		*runtime_addr = found;
	return found;
}

/* A tracepoint's own frames lie above the scheduler's, and there are at most this many. */
#define TRACING_FRAMES_MAX 10

static bool is_in_scheduler(struct kernel_symbols *symbols, uint64_t runtime_addr)
{
	if (!symbols->scheduler_end) {
		const uint64_t start = find_known_name(symbols, "__sched_text_start", 0);

		symbols->scheduler_start = start ?: UINT64_MAX;
		symbols->scheduler_end = find_known_name(symbols, "__sched_text_end", 0) ?: 1;
	}
	return runtime_addr < symbols->scheduler_end && runtime_addr >= symbols->scheduler_start;
}

size_t kernel_symbols_count_scheduler_frames(struct kernel_symbols *symbols, const __u64 *frames,
					     size_t count)
{
	size_t index = 0;

	while (index < count && !is_in_scheduler(symbols, frames[index]))
		index++;
	if (index == count || index > TRACING_FRAMES_MAX)
		return 0;
	while (index < count && is_in_scheduler(symbols, frames[index]))
		index++;
	return index;
}

/* Where the module with this build ID is loaded; 0 if it is not. */
static uint64_t find_module_base(struct kernel_symbols *symbols, const struct build_id *id)
{
	uint64_t base = 0;

	kernel_state_catch_up(symbols);
	pthread_rwlock_rdlock(&symbols->lock);
	vec_for_each(loaded, &symbols->modules)
		if (build_id_equal(&loaded->module.build_id, id))
			base = loaded->module.base;
	pthread_rwlock_unlock(&symbols->lock);
	return base;
}

static int slice_build(struct kernel_symbols *symbols, const struct build_id *id, uint64_t base,
		       struct ksym_table **table)
{
	int ret = lock_table(symbols);

	if (ret)
		return ret;
	ret = -ENOENT;
	for (uint32_t i = 0; ret == -ENOENT && i < symbols->table->parts.module_count; i++) {
		const struct kernel_module *module = &symbols->table->parts.modules[i];

		if (build_id_equal(&module->build_id, id) && (!i || module->base == base))
			ret = ksym_table_slice(symbols->table, module, table);
	}
	pthread_rwlock_unlock(&symbols->lock);
	return ret;
}

int kernel_symbols_copy_build(struct kernel_symbols *symbols, const struct build_id *id,
			      struct ksym_table **table)
{
	bool is_core = build_id_equal(&symbols->identity.build_id, id);
	uint64_t base = is_core ? 0 : find_module_base(symbols, id);
	int ret = is_core || base ? slice_build(symbols, id, base, table) : -ENOENT;

	if (ret == -ENOENT && base && kernel_state_learn(symbols, base))
		ret = slice_build(symbols, id, base, table);
	return ret;
}
