/* The test's own process stands in for Python 3.12: its objects are laid out in `heap`. */
#include "runtime/finder.h"
#include "runtime/placement.h"
#include "runtime/python/line_cache.h"
#include "runtime/python/probe.h"
#include "runtime/python/thread_names.h"
#include "runtime/python/versions.h"
#include "unit.h"

#define THREAD_POINTER 0x70000
#define DEPTH_MAX 8192
#define EVAL_ADDR 100
#define OBJECT_BYTES 16

struct world {
	_Alignas(8) char heap[1 << 19];
	size_t used;
	struct python_version version;
	const struct python_layout *layout;
	char *interpreter, *cframe, *shim;

	struct object object;
	struct mapping mapping;
	struct unwind_frame frames[4];
	struct unwind_result native;
	struct python_image image;
	struct runtime_instance instance;
	struct process process;
	struct sample_record record;
	struct runtime_sample sample;
	struct frame_list list;
};

static char *carve(struct world *world, size_t size)
{
	world->used += ALIGN_UP(size, 16);
	REQUIRE(world->used <= sizeof(world->heap));
	return world->heap + world->used - ALIGN_UP(size, 16);
}

static void set(char *object, size_t offset, uint64_t value)
{
	memcpy(object + offset, &value, sizeof(value));
}

static char *add_thread(struct world *world, uint64_t id)
{
	char *thread = carve(world, 256), *cframe = carve(world, 16);

	set(thread, world->layout->thread_id, id);
	set(thread, world->layout->thread_cframe, (uintptr_t)cframe);
	memcpy(thread + world->layout->thread_next,
	       world->interpreter + world->layout->interpreter_threads, 8);
	set(world->interpreter, world->layout->interpreter_threads, (uintptr_t)thread);
	return cframe;
}

static void world_free(struct world *world)
{
	python_runtime.close(world->instance.shared);
	frame_list_free(&world->list);
	free(world);
}
DEFINE_CLEANUP(struct world *, world_free);

/* Its thread is in one call of the evaluation function, the second of four native frames. */
static struct world *world_new(void)
{
	struct world *world = calloc(1, sizeof(*world));
	char *root;

	REQUIRE(world && python_version_find(12, (struct cursor){ 0 }, &world->version));
	world->layout = &world->version.layout;
	root = carve(world, 8);
	world->interpreter = carve(world, 128);
	set(root, 0, (uintptr_t)world->interpreter);
	world->cframe = add_thread(world, THREAD_POINTER);
	world->shim = carve(world, 80);
	world->shim[world->layout->frame_owner] = PYTHON_OWNED_BY_C_STACK;
	set(world->cframe, world->layout->cframe_frame, (uintptr_t)world->shim);
	world->mapping.object = &world->object;
	for (size_t i = 0; i < 4; i++)
		world->frames[i] = (struct unwind_frame){ i == 1 ? EVAL_ADDR : 1,
							  (uintptr_t)world->shim + 64 * i - 72,
							  &world->mapping };
	world->native = (struct unwind_result){ .frames = world->frames, .count = 4 };
	world->image = (struct python_image){
		.process = { .root_addr = (uintptr_t)root, .layout = *world->layout },
		.evaluator.parts = { { EVAL_ADDR, EVAL_ADDR + 1 } },
	};
	world->instance = (struct runtime_instance){ .runtime = &python_runtime,
						     .shared = python_runtime.open(),
						     .data = &world->image };
	world->process =
		(struct process){ .pid = (uint32_t)getpid(), .memory = &memory_reader_live };
	world->record.thread_pointer = THREAD_POINTER;
	world->sample = (struct runtime_sample){ &world->instance, &world->process, &world->record,
						 &world->native };
	REQUIRE(world->instance.shared);
	return world;
}

static char *make_string(struct world *world, const void *chars, size_t length, size_t char_bytes)
{
	char *string = carve(world, world->layout->compact_bytes + length * char_bytes);

	set(string, OBJECT_BYTES, length);
	set(string, OBJECT_BYTES + PYTHON_STRING_STATE, char_bytes << 2 | 1 << 5);
	memcpy(string + world->layout->compact_bytes, chars, length * char_bytes);
	return string;
}

