#include "runtime/python/probe.h"

#include <stdio.h>

#include "base/text/text.h"
#include "runtime/landmarks.h"
#include "runtime/python/versions.h"

#define RELEASE_LEVEL_CANDIDATE 0xc /* from which on the layout is frozen */
#define RELEASE_LEVEL_FINAL 0xf

/* Only the function that runs a collection prints this, with gc.DEBUG_STATS. */
#define COLLECTOR_MESSAGE "gc: collecting generation %d...\n"

enum landmark {
	EVAL,
	RUNTIME,
	VERSION,
	SINCE_3_8,
	SINCE_3_9,
	SINCE_3_10,
	DEBUG_BUILD,
	TRACE_REFS_BUILD,
	LANDMARK_COUNT,
};

static const char *const landmark_names[LANDMARK_COUNT] = {
	[EVAL] = "_PyEval_EvalFrameDefault", /* since 3.6 */
	[RUNTIME] = "_PyRuntime",	     /* since 3.7 */
	[VERSION] = "Py_Version",	     /* since 3.11 */
	[SINCE_3_8] = "PyConfig_Read",
	[SINCE_3_9] = "PyFrame_GetCode",
	[SINCE_3_10] = "Py_NewRef",
	[DEBUG_BUILD] = "_Py_NegativeRefcount",
	[TRACE_REFS_BUILD] = "_Py_ForgetReference",
};

/* Writes the version's name. Returns its minor number, or 0 if its layout is not a final one's. */
static unsigned int find_minor(const struct elf_file *file, const Elf64_Sym *marks,
			       struct buf *name)
{
	struct cursor bytes = elf_file_at_vaddr(file, marks[VERSION].st_value);
	const uint32_t version = cursor_u32(&bytes), level = version >> 4 & 0xf;
	const unsigned int minor = marks[VERSION].st_value	? version >> 16 & 0xff
				   : marks[SINCE_3_10].st_value ? 10
				   : marks[SINCE_3_9].st_value	? 9
				   : marks[SINCE_3_8].st_value	? 8
				   : marks[RUNTIME].st_value	? 7
								: 6;

	if (!marks[VERSION].st_value) {
		buf_printf(name, "CPython 3.%u", minor);
		return minor;
	}
	buf_printf(name, "CPython %u.%u.%u%s", version >> 24, minor, version >> 8 & 0xff,
		   level == RELEASE_LEVEL_FINAL ? "" : " (pre-release)");
	return version >> 24 == 3 && level >= RELEASE_LEVEL_CANDIDATE ? minor : 0;
}

static bool find_layout(const struct elf_file *file, const Elf64_Sym *marks, struct buf *name,
			struct python_image *image)
{
	const bool is_narrow = elf_file_word_bytes(file) != 8;
	const unsigned int minor = find_minor(file, marks, name);
	/* Later, tracing references changes no layout, and every 3.14 has that symbol. */
	const bool is_debug =
		marks[DEBUG_BUILD].st_value || (minor <= 12 && marks[TRACE_REFS_BUILD].st_value);
	const uint64_t runtime = marks[RUNTIME].st_value;
	struct python_version version;

	buf_printf(name, "%s%s", is_narrow ? " (32-bit)" : "", is_debug ? " (debug build)" : "");
	if (is_narrow || is_debug || !runtime ||
	    !python_version_find(minor, elf_file_at_vaddr(file, runtime), &version))
		return false;
	image->process = (struct python_process){
		.root_addr = runtime + version.runtime_interpreters,
		.runtime_addr = runtime,
		.runtime_bytes = marks[RUNTIME].st_size,
		.layout = version.layout,
	};
	image->type_shared_keys = version.type_shared_keys;
	return true;
}

static void find_functions(const struct elf_file *file, const Elf64_Sym *eval,
			   struct python_image *image)
{
	GElf_Shdr header;

	image->evaluator = code_parts_of_symbol(file, eval);
	if (!elf_file_section(file, ".symtab", &header))
		code_parts_find_users(file, COLLECTOR_MESSAGE, &image->collector, 1);
}

/* The version in a name such as libpypy3.9-c.so. */
static void add_version_in_name(struct buf *name, const char *file_name)
{
	const char *digits = file_name + strcspn(file_name, "0123456789");
	size_t length = strspn(digits, "0123456789.");

	length -= length && digits[length - 1] == '.';
	if (length)
		buf_printf(name, " %.*s", (int)length, digits);
}

/* PyPy, and CPython before 3.6. */
static bool recognise_other(const struct elf_file *file, const char *file_name, struct buf *name,
			    struct runtime_file *found)
{
	const bool is_pypy = starts_with(file_name, "libpypy");
	const char *landmark = is_pypy ? "pypy_main_startup" : "PyEval_EvalFrameEx";
	Elf64_Sym symbol;

	if (!landmarks_find_any_class(file, &landmark, 1, false, &symbol))
		return false;
	found->code_vaddr = symbol.st_value;
	found->unsupported = CAUSE_PYTHON_UNSUPPORTED;
	buf_puts(name, is_pypy ? "PyPy" : "CPython");
	add_version_in_name(name, file_name);
	return true;
}

bool python_recognise(const struct elf_file *file, const char *file_name,
		      struct runtime_file *found)
{
	const bool has_its_name =
		starts_with(file_name, "python") || starts_with(file_name, "libpy");
	struct buf name auto_buf = { 0 };
	Elf64_Sym marks[LANDMARK_COUNT];

	if (landmarks_find_any_class(file, landmark_names, LANDMARK_COUNT, has_its_name, marks)) {
		found->code_vaddr = marks[EVAL].st_value;
		if (find_layout(file, marks, &name, found->data))
			find_functions(file, &marks[EVAL], found->data);
		else
			found->unsupported = CAUSE_PYTHON_UNSUPPORTED;
	} else if (!has_its_name || !recognise_other(file, file_name, &name, found)) {
		return false;
	}
	snprintf(found->release, sizeof(found->release), "%s", buf_str(&name));
	return true;
}
