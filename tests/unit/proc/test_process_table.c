#include <fcntl.h>

#include "base/clock.h"
#include "proc/process_table.h"
#include "unit.h"

/* No process has these: the kernel's PIDs stay below 2^22. */
#define PARENT 5000001
#define CHILD 5000002
#define CODE 0x400000

struct rig {
	struct system system;
	struct process_table *table;
	struct mapping mapped_later;
	bool replaced_later;
	unsigned int ended, reads;
	uint64_t time_ns;
};

static void look_ahead(void *ctx, uint32_t pid UNUSED, struct process_future *future)
{
	struct rig *rig = ctx;

	rig->reads++;
	future->is_replaced = rig->replaced_later;
	if (rig->mapped_later.end)
		REQUIRE_OK(address_space_map(&future->mapped, &rig->mapped_later));
}

static void ended(void *ctx, struct process *process)
{
	((struct rig *)ctx)->ended += process->ended_ns != 0;
}

static void rig_open(struct rig *rig)
{
	*rig = (struct rig){ .system = system_live(open("/proc", O_RDONLY | O_DIRECTORY)),
			     .time_ns = monotonic_ns() };
	rig->table = process_table_new(&rig->system,
				       &(struct process_table_hooks){ look_ahead, ended, rig });
}

static void rig_close(struct rig *rig)
{
	process_table_free(rig->table);
	close(rig->system.proc_fd);
}

static void map(struct rig *rig, uint32_t pid, uint64_t start, const char *name)
{
	process_table_map(rig->table, pid, pid,
			  &(struct map_entry){ .start = start,
					       .end = start + 0x1000,
					       .since_ns = ++rig->time_ns,
					       .name = name });
}

static struct process *sample(struct rig *rig, uint32_t pid, uint32_t exec_count, uint64_t ip)
{
	struct sample_record record = {
		.header.time_ns = ++rig->time_ns, .pid = pid, .tid = pid, .exec_count = exec_count
	};

	record.regs.r[ARCH_REG_IP] = ip;
	return process_table_sample(rig->table, &record);
}

static const char *path_at(const struct process *process, uint64_t runtime_addr)
{
	const struct mapping *mapping = address_space_find(&process->mappings, runtime_addr);

	return !mapping ? "nothing" : mapping->object ? mapping->object->path : "anonymous";
}

static void start_program(struct rig *rig, uint32_t pid, const char *path)
{
	process_table_exec(rig->table, pid, ++rig->time_ns);
	map(rig, pid, CODE, path);
}

TEST(a_sample_keeps_the_mappings_of_its_time)
{
	struct process *before with_cleanup(process_freep) = NULL;
	struct rig rig with_cleanup(rig_close);

	rig_open(&rig);
	start_program(&rig, PARENT, "/gone/program");
	map(&rig, PARENT, 0x7000, "/gone/a.so");
	before = process_ref(sample(&rig, PARENT, 1, CODE));
	map(&rig, PARENT, 0x7000, "/gone/b.so");
	CHECK_STR(path_at(before, 0x7000), "/gone/a.so");
	CHECK_STR(path_at(sample(&rig, PARENT, 1, CODE), 0x7000), "/gone/b.so");
	CHECK_EQ(sample(&rig, PARENT, 1, CODE)->serial, before->serial);
	CHECK_STR(before->main->path, "/gone/program");
}

TEST(a_child_has_its_parents_code_until_it_execs)
{
	struct rig rig with_cleanup(rig_close);
	uint64_t serial;

	rig_open(&rig);
	start_program(&rig, PARENT, "/gone/shell");
	process_table_fork(rig.table, PARENT, CHILD, true, ++rig.time_ns);
	CHECK_STR(path_at(sample(&rig, CHILD, 1, CODE), CODE), "/gone/shell");
	serial = sample(&rig, CHILD, 1, CODE)->serial;
	start_program(&rig, CHILD, "/gone/ls");
	CHECK_STR(path_at(sample(&rig, CHILD, 2, CODE), CODE), "/gone/ls");
	CHECK_NE(sample(&rig, CHILD, 2, CODE)->serial, serial);
	CHECK_STR(path_at(sample(&rig, PARENT, 1, CODE), CODE), "/gone/shell");
	CHECK_EQ(rig.ended, 1);
}

static int read_pid(void *ctx UNUSED, const struct process *process, uint64_t runtime_addr UNUSED,
		    void *data, size_t size)
{
	memcpy(data, &process->pid, size);
	return 0;
}

