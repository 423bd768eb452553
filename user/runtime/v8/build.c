#include "runtime/v8/build.h"

#include <stdio.h>

#include "runtime/landmarks.h"

#define FIRST_BUILTIN "DeoptimizationEntry_Eager"
#define FIRST_BUILTIN_COPIES_MAX 8
#define INSTANCE_TYPE_OFFSET 12 /* it is 8 in a build with compressed pointers */

/* clang-format off */
#define UNTIL_11 .function_shared = 24, .bytecode_positions = 32, .code_data = 16
#define FROM_12 .function_shared = 32, .bytecode_positions = 24, .code_data = 8, \
	.script_url = 112, .stream_code = 8, .code_wrapper = 24, .builtin_row_bytes = 12
#define UNTIL_12 .regexp_kind = 3, .deopt_literals = 2, .deopt_shared = 6
#define UNTIL_12_4 UNTIL_12, .shared_scope = 16, .shared_builtin = 8, .regexp_data = 24, \
	.regexp_source = 32
#define FROM_12_9 FROM_12, .shared_scope = 24, .shared_builtin = 16, .scope_start = 32, \
	.deopt_shared_is_wrapped = true, .regexp_source = 16
#define FROM_13 FROM_12_9, .scope_module = 5, .scope_flags_are_raw = true, .code_flags = 52, \
	.code_bytes = 56, .deopt_literals = 3, .deopt_shared = 7
#define ALL_OF_10 UNTIL_11, UNTIL_12_4, .script_url = 104, .code_flags = 48, .code_bytes = 40
#define OPERANDS_11_8 "5333213432103311111111111111111101111121"

/* One for each Node from 18 to 26. */
static const struct v8_version versions[] = {
	{ 10, 2, ALL_OF_10, .builtin_row_bytes = 28 },
	{ 10, 8, ALL_OF_10, .builtin_row_bytes = 32 },
	{ 11, 3, UNTIL_11, UNTIL_12_4, .script_url = 112, .code_flags = 48, .code_bytes = 56,
	  .stream_code = 8, .builtin_row_bytes = 32 },
	{ 11, 8, UNTIL_12_4, .function_shared = 32, .bytecode_positions = 32, .code_data = 8,
	  .script_url = 112, .code_flags = 40, .code_bytes = 44, .stream_code = 8,
	  .builtin_row_bytes = 12, .translation_operands = OPERANDS_11_8 },
	{ 12, 4, FROM_12, UNTIL_12_4, .code_flags = 48, .code_bytes = 52, .scope_module = 3,
	  .translation_operands = OPERANDS_11_8 },
	{ 12, 9, FROM_12_9, UNTIL_12, .code_flags = 48, .code_bytes = 52, .scope_module = 5,
	  .scope_flags_are_raw = true,
	  .translation_operands = "53332134332100331111111111111111111101111121" },
	{ 13, 6, FROM_13, .regexp_kind = 3, .safepoint_count_word = 1,
	  .translation_operands = "643321343331003311101111111111111111101111121" },
	{ 14, 1, FROM_13, .regexp_kind = 3, .positions_have_flag_bits = true },
	{ 14, 6, FROM_13, .regexp_kind = 4, .positions_have_flag_bits = true },
};
/* clang-format on */

