#include "runtime/perl/versions.h"

#include "base/macros.h"

static const struct perl_layout layouts[] = {
	{ .version = 32, .interpreter_cop = 224, .statement_op = 195 },
	{ .version = 34, .interpreter_cop = 208, .statement_op = 195 },
	{ .version = 36, .interpreter_cop = 208, .statement_op = 195, .hash_aux = 32 },
	{ .version = 38, .interpreter_cop = 208, .statement_op = 198, .hash_aux = 32 },
	{ .version = 40, .interpreter_cop = 208, .statement_op = 198, .hash_aux = 32 },
	{ .version = 42, .interpreter_cop = 208, .statement_op = 202, .hash_aux = 32 },
	{ .version = 44, .interpreter_cop = 208, .statement_op = 202, .hash_aux = 32 },
};

const struct perl_layout *perl_layout_find(unsigned int version)
{
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		if (layouts[i].version == version)
			return &layouts[i];
	}
	return NULL;
}
