/* What the parts of the pprof reader share: pprof_read.c, pprof_meta.c and pprof_tables.c. */
#pragma once

#include "base/text/parse.h"
#include "format/pprof/pprof.h"
#include "format/pprof/profile.pb-c.h"

#define NO_COLUMN SIZE_MAX

/* The fields of a Profile that can be large, and so are unpacked one record at a time. */
enum {
	FIELD_SAMPLES = 2,
	FIELD_MAPPINGS,
	FIELD_LOCATIONS,
	FIELD_FUNCTIONS,
	FIELD_STRINGS
};

struct pprof_decoder {
	struct cursor message; /* the whole file */
	struct profile *profile;
	struct error *err;
	const Pb__Profile *head; /* every field but the tables */
	u32_vec strings;	 /* the profile's number for each of the file's */
	bool has_bad_string;	 /* latched by pprof_string() */
	uint64_t text_bytes;	 /* of each string, as often as it is referred to */

	size_t weight_column, count_column; /* among a sample's values */

	ProtobufCAllocator allocator;
	bool out_of_memory;
};

/* The profile's number for the file's string, or 0. */
static inline uint32_t pprof_string(struct pprof_decoder *decoder, int64_t index)
{
	if ((uint64_t)index >= decoder->strings.len) {
		decoder->has_bad_string = true;
		return 0;
	}
	decoder->text_bytes +=
		strtab_size(&decoder->profile->strings, decoder->strings.items[index]);
	return decoder->strings.items[index];
}

static inline const char *pprof_text(struct pprof_decoder *decoder, int64_t index)
{
	return profile_string(decoder->profile, pprof_string(decoder, index));
}

#define pprof_damaged(decoder, what)                                                               \
	error_set((decoder)->err, -EBADMSG, "it is a damaged pprof file: " what)

/* One record. Free it with the decoder's allocator. */
int pprof_unpack(struct pprof_decoder *d, const ProtobufCMessageDescriptor *type,
		 struct cursor bytes, ProtobufCMessage **message);

/* Picks the columns, and fills the profile's health and all its meta but the main mapping. */
int pprof_read_meta(struct pprof_decoder *decoder, const struct read_options *options);

/* After that: adds the mappings, functions, locations and samples. */
int pprof_read_tables(struct pprof_decoder *decoder);