static const char *const symbol_names[V8_CONSTANT_COUNT] = {
	[V8_INSTANCE_TYPE_OFFSET] = "v8dbg_class_Map__instance_type__uint16_t",
	[V8_TYPE_ODDBALL] = "v8dbg_type_Oddball__ODDBALL_TYPE",
	[V8_TYPE_SHARED] = "v8dbg_type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE",
	[V8_TYPE_SCOPE_INFO] = "v8dbg_type_ScopeInfo__SCOPE_INFO_TYPE",
	[V8_TYPE_SCRIPT] = "v8dbg_type_Script__SCRIPT_TYPE",
	[V8_TYPE_CODE] = "v8dbg_type_Code__CODE_TYPE",
	[V8_TYPE_BYTECODE] = "v8dbg_type_BytecodeArray__BYTECODE_ARRAY_TYPE",
	[V8_TYPE_INTERPRETER_DATA] = "v8dbg_type_InterpreterData__INTERPRETER_DATA_TYPE",
	[V8_TYPE_DEBUG_INFO] = "v8dbg_type_DebugInfo__DEBUG_INFO_TYPE",
	[V8_TYPE_BYTE_ARRAY] = "v8dbg_type_ByteArray__BYTE_ARRAY_TYPE",
	[V8_BYTECODE_HEADER_BYTES] = "v8dbg_class_BytecodeArray__data__uintptr_t",
	[V8_KIND_INTERPRETED] = "v8dbg_CodeKindInterpretedFunction",
	[V8_KIND_BASELINE] = "v8dbg_CodeKindBaseline",
	[V8_TYPE_STREAM] = "v8dbg_type_InstructionStream__INSTRUCTION_STREAM_TYPE",
	[V8_TYPE_TRUSTED_BYTE_ARRAY] = "v8dbg_type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE",
	[V8_CODE_HEADER_BYTES] = "v8dbg_class_Code__instruction_start__uintptr_t",
	[V8_STREAM_HEADER_BYTES] = "v8dbg_class_InstructionStream__instruction_start__uintptr_t",
	[V8_MARKER_REGEXP] = "v8dbg_frametype_IrregexpFrame",
	[V8_MARKER_WASM_FIRST] = "v8dbg_frametype_WasmFrame",
	"v8dbg_frametype_WasmToJsFrame",
	"v8dbg_frametype_JsToWasmFrame",
	"v8dbg_frametype_WasmExitFrame",
	"v8dbg_frametype_WasmCompileLazyFrame",
	"v8dbg_frametype_WasmLiftoffSetupFrame",
	"v8dbg_frametype_WasmSegmentStartFrame",
	[V8_MARKER_WASM_LAST] = "v8dbg_frametype_WasmDebugBreakFrame",
	[V8_MAJOR] = "_ZN2v88internal7Version6major_E",
	[V8_MINOR] = "_ZN2v88internal7Version6minor_E",
};

const struct v8_version *v8_version_find(int major, int minor)
{
	for (size_t i = 0; i < ARRAY_SIZE(versions); i++) {
		if (versions[i].major == major && versions[i].minor == minor)
			return &versions[i];
	}
	return NULL;
}

static bool read_constants(const struct elf_file *file, struct v8_build *build)
{
	Elf64_Sym symbols[V8_CONSTANT_COUNT];

	if (!landmarks_find(file, symbol_names, V8_CONSTANT_COUNT, true, symbols))
		return false;
	for (size_t i = 0; i < V8_CONSTANT_COUNT; i++) {
		/* A constant that is zero has no bytes in the file. */
		struct cursor value = elf_file_at_vaddr(file, symbols[i].st_value);

		build->constants[i] = symbols[i].st_value ? (int32_t)cursor_u32(&value) : 0;
	}
	return true;
}

static bool has_usable_constants(const struct v8_build *build)
{
	const int32_t *constants = build->constants;
	const int32_t header_bytes = constants[build->version->stream_code ? V8_STREAM_HEADER_BYTES
									   : V8_CODE_HEADER_BYTES];

	for (size_t i = 0; i < V8_CONSTANT_COUNT; i++) {
		if (constants[i] < (i < V8_REQUIRED_COUNT) || constants[i] > UINT16_MAX)
			return false;
	}
	return constants[V8_INSTANCE_TYPE_OFFSET] == INSTANCE_TYPE_OFFSET && header_bytes >= 16 &&
	       header_bytes <= 256;
}

/*
 * Newer builds export no symbol for the table of lengths. It has a row for each scale, and starts
 * with the prefixes and the debugger's bytecodes, whose lengths are the same in every version.
 */
