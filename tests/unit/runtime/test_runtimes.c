/* The service behind the runtime interface, with made-up runtimes that accept any file. */
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "runtime/forecast.h"
#include "runtime/runtimes.h"
#include "unit.h"

#define CODE GIB

static struct {
	enum cause answer; /* of attach() */
	unsigned int recognised, tries, detached;
} calls;

static bool recognise(const struct elf_file *file, const char *name UNUSED,
		      struct runtime_file *found)
{
	calls.recognised++;
	found->code_vaddr = file->header.e_entry;
	return true;
}

static enum cause attach(struct runtime_instance *instance, const struct process *process UNUSED)
{
	strcpy(instance->release, "Toy 1.2");
	calls.tries++;
	return calls.answer;
}

static void detach(struct runtime_instance *instance UNUSED)
{
	calls.detached++;
}

static struct cache names; /* by serial */

static void *open_names(void)
{
	return &names;
}

static void close_names(void *shared)
{
	cache_free(shared);
}

static void sweep(void *shared, const struct cache *processes)
{
	cache_sweep(shared, processes);
}

/* Each byte of the side stack is a frame of that name, with an evaluator of its own. */
static int name_side_stack(const struct runtime_sample *sample UNUSED, struct cursor items,
			   enum side_stack_end end UNUSED, struct frame_list *list)
{
	for (char name; (name = (char)cursor_u8(&items));) {
		REQUIRE_OK(frame_list_add(list, (char[]){ name, 0 }, "", 1));
		REQUIRE_OK(vec_push(&list->anchors, (struct frame_anchor){ 0, list->frames.len }));
	}
	return 0;
}

/* The address of an evaluator is its runtime's number. */
static enum native_role role_of(const struct runtime_instance *instance,
				const struct unwind_frame *frame)
{
	return frame->runtime_addr == instance->number ? ROLE_EVALUATOR : ROLE_FOREIGN;
}

static const struct runtime made_up = { .file_names = { "none" },
					.recognise = recognise,
					.open = open_names,
					.close = close_names,
					.sweep = sweep,
					.attach = attach,
					.detach = detach,
					.name_side_stack = name_side_stack,
					.role_of = role_of };
static const struct runtime *const table[] = { &made_up, &made_up, &generic_runtime, NULL };

struct rig {
	struct runtimes *runtimes;
	struct process *process;
	enum cause native_cause;
	struct unwind_result native;
	struct runtime_frames named;
	struct sample_record record;
	uint64_t parts[32];
};

static void rig_end(struct rig *rig)
{
	runtimes_free(rig->runtimes);
	process_free(rig->process);
}

static struct rig rig_start(void)
{
	struct rig rig = { .runtimes = runtimes_new(&(struct runtimes_options){ table, true, 100 }),
			   .process = process_new(1, 1) };

	memset(&calls, 0, sizeof(calls));
	REQUIRE_OK(object_open_path("/usr/bin/true", &rig.process->main));
	REQUIRE_OK(address_space_map(
		&rig.process->mappings,
		&(struct mapping){ CODE, 2 * CODE, .object = rig.process->main }));
	return rig;
}

/* Native frames: the evaluators of runtimes 0, 1, 0 and 1, and a root. */
static const char *name_at(struct rig *rig, uint64_t time_ns)
{
	static const struct unwind_frame frames[] = { { .runtime_addr = 0 },
						      { .runtime_addr = 1 },
						      { .runtime_addr = 0 },
						      { .runtime_addr = 1 },
						      { .runtime_addr = 9 } };
	const char *text = "";

	rig->native = (struct unwind_result){ .frames = frames,
					      .count = ARRAY_SIZE(frames),
					      .cause = rig->native_cause };
	runtimes_name(rig->runtimes, runtimes_find(rig->runtimes, rig->process, time_ns),
		      rig->process, &rig->record, &rig->native, &rig->named);
	for (size_t i = 0; i < rig->named.count; i++)
		text = unit_format("%s%s%u", text, rig->named.text + rig->named.frames[i].function,
				   rig->named.frames[i].native_index);
	return text;
}