static char *make_text(struct world *world, const char *text)
{
	return make_string(world, text, strlen(text), 1);
}

/* Each instruction is one line below the last. */
static char *make_lines(struct world *world, size_t instructions)
{
	char *table = carve(world, OBJECT_BYTES + PYTHON_BYTES_DATA + 3 * instructions + 8);

	set(table, OBJECT_BYTES, 3 * instructions);
	for (size_t i = 0; i < instructions; i++)
		table[OBJECT_BYTES + PYTHON_BYTES_DATA + 3 * i] = (char)(0x80 | 11 << 3);
	return table;
}

/* Calls a function that starts in line 10, and returns its frame. */
static char *call(struct world *world, const char *name, const char *file, size_t instruction)
{
	const struct python_layout *layout = world->layout;
	char *code = carve(world, layout->code_bytes), *frame = carve(world, layout->frame_bytes);

	set(code, OBJECT_BYTES, instruction + 1);
	set(code, layout->code_first_line, 10);
	set(code, layout->code_name, (uintptr_t)name);
	set(code, layout->code_file, (uintptr_t)file);
	set(code, layout->code_lines, (uintptr_t)make_lines(world, instruction + 1));
	set(frame, layout->frame_code, (uintptr_t)code);
	set(frame, layout->frame_instruction,
	    (uintptr_t)code + layout->code_bytes + 2 * instruction);
	memcpy(frame + layout->frame_previous, world->cframe + layout->cframe_frame, 8);
	set(world->cframe, layout->cframe_frame, (uintptr_t)frame);
	return frame;
}

static enum side_stack_end walk(struct world *world, struct cursor *part)
{
	struct side_stack_header start;

	*part = python_runtime.read_side_stack(&world->sample, DEPTH_MAX);
	cursor_read(part, &start, sizeof(start));
	return (enum side_stack_end)start.end;
}

static int decode(struct world *world, struct cursor part, enum side_stack_end end)
{
	frame_list_free(&world->list);
	return python_runtime.name_side_stack(&world->sample, part, end, &world->list);
}

static void read_whole(struct world *world)
{
	struct cursor part;

	REQUIRE_EQ(walk(world, &part), SIDE_STACK_WHOLE);
	REQUIRE_OK(decode(world, part, SIDE_STACK_WHOLE));
}

static const char *describe(const struct world *world, size_t index)
{
	const struct runtime_frame *frame = &world->list.frames.items[index];

	return unit_format("%s %s:%u", world->list.text.data + frame->function,
			   world->list.text.data + frame->file, frame->line);
}

TEST(thread_is_found_past_others_and_past_a_state_without_frames)
{
	struct world *world with_cleanup(world_freep) = world_new();
	struct cursor part;

	call(world, make_text(world, "outer"), make_text(world, "a.py"), 0);
	call(world, make_text(world, "inner"), make_text(world, "b.py"), 4);
	add_thread(world, THREAD_POINTER);
	for (uint64_t i = 1; i <= 100; i++)
		add_thread(world, THREAD_POINTER + (i << 16));
	world->record.thread_pointer += 0x7c0; /* as on arm64 */
	read_whole(world);
	REQUIRE_EQ(world->list.frames.len, 2);
	CHECK_STR(describe(world, 0), "inner b.py:15");
	CHECK_STR(describe(world, 1), "outer a.py:11");
	CHECK(placement_run(&world->sample, &world->list, false));
	CHECK_EQ(world->list.frames.items[0].native_index, 1);
	world->record.thread_pointer = 1;
	CHECK_EQ(walk(world, &part), SIDE_STACK_NO_FRAMES);
}

TEST(names_become_utf8_and_long_ones_keep_what_matters)
{
	const uint32_t wide[] = { 0xe9, 0x51fd, 0x1f40d, 0xdc80, 0, 0x110000 };
	struct world *world with_cleanup(world_freep) = world_new();

	call(world, make_text(world, unit_format("n%0600d", 1)),
	     make_text(world, unit_format("d%0600d/f.py", 1)), 0);
	call(world, make_string(world, wide, ARRAY_SIZE(wide), 4), make_text(world, "\xe9.py"), 0);
	read_whole(world);
	CHECK_STR(describe(world, 0), "é函🐍\ufffd\ufffd\ufffd é.py:11");
	CHECK_STR(describe(world, 1), unit_format("n%0511d... ...%0507d/f.py:11", 0, 1));
}

