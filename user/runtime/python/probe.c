#include "runtime/python/probe.h"

#include "base/text/text.h"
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

bool python_is_likely(const char *file_name)
{
	return starts_with(file_name, "python") || starts_with(file_name, "libpython");
}

static void note_symbol(struct landmarks *found, const Elf64_Sym *symbol, struct cursor names)
{
	/* Measuring a name could take as long as the table, so each is compared in place. */
	const size_t left = cursor_left(&names);
	const char *name = cursor_bytes(&names, left);

	for (size_t i = 0; name && i < LANDMARK_COUNT; i++) {
		const size_t size = strlen(landmark_names[i]) + 1;

		if (size <= left && !memcmp(name, landmark_names[i], size))
			found->symbols[i] = *symbol;
	}
}

/* Whether the table defines the evaluation function. */
static bool find_landmarks(const struct elf_file *file, const char *table, const char *strings,
			   struct landmarks *found)
{
	struct cursor symbols = elf_file_section_bytes(file, table);
	const struct cursor names = elf_file_section_bytes(file, strings);
	struct cursor search = names;
	Elf64_Sym symbol;

	*found = (struct landmarks){ 0 };
	if (!cursor_find(&search, landmark_names[EVAL], strlen(landmark_names[EVAL])))
		return false;
	while (cursor_left(&symbols) >= sizeof(symbol)) {
		cursor_read(&symbols, &symbol, sizeof(symbol));
		if (symbol.st_shndx != SHN_UNDEF)
			note_symbol(found, &symbol, cursor_at(names, symbol.st_name));
	}
	return found->symbols[EVAL].st_value;
}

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
			struct interp_layout *layout)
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
	layout->root_addr = runtime + version.runtime_interpreters;
	layout->python = version.layout;
	return true;
}

bool python_probe(const struct elf_file *file, const char *file_name, struct interp_image *image)
{
	struct landmarks found;

	if (elf_file_word_bytes(file) != 8)
		return false;
	/* Only a wholly static program lacks dynamic symbols, and the full table can be huge. */
	if (!find_landmarks(file, ".dynsym", ".dynstr", &found) &&
	    !(python_is_likely(file_name) && find_landmarks(file, ".symtab", ".strtab", &found)))
		return false;
	image->eval_start = found.symbols[EVAL].st_value;
	image->eval_end = image->eval_start + found.symbols[EVAL].st_size;
	if (!find_layout(file, &found, &image->layout))
		image->unsupported = CAUSE_PYTHON_UNSUPPORTED;
	return true;
}
