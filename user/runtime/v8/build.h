/*
 * A build of V8: where its structures keep their fields, and what its file tells of itself.
 *
 * Node exports some of V8's constants as `v8dbg_` symbols. Those that are numbered afresh in each
 * release, such as the types of objects and frames, are read from there. The symbols leave out many
 * offsets, so those come from a table of the versions that have been tested.
 */
#pragma once

#include "runtime/runtime.h"
#include "walk/v8/step.h"

/* Offsets are in bytes from an object's start, and 0 where a version has no such field. */
struct v8_version {
	uint8_t major, minor;

	uint8_t function_shared;
	uint8_t shared_scope;	/* the start of a struct v8_shared_words */
	uint8_t shared_builtin; /* the number of a builtin function's code */
	uint8_t script_url;	/* from a sourceURL comment */
	uint8_t bytecode_positions;

	/* A ScopeInfo. */
	uint8_t scope_start;	  /* its position in the source; if 0, that follows its names */
	uint8_t scope_module;	  /* the type of scope that has one more word before its locals */
	bool scope_flags_are_raw; /* and not a small integer */

	/* A Code. */
	uint8_t stream_code; /* from the header of its instructions; 0 if that is the Code itself */
	uint8_t code_data;   /* its deoptimisation data, or its bytecode; its positions come next */
	uint8_t code_wrapper, code_flags, code_bytes;
	uint8_t regexp_kind;
	bool positions_have_flag_bits;

	/* Indexes in deoptimisation data. The inlined calls follow the function. */
	uint8_t deopt_literals, deopt_shared;
	bool deopt_shared_is_wrapped;

	/* Where Maglev has no positions (maglev.h): how many operands each opcode has. */
	const char *translation_operands;
	uint8_t safepoint_count_word;

	uint8_t regexp_data; /* from the object that a regular expression's code is given */
	uint8_t regexp_source;
	uint8_t builtin_row_bytes; /* in the table of where the builtins lie */
};

/* What is read from `v8dbg_` symbols. Each is 0 in a version that lacks it. */
enum v8_constant {
	V8_INSTANCE_TYPE_OFFSET,
	V8_TYPE_ODDBALL, /* such as undefined */
	V8_TYPE_SHARED,
	V8_TYPE_SCOPE_INFO,
	V8_TYPE_SCRIPT,
	V8_TYPE_CODE,
	V8_TYPE_BYTECODE,
	V8_TYPE_INTERPRETER_DATA,
	V8_TYPE_DEBUG_INFO,
	V8_TYPE_BYTE_ARRAY,
	V8_BYTECODE_HEADER_BYTES,
	V8_KIND_INTERPRETED,
	V8_KIND_BASELINE, /* the optimised kinds follow it */
	V8_REQUIRED_COUNT,

	V8_TYPE_STREAM = V8_REQUIRED_COUNT,
	V8_TYPE_TRUSTED_BYTE_ARRAY,
	V8_CODE_HEADER_BYTES,
	V8_STREAM_HEADER_BYTES,
	V8_MARKER_REGEXP,
	V8_MARKER_WASM_FIRST,
	V8_MARKER_WASM_LAST = V8_MARKER_WASM_FIRST + 7,

	V8_MAJOR,
	V8_MINOR,
	V8_CONSTANT_COUNT,
};

#define V8_BYTECODE_SCALES 3

struct v8_build {
	const struct v8_version *version;
	int32_t constants[V8_CONSTANT_COUNT];
	/* The length of each bytecode: plain, after the prefix Wide, and after ExtraWide. */
	uint8_t bytecode_bytes[V8_BYTECODE_SCALES][256];

	/* ELF addresses, from which builtins.h finds the builtins. */
	uint64_t builtin_names_vaddr;
	uint64_t bss_vaddr, bss_bytes;
	uint64_t text_vaddr, text_bytes, text_file_off;
};

/* NULL if that version cannot be read. */
const struct v8_version *v8_version_find(int major, int minor);

/* Whether the file holds V8. If it does, this fills `found` and the zeroed `build`. */
bool v8_build_read(const struct elf_file *file, struct runtime_file *found, struct v8_build *build);
