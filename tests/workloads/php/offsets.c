/* Compares kprof's offsets with the headers of the PHP that this is built against. */
#include <stdio.h>

#include "runtime/php/versions.h"

#if __has_include(<php.h>)
#include <php.h>
#include <zend_generators.h>

static int checked;

static void check(const char *name, size_t ours, size_t theirs)
{
	if (ours != theirs)
		printf("%s is %zu, not %zu\n", name, theirs, ours);
	checked++;
}

#define SAME(ours, theirs) check(#theirs, ours, theirs)

int main(void)
{
	const struct php_layout *layout = php_layout_find(PHP_MAJOR_VERSION, PHP_MINOR_VERSION);

	SAME(layout->current_frame, offsetof(zend_executor_globals, current_execute_data));
	SAME(layout->function_handler, offsetof(zend_internal_function, handler));
	SAME(layout->function_op_count, offsetof(zend_op_array, last));
	SAME(layout->function_ops, offsetof(zend_op_array, opcodes));
	SAME(layout->function_file, offsetof(zend_op_array, filename));
	SAME(layout->function_file + 8, offsetof(zend_op_array, line_start));
	SAME(layout->generator_frame, offsetof(zend_generator, execute_data));
	SAME(layout->generator_parent, offsetof(zend_generator, node.parent));
	SAME(layout->generator_placeholder, offsetof(zend_generator, execute_fake));
	SAME(PHP_FRAME_OP, offsetof(zend_execute_data, opline));
	SAME(PHP_FRAME_RESULT, offsetof(zend_execute_data, return_value));
	SAME(PHP_FRAME_FUNCTION, offsetof(zend_execute_data, func));
	SAME(PHP_FRAME_THIS, offsetof(zend_execute_data, This));
	SAME(PHP_FRAME_INFO, offsetof(zend_execute_data, This.u1.type_info));
	SAME(PHP_FRAME_PREVIOUS, offsetof(zend_execute_data, prev_execute_data));
	SAME(PHP_INFO_IS_ENTRY, ZEND_CALL_TOP);
	SAME(PHP_FUNCTION_NAME, offsetof(zend_function, common.function_name));
	SAME(PHP_FUNCTION_CLASS, offsetof(zend_function, common.scope));
	SAME(PHP_CLASS_NAME, offsetof(zend_class_entry, name));
	SAME(PHP_TYPE_BUILT_IN, ZEND_INTERNAL_FUNCTION);
	SAME(PHP_TYPE_USER, ZEND_USER_FUNCTION);
	SAME(PHP_TYPE_EVAL, ZEND_EVAL_CODE);
	SAME(PHP_STRING_FLAGS, offsetof(zend_string, gc.u.type_info));
	SAME(PHP_STRING_LENGTH, offsetof(zend_string, len));
	SAME(PHP_STRING_DATA, offsetof(zend_string, val));
	SAME(PHP_STRING_IS_PERMANENT, IS_STR_PERMANENT << GC_FLAGS_SHIFT);
	SAME(PHP_OP_BYTES, sizeof(zend_op));
	SAME(PHP_OP_BYTES - sizeof(struct php_op_end), offsetof(zend_op, result));
#if PHP_VERSION_ID >= 80400
	SAME(PHP_OP_FRAMELESS_FIRST, ZEND_FRAMELESS_ICALL_0);
	SAME(PHP_OP_FRAMELESS_LAST, ZEND_FRAMELESS_ICALL_3);
#endif
	printf("%d checked\n", checked);
	return 0;
}
#endif
