#include "runtime/perl/probe.h"

#include <stdio.h>

#include "base/text/text.h"
#include "runtime/landmarks.h"
#include "runtime/perl/versions.h"

#define OPTIONS_BYTES_MAX 4096

/* The first are the values of enum perl_function. */
enum landmark {
	REVISION = PERL_FUNCTIONS,
	VERSION,
	SUBVERSION,
	OPTIONS,
	THREAD_KEY,
	FIRST_INTERPRETER,
	STACK_INFO,
	COP,
	LANDMARK_COUNT,
};

static const char *const landmark_names[LANDMARK_COUNT] = {
	[PERL_FUNCTION_LOOP] = "Perl_runops_standard",
	[PERL_FUNCTION_DEBUG_LOOP] = "Perl_runops_debug",
	[PERL_FUNCTION_RUN] = "perl_run",
	[PERL_FUNCTION_PARSE] = "perl_parse",
	[PERL_FUNCTION_CALL] = "Perl_call_sv",
	[PERL_FUNCTION_EVAL] = "Perl_eval_sv",
	[PERL_FUNCTION_OVERLOAD] = "Perl_amagic_call",
	[REVISION] = "PL_revision",
	[VERSION] = "PL_version",
	[SUBVERSION] = "PL_subversion",
	[OPTIONS] = "PL_bincompat_options",
	[THREAD_KEY] = "PL_thr_key",
	[FIRST_INTERPRETER] = "PL_curinterp",
	[STACK_INFO] = "PL_curstackinfo",
	[COP] = "PL_curcop",
};

/* Options of a build that change its structures, or how it calls its loop. */
static const char *const unknown_options[] = { "USE_LONG_DOUBLE", "USE_QUADMATH", "PERL_RC_STACK" };

static struct cursor constant_of(const struct elf_file *file, const Elf64_Sym *symbol)
{
	struct cursor bytes = elf_file_at_vaddr(file, symbol->st_value);

	return cursor_take(&bytes, MIN(symbol->st_size, OPTIONS_BYTES_MAX));
}

static unsigned int number_of(const struct elf_file *file, const Elf64_Sym *symbol)
{
	struct cursor bytes = constant_of(file, symbol);

	return cursor_u8(&bytes);
}

static bool has_text(struct cursor bytes, const char *text)
{
	return cursor_find(&bytes, text, strlen(text));
}

/* What keeps a build of a known version from being read, or NULL. */
static const char *find_obstacle(const struct elf_file *file, const Elf64_Sym *marks)
{
	const struct cursor options = constant_of(file, &marks[OPTIONS]);

	if (elf_file_word_bytes(file) != 8)
		return "32-bit";
	for (size_t i = 0; i < ARRAY_SIZE(unknown_options); i++) {
		if (has_text(options, unknown_options[i]))
			return unknown_options[i];
	}
	if (has_text(options, "USE_ITHREADS"))
		return marks[THREAD_KEY].st_value && marks[FIRST_INTERPRETER].st_value
			       ? NULL
			       : "hidden symbols";
	if (has_text(options, "MULTIPLICITY"))
		return "MULTIPLICITY";
	return marks[STACK_INFO].st_value && marks[COP].st_value ? NULL : "hidden symbols";
}

static void find_root(const struct elf_file *file, const Elf64_Sym *marks,
		      struct perl_process *process)
{
	if (!has_text(constant_of(file, &marks[OPTIONS]), "USE_ITHREADS")) {
		process->root = PERL_ROOT_GLOBALS;
		process->variable = landmarks_variable(file, &marks[STACK_INFO]);
		process->cop = landmarks_variable(file, &marks[COP]);
	} else if (file->header.e_machine == EM_X86_64 &&
		   has_text(elf_file_section_bytes(file, ".dynstr"), "GLIBC_2")) {
		process->root = PERL_ROOT_KEY;
		process->variable = landmarks_variable(file, &marks[THREAD_KEY]);
	} else {
		process->root = PERL_ROOT_FIRST;
		process->variable = landmarks_variable(file, &marks[FIRST_INTERPRETER]);
	}
}

bool perl_recognise(const struct elf_file *file, const char *file_name, struct runtime_file *found)
{
	struct perl_image *image = found->data;
	const struct perl_layout *layout;
	struct buf name auto_buf = { 0 };
	Elf64_Sym marks[LANDMARK_COUNT];
	unsigned int revision, version;
	const char *obstacle;

	if (!landmarks_find_any_class(file, landmark_names, LANDMARK_COUNT,
				      starts_with(file_name, "perl"), marks))
		return false;
	found->code_vaddr = marks[PERL_FUNCTION_LOOP].st_value;
	revision = number_of(file, &marks[REVISION]);
	version = number_of(file, &marks[VERSION]);
	layout = revision == 5 ? perl_layout_find(version) : NULL;
	obstacle = layout ? find_obstacle(file, marks) : NULL;
	buf_puts(&name, "Perl");
	if (revision)
		buf_printf(&name, " %u.%u.%u", revision, version,
			   number_of(file, &marks[SUBVERSION]));
	if (obstacle)
		buf_printf(&name, " (%s)", obstacle);
	snprintf(found->release, sizeof(found->release), "%s", buf_str(&name));
	if (!layout || obstacle) {
		found->unsupported = CAUSE_PERL_UNSUPPORTED;
		return true;
	}
	image->process.layout = *layout;
	find_root(file, marks, &image->process);
	for (size_t i = 0; i < PERL_FUNCTIONS; i++)
		image->functions[i] = code_parts_of_symbol(file, &marks[i]);
	return true;
}

enum perl_function perl_function_of(const struct runtime_instance *instance,
				    const struct unwind_frame *frame)
{
	const struct perl_image *image = instance->data;

	if (!runtime_file_holds(instance, frame))
		return PERL_FUNCTIONS;
	for (enum perl_function function = 0; function < PERL_FUNCTIONS; function++) {
		if (code_parts_hold(&image->functions[function],
				    frame->runtime_addr - instance->bias))
			return function;
	}
	return PERL_FUNCTIONS;
}
