#include "runtime/python/probe.h"

#include "base/text/text.h"
#include "runtime/landmarks.h"
#include "runtime/python/versions.h"

#define RELEASE_LEVEL_CANDIDATE 0xc /* from which on the layout is frozen */

enum landmark {
	EVAL,
	RUNTIME,
	VERSION,
	SINCE_3_10,
	DEBUG_BUILD,
	TRACE_REFS_BUILD,
	LANDMARK_COUNT,
};

static const char *const landmark_names[LANDMARK_COUNT] = {
	[EVAL] = "_PyEval_EvalFrameDefault",
	[RUNTIME] = "_PyRuntime",
	[VERSION] = "Py_Version", /* since 3.11 */
	[SINCE_3_10] = "Py_NewRef",
	[DEBUG_BUILD] = "_Py_NegativeRefcount",
	[TRACE_REFS_BUILD] = "_Py_ForgetReference",
};

struct landmarks {
	Elf64_Sym symbols[LANDMARK_COUNT];
};

static const struct python_version *find_version(const struct elf_file *file,
						 const struct landmarks *found)
{
	struct cursor bytes;
	uint32_t version;

	if (!found->symbols[RUNTIME].st_value || found->symbols[DEBUG_BUILD].st_value ||
	    found->symbols[TRACE_REFS_BUILD].st_value)
		return NULL;
	if (!found->symbols[VERSION].st_value)
		return found->symbols[SINCE_3_10].st_value ? python_version_find(10) : NULL;
	bytes = elf_file_at_vaddr(file, found->symbols[VERSION].st_value);
	version = cursor_u32(&bytes);
	if (version >> 24 != 3 || (version >> 4 & 0xf) < RELEASE_LEVEL_CANDIDATE)
		return NULL;
	return python_version_find(version >> 16 & 0xff);
}

static uint64_t table_entry(struct cursor *table, size_t position)
{
	cursor_seek(table, position);
	return cursor_u64(table);
}

static bool read_offset_table(struct cursor table, struct python_version *version)
{
	const void *cookie = cursor_bytes(&table, strlen(PYTHON_TABLE_COOKIE));
	const uint64_t is_free_threaded = table_entry(&table, PYTHON_TABLE_FREE_THREADED);
	const uint64_t interpreters = table_entry(&table, PYTHON_TABLE_RUNTIME_INTERPRETERS);
	const uint64_t next = table_entry(&table, PYTHON_TABLE_INTERPRETER_NEXT);
	const uint64_t threads = table_entry(&table, PYTHON_TABLE_INTERPRETER_THREADS);

	if (!cookie || table.failed ||
	    memcmp(cookie, PYTHON_TABLE_COOKIE, strlen(PYTHON_TABLE_COOKIE)) != 0 ||
	    is_free_threaded || (interpreters | next | threads) > UINT16_MAX)
		return false;
	version->runtime_interpreters = (uint16_t)interpreters;
	version->layout.interpreter_next = (uint16_t)next;
	version->layout.interpreter_threads = (uint16_t)threads;
	return true;
}

static bool find_layout(const struct elf_file *file, const struct landmarks *found,
			struct python_process *process)
{
	const struct python_version *known = find_version(file, found);
	const uint64_t runtime = found->symbols[RUNTIME].st_value;
	struct python_version version;

	if (!known)
		return false;
	version = *known;
	if (!version.runtime_interpreters &&
	    !read_offset_table(elf_file_at_vaddr(file, runtime), &version))
		return false;
	process->root_addr = runtime + version.runtime_interpreters;
	process->layout = version.layout;
	return true;
}

bool python_recognise(const struct elf_file *file, const char *file_name,
		      struct runtime_file *found)
{
	const bool has_its_name =
		starts_with(file_name, "python") || starts_with(file_name, "libpython");
	struct python_image *image = found->data;
	struct landmarks marks;

	if (!landmarks_find(file, landmark_names, LANDMARK_COUNT, has_its_name, marks.symbols))
		return false;
	found->code_vaddr = image->eval_start = marks.symbols[EVAL].st_value;
	image->eval_end = image->eval_start + marks.symbols[EVAL].st_size;
	if (!find_layout(file, &marks, &image->process))
		found->unsupported = CAUSE_PYTHON_UNSUPPORTED;
	return true;
}
