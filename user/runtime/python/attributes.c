#include "runtime/python/attributes.h"

#include "runtime/python/versions.h"

#define TYPE_HAS_INLINE_VALUES (1 << 2) /* from 3.13 on */
#define TYPE_HAS_MANAGED_DICT (1 << 4)	/* from 3.11 on */
#define PLAIN_OBJECT_BYTES 16		/* the header, unless the build is free-threaded */
#define VALUES_HEAD_BYTES 8		/* from 3.13 on; its first byte is their capacity */
#define KEYS_GENERAL 0			/* their entries have a hash too */
#define NAME_BYTES_MAX 16

struct keys_before_3_11 {
	uint64_t references, slots, lookup, usable, count;
};

struct keys_from_3_11 {
	uint64_t references;
	uint8_t log2_slots, log2_index_bytes, kind;
	uint64_t usable, count;
};

/* Where attributes lie. Without `values`, each follows its key. */
struct storage {
	uint64_t keys, values;
};

static const struct python_layout *layout_of(const struct runtime_sample *sample)
{
	return &python_image_of(sample)->process.layout;
}

/* 0 if it cannot be read. */
static uint64_t word_at(const struct runtime_sample *sample, uint64_t addr)
{
	uint64_t word;

	return process_read_memory(sample->process, addr, &word, sizeof(word)) ? 0 : word;
}

/* `offset` counts from the end of the object's header. */
static uint64_t field_of(const struct runtime_sample *sample, uint64_t object, int offset)
{
	return word_at(sample, object + (uint64_t)(layout_of(sample)->object_bytes + offset));
}

static struct storage dict_storage(const struct runtime_sample *sample, uint64_t dict)
{
	return (struct storage){ field_of(sample, dict, PYTHON_DICT_KEYS),
				 field_of(sample, dict, PYTHON_DICT_VALUES) };
}

static struct storage find_storage(const struct runtime_sample *sample, uint64_t object)
{
	const struct python_layout *layout = layout_of(sample);
	const uint64_t type = field_of(sample, object, PYTHON_OBJECT_TYPE);
	const uint64_t flags = field_of(sample, type, PYTHON_TYPE_FLAGS);
	uint64_t dict, values = 0;

	if (layout->minor < 11 || !(flags & TYPE_HAS_MANAGED_DICT))
		return dict_storage(
			sample,
			word_at(sample, object + field_of(sample, type, PYTHON_TYPE_DICT_OFFSET)));
	/* It lies before the collector's two words, which a free-threaded build does not have. */
	dict = word_at(sample, object - (layout->object_bytes == PLAIN_OBJECT_BYTES ? 24 : 8));
	if (layout->minor == 11 && !dict)
		values = word_at(sample, object - 32);
	else if (layout->minor == 12 && dict & 1)
		values = dict + 1;
	else if (layout->minor > 12 && !dict && flags & TYPE_HAS_INLINE_VALUES)
		values = object + field_of(sample, type, PYTHON_TYPE_BASIC_SIZE);
	if (!values)
		return dict_storage(sample, dict);
	return (struct storage){ field_of(sample, type, python_image_of(sample)->type_shared_keys),
				 values };
}

/* A dictionary's entries follow its hash table. Each ends with a key and a value. */
struct entries {
	uint64_t addr, count, words;
};

static struct entries find_entries(const struct runtime_sample *sample, uint64_t keys)
{
	struct keys_before_3_11 old;
	struct keys_from_3_11 head;

	if (layout_of(sample)->minor < 11) {
		if (process_read_memory(sample->process, keys, &old, sizeof(old)) ||
		    old.slots > UINT16_MAX)
			return (struct entries){ 0 };
		return (struct entries){ keys + sizeof(old) +
						 old.slots * (old.slots > UINT8_MAX ? 2 : 1),
					 old.count, 3 };
	}
	if (process_read_memory(sample->process, keys, &head, sizeof(head)) ||
	    head.log2_index_bytes > 32)
		return (struct entries){ 0 };
	return (struct entries){ keys + sizeof(head) + (UINT64_C(1) << head.log2_index_bytes),
				 head.count, head.kind == KEYS_GENERAL ? 3 : 2 };
}

bool python_attributes_read(const struct runtime_sample *sample, uint64_t object,
			    struct python_attributes *attributes)
{
	struct storage storage = find_storage(sample, object);
	const struct entries entries = find_entries(sample, storage.keys);
	uint64_t words[3 * PYTHON_ATTRIBUTES_MAX], values[PYTHON_ATTRIBUTES_MAX];
	size_t count = MIN(entries.count, PYTHON_ATTRIBUTES_MAX);

	if (storage.values && layout_of(sample)->minor >= 13) {
		const uint8_t capacity = (uint8_t)word_at(sample, storage.values);

		count = MIN(count, capacity);
		storage.values += VALUES_HEAD_BYTES;
	}
	if (!count ||
	    process_read_memory(sample->process, entries.addr, words, 8 * entries.words * count) ||
	    (storage.values &&
	     process_read_memory(sample->process, storage.values, values, 8 * count)))
		return false;
	for (size_t i = 0; i < count; i++) {
		const uint64_t *pair = words + entries.words * (i + 1) - 2;

		attributes->items[i] =
			(struct python_attribute){ pair[0], storage.values ? values[i] : pair[1] };
	}
	attributes->count = count;
	return true;
}

uint64_t python_attributes_find(const struct runtime_sample *sample,
				const struct python_attributes *attributes, const char *name)
{
	const size_t size = MIN(strlen(name) + 1, NAME_BYTES_MAX);
	char key[NAME_BYTES_MAX];

	for (size_t i = 0; i < attributes->count; i++) {
		const struct python_attribute *item = &attributes->items[i];

		if (item->value &&
		    !process_read_memory(sample->process,
					 item->key + layout_of(sample)->ascii_bytes, key, size) &&
		    !memcmp(key, name, size))
			return item->value;
	}
	return 0;
}