TEST(a_tables_reader_serves_its_processes_and_their_children)
{
	const struct memory_reader reader = { .read = read_pid };
	struct rig rig with_cleanup(rig_close);
	uint32_t word = 0;

	rig_open(&rig);
	rig.system.memory = &reader;
	start_program(&rig, PARENT, "/gone/shell");
	process_table_fork(rig.table, PARENT, CHILD, true, ++rig.time_ns);
	REQUIRE_OK(process_read_memory(sample(&rig, CHILD, 1, CODE), CODE, &word, sizeof(word)));
	CHECK_EQ(word, CHILD);
}

TEST(an_exec_that_went_untold_leaves_no_old_names)
{
	struct rig rig with_cleanup(rig_close);

	rig_open(&rig);
	start_program(&rig, PARENT, "/gone/shell");
	process_table_fork(rig.table, PARENT, CHILD, true, ++rig.time_ns);
	sample(&rig, PARENT, 1, CODE);
	process_table_distrust(rig.table);
	CHECK_STR(path_at(sample(&rig, CHILD, 2, CODE), CODE), "nothing");
	CHECK_STR(path_at(sample(&rig, PARENT, 1, CODE), CODE), "/gone/shell");
	CHECK_STR(path_at(sample(&rig, PARENT, 2, CODE), CODE), "nothing");
}

TEST(anonymous_memory_replaces_a_library_but_is_the_programs_own_code)
{
	struct rig rig with_cleanup(rig_close);

	rig_open(&rig);
	start_program(&rig, PARENT, "/gone/node");
	map(&rig, PARENT, 0x7000, "/gone/a.so");
	map(&rig, PARENT, 0x7000, "//anon");
	map(&rig, PARENT, CODE, "//anon");
	CHECK_STR(path_at(sample(&rig, PARENT, 1, CODE), 0x7000), "anonymous");
	CHECK_STR(path_at(sample(&rig, PARENT, 1, CODE), CODE), "/gone/node");
}

TEST(ended_processes_leave_whether_or_not_that_was_told)
{
	struct rig rig with_cleanup(rig_close);

	rig_open(&rig);
	start_program(&rig, PARENT, "/gone/a");
	start_program(&rig, CHILD, "/gone/b");
	process_table_add(rig.table, (uint32_t)getpid(), rig.time_ns);
	process_table_exit(rig.table, CHILD, CHILD, rig.time_ns);
	process_table_tend(rig.table, rig.time_ns);
	CHECK(process_table_has(rig.table, CHILD));
	process_table_tend(rig.table, monotonic_ns() + NS_PER_SEC);
	CHECK(!process_table_has(rig.table, CHILD) && !process_table_has(rig.table, PARENT));
	CHECK(process_table_has(rig.table, (uint32_t)getpid()));
}

TEST(what_proc_shows_is_not_used_for_a_time_before_it_was_mapped)
{
	const uint64_t here = (uintptr_t)process_table_new;
	struct rig rig with_cleanup(rig_close);
	const uint32_t pid = (uint32_t)getpid();

	rig_open(&rig);
	CHECK_CONTAINS(path_at(sample(&rig, pid, 1, here), here), "/unit");
	rig.mapped_later = (struct mapping){ .start = here, .end = here + 1 };
	CHECK_STR(path_at(sample(&rig, pid, 2, here), here), "nothing");
	CHECK_GT(sample(&rig, pid, 2, here)->mappings.count, 0);
	rig.replaced_later = true;
	CHECK_EQ(sample(&rig, pid, 3, here)->mappings.count, 0);
}

TEST(mappings_that_are_long_gone_do_not_pile_up)
{
	struct rig rig with_cleanup(rig_close);
	const uint32_t pid = (uint32_t)getpid();

	rig_open(&rig);
	process_table_add(rig.table, pid, rig.time_ns);
	for (uint64_t i = 1; i < 5000; i++)
		map(&rig, pid, i * 0x2000, "//anon");
	CHECK_LT(sample(&rig, pid, 1, (uintptr_t)process_table_new)->mappings.count, 1000);
	CHECK_LT(rig.reads, 20);
}

TEST(no_allocation_failure_gives_a_wrong_name)
{
	FOR_EACH_ALLOC_FAILURE {
		struct process *kept with_cleanup(process_freep) = NULL;
		struct rig rig with_cleanup(rig_close);
		struct process *last;

		rig_open(&rig);
		if (!rig.table)
			continue;
		start_program(&rig, PARENT, "/gone/shell");
		process_table_fork(rig.table, PARENT, CHILD, true, ++rig.time_ns);
		kept = process_ref(sample(&rig, CHILD, 1, CODE));
		start_program(&rig, CHILD, "/gone/ls");
		last = sample(&rig, CHILD, 2, CODE);
		if (!unit_alloc_failed() || (last && last->mappings.count))
			CHECK_STR(path_at(last, CODE), "/gone/ls");
	}
}