TEST(sample_keeps_its_names_and_gets_no_line_from_another_table)
{
	struct world *world with_cleanup(world_freep) = world_new();
	char *name = make_text(world, "old");
	struct cursor part;

	call(world, name, name, 999);
	REQUIRE_EQ(walk(world, &part), SIDE_STACK_WHOLE);
	memset(world->heap, 0x88, world->used);
	CHECK_OK(decode(world, part, SIDE_STACK_WHOLE));
	CHECK_STR(describe(world, 0), "old old:0");
	CHECK(world->list.lacks_line);
}

TEST(recursion_holds_each_text_once_wherever_the_texts_lie)
{
	struct world *world with_cleanup(world_freep) = world_new();
	char *texts[3];

	/* Only high bits tell these addresses apart. */
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		world->used = (i + 1) * 64 * KIB;
		texts[i] = make_text(world, unit_format("%0400zu", i));
	}
	for (size_t i = 0; i < 200; i++)
		call(world, texts[i % 2], texts[2], 0);
	read_whole(world);
	CHECK_EQ(world->list.frames.len, 200);
}

TEST(texts_of_every_length_and_frames_over_many_pages_are_read)
{
	struct world *world with_cleanup(world_freep) = world_new();

	for (int i = 0; i < 150; i++) {
		char *name = make_text(world, unit_format("%0*d", 1 + i, i));

		call(world, name, name, (size_t)i % 7);
	}
	read_whole(world);
	REQUIRE_EQ(world->list.frames.len, 150);
	for (int i = 0; i < 150; i++)
		CHECK_STR(describe(world, (size_t)(149 - i)),
			  unit_format("%0*d %0*d:%d", 1 + i, i, 1 + i, i, 11 + i % 7));
}

TEST(line_far_into_a_table_is_found_unless_memory_runs_out)
{
	struct world *world with_cleanup(world_freep) = world_new();
	struct cursor part;

	call(world, make_text(world, "f"), make_text(world, "f.py"), 999);
	REQUIRE_EQ(walk(world, &part), SIDE_STACK_WHOLE);
	FOR_EACH_ALLOC_FAILURE {
		const int ret = decode(world, part, SIDE_STACK_WHOLE);

		CHECK(!ret || (ret == -ENOMEM && unit_alloc_failed()));
		if (!ret && world->list.frames.items[0].line != 1010)
			CHECK(unit_alloc_failed() && world->list.lacks_line);
	}
	CHECK_STR(describe(world, 0), "f f.py:1010");
}

TEST(loops_and_garbage_end_a_walk)
{
	struct world *world with_cleanup(world_freep) = world_new();
	char *name = make_text(world, "f"), *frame = call(world, name, name, 0);
	struct cursor part;

	set(frame, world->layout->frame_previous, (uintptr_t)frame);
	CHECK_EQ(walk(world, &part), SIDE_STACK_OUT_OF_ROOM);
	CHECK_LE(part.size, SAMPLE_SIDE_STACK_BYTES_MAX);
	set(name, OBJECT_BYTES + PYTHON_STRING_STATE, 0xff);
	CHECK_EQ(walk(world, &part), SIDE_STACK_BROKEN);
	set(frame, world->layout->frame_instruction, 8);
	CHECK_EQ(walk(world, &part), SIDE_STACK_BROKEN);
}

TEST(frames_that_fit_no_native_frame_are_refused_unless_that_stack_is_truncated)
{
	struct world *world with_cleanup(world_freep) = world_new();

	call(world, make_text(world, "f"), make_text(world, "f.py"), 0);
	read_whole(world);
	world->frames[1].mapping = &(struct mapping){ 0 };
	CHECK(!placement_run(&world->sample, &world->list, false));
	world->native.count = 1;
	CHECK(!placement_run(&world->sample, &world->list, false));
	world->native.cause = CAUSE_STACK_TOO_LARGE;
	CHECK(placement_run(&world->sample, &world->list, false));
	CHECK_EQ(world->list.frames.items[0].native_index, 1);
}