struct side_stack {
	struct side_stack_header header;
	char names[8];
};

/* As BPF sends them, though not in the table's order. */
static void send_side_stacks(struct rig *rig, const char *first, const char *second,
			     enum side_stack_end second_end)
{
	struct runtime_instance **instances =
		runtimes_find(rig->runtimes, rig->process, 0)->instances.items;
	struct side_stack stacks[] = {
		{ .header = { instances[1]->identity, sizeof(*stacks), second_end } },
		{ .header = { instances[0]->identity, sizeof(*stacks), SIDE_STACK_WHOLE } },
	};

	snprintf(stacks[0].names, sizeof(stacks[0].names), "%s", second);
	snprintf(stacks[1].names, sizeof(stacks[1].names), "%s", first);
	rig->record.header.bytes = 0;
	sample_add_part(&rig->record, PART_SIDE_STACKS, stacks, sizeof(stacks));
}

TEST(side_stacks_of_two_runtimes_are_merged_and_one_that_does_not_fit_costs_only_its_own)
{
	struct rig rig with_cleanup(rig_end) = rig_start();

	send_side_stacks(&rig, "ab", "xy", SIDE_STACK_WHOLE);
	CHECK_STR(name_at(&rig, 0), "a0x1b2y3");
	CHECK(!rig.named.note && !rig.native.cause && rig.native.count == 5);
	send_side_stacks(&rig, "abc", "xy", SIDE_STACK_WHOLE);
	CHECK_STR(name_at(&rig, 0), "x1y3");
	CHECK_EQ(rig.named.note, CAUSE_INTERP_UNREADABLE);
}

TEST(side_stack_that_was_cut_cuts_the_other_runtimes_frames_too)
{
	struct rig rig with_cleanup(rig_end) = rig_start();

	send_side_stacks(&rig, "ab", "x", SIDE_STACK_OUT_OF_ROOM);
	CHECK_STR(name_at(&rig, 0), "a0x1");
	CHECK_EQ(rig.native.count, 2);
	CHECK_EQ(rig.native.cause, CAUSE_INTERP_TOO_DEEP);
}

TEST(beyond_a_truncated_stack_only_one_runtime_keeps_its_frames)
{
	struct rig rig with_cleanup(rig_end) = rig_start();

	rig.native_cause = CAUSE_STACK_TOO_LARGE;
	send_side_stacks(&rig, "abc", "xyz", SIDE_STACK_WHOLE);
	CHECK_STR(name_at(&rig, 0), "a0x1b2y3c5");
}

TEST(runtime_that_is_not_ready_is_asked_again_but_not_at_every_sample)
{
	struct rig rig with_cleanup(rig_end) = rig_start();

	calls.answer = CAUSE_INTERP_NOT_READY;
	send_side_stacks(&rig, "ab", "xy", SIDE_STACK_WHOLE);
	CHECK_STR(name_at(&rig, 1), "");
	CHECK_EQ(rig.named.note, CAUSE_INTERP_NOT_READY);
	CHECK_EQ(calls.tries, 2);
	calls.answer = CAUSE_NONE;
	CHECK_STR(name_at(&rig, NS_PER_SEC), "a0x1b2y3");
	name_at(&rig, 2 * NS_PER_SEC);
	CHECK_EQ(calls.tries, 4);
}

TEST(runtime_that_refuses_a_process_gives_its_note_and_is_not_asked_again)
{
	struct rig rig with_cleanup(rig_end) = rig_start();

	calls.answer = CAUSE_PYTHON_UNSUPPORTED;
	name_at(&rig, 0);
	name_at(&rig, NS_PER_SEC);
	CHECK_EQ(rig.named.note, CAUSE_PYTHON_UNSUPPORTED);
	CHECK_STR(rig.named.note_subject, "Toy 1.2");
	runtimes_forget(rig.runtimes, rig.process);
	CHECK(calls.tries == 2 && !calls.detached);
}

