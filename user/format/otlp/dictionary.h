/*
 * The dictionary of an OTLP request: the tables of strings, attributes, mappings, functions,
 * locations and stacks to which all its profiles refer by index.
 *
 * Each table interns packed messages, so it holds nothing twice, and its entry 0 is the empty one,
 * as the protocol demands. Entries are added when first asked for, so none is unused. Running out
 * of memory latches in `failed`, and the calls then return 0.
 */
#pragma once

#include "base/container/buf.h"
#include "format/otlp/otlp.pb-c.h"
#include "profile/profile.h"

enum otlp_table {
	OTLP_MAPPINGS,
	OTLP_LOCATIONS,
	OTLP_FUNCTIONS,
	OTLP_LINKS,
	OTLP_STRINGS,
	OTLP_ATTRIBUTES,
	OTLP_STACKS,
	OTLP_TABLES
};

/* Set the first two members, and zero the rest. */
struct otlp_dictionary {
	const struct profile *profile;
	size_t max_depth; /* 0 for any */

	bool failed;
	struct strtab tables[OTLP_TABLES];
	VEC(int32_t) locations; /* by the profile's number; 0 until it is added */
	VEC(int32_t) stack;
	VEC(Otlp__Line) lines;
	VEC(Otlp__Line *) line_pointers;
	struct buf scratch;
};

/* The text is cleaned: receivers refuse a whole request for one string that is not UTF-8. */
int32_t otlp_dictionary_string(struct otlp_dictionary *dictionary, const char *text);

/* A text in `value` must be clean. */
int32_t otlp_dictionary_attribute(struct otlp_dictionary *dictionary, const char *key,
				  Otlp__Value *value);

/* One of the profile's stacks, with all that it refers to. */
int32_t otlp_dictionary_stack(struct otlp_dictionary *dictionary, uint32_t id);

/* Appends a Request that holds only the dictionary. 0 or -ENOMEM. */
int otlp_dictionary_pack(const struct otlp_dictionary *dictionary, struct buf *out);
void otlp_dictionary_free(struct otlp_dictionary *dictionary);
