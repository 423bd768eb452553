/*
 * V8's .cpuprofile: the Profile of the DevTools protocol. It has a tree of nodes, the node of each
 * sample, and the microseconds from each sample to the next.
 */
#include "base/clock.h"
#include "format/import/document.h"

struct node {
	uint32_t location; /* 0 for the root, and for an ID that no node has */
	uint32_t parent;   /* an ID plus 1, or 0 */
	uint32_t stack;	   /* 0 until a sample needs it */
	bool is_defined;
};

struct reader {
	struct builder builder;
	struct hashmap nodes; /* by ID */
	u32_vec samples;
	VEC(int64_t) deltas_ns;

	/* The node that is being read. */
	uint32_t id, parent, line;
	struct buf name, url;
	u32_vec children;
};

static void reader_free(struct reader *r)
{
	builder_free(&r->builder);
	hashmap_free(&r->nodes);
	vec_free(&r->samples);
	vec_free(&r->deltas_ns);
	buf_free(&r->name);
	buf_free(&r->url);
	vec_free(&r->children);
}

static int take_id(void *reader, const char *text)
{
	struct reader *r = reader;

	return document_index(text, &r->id, r->builder.err);
}

static int take_parent(void *reader, const char *text)
{
	struct reader *r = reader;
	const int ret = document_index(text, &r->parent, r->builder.err);

	r->parent++;
	return ret;
}

static int take_name(void *reader, const char *text)
{
	buf_puts(&((struct reader *)reader)->name, text);
	return 0;
}

static int take_url(void *reader, const char *text)
{
	const char *scheme = "file://";

	buf_puts(&((struct reader *)reader)->url,
		 text + (strncmp(text, scheme, strlen(scheme)) != 0 ? 0 : strlen(scheme)));
	return 0;
}

/* Lines count from 0, and -1 is none. */
static int take_line(void *reader, const char *text)
{
	uint32_t line = 0;

	((struct reader *)reader)->line = document_index(text, &line, NULL) ? 0 : line + 1;
	return 0;
}

static int push_index(struct reader *r, const char *text, u32_vec *list)
{
	uint32_t id = 0;

	return document_index(text, &id, r->builder.err) ?: vec_push(list, id);
}

static int take_child(void *reader, const char *text)
{
	return push_index(reader, text, &((struct reader *)reader)->children);
}

static int take_sample(void *reader, const char *text)
{
	return push_index(reader, text, &((struct reader *)reader)->samples);
}

/* V8 does not always write its samples in order, so a delta may be negative. */
static int take_delta(void *reader, const char *text)
{
	struct reader *r = reader;
	struct decimal us;
	int64_t ns;
	const int ret = document_amount(text + (*text == '-'), &us, r->builder.err);

	if (ret || !decimal_to_fixed(us, 3, &ns))
		return ret ?: -EOVERFLOW;
	return vec_push(&r->deltas_ns, *text == '-' ? -ns : ns);
}

/* Names are those of kprof's own recordings of V8. */
static int add_location(struct reader *r, uint32_t *location)
{
	struct named_frame frame = { .kind = r->url.len ? FRAME_INTERP : FRAME_USER };

	if (!r->name.len && r->line)
		buf_printf(&r->name, "<anonymous:%u>", r->line);
	else if (!r->name.len)
		buf_puts(&r->name, "<anonymous>");
	if (r->name.failed || r->url.failed)
		return -ENOMEM;
	frame.name = buf_str(&r->name);
	frame.file = buf_str(&r->url);
	frame.line = r->line;
	if (!r->url.len && !strcmp(frame.name, "(root)"))
		return 0;
	return builder_add_location(&r->builder, &frame, location);
}