static bool read_bytecode_lengths(struct cursor rodata, struct v8_build *build)
{
	static const uint8_t starts[V8_BYTECODE_SCALES][11] = {
		{ 1, 1, 1, 1, 1, 2, 3, 4, 5, 5, 6 },
		{ 1, 1, 1, 1, 1, 3, 5, 7, 9, 7, 9 },
		{ 1, 1, 1, 1, 1, 5, 9, 13, 17, 11, 15 },
	};
	struct cursor second;
	size_t count;

	if (!cursor_find(&rodata, starts[0], sizeof(*starts)))
		return false;
	second = rodata;
	if (!cursor_find(&second, starts[1], sizeof(*starts)))
		return false;
	count = MIN(second.pos - rodata.pos, sizeof(*build->bytecode_bytes));
	for (size_t scale = 0; scale < V8_BYTECODE_SCALES; scale++) {
		cursor_read(&rodata, build->bytecode_bytes[scale], count);
		if (memcmp(build->bytecode_bytes[scale], starts[scale], sizeof(*starts)) != 0)
			return false;
	}
	return true;
}

/* The ELF address of a word that will point to `target` once the file is loaded; or 0. */
static uint64_t find_pointer_to(const struct elf_file *file, uint64_t target)
{
	static const char *const sections[] = { ".data.rel.ro", ".rodata" };
	struct cursor relocations = elf_file_section_bytes(file, ".rela.dyn");
	Elf64_Rela relocation;
	GElf_Shdr header;

	while (cursor_left(&relocations) >= sizeof(relocation)) {
		cursor_read(&relocations, &relocation, sizeof(relocation));
		if ((uint64_t)relocation.r_addend == target && !ELF64_R_SYM(relocation.r_info))
			return relocation.r_offset;
	}
	/* A file at a fixed address, or one with packed relocations, holds the pointer itself. */
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		struct cursor bytes = elf_file_section_bytes(file, sections[i]);

		if (cursor_find(&bytes, &target, sizeof(target)) &&
		    elf_file_section(file, sections[i], &header))
			return header.sh_addr + bytes.pos;
	}
	return 0;
}

/* A stripped file has no symbol for the table of builtins' names, so it is found by its first. */
static uint64_t find_builtin_names(const struct elf_file *file, struct cursor rodata)
{
	uint64_t table = 0;
	GElf_Shdr header;

	if (!elf_file_section(file, ".rodata", &header))
		return 0;
	for (int i = 0; !table && i < FIRST_BUILTIN_COPIES_MAX &&
			cursor_find(&rodata, FIRST_BUILTIN, sizeof(FIRST_BUILTIN));
	     i++) {
		table = find_pointer_to(file, header.sh_addr + rodata.pos);
		cursor_skip(&rodata, 1);
	}
	return table;
}

static bool find_tables(const struct elf_file *file, struct v8_build *build)
{
	const struct cursor rodata = elf_file_section_bytes(file, ".rodata");
	GElf_Shdr bss;

	if (!elf_file_section(file, ".bss", &bss))
		return false;
	build->bss_vaddr = bss.sh_addr;
	build->bss_bytes = bss.sh_size;
	build->builtin_names_vaddr = find_builtin_names(file, rodata);
	return build->builtin_names_vaddr && read_bytecode_lengths(rodata, build);
}

bool v8_build_read(const struct elf_file *file, struct runtime_file *found, struct v8_build *build)
{
	GElf_Shdr text;

	if (!read_constants(file, build) || !elf_file_section(file, ".text", &text))
		return false;
	build->text_vaddr = text.sh_addr;
	build->text_bytes = text.sh_size;
	build->text_file_off = text.sh_offset;
	/* Not a part of the builtins, of which a process has several mappings. */
	found->code_vaddr = text.sh_addr;
	build->version = v8_version_find(build->constants[V8_MAJOR], build->constants[V8_MINOR]);
	if (!build->version || !has_usable_constants(build) || !find_tables(file, build))
		found->unsupported = CAUSE_NODE_UNSUPPORTED;
	snprintf(found->release, sizeof(found->release), "V8 %d.%d", build->constants[V8_MAJOR],
		 build->constants[V8_MINOR]);
	return true;
}
