#include "format/firefox.h"

#include "base/clock.h"
#include "base/text/json.h"
#include "base/text/parse.h"
#include "format/flame/flame.h"
#include "format/packing.h"
#include "profile/view/moments.h"

#define GECKO_VERSION 27
#define PROCESSED_VERSION 49
#define EXACT_DIGITS 16

/* A frame's category is its enum view_frame_kind. The viewer takes the first grey one as default.
 */
static const char *const categories[][2] = {
	[VIEW_USER] = { "User", "orange" },	[VIEW_INLINED] = { "Inlined", "yellow" },
	[VIEW_KERNEL] = { "Kernel", "purple" }, [VIEW_JIT] = { "JIT", "green" },
	[VIEW_INTERP] = { "Managed", "blue" },	[VIEW_MARK] = { "Other", "grey" },
};

/* A row of a thread's stack table. Both numbers are indexes plus one. */
struct call_node {
	uint32_t prefix, frame;
};

/* One thread's tables. Each of its frames is also a function, and a string. */
struct thread_tables {
	const struct view *view;
	u32_vec frames;	 /* the view's indexes */
	u32_vec samples; /* for each moment, its node plus one */
	VEC(struct call_node) nodes;
	struct hashmap frame_numbers, node_numbers, leaves; /* `leaves` is by the view's stack */
};

static void thread_tables_free(struct thread_tables *tables)
{
	vec_free(&tables->frames);
	vec_free(&tables->samples);
	vec_free(&tables->nodes);
	hashmap_free(&tables->frame_numbers);
	hashmap_free(&tables->node_numbers);
	hashmap_free(&tables->leaves);
}

static int add_call(struct thread_tables *tables, uint32_t frame, uint32_t *node)
{
	uint32_t *number = hashmap_put(&tables->frame_numbers, &frame, NULL);
	struct call_node call = { .prefix = *node };

	if (!number || (!*number && vec_push(&tables->frames, frame)))
		return -ENOMEM;
	call.frame = *number = *number ?: (uint32_t)tables->frames.len;
	number = hashmap_put(&tables->node_numbers, &call, NULL);
	if (!number || (!*number && vec_push(&tables->nodes, call)))
		return -ENOMEM;
	*node = *number = *number ?: (uint32_t)tables->nodes.len;
	return 0;
}

/* The viewer has its own tracks for processes and threads, so they are frames only if alone. */
static int add_sample(struct thread_tables *tables, uint32_t index)
{
	const struct view_stack *stack = &tables->view->stacks.items[index];
	uint32_t *leaf = hashmap_put(&tables->leaves, &index, NULL);
	const uint32_t depth = leaf && !*leaf ? stack->depth : 0;

	for (uint32_t i = 0; i < depth; i++) {
		const bool is_shown =
			tables->view->frames.items[stack->frames[i]].kind < VIEW_GROUP;

		if ((is_shown || i + 1 == depth) && add_call(tables, stack->frames[i], leaf))
			return -ENOMEM;
	}
	return leaf ? vec_push(&tables->samples, *leaf) : -ENOMEM;
}

/* Writes an array, with `statement` run for each `i` below `count`. */
#define add_array(json, key, count, statement)                                                     \
	do {                                                                                       \
		json_open_array(json, key);                                                        \
		for (size_t i = 0; i < (count); i++)                                               \
			statement;                                                                 \
		json_close_array(json);                                                            \
	} while (0)

/* Opens a table, with the columns that hold one value throughout: pairs of a key and a literal. */
static void open_table(struct json_writer *json, const char *key, size_t length,
		       const char *const *constants)
{
	json_open_object(json, key);
	json_count(json, "length", length);
	for (; *constants; constants += 2)
		add_array(json, constants[0], length, json_number(json, NULL, constants[1]));
}

#define CONSTANTS(...) ((const char *const[]){ __VA_ARGS__, NULL })

static uint64_t category_of(const struct thread_tables *tables, size_t frame)
{
	return MIN(tables->view->frames.items[tables->frames.items[frame]].kind, VIEW_MARK);
}

