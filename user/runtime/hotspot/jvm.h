/*
 * One running JVM: where its structures are, and how they are laid out.
 *
 * jvm_attach() learns that from the JVM's own tables (vm_structs.h). This header also gives the
 * step of walk/hotspot its memory in userspace, so names are read by the code that BPF runs too.
 */
#pragma once

#include "runtime/hotspot/vm_structs.h"
#include "runtime/runtime.h"

#define HOTSPOT_FUNCTION static inline

struct hotspot_memory {
	const struct process *process;
};

#include "walk/hotspot/step.h"

UNWIND_INLINE bool hotspot_read(struct hotspot_walker *walker, void *data, __u64 size, __u64 addr)
{
	return !process_read_memory(walker->memory.process, addr, data, size);
}

UNWIND_INLINE bool hotspot_read_checked(struct hotspot_walker *walker, void *data, __u64 size,
					__u64 addr)
{
	return hotspot_read(walker, data, size, addr);
}

#define JVM_RELEASE_MIN 8
#define JVM_RELEASE_MAX 25

/* What names need, beyond the step's layout. A field of no bytes is one that this release lacks. */
struct jvm_name_layout {
	struct hotspot_field symbol_length, symbol_body;
	struct hotspot_field const_method_words, const_method_flags;
	struct hotspot_field source_file; /* of a ConstantPool, or before Java 15 of a Klass */
	bool is_source_file_in_pool;

	struct hotspot_field block_is_used;
	/* Of an nmethod. Its tables have been moved out of it, from Java 23 on. */
	struct hotspot_field method, pcs, pcs_end, scopes, metadata;
	struct hotspot_field immutable_data, immutable_bytes, mutable_data, data_offset;
	struct hotspot_field pc_offset, pc_scope; /* of a PcDesc */
	uint16_t pc_bytes;
};

/* A named part of a blob of stubs. */
struct jvm_routine {
	uint64_t start, end, name;
};

struct jvm {
	uint64_t exports[VM_EXPORT_COUNT]; /* ELF addresses */
	uint32_t failed_attempts;
	uint64_t thread_count_addr; /* once the tables have been read */

	uint32_t release; /* 8, 11, 17 and so on */
	struct jvm_name_layout names;
	struct hotspot_walker walker;
	struct jvm_threads *threads; /* NULL if their names cannot be read */

	uint64_t monitor_wait_vaddr,
		monitor_wait_bytes; /* ObjectMonitor::EnterI, if it has a symbol */

	/* For nmethods.h: how much it may still copy. */
	uint64_t table_bytes_left, table_bytes_until_ns;

	/* For stubs.h. */
	uint64_t routine_list_vaddr, newest_routine;
	VEC(struct jvm_routine) routines;
};

/* As the attach() of runtime.h, for an instance whose data is a struct jvm. */
enum cause jvm_attach(struct runtime_instance *instance, const struct process *process);

/* A number in the JVM's UNSIGNED5 code. */
uint32_t jvm_read_number(uint32_t release, struct cursor *bytes);

/* Appends a Symbol as UTF-8. False if it cannot be read. */
bool jvm_read_symbol(const struct jvm *jvm, const struct process *process, uint64_t addr,
		     struct buf *text);