static int end_node(void *reader, const char *text UNUSED)
{
	struct reader *r = reader;
	struct node *node = hashmap_put(&r->nodes, &r->id, NULL);

	if (!node || add_location(r, &node->location))
		return -ENOMEM;
	if (node->is_defined)
		return error_set(r->builder.err, -EBADMSG, "two nodes have the ID %u", r->id);
	node->is_defined = true;
	node->parent = r->parent ?: node->parent;
	vec_for_each(id, &r->children) {
		node = hashmap_put(&r->nodes, id, NULL);
		if (!node)
			return -ENOMEM;
		node->parent = r->id + 1;
	}
	r->children.len = r->id = r->parent = r->line = 0;
	buf_truncate(&r->name, 0);
	buf_truncate(&r->url, 0);
	return 0;
}

static const struct document_rule rules[] = {
	{ ".samples.", JSON_NUMBER, take_sample },
	{ ".timeDeltas.", JSON_NUMBER, take_delta },
	{ ".nodes.", JSON_END, end_node },
	{ ".nodes..id", JSON_NUMBER, take_id },
	{ ".nodes..parent", JSON_NUMBER, take_parent },
	{ ".nodes..children.", JSON_NUMBER, take_child },
	{ ".nodes..callFrame.functionName", JSON_TEXT, take_name },
	{ ".nodes..callFrame.url", JSON_TEXT, take_url },
	{ ".nodes..callFrame.lineNumber", JSON_NUMBER, take_line },
	{ 0 },
};

/* A cycle of parents ends at the limit of depth. */
static int find_stack(struct reader *r, uint32_t id, uint32_t *stack)
{
	struct node *leaf = hashmap_get(&r->nodes, &id);
	int ret = 0;

	for (const struct node *node = leaf; !ret; node = hashmap_get(&r->nodes, &id)) {
		if (!node || !node->is_defined)
			return error_set(r->builder.err, -EBADMSG, "it lacks the node %u", id);
		if (leaf->stack || !node->location)
			break;
		ret = builder_push(&r->builder, node->location);
		if (!node->parent)
			break;
		id = node->parent - 1;
	}
	if (!ret && !leaf->stack)
		ret = builder_end_stack(&r->builder, &leaf->stack);
	*stack = leaf->stack;
	return ret;
}

/* A sample lasts until the next one. Time stands still while the deltas go back. */
static int add_samples(struct reader *r)
{
	int64_t next_ns = 0, time_ns = 0;

	for (size_t i = 0; i < r->samples.len; i++) {
		struct profile_sample sample = { .count = 1 };
		int ret;

		if (i + 1 < r->samples.len &&
		    __builtin_add_overflow(next_ns, r->deltas_ns.items[i + 1], &next_ns))
			return -EOVERFLOW;
		sample.weight = MAX(next_ns, time_ns) - time_ns;
		ret = find_stack(r, r->samples.items[i], &sample.stack)
			      ?: builder_add_timed(&r->builder, &sample, (uint64_t)time_ns, 0);
		if (ret)
			return ret;
		time_ns += sample.weight;
	}
	r->builder.profile->meta.duration_ns = (uint64_t)time_ns + NS_PER_US;
	return 0;
}

int cpuprofile_read(const struct document *document, struct profile *profile)
{
	struct error *err = document->call->input->err;
	const char *wanted = document->call->options->sample_type;
	struct reader r with_cleanup(reader_free) = {
		.builder = builder_over(profile, err),
		.nodes = HASHMAP_INIT(uint32_t, struct node),
	};
	const int ret = document_walk(document, rules, &r);

	if (ret)
		return ret;
	if (wanted && strcmp(wanted, TYPE_TIME) != 0)
		return error_set(err, -EINVAL, "it is a .cpuprofile, which has only " TYPE_TIME);
	if (!r.samples.len)
		return error_set(err, -ENODATA, "it has nodes, but no samples");
	if (r.samples.len != r.deltas_ns.len)
		return error_set(err, -EBADMSG, "it has %zu samples, but %zu timeDeltas",
				 r.samples.len, r.deltas_ns.len);
	profile->timeline.is_kept = true;
	return builder_set_source(&r.builder, TYPE_TIME, UNIT_NANOSECONDS, MEASURE_WEIGHT_US)
		       ?: add_samples(&r);
}
