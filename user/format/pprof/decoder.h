/*
 * The state of reading one pprof file. read.c checks the framing and reads the strings, meta.c then
 * reads what describes the run, and tables.c the frames and samples.
 */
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
	FIELD_STRINGS,
	FIELD_EVENTS = 1001
};

/* Where among a sample's values a source has its own. The count may be NO_COLUMN. */
struct pprof_columns {
	size_t weight, count;
};

struct pprof_decoder {
	struct cursor message; /* the whole file */
	struct profile *profile;
	struct error *err;
	const Pb__Profile *head; /* every field but the tables */
	u32_vec strings;	 /* the profile's number for each of the file's */
	bool has_bad_string;	 /* latched by pprof_string() */
	uint64_t text_bytes;	 /* of each string, as often as it is referred to */

	struct pprof_columns columns[PROFILE_SOURCES_MAX]; /* for each of the profile's sources */
	uint32_t source_count;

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
static inline int pprof_unpack(struct pprof_decoder *d, const ProtobufCMessageDescriptor *type,
			       struct cursor bytes, ProtobufCMessage **message)
{
	*message = protobuf_c_message_unpack(type, &d->allocator, bytes.size, bytes.data);
	if (d->out_of_memory)
		return -ENOMEM;
	return *message ? 0 : pprof_damaged(d, "a record cannot be decoded");
}

/* Picks the columns, and fills the profile's health and all its meta but the main mapping. */
int pprof_read_meta(struct pprof_decoder *decoder, const struct read_options *options);

/* After that: adds the mappings, functions, locations and samples. */
int pprof_read_tables(struct pprof_decoder *decoder);
