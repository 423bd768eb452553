#include "unwind/rules/rule_cache.h"

#include "base/memory_limit.h"

#include <string.h>

#define KEY_IS_RETURN (UINT64_C(1) << 63)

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
}

void rule_cache_init(struct rule_cache *cache)
{
	*cache = (struct rule_cache){ .rules = { .max_entries = RULE_CACHE_RULES_MAX,
						 .max_bytes = RULE_CACHE_RULE_BYTES_MAX,
						 .release = release_rule },
				      .files = { .max_entries = RULE_CACHE_FILES_MAX,
						 .max_bytes = memory_share(
							 RULE_CACHE_FILE_BYTES_MAX, 16),
						 .release = release_file } };
}

void rule_cache_free(struct rule_cache *cache)
{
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
	return CAUSE_NONE;
}

struct file_rules *rule_cache_file(struct rule_cache *cache, struct object *object,
				   enum cause *cause)
{
	struct cached_file *file = cache_get(&cache->files, &object->id, sizeof(object->id));

	if (!file) {
		struct cached_file opened = { 0 };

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
		made->rule = cause ? rule_of_kind(RULE_DAMAGED, 0) : RULE_OF_GENERATED_CODE;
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

static struct cached_rule *add_rule(struct rule_cache *cache, struct object *object,
				    const struct rule_key *key)
{
	const uint64_t evictions = cache->rules.evictions;
	struct cached_rule made = { 0 }, *found;

	if (!make_rule(cache, object, key->file_off & ~KEY_IS_RETURN, key->file_off & KEY_IS_RETURN,
		       &made))
		return NULL;
	found = cache_add(&cache->rules, key, sizeof(*key), sizeof(*found));
	if (found)
		*found = made;
	else
		free(made.program);
	if (found && found->program)
		cache_charge(&cache->rules, found, program_bytes(&found->rule));
	if (cache->rules.evictions != evictions)
		memset(cache->recent, 0, sizeof(cache->recent));
	return found;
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
	found = cache_get(&cache->rules, &key, sizeof(key)) ?: add_rule(cache, object, &key);
	*recent = (struct recent_rule){ key, found };
	return found;
}

const struct cached_rule *rule_cache_peek(const struct rule_cache *cache,
					  const struct object *object, uint64_t file_off)
{
	struct rule_key key = { object->id, file_off };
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
