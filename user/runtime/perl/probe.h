/* Recognises Perl's file, and finds its variables and the functions that run Perl code. */
#pragma once

#include "runtime/code_parts.h"
#include "runtime/runtime.h"
#include "wire/perl_tables.h"

enum perl_function {
	PERL_FUNCTION_LOOP, /* the evaluator */
	PERL_FUNCTION_DEBUG_LOOP,
	PERL_FUNCTION_RUN, /* these two serve the main program */
	PERL_FUNCTION_PARSE,
	PERL_FUNCTION_CALL, /* these three call Perl code from C */
	PERL_FUNCTION_EVAL,
	PERL_FUNCTION_OVERLOAD,
	PERL_FUNCTIONS,
};

struct perl_image {
	struct perl_process process;
	struct code_parts functions[PERL_FUNCTIONS];
};

bool perl_recognise(const struct elf_file *file, const char *file_name, struct runtime_file *found);

/* Which of them a native frame runs; else PERL_FUNCTIONS. */
enum perl_function perl_function_of(const struct runtime_instance *instance,
				    const struct unwind_frame *frame);
