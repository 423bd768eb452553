#include "steering/blocks.h"

#define REACH_BLOCKS_MIN 64
#define REACH_BLOCKS_OF_HUGE_CODE 4
#define REACH_BLOCKS_MAX 256
#define REACHES_MAX 1024

struct block_state {
	uint64_t added_at;
	uint32_t code_serial; /* it has the rules that were read from code up to this one */
};

void bpf_blocks_init(struct bpf_blocks *blocks, const struct bpf_tables *tables,
		     struct rule_cache *cache)
{
	*blocks = (struct bpf_blocks){
		.tables = tables,
		.cache = cache,
		.blocks_max = WALK_BLOCKS_MAX,
		.rules_max = WALK_RULES_MAX,
		.blocks = HASHMAP_INIT(struct walk_block_key, struct block_state),
		.rule_numbers = HASHMAP_INIT(struct unwind_rule, uint32_t),
		.reaches.max_entries = REACHES_MAX,
	};
}

void bpf_blocks_free(struct bpf_blocks *blocks)
{
	hashmap_free(&blocks->blocks);
	hashmap_free(&blocks->rule_numbers);
	cache_free(&blocks->reaches);
}

struct eviction {
	const struct bpf_tables *tables;
	uint64_t before;
};

static bool evict_if_old(const void *key, void *value, void *ctx)
{
	const struct eviction *eviction = ctx;

	if (((struct block_state *)value)->added_at >= eviction->before)
		return false;
	bpf_tables_remove(eviction->tables, TABLE_WALK_BLOCKS, key);
	return true;
}

/* BPF does not tell which blocks it uses, so the oldest go, and a miss brings them back. */
static void make_room(struct bpf_blocks *blocks)
{
	struct eviction eviction = { blocks->tables, blocks->clock - blocks->blocks_max * 7 / 8 };

	if (blocks->last_number + WALK_BLOCK_ROWS >= blocks->rules_max) {
		/* Blocks refer to rules by number, so to number them anew all blocks must go. */
		eviction.before = UINT64_MAX;
		hashmap_clear(&blocks->rule_numbers);
		blocks->last_number = 0;
	} else if (blocks->blocks.len < blocks->blocks_max) {
		return;
	}
	hashmap_remove_if(&blocks->blocks, evict_if_old, &eviction);
	cache_free(&blocks->reaches); /* wide guesses have filled the table, so they start small
					 again */
}

/* Returns the rule's number, or 0. */
static uint32_t send_rule(struct bpf_blocks *blocks, const struct unwind_rule *rule,
			  const struct unwind_op *ops)
{
	const size_t op_count = rule->kind == RULE_PROGRAM ? (size_t)rule->op_count : 0;
	const uint32_t number = blocks->last_number + 1;
	uint32_t entry = number;
	bool ok = bpf_tables_put(blocks->tables, TABLE_WALK_RULES, &entry, rule);

	for (size_t i = 0; ok && i < op_count; i += WALK_OPS_PER_ENTRY) {
		struct unwind_op some[WALK_OPS_PER_ENTRY] = { 0 };

		_Static_assert(sizeof(some) == sizeof(*rule), "they share a table");
		memcpy(some, ops + i, MIN(op_count - i, WALK_OPS_PER_ENTRY) * sizeof(*ops));
		entry++;
		ok = bpf_tables_put(blocks->tables, TABLE_WALK_RULES, &entry, some);
	}
	blocks->last_number = entry;
	return ok ? number : 0;
}

static uint16_t number_of(struct bpf_blocks *blocks, const struct unwind_rule *rule,
			  const struct unwind_op *ops)
{
	bool added = false;
	uint32_t *number = hashmap_put(&blocks->rule_numbers, rule, &added);

	if (added)
		*number = send_rule(blocks, rule, ops);
	return number ? (uint16_t)*number : 0;
}

