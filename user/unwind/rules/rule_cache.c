#include "unwind/rules/rule_cache.h"

#include "base/container/hashmap.h"
#include "base/memory_limit.h"

#include <string.h>

#define KEY_IS_RETURN (UINT64_C(1) << 63)

/* So much of generated code is compared, so often, to see whether it has been replaced. */
#define HASHED_CODE_BYTES 64
#define GENERATED_CODE_AGE_NS 100000000

#define OPENS_PER_RELEASE_MIN ((size_t)32)

struct cached_file {
	struct file_rules *rules; /* NULL if it has none */
	enum cause cause;
};

static void release_file(void *value)
{
	file_rules_close(((struct cached_file *)value)->rules);
}

static void release_rule(void *value)
{
	free(((struct cached_rule *)value)->program);
	free(((struct cached_rule *)value)->notes);
}

static void release_plain_file(void *value)
{
	offset_table_free(&((struct plain_file *)value)->numbers);
}

void rule_cache_init(struct rule_cache *cache, uint32_t cpus)
{
	*cache = (struct rule_cache){
		.plain_files = { .max_bytes = memory_share(RULE_CACHE_PLAIN_BYTES_MAX(cpus), 32),
				 .release = release_plain_file },
		.rules = { .max_entries = RULE_CACHE_RULES_MAX,
			   .max_bytes = RULE_CACHE_RULE_BYTES_MAX,
			   .release = release_rule },
		.files = { .max_entries = RULE_CACHE_FILES_MAX(cpus),
			   .max_bytes = memory_share(RULE_CACHE_FILE_BYTES_MAX, 16),
			   .release = release_file },
		.pages.max_bytes = memory_share(CODE_PAGES_BYTES_MAX, 64)
	};
}

void rule_cache_free(struct rule_cache *cache)
{
	strtab_free(&cache->plain_rules);
	cache_free(&cache->plain_files);
	cache_free(&cache->pages);
	cache_free(&cache->files);
	cache_free(&cache->rules);
}

static enum cause open_rules(struct object *object, struct file_rules **rules)
{
	struct elf_file *file = NULL;
	enum cause cause = object_open_elf(object, &file);
	int ret;

	if (cause == CAUSE_NO_DESCRIPTOR)
		return CAUSE_UNWIND_NO_DESCRIPTOR;
	if (cause == CAUSE_FILE_GONE)
		return CAUSE_UNWIND_FILE_GONE;
	if (cause)
		return cause == CAUSE_OUT_OF_MEMORY ? CAUSE_UNWIND_OUT_OF_MEMORY
						    : CAUSE_BAD_UNWIND_INFO;
	ret = file_rules_open(file, rules);
	if (ret)
		return ret == -ENOMEM ? CAUSE_UNWIND_OUT_OF_MEMORY : CAUSE_BAD_UNWIND_INFO;
	file_rules_find_root(*rules, object->path);
	return CAUSE_NONE;
}

/* Where programs come and go, most of the open files will not be read again. */
static void release_pages_if_due(struct rule_cache *cache)
{
	const struct cached_file *file = NULL;

	if (++cache->files_opened < MAX(OPENS_PER_RELEASE_MIN, cache->files.len / 4))
		return;
	cache->files_opened = 0;
	while ((file = cache_next(&cache->files, file))) {
		if (file->rules)
			file_rules_release_pages(file->rules);
	}
}

struct file_rules *rule_cache_file(struct rule_cache *cache, struct object *object,
				   enum cause *cause)
{
	struct cached_file *file = cache_get(&cache->files, &object->id, sizeof(object->id));

	if (!file) {
		struct cached_file opened = { 0 };

		release_pages_if_due(cache);
		if (object_is_elf(object))
			opened.cause = open_rules(object, &opened.rules);
		if (opened.cause != CAUSE_UNWIND_OUT_OF_MEMORY)
			file = cache_add(&cache->files, &object->id, sizeof(object->id),
					 sizeof(*file));
		if (!file) {
			file_rules_close(opened.rules);
			*cause = CAUSE_UNWIND_OUT_OF_MEMORY;
			return NULL;
		}
		*file = opened;
	}
	/* A file grows as its tables are indexed or unpacked, so it is weighed at each use. */
	if (file->rules)
		cache_charge(&cache->files, file, file_rules_bytes(file->rules));
	*cause = file->cause;
	return file->rules;
}

static struct plain_file *find_plain_file(struct rule_cache *cache, const struct object *object)
{
	struct plain_file *file = cache_get(&cache->plain_files, &object->id, sizeof(object->id));

	file = file
		       ?: cache_add(&cache->plain_files, &object->id, sizeof(object->id),
				    sizeof(*file));
	if (file)
		file->object_id = object->id;
	return file;
}

