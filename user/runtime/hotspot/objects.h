/*
 * Objects in the Java heap: where a class keeps a field, what a reference points to, and the text
 * of a string. The collector moves objects at any time, so a caller must check what it gets.
 */
#pragma once

#include "runtime/hotspot/jvm.h"

struct java_heap {
	uint32_t release;
	bool has_narrow_references, has_colored_references;
	uint64_t narrow_base_addr, narrow_shift_addr; /* of the JVM's variables */
	uint64_t header_bytes;			      /* of an object */

	/* Of an InstanceKlass. */
	struct hotspot_field field_table, constants;
	uint64_t string_class_addr;	     /* of the JVM's variable */
	uint32_t value_offset, coder_offset; /* of a String; 0 until they are known */
};

/* A lack of any entry shows in `structs`. */
void java_heap_describe(struct java_heap *heap, struct vm_structs *structs, uint32_t release);

/* The address of the JVM's variable that points to a class which it knows, such as "Thread". */
uint64_t java_heap_known_class(struct vm_structs *structs, const char *name);

/* The offset of a field in the objects of such a class; 0 if it has none. */
uint32_t java_heap_find_field(const struct java_heap *heap, const struct jvm *jvm,
			      const struct process *process, uint64_t class_variable,
			      const char *name);

/* What the reference at `slot` points to, or 0. One outside the heap is never narrow. */
uint64_t java_heap_follow(const struct java_heap *heap, const struct process *process,
			  uint64_t slot, bool is_in_heap);

/* Appends at most `characters_max` of a String, as UTF-8. False if it cannot be read. */
bool java_heap_read_string(struct java_heap *heap, const struct jvm *jvm,
			   const struct process *process, uint64_t object, size_t characters_max,
			   struct buf *text);
