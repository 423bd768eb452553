/* Finds the interpreter among a process's files. Each file is looked at once. */
#pragma once

#include "base/container/hashmap.h"
#include "runtime/language.h"

#define INTERP_FILES_MAX 1024
#define INTERP_LANGUAGES 1

/* By enum interp_kind. */
extern const struct interp_language *const interp_languages[INTERP_LANGUAGES];

struct interp_finder {
	struct hashmap images; /* by the object's ID */
};

void interp_finder_init(struct interp_finder *finder);
void interp_finder_free(struct interp_finder *finder);

/*
 * Brings `image`, which was found in generation `since` of the mappings, up to date. With `since` 0
 * it need hold nothing. It then has runtime addresses, or no language.
 */
void interp_finder_find(struct interp_finder *finder, const struct process *process, uint64_t since,
			struct interp_image *image);
