#include "base/cause.h"

#include <string.h>

static const struct cause_info causes[CAUSE_COUNT] = {
	{ "none", EFFECT_NOTE, "nothing went wrong" },
#define CAUSE(id, name, effect, description) { name, EFFECT_##effect, description },
#include "base/cause.def"
#undef CAUSE
};

const struct cause_info *cause_info(enum cause cause)
{
	return &causes[cause];
}

const char *cause_effect_name(enum cause_effect effect)
{
	static const char *const effects[] = {
		[EFFECT_LOST] = "lost",
		[EFFECT_TRUNCATED] = "truncated",
		[EFFECT_UNNAMED] = "unnamed",
		[EFFECT_NOTE] = "note",
	};

	return effects[effect];
}

enum cause cause_by_name(const char *name)
{
	for (int cause = 0; cause < CAUSE_COUNT; cause++)
		if (!strcmp(causes[cause].name, name))
			return (enum cause)cause;
	return CAUSE_NONE;
}
