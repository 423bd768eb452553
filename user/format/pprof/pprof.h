/*
 * pprof's profile.proto. A recording is the same message in a checksummed zstd frame. What the
 * format has no place for goes in fields that other readers skip: see profile.proto.
 */
#pragma once

#include "format/reader.h"

/* A profile of one source is written as version 1, which every release reads. */
#define RECORDING_VERSION_ONE_SOURCE 1
#define RECORDING_VERSION 2

struct pprof_options {
	enum packing packing;
	bool standard_only; /* for servers: none of kprof's fields, and a function in every frame */
	size_t max_depth; /* a deeper stack loses its root end and gets "[truncated]"; 0 for any */
};

/*
 * Appends the whole profile to `out`, with clean text, and with mappings, functions and locations
 * numbered from 1 in order. To encode a part of it, or other labels, copy it with
 * profile_merge_with() first. `plain_bytes`, which may be NULL, gets the size before packing.
 */
int pprof_encode(const struct profile *profile, const struct pprof_options *options,
		 struct buf *out, size_t *plain_bytes);

format_write_fn pprof_write;
format_write_fn recording_write;

/* For both. */
extern const struct format_reader pprof_reader;

/* Fills a new profile from an unpacked message. format_read() is for files. */
int pprof_decode(struct cursor message, const struct read_options *options, struct profile *profile,
		 struct error *err);