/* Code that no table covers is read only at the addresses that samples have shown. */
static uint16_t number_at(struct bpf_blocks *blocks, struct file_rules *rules, uint64_t object_id,
			  uint64_t file_off, uint64_t *end)
{
	const struct cached_rule *cached;
	struct rule_span span;

	if (rules && !file_rules_from_tables(rules, file_off, &span)) {
		*end = span.end;
		return number_of(blocks, &span.rule, file_rules_program(rules));
	}
	*end = file_off + 1;
	cached = rule_cache_peek(blocks->cache, object_id, file_off);
	return cached && !cached->is_unsteady ? number_of(blocks, &cached->rule, cached->program)
					      : 0;
}

static void fill(struct bpf_blocks *blocks, struct file_rules *rules, uint64_t object_id,
		 uint64_t start, struct walk_block *block)
{
	size_t count = 0;

	memset(block, 0xff, sizeof(*block));
	for (uint64_t at = start, end; at < start + WALK_BLOCK_CODE_BYTES; at = end) {
		bool is_last = count == WALK_BLOCK_ROWS - 1;
		uint16_t number = is_last ? 0 : number_at(blocks, rules, object_id, at, &end);

		if (!count || block->rows[count - 1].rule != number)
			block->rows[count++] = (struct walk_row){ (uint16_t)(at - start), number };
		if (is_last)
			break;
	}
}

/* `object` is NULL for generated code. */
static bool add_block(struct bpf_blocks *blocks, struct object *object, uint64_t object_id,
		      struct rule_use use)
{
	const struct walk_block_key key = { object_id, use.file_off / WALK_BLOCK_CODE_BYTES };
	struct block_state *state = hashmap_get(&blocks->blocks, &key);
	struct file_rules *rules;
	struct walk_block block;
	enum cause cause;

	if (state && state->code_serial >= use.code_serial)
		return false;
	rules = object ? rule_cache_file(blocks->cache, object, &cause) : NULL;
	if (object && !rules)
		return false;
	make_room(blocks);
	fill(blocks, rules, object_id, key.number * WALK_BLOCK_CODE_BYTES, &block);
	block.key = key;
	state = hashmap_put(&blocks->blocks, &key, NULL);
	if (!state)
		return false;
	*state = (struct block_state){ ++blocks->clock, blocks->cache->code_serial };
	if (bpf_tables_put(blocks->tables, TABLE_WALK_BLOCKS, &key, &block))
		return true;
	bpf_tables_remove(blocks->tables, TABLE_WALK_BLOCKS, &key);
	hashmap_remove(&blocks->blocks, &key);
	return false;
}

bool bpf_blocks_add(struct bpf_blocks *blocks, struct object *object, struct rule_use use)
{
	return add_block(blocks, object, object->id, use);
}

void bpf_blocks_add_generated(struct bpf_blocks *blocks, const struct process *process,
			      uint64_t runtime_addr, uint32_t code_serial)
{
	if (code_serial)
		add_block(blocks, NULL, generated_code_id(process),
			  (struct rule_use){ runtime_addr, code_serial });
}

void bpf_blocks_add_around(struct bpf_blocks *blocks, const struct mapping *mapping,
			   uint64_t file_off, bool switches_stacks)
{
	const uint64_t *id = &mapping->object->id;
	uint32_t *reach = cache_get(&blocks->reaches, id, sizeof(*id));
	uint64_t bytes, start, end;

	reach = reach ?: cache_add(&blocks->reaches, id, sizeof(*id), sizeof(*reach));
	if (!reach)
		return;
	*reach = MIN(MAX(2 * *reach, REACH_BLOCKS_MIN), REACH_BLOCKS_MAX);
	/* In huge code a wide guess mostly misses, and pushes out the blocks that are in use. */
	if (!switches_stacks &&
	    mapping->end - mapping->start > 4 * blocks->blocks_max * WALK_BLOCK_CODE_BYTES)
		*reach = REACH_BLOCKS_OF_HUGE_CODE;
	bytes = (uint64_t)*reach * WALK_BLOCK_CODE_BYTES;
	start = MAX(ALIGN_DOWN(file_off, bytes), mapping->file_off);
	end = MIN(ALIGN_DOWN(file_off, bytes) + bytes, mapping_file_off(mapping, mapping->end));
	for (; start < end; start += WALK_BLOCK_CODE_BYTES)
		bpf_blocks_add(blocks, mapping->object, (struct rule_use){ start, 0 });
}