static void add_index(struct json_writer *json, uint32_t number)
{
	if (number)
		json_count(json, NULL, number - 1);
	else
		json_number(json, NULL, "null");
}

static void add_frames(struct json_writer *json, const struct thread_tables *tables)
{
	const size_t count = tables->frames.len;

	add_array(json, "stringArray", count,
		  json_text(json, NULL, tables->view->frames.items[tables->frames.items[i]].name));
	open_table(json, "funcTable", count,
		   CONSTANTS("isJS", "false", "relevantForJS", "false", "resource", "-1",
			     "fileName", "null", "lineNumber", "null", "columnNumber", "null"));
	add_array(json, "name", count, json_count(json, NULL, i));
	json_close_object(json);
	open_table(json, "frameTable", count,
		   CONSTANTS("address", "-1", "inlineDepth", "0", "subcategory", "0",
			     "nativeSymbol", "null", "innerWindowID", "0", "implementation", "null",
			     "line", "null", "column", "null"));
	add_array(json, "func", count, json_count(json, NULL, i));
	add_array(json, "category", count, json_count(json, NULL, category_of(tables, i)));
	json_close_object(json);
}

static void add_stacks(struct json_writer *json, const struct thread_tables *tables)
{
	const struct call_node *nodes = tables->nodes.items;
	const size_t count = tables->nodes.len;

	open_table(json, "stackTable", count, CONSTANTS("subcategory", "0"));
	add_array(json, "prefix", count, add_index(json, nodes[i].prefix));
	add_array(json, "frame", count, add_index(json, nodes[i].frame));
	add_array(json, "category", count,
		  json_count(json, NULL, category_of(tables, nodes[i].frame - 1)));
	json_close_object(json);
}

static void add_samples(struct json_writer *json, const struct thread_tables *tables,
			const struct moment *moments)
{
	const char *unit = tables->view->unit;
	const double per_ms = !strcmp(unit, "microseconds")  ? 1e3
			      : !strcmp(unit, "nanoseconds") ? 1e6
							     : 0;
	const size_t count = tables->samples.len;

	open_table(json, "samples", count, CONSTANTS(NULL));
	json_text(json, "weightType",
		  per_ms		   ? "tracing-ms"
		  : !strcmp(unit, "bytes") ? "bytes"
					   : "samples");
	add_array(json, "stack", count, add_index(json, tables->samples.items[i]));
	add_array(json, "time", count,
		  json_real(json, NULL, (double)moments[i].time_ns / NS_PER_MS, EXACT_DIGITS));
	add_array(json, "weight", count,
		  json_real(json, NULL, (double)moments[i].value / (per_ms ?: 1), EXACT_DIGITS));
	json_close_object(json);
}

static void add_empty_tables(struct json_writer *json)
{
	open_table(json, "markers", 0,
		   CONSTANTS("category", "", "data", "", "name", "", "phase", "", "startTime", "",
			     "endTime", ""));
	json_close_object(json);
	open_table(json, "resourceTable", 0,
		   CONSTANTS("lib", "", "name", "", "host", "", "type", ""));
	json_close_object(json);
	open_table(json, "nativeSymbols", 0,
		   CONSTANTS("address", "", "functionSize", "", "libIndex", "", "name", ""));
	json_close_object(json);
}

static void describe_thread(struct json_writer *json, const struct lane *lane, uint32_t number)
{
	char pid[16];

	/* The agent keeps no numbers, and the viewer needs distinct ones. */
	snprintf(pid, sizeof(pid), "%u", lane->pid ?: number);
	json_text(json, "name", lane->thread);
	json_text(json, "processName", lane->process);
	json_text(json, "processType", "default");
	json_text(json, "pid", pid);
	json_count(json, "tid", lane->tid ?: number);
	json_flag(json, "isMainThread", lane->pid == lane->tid);
	json_count(json, "processStartupTime", 0);
	json_number(json, "processShutdownTime", "null");
	json_count(json, "registerTime", 0);
	json_number(json, "unregisterTime", "null");
	json_open_array(json, "pausedRanges");
	json_close_array(json);
}

