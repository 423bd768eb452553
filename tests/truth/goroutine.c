#include "truth/goroutine.h"

#include <dwarf.h>
#include <unistd.h>

static bool find_child(Dwarf_Die *parent, int tag, const char *name, Dwarf_Die *child)
{
	for (int is_past = dwarf_child(parent, child); !is_past;
	     is_past = dwarf_siblingof(child, child)) {
		if (dwarf_tag(child) == tag && !strcmp(dwarf_diename(child) ?: "", name))
			return true;
	}
	return false;
}

static uint64_t offset_of(Dwfl_Module *module, const char *type_name, const char *member_name)
{
	Dwarf_Die *unit = NULL, type, member;
	Dwarf_Attribute location;
	Dwarf_Word offset;
	Dwarf_Addr bias;

	do {
		unit = dwfl_module_nextcu(module, unit, &bias);
		MUST(unit && "the program has its DWARF");
	} while (!find_child(unit, DW_TAG_structure_type, type_name, &type));
	MUST(find_child(&type, DW_TAG_member, member_name, &member) &&
	     !dwarf_formudata(dwarf_attr(&member, DW_AT_data_member_location, &location), &offset));
	return offset;
}

static uint64_t word_at(const struct tracee *tracee, uint64_t addr)
{
	uint64_t word;

	return pread(tracee->memory_fd, &word, 8, (off_t)addr) == 8 ? word : 0;
}

bool goroutine_saved_regs(struct go_offsets *offsets, Dwfl_Module *module,
			  const struct tracee *tracee, struct user_regs_struct *saved)
{
	/* The running g is the last word of thread-local storage. */
	uint64_t g = word_at(tracee, tracee->regs.fs_base - 8);

	if (!offsets->m) {
		const uint64_t saved_at = offset_of(module, "runtime.g", "sched");

		*offsets = (struct go_offsets){
			.m = offset_of(module, "runtime.g", "m"),
			.current_g = offset_of(module, "runtime.m", "curg"),
			.saved_sp = saved_at + offset_of(module, "runtime.gobuf", "sp"),
			.saved_ip = saved_at + offset_of(module, "runtime.gobuf", "pc"),
		};
	}
	g = word_at(tracee, word_at(tracee, g + offsets->m) + offsets->current_g);
	saved->rsp = word_at(tracee, g + offsets->saved_sp);
	saved->rip = word_at(tracee, g + offsets->saved_ip);
	return g;
}