TEST(depth_limit_counts_a_replaced_native_frame_once)
{
	struct world *world with_cleanup(world_freep) = world_new();
	struct runtime_frames named;

	for (int i = 0; i < 3; i++)
		call(world, make_text(world, "f"), make_text(world, "f.py"), 0);
	read_whole(world);
	REQUIRE(placement_run(&world->sample, &world->list, false));
	named = (struct runtime_frames){ .frames = world->list.frames.items, .count = 3 };
	placement_limit(&named, &world->native, 6);
	CHECK_EQ(world->native.cause, CAUSE_NONE);
	placement_limit(&named, &world->native, 5);
	CHECK(named.count == 3 && world->native.count == 3);
	placement_limit(&named, &world->native, 3);
	CHECK(named.count == 2 && world->native.count == 2);
	CHECK_EQ(world->native.cause, CAUSE_MAX_DEPTH);
}

static char *make_key(struct world *world, const char *text)
{
	char *key = carve(world, world->layout->ascii_bytes + 16);

	memcpy(key + world->layout->ascii_bytes, text, strlen(text) + 1);
	return key;
}

/* A Thread whose attributes lie in an array, with their keys in its class. Returns that array. */
static char *make_thread(struct world *world, struct python_thread *thread, uint32_t tid)
{
	char *type = carve(world, 1024), *keys = carve(world, 80), *values = carve(world, 16);
	char *object = carve(world, 48) + 32, *id = carve(world, 32);

	world->image.type_shared_keys = world->version.type_shared_keys;
	set(object, 8, (uintptr_t)type);
	set(object - 24, 0, (uintptr_t)values - 1);
	set(type, OBJECT_BYTES + PYTHON_TYPE_FLAGS, 1 << 4);
	set(type, OBJECT_BYTES + world->version.type_shared_keys, (uintptr_t)keys);
	set(keys, 8, 0x010303); /* strings as keys, after 8 bytes of index */
	set(keys, 24, 2);
	set(keys, 40, (uintptr_t)make_key(world, "_name"));
	set(keys, 56, (uintptr_t)make_key(world, "_native_id"));
	set(id, OBJECT_BYTES + PYTHON_INT_DIGITS, tid);
	set(values, 0, (uintptr_t)make_text(world, "worker"));
	set(values, 8, (uintptr_t)id);
	*thread = (struct python_thread){ PYTHON_THREAD, tid, (uintptr_t)object };
	return values;
}

static const char *name_at(struct world *world, struct python_thread_names *names, uint32_t tid,
			   uint64_t time_ns)
{
	world->record.tid = tid;
	world->record.header.time_ns = time_ns;
	python_thread_names_learn(names, &world->sample, &world->list);
	return python_thread_names_get(names, &world->sample) ?: "none";
}

TEST(thread_s_name_follows_renaming_and_is_never_another_thread_s)
{
	struct world *world with_cleanup(world_freep) = world_new();
	auto_free struct python_decoder *decoder = calloc(1, sizeof(*decoder));
	struct python_thread_names names with_cleanup(python_thread_names_free);
	char *values = make_thread(world, &decoder->thread, 7);

	python_thread_names_init(&names, decoder);
	REQUIRE_OK(frame_list_add(&world->list, "Thread._bootstrap", "/lib/threading.py", 1));
	CHECK_STR(name_at(world, &names, 1, 0), "worker");
	set(values, 0, (uintptr_t)make_text(world, "renamed"));
	CHECK_STR(name_at(world, &names, 1, 1000000000), "renamed");
	decoder->thread.own_tid = 8;
	CHECK_STR(name_at(world, &names, 2, 1000000000), "none");
	decoder->thread.own_tid = 7;
	for (uint32_t tid = 3; tid < PYTHON_NAMED_THREADS_MAX + 10; tid++)
		CHECK_STR(name_at(world, &names, tid, 0), "renamed");
	CHECK_EQ(names.threads.len, PYTHON_NAMED_THREADS_MAX);
}