static uint32_t make_number(struct rule_cache *cache, struct object *object, uint64_t file_off)
{
	enum cause cause;
	struct file_rules *rules = rule_cache_file(cache, object, &cause);
	uint32_t number = RULE_NOT_PLAIN;
	struct rule_span span;

	if (!rules || file_rules_from_tables(rules, file_off, &span) ||
	    span.rule.kind == RULE_PROGRAM || span.rule.kind == RULE_UNKNOWN)
		return number;
	cache->plain_file->word_bytes = file_rules_word_bytes(rules);
	if (cache->plain_rules.entries.len < RULE_CACHE_PLAIN_RULES_MAX)
		(void)strtab_intern(&cache->plain_rules, &span.rule, sizeof(span.rule), &number);
	else
		(void)strtab_find(&cache->plain_rules, &span.rule, sizeof(span.rule), &number);
	return number;
}

uint32_t rule_cache_number(struct rule_cache *cache, struct object *object, uint64_t file_off)
{
	struct plain_file *file = cache->plain_file;
	uint32_t number;

	if (!file || file->object_id != object->id)
		file = cache->plain_file = find_plain_file(cache, object);
	if (!file || !offset_table_can_hold(file_off))
		return RULE_NOT_PLAIN;
	number = offset_table_get(&file->numbers, file_off);
	if (number)
		return number;
	number = make_number(cache, object, file_off);
	/* One file that fills the whole cache starts afresh. */
	if (offset_table_bytes(&file->numbers) > cache->plain_files.max_bytes)
		offset_table_free(&file->numbers);
	(void)offset_table_put(&file->numbers, file_off, number);
	cache_charge(&cache->plain_files, file, offset_table_bytes(&file->numbers));
	return number;
}

static size_t program_bytes(const struct unwind_rule *rule)
{
	return rule->kind == RULE_PROGRAM ? (size_t)rule->op_count * sizeof(struct unwind_op) : 0;
}

static bool make_rule(struct rule_cache *cache, struct object *object, uint64_t file_off,
		      bool is_return, struct cached_rule *made)
{
	enum cause cause;
	struct file_rules *rules = rule_cache_file(cache, object, &cause);
	struct rule_span span;
	int ret;

	if (!rules) {
		made->cause = (uint8_t)cause;
		made->rule = rule_of_kind(RULE_DAMAGED, 0);
		return cause != CAUSE_UNWIND_OUT_OF_MEMORY;
	}
	made->word_bytes = file_rules_word_bytes(rules);
	ret = file_rules_from_tables(rules, file_off, &span);
	if (ret == -ENOENT) {
		made->rule = file_rules_from_code(rules, file_off, is_return);
		made->code_serial = ++cache->code_serial;
	} else if (!ret) {
		made->rule = span.rule;
	}
	if (program_bytes(&made->rule)) {
		made->program = malloc(program_bytes(&made->rule));
		if (!made->program)
			return false;
		memcpy(made->program, file_rules_program(rules), program_bytes(&made->rule));
	}
	return ret != -ENOMEM;
}

/* Eviction leaves the recent rules dangling. */
static void charge(struct rule_cache *cache, struct cached_rule *rule, uint64_t old_evictions)
{
	if (rule && (rule->program || rule->notes))
		cache_charge(&cache->rules, rule,
			     program_bytes(&rule->rule) + (rule->notes ? sizeof(*rule->notes) : 0));
	if (cache->rules.evictions != old_evictions)
		memset(cache->recent, 0, sizeof(cache->recent));
}

static struct cached_rule *keep_rule(struct rule_cache *cache, const struct rule_key *key,
				     const struct cached_rule *made)
{
	const uint64_t evictions = cache->rules.evictions;
	struct cached_rule *kept = cache_add(&cache->rules, key, sizeof(*key), sizeof(*kept));

	if (kept)
		*kept = *made;
	else
		free(made->program);
	charge(cache, kept, evictions);
	return kept;
}

struct cached_rule *rule_cache_get(struct rule_cache *cache, struct object *object,
				   uint64_t file_off, bool is_return)
{
	const struct rule_key key = { object->id, file_off | (is_return ? KEY_IS_RETURN : 0) };
	struct recent_rule *recent = &cache->recent[(file_off ^ file_off >> 8) % RULE_CACHE_RECENT];
	struct cached_rule *found;

	if (recent->rule && recent->key.file_off == key.file_off &&
	    recent->key.object_id == key.object_id)
		return recent->rule;
	found = cache_get(&cache->rules, &key, sizeof(key));
	if (!found) {
		struct cached_rule made = { 0 };

		if (make_rule(cache, object, file_off, is_return, &made))
			found = keep_rule(cache, &key, &made);
	}
	*recent = (struct recent_rule){ key, found };
	return found;
}