TEST(busy_process_stays_attached_while_a_flood_of_others_is_evicted)
{
	struct rig rig with_cleanup(rig_end) = rig_start();

	for (uint64_t serial = 2; serial <= RUNTIMES_PROCESSES_MAX + 100; serial++) {
		rig.process->serial = 1;
		REQUIRE(runtimes_find(rig.runtimes, rig.process, 0));
		rig.process->serial = serial;
		REQUIRE(runtimes_find(rig.runtimes, rig.process, 0));
	}
	CHECK_EQ(calls.recognised, 2);
	CHECK_EQ(calls.tries, 2 * (RUNTIMES_PROCESSES_MAX + 100));
	CHECK_EQ(calls.detached, 2 * 100);
}

TEST(names_of_a_process_go_when_it_ends)
{
	struct rig rig with_cleanup(rig_end) = rig_start();

	for (uint64_t serial = 1; serial <= 2; serial++) {
		rig.process->serial = serial;
		REQUIRE(runtimes_find(rig.runtimes, rig.process, 0));
		REQUIRE(cache_add(&names, &serial, sizeof(serial), 100));
	}
	runtimes_forget(rig.runtimes, rig.process);
	CHECK(names.len == 1 && cache_peek(&names, &(uint64_t){ 1 }, sizeof(uint64_t)));
}

static bool has_python(runtime_rows rows)
{
	uint32_t row = 0;

	while (runtime_table[row] != &python_runtime)
		row++;
	return rows >> row & 1;
}

TEST(running_python_is_foreseen_and_a_c_program_is_not)
{
	auto_close int proc_fd = open("/proc", O_RDONLY | O_DIRECTORY);
	int ready[2];
	pid_t child;
	char byte;

	REQUIRE_OK(pipe(ready));
	child = fork();
	if (!child) {
		dup2(ready[1], STDOUT_FILENO);
		execl("/usr/bin/python3", "other", "-Sc",
		      "print(flush=True); import time; time.sleep(60)", NULL);
		_exit(1);
	}
	close(ready[1]);
	CHECK_EQ(read(ready[0], &byte, 1), 1);
	CHECK(has_python(runtime_forecast_process(proc_fd, (uint32_t)child)));
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	close(ready[0]);
	CHECK_EQ(runtime_forecast_process(proc_fd, (uint32_t)getpid()), 0);
	CHECK_EQ(runtime_forecast_process(proc_fd, (uint32_t)child), 0);
}

static int read_anything(void *ctx, const struct process *process UNUSED, uint64_t addr UNUSED,
			 void *data UNUSED, size_t size UNUSED)
{
	++*(size_t *)ctx;
	return 0;
}

static const char *read_without_end(const struct runtime_sample *sample)
{
	for (size_t i = 0; i < READ_BUDGET_BYTES / READ_COST_BYTES * 2; i++)
		(void)process_read_memory(sample->process, 0, NULL, 0);
	return NULL;
}

TEST(reader_that_a_process_keeps_busy_is_stopped_for_that_process_alone)
{
	static const struct runtime greedy = { .file_names = { "none" },
					       .recognise = recognise,
					       .attach = attach,
					       .name_thread = read_without_end };
	const struct runtime *const rows[] = { &greedy, &generic_runtime, NULL };
	const size_t burst = READ_BUDGET_BYTES / READ_COST_BYTES - 1;
	struct rig rig with_cleanup(rig_end) = rig_start();
	size_t reads = 0;

	runtimes_free(rig.runtimes);
	rig.runtimes = runtimes_new(&(struct runtimes_options){ rows, true, 100 });
	rig.process->memory = &(struct memory_reader){ read_anything, &reads };
	name_at(&rig, 0);
	name_at(&rig, 0);
	CHECK_EQ(reads, burst);
	rig.process->serial++;
	name_at(&rig, 0);
	CHECK_EQ(reads, 2 * burst);
	rig.record.header.time_ns = NS_PER_MS;
	name_at(&rig, 0);
	CHECK_EQ(reads, 2 * burst + READ_BUDGET_BYTES_PER_MS / READ_COST_BYTES - 1);
}
