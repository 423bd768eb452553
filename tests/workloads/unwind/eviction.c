/* Gives BPF's maps far more blocks and processes than they hold, and checks that the latest are in.
 */
#include <bpf/bpf.h>

#include "steering/blocks.h"
#include "steering/processes.h"
#include "traced.h"

#define ENTRIES 16

static struct bpf_tables tables;

static int new_map(enum bpf_map_type type, size_t key_size, size_t value_size, size_t entries)
{
	int fd = bpf_map_create(type, NULL, key_size, value_size, entries, NULL);

	OR_DIE(fd >= 0);
	return fd;
}

/* As BPF finds it. */
static struct unwind_rule rule_in_bpf(const struct bpf_blocks *blocks, uint64_t id,
				      uint64_t file_off)
{
	struct walk_block_key key = { id, file_off / WALK_BLOCK_CODE_BYTES };
	struct walk_block block;
	struct unwind_rule rule;
	uint32_t number = 0;

	OR_DIE(!bpf_map_lookup_elem(blocks->tables->fds[TABLE_WALK_BLOCKS], &key, &block));
	for (size_t i = 0; i < WALK_BLOCK_ROWS; i++)
		if (block.rows[i].start <= file_off % WALK_BLOCK_CODE_BYTES)
			number = block.rows[i].rule;
	OR_DIE(!bpf_map_lookup_elem(blocks->tables->fds[TABLE_WALK_RULES], &number, &rule));
	return rule;
}

static void overfill_blocks(const struct mapping *mapping)
{
	const size_t rules_max = WALK_BLOCK_ROWS + 200;
	struct bpf_blocks blocks;
	struct rule_cache cache;

	rule_cache_init(&cache, 0);
	tables.fds[TABLE_WALK_BLOCKS] = new_map(BPF_MAP_TYPE_HASH, sizeof(struct walk_block_key),
						sizeof(struct walk_block), ENTRIES);
	tables.fds[TABLE_WALK_RULES] =
		new_map(BPF_MAP_TYPE_ARRAY, 4, sizeof(struct unwind_rule), rules_max);
	bpf_blocks_init(&blocks, &tables, &cache);
	blocks.blocks_max = ENTRIES;
	blocks.rules_max = rules_max;
	for (uint64_t addr = mapping->start; addr < mapping->end; addr += 701) {
		uint64_t file_off = mapping_file_off(mapping, addr);
		struct cached_rule want = *rule_cache_get(&cache, mapping->object, file_off, false);
		struct unwind_rule got;

		bpf_blocks_add(&blocks, mapping->object,
			       (struct rule_use){ file_off, want.code_serial });
		got = rule_in_bpf(&blocks, mapping->object->id, file_off);
		OR_DIE(!memcmp(&got, &want.rule, sizeof(got)));
	}
	OR_DIE(blocks.clock > 10 * ENTRIES);
}

static void overfill_processes(struct process *process)
{
	struct bpf_processes processes;
	struct walk_process table;

	tables.fds[TABLE_WALK_PROCESSES] =
		new_map(BPF_MAP_TYPE_HASH, sizeof(struct walk_process_key), sizeof(table), ENTRIES);
	bpf_processes_init(&processes, &tables, false);
	processes.processes_max = ENTRIES;
	for (uint32_t pid = 1; pid < 10 * ENTRIES; pid++) {
		struct bpf_process *walked;

		process->serial = pid;
		/* Each try stands for a sample, and one that has none for long gives way. */
		for (int tries = 0;
		     !(walked = bpf_processes_add(&processes, process,
						  &(struct sample_record){ .pid = pid }));
		     tries++)
			OR_DIE(tries < 1000);
		bpf_process_send(&processes, walked, process);
		OR_DIE(!bpf_map_lookup_elem(tables.fds[TABLE_WALK_PROCESSES],
					    &(struct walk_process_key){ .pid = pid }, &table));
		OR_DIE(processes.by_serial.len <= ENTRIES);
	}
}

int main(void)
{
	struct traced traced = { 0 };

	traced_read_mappings(&traced, getpid());
	overfill_blocks(address_space_find(&traced.process->mappings, (uintptr_t)fputs));
	overfill_processes(traced.process);
	puts("ok");
	return 0;
}
