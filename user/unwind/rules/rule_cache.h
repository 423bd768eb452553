/*
 * The unwind rules of the addresses that have been sampled, and the files that they came from.
 *
 * A rule is made at an address's first use, from the file's tables or else from its instructions
 * (file_rules.h). Rules are kept by file and offset, so all processes share them and they never go
 * stale. Those of generated code are kept by process and address, with a hash of the code, and are
 * made anew when that changes. Most rules are plain: a table gave them, and they need no program.
 * Few of those differ, so an address holds only the number of its own, in 8 bytes.
 * Everything is bounded, and the least recently used go first.
 */
#pragma once

#include "base/container/cache.h"
#include "base/container/offset_table.h"
#include "base/container/strtab.h"
#include "object/object.h"
#include "unwind/code/search.h"
#include "unwind/rules/file_rules.h"

#define RULE_CACHE_RULES_MAX 32000	    /* 4 MB */
#define RULE_CACHE_RULE_BYTES_MAX (8 * MIB) /* with their programs and notes */
#define RULE_CACHE_PLAIN_RULES_MAX 16384    /* that differ; further ones count as not plain */
/* More CPUs run more code between two samples of the same, so these two grow with them. */
#define RULE_CACHE_PLAIN_BYTES_MAX(cpus) MAX(2 * MIB, 128 * KIB * (cpus))
#define RULE_CACHE_FILES_MAX(cpus) MAX(128, 4 * (size_t)(cpus))
#define RULE_CACHE_FILE_BYTES_MAX (64 * MIB) /* of indexes and unpacked sections */

/* What is known of an address whose rule takes a real stack to find (unwind/evidence.h). */
struct code_notes {
	struct code_reading reading;
	struct code_rule by_symbol; /* of kind RULE_UNKNOWN if there is none */
	uint8_t entry_searches;
	bool has_sought_symbol, has_sought_prologue, follows_prologue;
};

/* The instruction of one frame. */
struct code_site {
	const struct process *process;
	const struct mapping *mapping;
	uint64_t runtime_addr;
	uint64_t time_ns; /* of the sample */
	bool is_return;	  /* `runtime_addr` is a return address less one */
	bool is_narrow;	  /* the thread runs 32-bit code */
};

/* Stands for an object's ID in the keys of a process's generated code, whose offsets are addresses.
 */
static inline uint64_t generated_code_id(const struct process *process)
{
	return UINT64_C(1) << 63 | process->serial;
}

struct cached_rule {
	struct unwind_rule rule;
	struct unwind_op *program; /* of a RULE_PROGRAM; the cache owns it */
	struct code_notes *notes;  /* NULL until they are asked for; the cache owns them */
	uint32_t code_hash;	   /* of generated code */
	/* Counts up with each rule that is read from code; 0 for one from a table. */
	uint32_t code_serial;
	uint8_t cause;	    /* enum cause: why the file gave none */
	uint8_t word_bytes; /* of the file's code; 0 if not known */
	uint8_t ends_call;  /* 0 until it is asked for; then 1 for no, 2 for yes */
	bool is_unsteady; /* generated code for which BPF may hold another rule; it is given none */
};

#define RULE_CACHE_RECENT 256

struct rule_key {
	uint64_t object_id;
	uint64_t file_off; /* its top bit is set for a return address */
};

/* The addresses of one file that have been looked up. */
struct plain_file {
	struct offset_table numbers; /* in `plain_rules`, or else RULE_NOT_PLAIN */
	uint64_t object_id;
	uint8_t word_bytes; /* of its code */
};

#define RULE_NOT_PLAIN UINT32_MAX

struct rule_cache {
	struct strtab plain_rules;     /* struct unwind_rule */
	struct cache plain_files;      /* by the object's ID */
	struct plain_file *plain_file; /* the one that was used last, or NULL */

	/* Most frames were in a sample just before. These point into `rules` until an eviction. */
	struct recent_rule {
		struct rule_key key;
		struct cached_rule *rule;
	} recent[RULE_CACHE_RECENT];
	struct cache rules;    /* struct cached_rule, by struct rule_key */
	struct cache files;    /* by the object's ID */
	struct cache pages;    /* of generated code (unwind/code/source.h) */
	uint32_t code_serial;  /* of the last rule that was read from code */
	uint32_t files_opened; /* since the pages of all were given back */
};

/* `cpus` is how many are sampled; 0 counts as few. */
void rule_cache_init(struct rule_cache *cache, uint32_t cpus);
void rule_cache_free(struct rule_cache *cache);

/* The slow part of the next function: it gives the number, and sets `plain_file`. */
uint32_t rule_cache_number(struct rule_cache *cache, struct object *object, uint64_t file_off);

/*
 * The rule for an offset if it is plain, and the file's code has that size of word. It holds as
 * long as the cache. With NULL, rule_cache_get() has the answer.
 */
static inline const struct unwind_rule *rule_cache_plain(struct rule_cache *cache,
							 struct object *object, uint64_t file_off,
							 uint8_t word_bytes)
{
	const struct plain_file *file = cache->plain_file;
	uint32_t number = file && file->object_id == object->id
				  ? offset_table_get(&file->numbers, file_off)
				  : 0;

	number = number ?: rule_cache_number(cache, object, file_off);
	if (number == RULE_NOT_PLAIN || cache->plain_file->word_bytes != word_bytes)
		return NULL;
	return (const void *)strtab_str(&cache->plain_rules, number);
}

/*
 * `is_return`: the offset is that of a return address less one. NULL if out of memory. The result
 * holds until the next call.
 */
struct cached_rule *rule_cache_get(struct rule_cache *cache, struct object *object,
				   uint64_t file_off, bool is_return);

/* The same for a site in a file or in generated code. */
struct cached_rule *rule_cache_at(struct rule_cache *cache, const struct code_site *site);

/* Where a site's instructions are read, and the address there at which its frame goes on. */
bool rule_cache_source(struct rule_cache *cache, const struct code_site *site,
		       struct code_source *source, uint64_t *addr);

/* NULL if out of memory. They hold until the next call. */
struct code_notes *rule_cache_notes(struct rule_cache *cache, const struct code_site *site);

/* Keeps a rule that a stack has proved. */
void rule_cache_prove(struct rule_cache *cache, const struct code_site *site,
		      const struct unwind_rule *rule);

/* The rule for an offset if it has been made already, or NULL. */
const struct cached_rule *rule_cache_peek(const struct rule_cache *cache, uint64_t object_id,
					  uint64_t file_off);

/* Whether the return address that `rule` was got for follows a call; true if that is not known. */
bool rule_cache_ends_call(struct rule_cache *cache, struct object *object, uint64_t file_off,
			  struct cached_rule *rule);

/* The file's rules, which hold until the next call; or NULL with the cause. */
struct file_rules *rule_cache_file(struct rule_cache *cache, struct object *object,
				   enum cause *cause);
