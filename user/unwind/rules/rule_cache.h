/*
 * The unwind rules of the addresses that have been sampled, and the files that they came from.
 *
 * A rule is made at an address's first use, from the file's tables or else from its instructions
 * (file_rules.h). Rules are kept by file and offset, so all processes share them and they never go
 * stale. Both the rules and the open files are bounded, and the least recently used go first.
 */
#pragma once

#include "base/container/cache.h"
#include "object/object.h"
#include "unwind/rules/file_rules.h"

#define RULE_CACHE_RULES_MAX 32000	    /* 4 MB */
#define RULE_CACHE_RULE_BYTES_MAX (8 * MIB) /* with their programs */
#define RULE_CACHE_FILES_MAX 128
#define RULE_CACHE_FILE_BYTES_MAX (64 * MIB) /* of indexes and unpacked sections */

struct cached_rule {
	struct unwind_rule rule;
	struct unwind_op *program; /* of a RULE_PROGRAM; the cache owns it */
	/* Counts up with each rule that is read from code; 0 for one from a table. */
	uint32_t code_serial;
	uint8_t cause;	    /* enum cause: why the file gave none */
	uint8_t word_bytes; /* of the file's code; 0 if not known */
	uint8_t ends_call;  /* 0 until it is asked for; then 1 for no, 2 for yes */
};

#define RULE_CACHE_RECENT 256

struct rule_key {
	uint64_t object_id;
	uint64_t file_off; /* its top bit is set for a return address */
};

struct rule_cache {
	/* Most frames were in a sample just before. These point into `rules` until an eviction. */
	struct recent_rule {
		struct rule_key key;
		struct cached_rule *rule;
	} recent[RULE_CACHE_RECENT];
	struct cache rules;   /* struct cached_rule, by struct rule_key */
	struct cache files;   /* by the object's ID */
	uint32_t code_serial; /* of the last rule that was read from code */
};

void rule_cache_init(struct rule_cache *cache);
void rule_cache_free(struct rule_cache *cache);

/*
 * `is_return`: the offset is that of a return address less one. NULL if out of memory. The result
 * holds until the next call.
 */
struct cached_rule *rule_cache_get(struct rule_cache *cache, struct object *object,
				   uint64_t file_off, bool is_return);

/* The rule for an offset if it has been made already, or NULL. */
const struct cached_rule *rule_cache_peek(const struct rule_cache *cache,
					  const struct object *object, uint64_t file_off);

/* Whether the return address that `rule` was got for follows a call; true if that is not known. */
bool rule_cache_ends_call(struct rule_cache *cache, struct object *object, uint64_t file_off,
			  struct cached_rule *rule);

/* The file's rules, which hold until the next call; or NULL with the cause. */
struct file_rules *rule_cache_file(struct rule_cache *cache, struct object *object,
				   enum cause *cause);
