#include "unwind/rules/go_rules.h"

#include "unwind/machine.h"

/* Within this many bytes of a frame's start and end, the frame pointer is still the caller's. */
#define PROLOGUE_BYTES 12
#define EPILOGUE_BYTES 4

/* Functions are known by name: the table's flags exist only since Go 1.17, and tell too little. */
static const struct special_function {
	const char *name;
	enum unwind_rule_kind kind;
	uint8_t flags;
} special_functions[] = {
	{ "runtime.goexit", RULE_TOP, 0 },
	{ "runtime.mstart", RULE_TOP, 0 },
	{ "runtime.rt0_go", RULE_TOP, 0 },
	{ "_rt0_amd64_linux", RULE_TOP, 0 },
	{ "_rt0_amd64", RULE_TOP, 0 },
	{ "_rt0_arm64_linux", RULE_TOP, 0 },
	{ "_rt0_arm64", RULE_TOP, 0 },
	{ "_rt0_386_linux", RULE_TOP, 0 },
	{ "_rt0_386", RULE_TOP, 0 },
	/* These leave their caller for good: it may be running on another thread by now. */
	{ "runtime.mcall", RULE_TOP, 0 },
	{ "runtime.gogo", RULE_TOP, 0 },
	{ "gogo", RULE_TOP, 0 },
	{ "runtime.systemstack", RULE_GO_SYSTEM_STACK, RULE_SWITCHES_STACK },
	{ "runtime.morestack", RULE_GO_GROWS_STACK, RULE_SWITCHES_STACK },
	{ "runtime.asmcgocall", RULE_GO_CALLS_C, RULE_SWITCHES_STACK },
	{ "runtime.cgocallback", RULE_GO_CALLED_BY_C, RULE_SWITCHES_STACK },
	{ "runtime.asyncPreempt", RULE_FRAME, RULE_INJECTED },
	{ "runtime.sigpanic", RULE_FRAME, RULE_INJECTED },
	/* Whatever their flags say, these have callers, and their frames are as the table says. */
	{ "runtime.sigtramp", RULE_FRAME, 0 },
	{ "runtime.clone", RULE_FRAME, 0 },
	/* Signal trampolines, which are known by their bytes. */
	{ "runtime.sigreturn", RULE_UNKNOWN, 0 },
	{ "runtime.sigreturn__sigaction", RULE_UNKNOWN, 0 },
};

/* In these the thread lets go of its goroutine, and may take up another. */
static const char *const scheduler_functions[] = { "runtime.goschedImpl", "runtime.preemptPark" };

static bool is_scheduler(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(scheduler_functions); i++)
		if (!strcmp(name, scheduler_functions[i]))
			return true;
	return false;
}

/* Go's functions preserve only the frame pointer and the goroutine. */
static void lose_unsaved(const char *name, struct unwind_rule *rule)
{
	for (uint32_t i = 0; i < ARCH_SAVED_COUNT; i++)
		if (rule->saved[i] == RULE_SAVED_SAME && i != ARCH_SAVED_FP &&
		    (arch_saved_reg(i) != ARCH_GO_G_REG || is_scheduler(name)))
			rule->saved[i] = RULE_SAVED_LOST;
}

static const struct special_function *find_special(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(special_functions); i++)
		if (!strcmp(name, special_functions[i].name))
			return &special_functions[i];
	return NULL;
}

static void apply_special(const struct go_table *table, const struct go_function *function,
			  const struct special_function *special, struct unwind_rule *rule)
{
	struct cursor code = elf_file_at_vaddr(table->file, function->start);

	rule->kind = special->kind;
	rule->flags = special->flags;
	if (special->kind == RULE_GO_CALLS_C)
		rule->addend = machine_go_goroutine_offset(
			cursor_take(&code, function->end - function->start));
	if (special->kind == RULE_GO_GROWS_STACK && table->word_bytes != 8)
		*rule = rule_of_kind(RULE_TOP, 0);
	else if (rule->addend < 0 ||
		 (special->flags & RULE_SWITCHES_STACK && table->word_bytes != 8))
		*rule = rule_of_kind(RULE_DAMAGED, 0);
}