static struct code_source generated_source(struct rule_cache *cache, const struct code_site *site)
{
	return (struct code_source){ .process = site->process,
				     .pages = &cache->pages,
				     .time_ns = site->time_ns,
				     .max_age_ns = GENERATED_CODE_AGE_NS };
}

bool rule_cache_source(struct rule_cache *cache, const struct code_site *site,
		       struct code_source *source, uint64_t *addr)
{
	const struct mapping *mapping = site->mapping;
	const struct file_rules *rules;
	enum cause cause;

	if (mapping_is_jit(mapping)) {
		*source = generated_source(cache, site);
		*addr = site->runtime_addr + site->is_return;
		return true;
	}
	rules = rule_cache_file(cache, mapping->object, &cause);
	if (!rules ||
	    !file_rules_source(rules, mapping_file_off(mapping, site->runtime_addr), source, addr))
		return false;
	*addr += site->is_return;
	return true;
}

static uint32_t hash_code(const struct code_source *source, uint64_t addr)
{
	struct cursor code = code_source_at(source, addr);
	const size_t size = MIN(cursor_left(&code), (size_t)HASHED_CODE_BYTES);

	return size ? (uint32_t)hash_bytes(cursor_bytes(&code, size), size) : 0;
}

static struct cached_rule *get_generated(struct rule_cache *cache, const struct code_site *site)
{
	const struct rule_key key = { generated_code_id(site->process),
				      site->runtime_addr | (site->is_return ? KEY_IS_RETURN : 0) };
	struct cached_rule *old = cache_get(&cache->rules, &key, sizeof(key)), made;
	struct code_reading reading = { 0 };
	struct code_source source = generated_source(cache, site);
	const uint64_t addr = site->runtime_addr + site->is_return;

	if (old && old->code_hash == hash_code(&source, addr))
		return old;
	source.max_age_ns = 0;
	if (!site->is_narrow)
		code_read(&source, addr, site->is_return, &reading);
	made = (struct cached_rule){ .rule = code_reading_rule(&reading),
				     .code_hash = hash_code(&source, addr),
				     .code_serial = ++cache->code_serial };
	made.is_unsteady = old && (old->is_unsteady ||
				   (old->rule.kind != RULE_UNKNOWN &&
				    memcmp(&old->rule, &made.rule, sizeof(made.rule)) != 0));
	return keep_rule(cache, &key, &made);
}

struct cached_rule *rule_cache_at(struct rule_cache *cache, const struct code_site *site)
{
	if (mapping_is_jit(site->mapping))
		return get_generated(cache, site);
	return rule_cache_get(cache, site->mapping->object,
			      mapping_file_off(site->mapping, site->runtime_addr), site->is_return);
}

struct code_notes *rule_cache_notes(struct rule_cache *cache, const struct code_site *site)
{
	struct cached_rule *rule = rule_cache_at(cache, site);
	struct code_source source;
	uint64_t addr;

	if (!rule || rule->notes)
		return rule ? rule->notes : NULL;
	rule->notes = calloc(1, sizeof(*rule->notes));
	if (rule->notes && !site->is_narrow && rule->word_bytes != 4 &&
	    rule_cache_source(cache, site, &source, &addr))
		code_read(&source, addr, site->is_return, &rule->notes->reading);
	charge(cache, rule, cache->rules.evictions);
	return rule->notes;
}

void rule_cache_prove(struct rule_cache *cache, const struct code_site *site,
		      const struct unwind_rule *rule)
{
	struct cached_rule *cached = rule_cache_at(cache, site);

	/* What a table says is never overruled. */
	if (!cached || !cached->code_serial)
		return;
	cached->rule = *rule;
	cached->code_serial = ++cache->code_serial;
}

const struct cached_rule *rule_cache_peek(const struct rule_cache *cache, uint64_t object_id,
					  uint64_t file_off)
{
	struct rule_key key = { object_id, file_off };
	const struct cached_rule *found = cache_peek(&cache->rules, &key, sizeof(key));

	key.file_off |= KEY_IS_RETURN;
	return found ? found : cache_peek(&cache->rules, &key, sizeof(key));
}

bool rule_cache_ends_call(struct rule_cache *cache, struct object *object, uint64_t file_off,
			  struct cached_rule *rule)
{
	if (!rule->ends_call) {
		enum cause cause;
		const struct file_rules *rules = rule_cache_file(cache, object, &cause);

		rule->ends_call = 1 + (!rules || file_rules_ends_call(rules, file_off));
	}
	return rule->ends_call == 2;
}