TEST(line_cache_stays_within_its_bound)
{
	struct world *world with_cleanup(world_freep) = world_new();
	struct cache cache with_cleanup(cache_free);
	char *table = make_lines(world, 80000), *bytes = table + OBJECT_BYTES + PYTHON_BYTES_DATA;
	const struct python_text text = { PYTHON_LINES, 8, 1, 240000, (uintptr_t)table };

	line_cache_init(&cache);
	for (char owner = 1; owner < 40; owner++) {
		struct cursor found;

		bytes[100] = owner;
		found = cursor_at(line_cache_get(&cache, &world->process, &text, bytes,
						 OBJECT_BYTES, (uint8_t)owner),
				  100);
		CHECK_EQ(cursor_u8(&found), owner);
		CHECK_LE(cache.len * text.full_bytes, LINE_CACHE_BYTES_MAX);
	}
}

/* A process that maps Debian's Python, or something else, at any address. */
struct search {
	struct process *process;
	struct object *python;
	struct runtime_finder finder;
	struct process_runtimes found;
};

static void search_end(struct search *search)
{
	process_runtimes_free(&search->found);
	runtime_finder_free(&search->finder);
	process_free(search->process);
	object_unref(search->python);
}

static struct search search_start(void)
{
	struct search search = { .process = process_new(1, 1) };

	runtime_finder_init(&search.finder, runtime_table, true);
	REQUIRE_OK(object_open_path("/usr/bin/python3", &search.python));
	return search;
}

/* Returns the process's Python after the change, or NULL. */
static const struct python_image *map(struct search *search, uint64_t start, uint64_t end,
				      struct object *object)
{
	REQUIRE_OK(address_space_map(&search->process->mappings,
				     &(struct mapping){ start, end, .object = object }));
	runtime_finder_update(&search->finder, search->process, 0, &search->found);
	if (!search->found.instances.len)
		return NULL;
	REQUIRE(search->found.instances.len == 1 && search->found.instances.items[0]->is_attached &&
		search->found.instances.items[0]->runtime == &python_runtime);
	return search->found.instances.items[0]->data;
}

TEST(interpreter_is_found_again_after_many_other_files)
{
	struct search search with_cleanup(search_end) = search_start();
	const struct python_image *image = map(&search, GIB, 2 * GIB, search.python);
	uint64_t root_addr;

	REQUIRE(image && image->process.root_addr > GIB);
	root_addr = image->process.root_addr;
	for (uint64_t id = 1; id <= FINDER_FILES_MAX; id++) {
		struct object gone = { .id = id, .path = "python", .fd = -1, .refs = 1 };

		CHECK(!map(&search, GIB, 2 * GIB, &gone));
		CHECK(!map(&search, GIB, 2 * GIB, NULL));
		CHECK_LE(search.finder.files.len, FINDER_FILES_MAX);
	}
	CHECK_EQ(search.finder.files.evictions, 1);
	image = map(&search, GIB, 2 * GIB, search.python);
	REQUIRE(image);
	CHECK_EQ(image->process.root_addr, root_addr);
}

TEST(of_two_interpreters_the_same_one_counts_whatever_is_mapped_later)
{
	struct search search with_cleanup(search_end) = search_start();

	for (uint64_t start = 3 * GIB; start > 0; start -= GIB) {
		const struct python_image *image = map(&search, start, start + GIB, search.python);

		for (uint64_t page = 1; page < 100; page++) {
			REQUIRE(image && image->process.root_addr > 3 * GIB);
			image = map(&search, page, page + 1, NULL);
		}
	}
}

TEST(interpreter_is_followed_as_mappings_come_and_go)
{
	struct search search with_cleanup(search_end) = search_start();

	for (uint64_t step = 1; step <= 300; step++) {
		const struct python_image *image =
			step % 100 ? map(&search, step * 4096, (step + 1) * 4096, NULL)
				   : map(&search, GIB, 2 * GIB, step == 200 ? NULL : search.python);

		CHECK_EQ(image != NULL, step / 100 % 2);
	}
}
