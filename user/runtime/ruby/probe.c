#include "runtime/ruby/probe.h"

#include <stdio.h>

#include "base/text/text.h"
#include "runtime/code_parts.h"
#include "runtime/landmarks.h"
#include "runtime/thread_local.h"

#define CALLEES_MAX 64
#define LOOP_BYTES_MIN (10 * KIB) /* vm_exec() calls nothing else of that size */
#define SMALL_FUNCTION_BYTES_MAX KIB

/* The table of symbols starts with the last ID that is built in, and has its names third. */
#define BUILT_IN_IDS_MIN 0xa0
#define BUILT_IN_IDS_MAX 0x200
#define SYMBOLS_NAMES 16

/* clang-format off */
const struct ruby_layout ruby_layouts[] = {
	/*     frame  lines  parent  path  attached  singleton */
	{ 31,  64,    120,   0,      0,    0,        1 << 12 },
	{ 32,  64,    112,   0,      0,    0,        0       },
	{ 33,  56,    112,   0,      152,  128,      1 << 12 },
	{ 34,  56,    112,   160,    152,  128,      1 << 13 },
	{ 40,  56,    112,   168,    152,  136,      1 << 13 },
	{ 0 },
};
/* clang-format on */

enum landmark {
	CURRENT_THREAD,
	VERSION,
	PATCH_LEVEL,
	EXEC,
	RUN_MAIN,
	NAME_OF_ID,
	NAME_OF_CLASS,
	IS_COLLECTING,
	HAS_LOCK,
	LANDMARK_COUNT,
};

static const char *const landmark_names[LANDMARK_COUNT] = {
	[CURRENT_THREAD] = "rb_thread_current", [VERSION] = "ruby_version",
	[PATCH_LEVEL] = "ruby_patchlevel",	[EXEC] = "rb_vm_exec", /* exported up to 3.2 */
	[RUN_MAIN] = "rb_iseq_eval_main",	[NAME_OF_ID] = "rb_id2str",
	[NAME_OF_CLASS] = "rb_mod_name",	[IS_COLLECTING] = "rb_during_gc",
	[HAS_LOCK] = "ruby_thread_has_gvl_p",
};

static struct code_part part_of(const Elf64_Sym *symbol)
{
	return (struct code_part){ symbol->st_value, symbol->st_value + symbol->st_size };
}

/* Whether this is vm_exec(), which is known by the size of the loop that it calls. */
static bool try_interpreter(const struct elf_file *file, struct code_part exec,
			    struct ruby_process *ruby)
{
	struct code_part callees[CALLEES_MAX], loop = { 0 };
	const size_t count = code_parts_find_callees(file, exec, callees, CALLEES_MAX);
	struct code_parts functions[2];

	for (size_t i = 0; i < count; i++) {
		if (callees[i].end - callees[i].start > loop.end - loop.start)
			loop = callees[i];
	}
	if (loop.end - loop.start < LOOP_BYTES_MIN)
		return false;
	functions[0] = code_parts_find(file, exec.start);
	functions[1] = code_parts_find(file, loop.start);
	for (size_t i = 0; i < RUBY_INTERPRETER_PARTS; i++) {
		const struct code_part part = functions[i / 2].parts[i % 2];

		ruby->interpreter[i] = (struct ruby_range){ part.start, part.end };
	}
	return true;
}

static bool find_interpreter(const struct elf_file *file, const Elf64_Sym *marks,
			     struct ruby_process *ruby)
{
	struct code_part callees[CALLEES_MAX];
	size_t count, fitting = 0;

	if (marks[EXEC].st_value)
		return try_interpreter(file, part_of(&marks[EXEC]), ruby);
	count = code_parts_find_callees(file, part_of(&marks[RUN_MAIN]), callees, CALLEES_MAX);
	for (size_t i = 0; i < count; i++)
		fitting += try_interpreter(file, callees[i], ruby);
	return fitting == 1;
}

static bool find_code(const struct elf_file *file, struct ruby_process *ruby)
{
	vec_for_each(segment, &file->segments) {
		if (segment->p_type == PT_LOAD &&
		    ruby->interpreter[RUBY_EXEC].start - segment->p_vaddr < segment->p_filesz)
			ruby->code = (struct ruby_range){ segment->p_vaddr,
							  segment->p_vaddr + segment->p_filesz };
	}
	return ruby->code.end;
}

/* Says whether a variable is the wanted one, given the three bytes before its operand. */
typedef bool variable_test(const struct elf_file *file, const uint8_t *opcode, uint64_t elf_vaddr);

/* The first such variable that a small function addresses relative to its own code, or 0. */
static uint64_t find_variable(const struct elf_file *file, struct code_part function,
			      variable_test *is_wanted)
{
	const size_t size = MIN(function.end - function.start, SMALL_FUNCTION_BYTES_MAX);
	struct cursor bytes = elf_file_at_vaddr(file, function.start);
	const uint8_t *code = cursor_bytes(&bytes, size);

	for (size_t i = 3; code && i + sizeof(int32_t) <= size; i++) {
		struct cursor operand = cursor_over(code + i, sizeof(int32_t));
		const uint64_t target = function.start + i + sizeof(int32_t) +
					(uint64_t)(int32_t)cursor_u32(&operand);

		if ((code[i - 1] & 0xc7) == 0x05 && is_wanted(file, code + i - 3, target))
			return target;
	}
	return 0;
}

static bool is_symbol_table(const struct elf_file *file, const uint8_t *opcode UNUSED,
			    uint64_t elf_vaddr)
{
	struct cursor data = elf_file_at_vaddr(file, elf_vaddr);
	const uint64_t last_id = cursor_u64(&data);
	const uint64_t by_name = cursor_u64(&data), names = cursor_u64(&data);

	return !data.failed && last_id >= BUILT_IN_IDS_MIN && last_id < BUILT_IN_IDS_MAX &&
	       !by_name && !names;
}