/*
 * After its system call, runtime.clone runs in two threads, which only their registers tell apart:
 * the table has no rule there. What follows its first return is the new thread's first frame.
 */
static bool split_clone(const struct go_table *table, const struct go_function *function,
			uint64_t elf_vaddr, struct rule_span *span)
{
	static const struct {
		const char *call, *ret;
		size_t call_bytes, ret_bytes;
	} codes[] = { { "\x0f\x05", "\xc3", 2, 1 }, { "\1\0\0\xd4", "\xc0\3\x5f\xd6", 4, 4 } },
	  *own = &codes[ARCH_LINK_REG != RULE_NO_REG];
	struct cursor code = elf_file_at_vaddr(table->file, function->start);
	uint64_t shared_start;

	code = cursor_take(&code, function->end - function->start);
	if (table->word_bytes != 8 || !cursor_find(&code, own->call, own->call_bytes))
		return true;
	shared_start = function->start + code.pos + own->call_bytes;
	if (elf_vaddr < shared_start) {
		span->end = MIN(span->end, shared_start);
		return true;
	}
	span->rule = rule_of_kind(RULE_TOP, 0);
	return cursor_find(&code, own->ret, own->ret_bytes) &&
	       elf_vaddr >= function->start + code.pos + own->ret_bytes;
}

/* Such a function calls the vdso or C on the system stack, or aligns its own. */
static void use_frame_pointer(const struct go_frame *frame, uint64_t elf_vaddr,
			      struct rule_span *span)
{
	uint64_t start = frame->start + PROLOGUE_BYTES, end = frame->end - EPILOGUE_BYTES;

	if (start >= end || elf_vaddr >= end)
		return;
	span->end = elf_vaddr < start ? start : end;
	if (elf_vaddr < start)
		return;
	span->rule.cfa_reg = ARCH_REG_FP;
	span->rule.cfa_offset = machine_go_fp_offset(frame);
	span->rule.flags |= RULE_SWITCHES_STACK;
}

static bool find_frame(const struct go_table *table, const struct go_function *function,
		       uint64_t elf_vaddr, struct go_frame *frame)
{
	struct go_run run = go_run_before(table, function, function->sp_values);
	int32_t prologue_bytes = 0;

	while (run.end <= elf_vaddr) {
		if (!go_run_next(table, &run))
			return false;
		prologue_bytes = prologue_bytes > 0 ? prologue_bytes : run.value;
	}
	*frame = (struct go_frame){ .file = table->file,
				    .name = function->name,
				    .start = run.start,
				    .end = MIN(run.end, function->end),
				    .bytes = run.value,
				    .prologue_bytes = MIN(prologue_bytes, run.value) };
	return run.value >= 0 && run.value <= INT32_MAX / 2;
}

bool go_rule_at(const struct go_table *table, uint64_t elf_vaddr, struct rule_span *span)
{
	const struct special_function *special;
	struct go_function function;
	struct go_frame frame;

	if (!go_table_find(table, elf_vaddr, &function) ||
	    !find_frame(table, &function, elf_vaddr, &frame))
		return false;
	special = find_special(function.name);
	if (special && special->kind == RULE_UNKNOWN)
		return false;
	if (table->word_bytes == 8)
		*span = machine_go_rule(&frame, elf_vaddr);
	else
		*span = (struct rule_span){ rule_of_narrow_frame(frame.bytes + 4, 0), frame.end };
	lose_unsaved(function.name, &span->rule);
	if (special)
		apply_special(table, &function, special, &span->rule);
	else if (function.flags & GO_FUNCTION_TOP_FRAME)
		span->rule = rule_of_kind(RULE_TOP, 0);
	else if (function.flags & GO_FUNCTION_WRITES_SP && frame.bytes && table->word_bytes == 8)
		use_frame_pointer(&frame, elf_vaddr, span);
	return strcmp(function.name, "runtime.clone") != 0 ||
	       split_clone(table, &function, elf_vaddr, span);
}
