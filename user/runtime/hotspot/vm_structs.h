/*
 * HotSpot's description of itself, which it exports for debuggers: tables of its structs' members
 * and sizes, and of its variables and flags. Even a stripped libjvm.so has them. They are filled in
 * when the library is loaded, so they are read from the process.
 */
#pragma once

#include "base/container/buf.h"
#include "base/container/vec.h"
#include "proc/process.h"
#include "runtime/landmarks.h"
#include "walk/hotspot/layout.h"

/* The variables that tell where the tables are, and how their rows are laid out. */
enum vm_export {
	VM_MEMBERS,
	VM_MEMBER_STRIDE,
	VM_MEMBER_TYPE_NAME,
	VM_MEMBER_NAME,
	VM_MEMBER_TYPE,
	VM_MEMBER_IS_STATIC,
	VM_MEMBER_OFFSET,
	VM_MEMBER_ADDRESS,
	VM_TYPES,
	VM_TYPE_STRIDE,
	VM_TYPE_NAME,
	VM_TYPE_SIZE,
	VM_EXPORT_COUNT,
};

/* Gives their ELF addresses, and one of code. False if the file is no HotSpot. */
bool vm_structs_recognise(const struct elf_file *file, uint64_t exports[VM_EXPORT_COUNT],
			  uint64_t *code_vaddr);

struct vm_entry {
	uint32_t name;	/* in the text: "Type::member", or "Type" for a size */
	uint32_t bytes; /* of a member that is a number or a pointer */
	uint64_t value; /* an offset, a static member's address, or a size */
};

struct vm_structs {
	const struct process *process;
	VEC(struct vm_entry) entries;
	struct buf text;
	struct vm_page *pages; /* of the process's memory; the names are many and short */
	bool lacks_entry;      /* one that was required; it latches */
};

/* 0, -EFAULT or -ENOMEM. Free the result either way. */
int vm_structs_read(struct vm_structs *structs, const struct process *process,
		    const uint64_t exports[VM_EXPORT_COUNT], uint64_t bias);
void vm_structs_free(struct vm_structs *structs);

/* `names` holds what an entry has been called in several releases, separated by spaces. */
const struct vm_entry *vm_structs_find(const struct vm_structs *structs, const char *names);

/* These require the entry, and give zeros without it. A field must start below `offset_limit`. */
uint64_t vm_structs_value(struct vm_structs *structs, const char *names);
struct hotspot_field vm_structs_field(struct vm_structs *structs, const char *names,
				      uint64_t offset_limit);
/* The present value of a static member. */
uint64_t vm_structs_load(struct vm_structs *structs, const char *names);

/* Sets each of `values` to whether the -XX flag of that name exists and is on. */
void vm_structs_read_flags(struct vm_structs *structs, const char *const *names, size_t count,
			   bool *values);

/* An unsigned member of the struct at `addr`; 0 if it cannot be read. */
uint64_t vm_read_field(const struct process *process, uint64_t addr, struct hotspot_field field);