static bool is_second_argument(const struct elf_file *file UNUSED, const uint8_t *opcode,
			       uint64_t elf_vaddr UNUSED)
{
	return !memcmp(opcode, "\x48\x8b\x35", 3); /* mov VARIABLE(%rip), %rsi */
}

static bool find_names(const struct elf_file *file, const Elf64_Sym *marks,
		       struct ruby_process *ruby)
{
	struct code_part functions[1 + CALLEES_MAX] = { part_of(&marks[NAME_OF_ID]) };
	const size_t count =
		1 + code_parts_find_callees(file, functions[0], functions + 1, CALLEES_MAX);
	uint64_t symbols = 0;

	for (size_t i = 0; !symbols && i < count; i++)
		symbols = find_variable(file, functions[i], is_symbol_table);
	ruby->names_addr = symbols + SYMBOLS_NAMES;
	if (ruby->layout.version == 31) {
		ruby->path_id_addr =
			find_variable(file, part_of(&marks[NAME_OF_CLASS]), is_second_argument);
		if (!ruby->path_id_addr)
			ruby->layout.singleton_flag = 0;
	}
	return symbols;
}

/* What follows the first occurrence of an opcode in a function. Failed if there is none. */
static struct cursor find_operand(const struct elf_file *file, const Elf64_Sym *function,
				  const char *opcode)
{
	struct cursor bytes = elf_file_at_vaddr(file, function->st_value);
	struct cursor code = cursor_take(&bytes, MIN(function->st_size, SMALL_FUNCTION_BYTES_MAX));

	if (!cursor_find(&code, opcode, strlen(opcode)))
		return (struct cursor){ .failed = true };
	cursor_skip(&code, strlen(opcode));
	return code;
}

static struct ruby_collector find_collector(const struct elf_file *file, const Elf64_Sym *marks)
{
	/* mov HEAP(%rax), %rax; movzbl FLAGS(%rax), %eax; shr $5, %al */
	struct cursor during = find_operand(file, &marks[IS_COLLECTING], "\x48\x8b\x80");
	/* cmpq $0, BLOCKING(%rax), with an offset of one byte or of four */
	struct cursor near = find_operand(file, &marks[HAS_LOCK], "\x48\x83\x78");
	struct cursor far = find_operand(file, &marks[HAS_LOCK], "\x48\x83\xb8");
	const uint32_t heap = cursor_u32(&during), load = (uint32_t)cursor_uint(&during, 3);
	const uint32_t flags = cursor_u8(&during), shift = (uint32_t)cursor_uint(&during, 3);
	const uint32_t blocking = near.failed ? cursor_u32(&far) : cursor_u8(&near);
	GElf_Shdr header;

	if (elf_file_section(file, ".symtab", &header) || !blocking || load != 0x40b60f ||
	    shift != 0x05e8c0)
		return (struct ruby_collector){ 0 };
	return (struct ruby_collector){ heap, flags, blocking };
}

static bool find_layout(const char *version, struct ruby_layout *found)
{
	for (const struct ruby_layout *layout = ruby_layouts; layout->version; layout++) {
		char start[16];

		snprintf(start, sizeof(start), "%u.%u.", layout->version / 10U,
			 layout->version % 10U);
		if (starts_with(version, start)) {
			*found = *layout;
			return true;
		}
	}
	return false;
}

bool ruby_recognise(const struct elf_file *file, const char *file_name, struct runtime_file *found)
{
	const bool has_its_name =
		starts_with(file_name, "ruby") || starts_with(file_name, "libruby");
	const bool is_narrow = elf_file_word_bytes(file) != 8;
	struct ruby_process *ruby = found->data;
	Elf64_Sym marks[LANDMARK_COUNT];
	const char *version;
	struct cursor data;
	bool is_preview;

	if (!landmarks_find_any_class(file, landmark_names, LANDMARK_COUNT, has_its_name, marks) ||
	    !marks[VERSION].st_value)
		return false;
	data = elf_file_at_vaddr(file, marks[VERSION].st_value);
	version = cursor_str(&data) ?: "";
	data = elf_file_at_vaddr(file, marks[PATCH_LEVEL].st_value);
	is_preview = (int32_t)cursor_u32(&data) < 0;
	snprintf(found->release, sizeof(found->release), "Ruby %.*s%s%s",
		 (int)MIN(strspn(version, "0123456789."), 12), version,
		 is_preview ? " (pre-release)" : "", is_narrow ? " (32-bit)" : "");
	found->code_vaddr = marks[CURRENT_THREAD].st_value;
	if (is_narrow || is_preview || !find_layout(version, &ruby->layout) ||
	    !thread_local_find(file, &marks[CURRENT_THREAD], &ruby->context) ||
	    !find_interpreter(file, marks, ruby) || !find_code(file, ruby) ||
	    !find_names(file, marks, ruby))
		found->unsupported = CAUSE_RUBY_UNSUPPORTED;
	ruby->collector = find_collector(file, marks);
	return true;
}

static void relocate_range(struct ruby_range *range, uint64_t bias)
{
	*range = (struct ruby_range){ range->start + bias, range->end + bias };
}

void ruby_relocate(struct ruby_process *ruby, uint64_t bias)
{
	if (ruby->context.index_addr)
		ruby->context.index_addr += bias;
	ruby->names_addr += bias;
	ruby->path_id_addr += bias;
	relocate_range(&ruby->code, bias);
	for (size_t i = 0; i < RUBY_INTERPRETER_PARTS; i++)
		relocate_range(&ruby->interpreter[i], bias);
}
