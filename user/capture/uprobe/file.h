/*
 * A program or library of the target, as it is offered to the sources (capture/source/source.h).
 *
 * A source looks through the file's functions and adds a site for each probe that it wants there.
 * A file is offered once, whichever processes map it and whenever they do. Its sites are attached
 * in the order that they were added, and to each process either all or none of them.
 *
 * There are two ways to see a function return. A trampoline replaces the return address on the
 * stack. It sees every return and is cheap, but it ends the target if an exception or a panic
 * unwinds through the call, or if the stack is moved or switched meanwhile. Probes on the
 * function's own return instructions, its exits, are always safe, but can miss a return.
 */
#pragma once

#include "capture/probing.h"
#include "object/object.h"
#include "symbols/elf/find/finder.h"
#include "wire/uprobes.h"

struct uprobe_function {
	const char *name; /* the linker's; it may end in "@VERSION" */
	uint64_t elf_vaddr, size;
	bool is_local;
	bool is_link_optimised; /* known only of some local functions */
	bool is_ifunc;		/* the address is that of a resolver, which runs once */
};

struct uprobe_site {
	uint64_t file_off;
	const char *program; /* one of the source's `uprobe_programs` */
	uint32_t value;	     /* which the program finds in its cookie */
	enum uprobe_trap trap;
};

typedef VEC(struct uprobe_site) uprobe_site_vec;

struct uprobe_file {
	struct object *object; /* a reference; `object->path` names it */
	const struct elf_file *elf;
	uprobe_site_vec sites;
	/* A source may set this. It is counted for each process that maps the file. */
	struct probing_note note;
	/* And these. A process that has a file of each kind is not probed. */
	bool throws, forbids_exceptions;

	/* Private. */
	struct finder *finder;
	struct elf_parts parts;
	bool has_sought_debug;
};

/* -ENOEXEC if it is gone or is no ELF file, or -ENOMEM. `finder` is borrowed. */
int uprobe_file_open(struct object *object, struct finder *finder, struct uprobe_file **file);
void uprobe_file_close(struct uprobe_file *file);
DEFINE_CLEANUP(struct uprobe_file *, uprobe_file_close);

typedef int uprobe_function_fn(void *ctx, const struct uprobe_function *function);

/*
 * Visits each function that the file defines, until `visit` returns other than 0, and returns that.
 * A function comes once for each of its names and symbol tables. `with_debug` adds the table of a
 * stripped file's debug file, if that is on this machine. Names hold while the file is open.
 */
int uprobe_file_visit(struct uprobe_file *file, bool with_debug, uprobe_function_fn *visit,
		      void *ctx);

/* Whether the function's name is `name`, with or without a version. */
bool uprobe_function_is(const struct uprobe_function *function, const char *name);

/*
 * An address that serves as the function's entry, and may cost a tenth as much to probe: that of an
 * early instruction that the kernel emulates. Each call passes it once, with the stack pointer and
 * the first `arguments`, at most four, as they were. It may lie in an inlined call.
 */
uint64_t uprobe_file_cheap_entry(const struct uprobe_file *file, uint64_t elf_vaddr,
				 unsigned int arguments);

/*
 * These add sites for the function at `elf_vaddr`; a site that is there already is not added again.
 * 0, -ENOMEM, or -EFAULT if the file has no code there.
 */
int uprobe_file_add_entry(struct uprobe_file *file, uint64_t elf_vaddr, const char *program,
			  uint32_t value);

/* The caller answers for its safety. */
int uprobe_file_add_trampoline(struct uprobe_file *file, uint64_t elf_vaddr, const char *program,
			       uint32_t value);

/*
 * Also in the functions of this file that it ends by jumping to. Other functions may share those,
 * so the program must match a hit with an entry by uprobe_entry_sp(). `is_whole` becomes false if a
 * jump leads out of the file, or through a pointer. -ENOENT if no exit is found.
 */
int uprobe_file_add_exits(struct uprobe_file *file, uint64_t elf_vaddr, const char *program,
			  uint32_t value, bool *is_whole);

bool uprobe_file_is_go(const struct uprobe_file *file);

/* Whether its own code throws, catches or cleans up after exceptions or panics. */
bool uprobe_file_has_exceptions(const struct uprobe_file *file);

/* Sets the note, with the file's name for its subject if `subject` is NULL. */
void uprobe_file_note(struct uprobe_file *file, enum cause cause, const char *subject);
