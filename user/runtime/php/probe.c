#include "runtime/php/probe.h"

#include <stdio.h>

#include "base/text/text.h"
#include "runtime/landmarks.h"
#include "runtime/php/versions.h"
#include "runtime/thread_local.h"
#include "unwind/rules/cfi.h"

#define VERSION_PREFIX "X-Powered-By: PHP/"
#define VERSION_BYTES_MAX 24
#define CONSTANTS_BYTES_MAX (64 * MIB)

/* With the code of the common instructions in it, execute_ex() is far larger. Else it is a loop. */
#define HYBRID_EVALUATOR_BYTES_MIN 4096
#define BODY_PROBES 8

enum landmark {
	EXECUTE,
	INVOKER,
	RESUME,
	EVALUATOR,
	GLOBALS,
	THREADED_GLOBALS,
	THREAD_BLOCK,
	FRAMELESS,
	LANDMARK_COUNT,
};

static const char *const landmark_names[LANDMARK_COUNT] = {
	[EXECUTE] = "zend_execute",
	[INVOKER] = "zend_call_function",
	[RESUME] = "zend_generator_resume",
	[EVALUATOR] = "execute_ex",
	[GLOBALS] = "executor_globals",
	[THREADED_GLOBALS] = "executor_globals_offset",
	[THREAD_BLOCK] = "tsrm_get_ls_cache_tcb_offset", /* since 8.0, for the JIT */
	[FRAMELESS] = "zend_flf_functions",
};

/* Writes the version's name, such as "PHP 8.2.7". Returns its layout, or NULL. */
static const struct php_layout *find_version(const struct elf_file *file, struct buf *name)
{
	struct cursor bytes = elf_file_section_bytes(file, ".rodata");
	const size_t size = MIN(cursor_left(&bytes), CONSTANTS_BYTES_MAX);
	const char *constants = cursor_bytes(&bytes, size);
	const char *found =
		constants ? memmem(constants, size, VERSION_PREFIX, strlen(VERSION_PREFIX)) : NULL;
	char text[VERSION_BYTES_MAX + 1] = "", *rest = text;
	unsigned long numbers[3];
	bool is_early;

	buf_puts(name, "PHP");
	if (!found)
		return NULL;
	found += strlen(VERSION_PREFIX);
	memcpy(text, found, MIN(VERSION_BYTES_MAX, (size_t)(constants + size - found)));
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		numbers[i] = strtoul(rest, &rest, 10);
		rest += *rest == '.';
	}
	/* The layout is frozen from the first release candidate on. */
	is_early = !numbers[2] && (starts_with(rest, "-dev") || starts_with(rest, "alpha") ||
				   starts_with(rest, "beta"));
	buf_printf(name, " %lu.%lu.%lu%s", numbers[0], numbers[1], numbers[2],
		   is_early ? " (pre-release)" : "");
	return is_early ? NULL : php_layout_find((uint8_t)numbers[0], (uint8_t)numbers[1]);
}

/* Of a few addresses in the function, the one with the largest frame is in no epilogue. */
static void find_body(const struct elf_file *file, uint64_t elf_vaddr,
		      struct php_evaluator *evaluator)
{
	struct fde_table *table with_cleanup(fde_table_closep) = NULL;
	auto_free struct cfi_run *run = calloc(1, sizeof(*run));
	struct fde fde;

	if (!run || fde_table_open(file, &table) || fde_table_find(table, elf_vaddr, &fde) ||
	    fde.end - fde.start < HYBRID_EVALUATOR_BYTES_MIN)
		return;
	for (uint64_t i = 1; i < BODY_PROBES; i++) {
		const uint64_t addr = fde.start + (fde.end - fde.start) / BODY_PROBES * i;
		const struct unwind_rule rule = cfi_rule_at(run, &fde, addr).rule;

		if (rule.kind != RULE_FRAME)
			continue;
		if (rule.cfa_reg == ARCH_REG_FP) {
			*evaluator = (struct php_evaluator){ .body_addr = addr };
			return;
		}
		if (rule.cfa_offset > (int64_t)evaluator->frame_bytes)
			*evaluator =
				(struct php_evaluator){ .body_addr = addr,
							.frame_bytes = (__u64)rule.cfa_offset };
	}
}

static void find_functions(const struct elf_file *file, const Elf64_Sym *marks,
			   struct php_image *image)
{
	struct php_code_range *caller = image->process.evaluator.callers;

	image->evaluator = code_parts_of_symbol(file, &marks[EVALUATOR]);
	if (file->header.e_machine == EM_X86_64)
		find_body(file, marks[EVALUATOR].st_value, &image->process.evaluator);
	for (enum landmark mark = EXECUTE; mark <= RESUME; mark++) {
		const struct code_parts code = code_parts_of_symbol(file, &marks[mark]);

		for (size_t i = 0; i < ARRAY_SIZE(code.parts); i++)
			*caller++ =
				(struct php_code_range){ code.parts[i].start,
							 code.parts[i].end - code.parts[i].start };
		if (mark == INVOKER)
			image->invoker = code;
	}
}

static bool find_globals(const struct elf_file *file, const Elf64_Sym *marks,
			 struct php_process *process)
{
	const bool is_threaded = marks[THREADED_GLOBALS].st_value;
	const Elf64_Sym *globals = &marks[is_threaded ? THREADED_GLOBALS : GLOBALS];

	if (!globals->st_value)
		return false;
	process->globals = landmarks_variable(file, globals);
	process->is_threaded = is_threaded;
	return !is_threaded ||
	       thread_local_find_by_offset(file, &marks[THREAD_BLOCK], &process->thread_block);
}

bool php_recognise(const struct elf_file *file, const char *file_name, struct runtime_file *found)
{
	const bool is_narrow = elf_file_word_bytes(file) != 8;
	struct php_image *image = found->data;
	struct buf name auto_buf = { 0 };
	const struct php_layout *layout;
	Elf64_Sym marks[LANDMARK_COUNT];

	if (!landmarks_find_any_class(file, landmark_names, LANDMARK_COUNT,
				      starts_with(file_name, "php"), marks))
		return false;
	found->code_vaddr = marks[EXECUTE].st_value;
	layout = find_version(file, &name);
	snprintf(found->release, sizeof(found->release), "%s%s%s", buf_str(&name),
		 is_narrow ? " (32-bit)" : "", marks[THREADED_GLOBALS].st_value ? " (ZTS)" : "");
	if (!layout || is_narrow || !marks[EVALUATOR].st_value ||
	    !find_globals(file, marks, &image->process)) {
		found->unsupported = CAUSE_PHP_UNSUPPORTED;
		return true;
	}
	image->process.frameless_addr = marks[FRAMELESS].st_value;
	image->process.layout = *layout;
	find_functions(file, marks, image);
	return true;
}
