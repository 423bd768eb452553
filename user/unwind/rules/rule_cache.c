#include "unwind/rules/rule_cache.h"

#define KEY_IS_RETURN (UINT64_C(1) << 63)

struct cached_file {
	struct file_rules *rules; /* NULL if it has none */
	enum cause cause;
	uint64_t used_at;
};

void rule_cache_init(struct rule_cache *cache)
{
	*cache = (struct rule_cache){ .rules = HASHMAP_INIT(struct rule_key, struct cached_rule),
				      .files = HASHMAP_INIT(uint64_t, struct cached_file),
				      .rules_max = RULE_CACHE_RULES_MAX,
				      .files_max = RULE_CACHE_FILES_MAX };
}

void rule_cache_free(struct rule_cache *cache)
{
	hashmap_for_each(struct cached_file, file, &cache->files)
		file_rules_close(file->rules);
	hashmap_free(&cache->files);
	hashmap_free(&cache->rules);
}

static void make_room_for_file(struct rule_cache *cache)
{
	for (;;) {
		struct cached_file *oldest = NULL;
		size_t bytes = 0;
		uint64_t id;

		hashmap_for_each(struct cached_file, file, &cache->files) {
			bytes += file->rules ? file_rules_bytes(file->rules) : 0;
			if (!oldest || file->used_at < oldest->used_at)
				oldest = file;
		}
		if (!oldest ||
		    (cache->files.len < cache->files_max && bytes <= RULE_CACHE_FILE_BYTES_MAX))
			return;
		id = *(const uint64_t *)hashmap_key(&cache->files, oldest);
		file_rules_close(oldest->rules);
		hashmap_remove(&cache->files, &id);
	}
}

static enum cause open_rules(struct object *object, struct file_rules **rules)
{
	struct elf_file *file = NULL;
	enum cause cause = object_open_elf(object, &file);
	int ret;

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
	struct cached_file *file = hashmap_get(&cache->files, &object->id);

	if (!file) {
		struct cached_file opened = { 0 };

		make_room_for_file(cache);
		if (object_is_elf(object))
			opened.cause = open_rules(object, &opened.rules);
		if (opened.cause != CAUSE_UNWIND_OUT_OF_MEMORY)
			file = hashmap_put(&cache->files, &object->id, NULL);
		if (!file) {
			file_rules_close(opened.rules);
			*cause = CAUSE_UNWIND_OUT_OF_MEMORY;
			return NULL;
		}
		*file = opened;
	}
	file->used_at = ++cache->clock;
	*cause = file->cause;
	return file->rules;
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
	return ret != -ENOMEM;
}

static struct cached_rule *add_rule(struct rule_cache *cache, struct object *object,
				    const struct rule_key *key)
{
	struct cached_rule made = { 0 }, *found;

	if (!make_rule(cache, object, key->file_off & ~KEY_IS_RETURN, key->file_off & KEY_IS_RETURN,
		       &made))
		return NULL;
	memset(cache->recent, 0, sizeof(cache->recent));
	/* A rule takes a microsecond or two to make again, so no order of eviction would pay. */
	if (cache->rules.len >= cache->rules_max)
		hashmap_clear(&cache->rules);
	found = hashmap_put(&cache->rules, key, NULL);
	if (found)
		*found = made;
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
	found = hashmap_get(&cache->rules, &key) ?: add_rule(cache, object, &key);
	*recent = (struct recent_rule){ key, found };
	return found;
}

const struct cached_rule *rule_cache_peek(const struct rule_cache *cache,
					  const struct object *object, uint64_t file_off)
{
	struct rule_key key = { object->id, file_off };
	const struct cached_rule *found = hashmap_get(&cache->rules, &key);

	key.file_off |= KEY_IS_RETURN;
	return found ? found : hashmap_get(&cache->rules, &key);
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