/* Writes the lane of the moment at `*next`, and moves that past the lane's moments. */
static int add_thread(struct json_writer *json, const struct view *view,
		      const struct moments *moments, size_t *next)
{
	const struct moment *first = &moments->list.items[*next];
	struct thread_tables tables with_cleanup(thread_tables_free) = {
		.view = view,
		.frame_numbers = HASHMAP_INIT(uint32_t, uint32_t),
		.node_numbers = HASHMAP_INIT(struct call_node, uint32_t),
		.leaves = HASHMAP_INIT(uint32_t, uint32_t),
	};

	for (; *next < moments->list.len && moments->list.items[*next].lane == first->lane; ++*next)
		if (add_sample(&tables, moments->list.items[*next].stack))
			return -ENOMEM;
	json_open_object(json, NULL);
	describe_thread(json, &moments->lanes.items[first->lane], first->lane + 1);
	add_frames(json, &tables);
	add_stacks(json, &tables);
	add_samples(json, &tables, first);
	add_empty_tables(json);
	json_close_object(json);
	return 0;
}

static void add_category(struct json_writer *json, const char *const category[2])
{
	json_open_object(json, NULL);
	json_text(json, "name", category[0]);
	json_text(json, "color", category[1]);
	json_open_array(json, "subcategories");
	json_text(json, NULL, "Other");
	json_close_array(json);
	json_close_object(json);
}

static void add_meta(struct json_writer *json, const struct view *view)
{
	const uint64_t hz = view->source->frequency_hz;

	json_open_object(json, "meta");
	json_count(json, "version", GECKO_VERSION);
	json_count(json, "preprocessedProfileVersion", PROCESSED_VERSION);
	json_text(json, "product", flame_title(view->profile));
	json_real(json, "interval", hz ? 1e3 / (double)hz : 1, EXACT_DIGITS);
	json_real(json, "startTime", (double)view->profile->meta.start_ns / NS_PER_MS,
		  EXACT_DIGITS);
	json_count(json, "processType", 0);
	json_count(json, "stackwalk", 1);
	json_flag(json, "symbolicated", true);
	json_flag(json, "usesOnlyOneStackType", true);
	add_array(json, "categories", ARRAY_SIZE(categories), add_category(json, categories[i]));
	json_open_array(json, "markerSchema");
	json_close_array(json);
	json_close_object(json);
}

static int write_json(const struct view *view, FILE *out)
{
	struct json_writer json with_cleanup(json_writer_free) = { 0 };
	struct moments moments with_cleanup(moments_free) = { 0 };
	int ret = moments_init(&moments, view) ?: json_writer_open(&json, out, JSON_COMPACT);

	if (ret)
		return ret;
	moments_sort_by_lane(&moments);
	json_open_object(&json, NULL);
	add_meta(&json, view);
	json_open_array(&json, "libs");
	json_close_array(&json);
	json_open_array(&json, "threads");
	for (size_t next = 0; !ret && next < moments.list.len;)
		ret = add_thread(&json, view, &moments, &next);
	json_close_array(&json);
	json_close_object(&json);
	return ret ?: json_writer_finish(&json);
}

int firefox_write(const struct profile *profile, const struct write_options *options, FILE *out,
		  struct error *err)
{
	struct view *view with_cleanup(view_freep) = NULL;
	struct view_options root_first = options->view;
	struct buf packed auto_buf = { 0 };
	auto_free char *text = NULL;
	size_t size = 0;
	FILE *memory;
	int ret;

	root_first.reverse = false;
	ret = moments_check(profile, "firefox", err) ?: view_new(profile, &root_first, &view, err);
	memory = ret ? NULL : open_memstream(&text, &size);
	if (!memory)
		return ret ?: -ENOMEM;
	ret = write_json(view, memory);
	if (ferror(memory) | fclose(memory))
		ret = ret ?: -ENOMEM;
	ret = ret ?: packing_pack(PACKING_GZIP, text, size, &packed);
	if (!ret)
		fwrite(packed.data, 1, packed.len, out);
	return ret;
}
