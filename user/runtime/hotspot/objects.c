#include "runtime/hotspot/objects.h"

#include "base/text/text.h"

#define FIELD_TABLE_BYTES_MAX 4096 /* the classes that are asked about have a few dozen fields */

/* Before Java 21, a field is six 16-bit numbers, and its offset has a tag of two bits. */
#define OLD_FIELD_NUMBERS 6
#define OLD_FIELD_TAG_BITS 2

/* From then on, each of these flags adds a number to its entry. */
#define FIELD_HAS_EXTRA_NUMBER 0x15
#define FIELD_IS_INJECTED 0x2

static const struct hotspot_field word_field = { 0, 8 }, int_field = { 0, 4 };

uint64_t java_heap_known_class(struct vm_structs *structs, const char *name)
{
	char names[256];

	snprintf(names, sizeof(names),
		 "vmClasses::_klasses[static_cast<int>(vmClassID::%s_klass_knum)] "
		 "SystemDictionary::_well_known_klasses[SystemDictionary::%s_klass_knum]",
		 name, name);
	return vm_structs_value(structs, names);
}

void java_heap_describe(struct java_heap *heap, struct vm_structs *structs, uint32_t release)
{
	enum {
		NARROW_REFERENCES,
		NARROW_CLASSES,
		COMPACT_HEADERS,
		ZGC,
		ZGC_GENERATIONS,
		COUNT
	};
	static const char *const names[COUNT] = { "UseCompressedOops", "UseCompressedClassPointers",
						  "UseCompactObjectHeaders", "UseZGC",
						  "ZGenerational" };
	bool is_on[COUNT];

	vm_structs_read_flags(structs, names, COUNT, is_on);
	*heap = (struct java_heap){
		.release = release,
		.has_narrow_references = is_on[NARROW_REFERENCES],
		.has_colored_references = is_on[ZGC] && (is_on[ZGC_GENERATIONS] || release >= 24),
		.narrow_base_addr = vm_structs_value(
			structs, "CompressedOops::_base CompressedOops::_narrow_oop._base "
				 "Universe::_narrow_oop._base"),
		.narrow_shift_addr = vm_structs_value(
			structs, "CompressedOops::_shift CompressedOops::_narrow_oop._shift "
				 "Universe::_narrow_oop._shift"),
		.header_bytes = is_on[COMPACT_HEADERS]	? 8
				: is_on[NARROW_CLASSES] ? 12
							: 16,
		.field_table = vm_structs_field(
			structs, "InstanceKlass::_fieldinfo_stream InstanceKlass::_fields",
			UINT16_MAX),
		.constants = vm_structs_field(structs, "InstanceKlass::_constants", UINT16_MAX),
		.string_class_addr = java_heap_known_class(structs, "String"),
	};
}

struct java_field {
	uint32_t name_index, offset; /* the index is 0 for a field that the JVM has added */
};

static struct java_field next_field(uint32_t release, struct cursor *table)
{
	uint32_t numbers[OLD_FIELD_NUMBERS];

	if (release < 21) {
		for (size_t i = 0; i < OLD_FIELD_NUMBERS; i++)
			numbers[i] = cursor_u16(table);
		return (struct java_field){ numbers[1],
					    (numbers[5] << 16 | numbers[4]) >> OLD_FIELD_TAG_BITS };
	}
	/* The name, the signature, the offset, the access flags and the JVM's own flags. */
	for (size_t i = 0; i < 5; i++)
		numbers[i] = jvm_read_number(release, table);
	for (int i = __builtin_popcount(numbers[4] & FIELD_HAS_EXTRA_NUMBER); i; i--)
		jvm_read_number(release, table);
	return (struct java_field){ numbers[4] & FIELD_IS_INJECTED ? 0 : numbers[0], numbers[2] };
}

