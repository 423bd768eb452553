/*
 * A treap: a search tree by address that is also a heap by a random priority, and so is shallow
 * whatever the order of the addresses. Nodes are counted by reference. A change first makes its own
 * copy of each shared node on its way, which is the only step that can fail.
 */
#include "proc/address_space.h"

#include "base/container/hashmap.h"

struct address_node {
	struct mapping mapping;
	struct address_node *below, *above;
	uint64_t
		generation; /* of the last change that came this way: no less than its children's */
	uint32_t priority;
	atomic_uint refs;
};

static struct address_node *node_ref(struct address_node *node)
{
	if (node)
		node->refs++;
	return node;
}

static void node_unref(struct address_node *node)
{
	if (!node || --node->refs)
		return;
	node_unref(node->below);
	node_unref(node->above);
	object_unref(node->mapping.object);
	free(node);
}

static size_t count_nodes(const struct address_node *node)
{
	return node ? 1 + count_nodes(node->below) + count_nodes(node->above) : 0;
}

static struct address_node *node_new(struct address_space *space, const struct mapping *mapping)
{
	struct address_node *node = malloc(sizeof(*node));
	/* The profiled process chooses its addresses, but cannot know kprof's. */
	const uint64_t seed[] = { (uintptr_t)node, space->generation };

	if (!node)
		return NULL;
	*node = (struct address_node){ .mapping = *mapping,
				       .generation = space->generation + 1,
				       .priority = (uint32_t)hash_bytes(seed, sizeof(seed)),
				       .refs = 1 };
	object_ref(mapping->object);
	space->new_bytes += sizeof(*node);
	return node;
}

/* Unshares the nodes that a split at `runtime_addr` would change. */
static int own_path(struct address_space *space, uint64_t runtime_addr)
{
	for (struct address_node **link = &space->root; *link;) {
		struct address_node *node = *link;

		if (node->refs > 1) {
			struct address_node *shared = node;

			node = node_new(space, &shared->mapping);
			if (!node)
				return -ENOMEM;
			node->priority = shared->priority;
			node->below = node_ref(shared->below);
			node->above = node_ref(shared->above);
			node_unref(shared);
			*link = node;
		}
		node->generation = space->generation + 1;
		link = node->mapping.start < runtime_addr ? &node->above : &node->below;
	}
	return 0;
}

/* Splits a tree into the nodes that start below `runtime_addr`, and the rest. */
static void split(struct address_node *node, uint64_t runtime_addr, struct address_node **low,
		  struct address_node **high)
{
	while (node) {
		if (node->mapping.start < runtime_addr) {
			*low = node;
			low = &node->above;
			node = node->above;
		} else {
			*high = node;
			high = &node->below;
			node = node->below;
		}
	}
	*low = *high = NULL;
}

/* All of `low` lies below all of `high`. It changes only the edges that a split has left. */
static struct address_node *join(struct address_node *low, struct address_node *high)
{
	struct address_node *root, **link = &root;

	while (low && high) {
		if (low->priority > high->priority) {
			*link = low;
			link = &low->above;
			low = low->above;
		} else {
			*link = high;
			link = &high->below;
			high = high->below;
		}
	}
	*link = low ?: high;
	return root;
}

static struct mapping *last_below(struct address_node *node, uint64_t runtime_addr)
{
	struct mapping *found = NULL;

	while (node) {
		if (node->mapping.start < runtime_addr)
			found = &node->mapping;
		node = node->mapping.start < runtime_addr ? node->above : node->below;
	}
	return found;
}

/* A node for what an old mapping has above `end`, or NULL if none reaches that far. */
static int new_remainder(struct address_space *space, uint64_t end, struct address_node **remainder)
{
	const struct mapping *old = last_below(space->root, end);

	*remainder = NULL;
	if (!old || old->end <= end)
		return 0;
	*remainder = node_new(space, &(struct mapping){ end, old->end, mapping_file_off(old, end),
							old->since_ns, old->object, old->backing });
	return *remainder ? 0 : -ENOMEM;
}

int address_space_map(struct address_space *space, const struct mapping *mapping)
{
	struct address_node *node, *remainder, *low, *covered, *high;
	struct mapping *before;

	if (mapping->start >= mapping->end)
		return 0;
	node = node_new(space, mapping);
	if (!node || own_path(space, node->mapping.start) || own_path(space, node->mapping.end) ||
	    new_remainder(space, node->mapping.end, &remainder)) {
		node_unref(node);
		return -ENOMEM;
	}
	mapping = &node->mapping;
	split(space->root, mapping->start, &low, &high);
	split(high, mapping->end, &covered, &high);
	before = last_below(low, mapping->start);
	if (before)
		before->end = MIN(before->end, mapping->start);
	space->root = join(low, join(node, join(remainder, high)));
	space->count += (remainder ? 2 : 1) - count_nodes(covered);
	space->generation++;
	node_unref(covered);
	return 0;
}

struct address_space address_space_copy(const struct address_space *space)
{
	return (struct address_space){ .root = node_ref(space->root),
				       .count = space->count,
				       .generation = space->generation };
}

void address_space_clear(struct address_space *space)
{
	node_unref(space->root);
	*space = (struct address_space){ .generation = space->generation + 1 };
}

const struct mapping *address_space_previous(const struct address_space *space,
					     uint64_t runtime_addr)
{
	return last_below(space->root, runtime_addr);
}

const struct mapping *address_space_next(const struct address_space *space, uint64_t runtime_addr,
					 uint64_t since)
{
	const struct address_node *node = space->root;
	const struct mapping *found = NULL;

	while (node && node->generation > since) {
		if (node->mapping.end > runtime_addr)
			found = &node->mapping;
		node = node->mapping.end > runtime_addr ? node->below : node->above;
	}
	return found;
}

const struct mapping *address_space_find(const struct address_space *space, uint64_t runtime_addr)
{
	const struct address_node *node = space->root;

	while (node && (runtime_addr < node->mapping.start || runtime_addr >= node->mapping.end))
		node = runtime_addr < node->mapping.start ? node->below : node->above;
	return node ? &node->mapping : NULL;
}

const struct mapping *address_space_find_covering(const struct address_space *space,
						  const struct mapping *mapping)
{
	const struct mapping *old = address_space_find(space, mapping->start);

	if (!old || old->end < mapping->end || old->object != mapping->object)
		return NULL;
	if (old->object && mapping_file_off(old, mapping->start) != mapping->file_off)
		return NULL;
	return old;
}