uint32_t java_heap_find_field(const struct java_heap *heap, const struct jvm *jvm,
			      const struct process *process, uint64_t class_variable,
			      const char *name)
{
	const uint64_t class = vm_read_field(process, class_variable, word_field);
	const uint64_t array = vm_read_field(process, class, heap->field_table);
	const uint64_t pool =
		vm_read_field(process, class, heap->constants) + jvm->walker.layout.pool_bytes;
	const size_t size = vm_read_field(process, array, int_field) * (heap->release < 21 ? 2 : 1);
	unsigned char bytes[FIELD_TABLE_BYTES_MAX];
	struct cursor table = cursor_over(bytes, size);
	struct buf found auto_buf = { 0 };

	if (size > sizeof(bytes) ||
	    process_read_memory(process, array + int_field.bytes, bytes, size))
		return 0;
	/* Two counts come first. */
	for (int i = 0; i < 2 && heap->release >= 21; i++)
		jvm_read_number(heap->release, &table);
	while (cursor_left(&table)) {
		const struct java_field field = next_field(heap->release, &table);
		const uint64_t symbol =
			vm_read_field(process, pool + 8ULL * field.name_index, word_field);

		buf_truncate(&found, 0);
		if (!table.failed && jvm_read_symbol(jvm, process, symbol, &found) &&
		    !strcmp(found.data, name))
			return field.offset;
	}
	return 0;
}

/* Generational ZGC keeps 16 bits of colour below an address. On x86-64 the two overlap. */
static uint64_t remove_color(uint64_t reference)
{
#ifdef ARCH_X86_64
	const unsigned int remapped = reference >> 12 & 0xf;

	return remapped ? reference >> (13 + __builtin_ctz(remapped)) : 0;
#else
	return reference >> 16;
#endif
}

uint64_t java_heap_follow(const struct java_heap *heap, const struct process *process,
			  uint64_t slot, bool is_in_heap)
{
	const bool is_narrow = is_in_heap && heap->has_narrow_references;
	const uint64_t reference = vm_read_field(process, slot, is_narrow ? int_field : word_field);

	if (!is_narrow || !reference)
		return heap->has_colored_references ? remove_color(reference) : reference;
	return vm_read_field(process, heap->narrow_base_addr, word_field) +
	       (reference << vm_read_field(process, heap->narrow_shift_addr, int_field) % 64);
}

static void add_characters(struct buf *text, struct cursor characters, size_t character_bytes)
{
	while (cursor_left(&characters) >= character_bytes) {
		uint32_t code = (uint32_t)cursor_uint(&characters, character_bytes);
		char encoded[4];

		if (code >> 10 == 0xd800 >> 10)
			code = 0x10000 + ((code & 0x3ff) << 10 | (cursor_u16(&characters) & 0x3ff));
		buf_add(text, encoded, utf8_encode(encoded, code));
	}
}

bool java_heap_read_string(struct java_heap *heap, const struct jvm *jvm,
			   const struct process *process, uint64_t object, size_t characters_max,
			   struct buf *text)
{
	/* Java 8 has an array of char. Later it is one of bytes, in Latin-1 or UTF-16. */
	const bool has_coder = heap->release > 8;
	const uint64_t after_length = heap->header_bytes + int_field.bytes;
	const uint64_t elements = heap->release >= 23 ? after_length : ALIGN_UP(after_length, 8);
	auto_free char *bytes = malloc(2 * characters_max);
	size_t character_bytes = 2, size;
	uint64_t array;

	if (!heap->value_offset) {
		heap->value_offset =
			java_heap_find_field(heap, jvm, process, heap->string_class_addr, "value");
		heap->coder_offset =
			java_heap_find_field(heap, jvm, process, heap->string_class_addr, "coder");
	}
	if (!bytes || !heap->value_offset || (has_coder && !heap->coder_offset))
		return false;
	array = java_heap_follow(heap, process, object + heap->value_offset, true);
	if (has_coder &&
	    !vm_read_field(process, object + heap->coder_offset, (struct hotspot_field){ 0, 1 }))
		character_bytes = 1;
	size = vm_read_field(process, array + heap->header_bytes, int_field) * (has_coder ? 1 : 2);
	size = MIN(size, characters_max * character_bytes);
	if (!size || process_read_memory(process, array + elements, bytes, size))
		return false;
	add_characters(text, cursor_over(bytes, size), character_bytes);
	return !buf_status(text);
}
