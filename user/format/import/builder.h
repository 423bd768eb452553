/*
 * Builds a profile from frames that another tool has already named. A reader makes a location of
 * each frame, pushes locations leaf first, and ends the stack. The limits of depth and work are
 * checked here, since a small file can refer to a deep stack or a long name any number of times.
 */
#pragma once

#include "base/text/parse.h"
#include "format/reader.h"

#define TYPE_TIME "time" /* its file does not say whether a thread ran or waited */
#define UNIT_NANOSECONDS "nanoseconds"

struct builder {
	struct profile *profile;
	struct error *err;
	u32_vec stack;			  /* locations, leaf first */
	VEC(struct profile_line) inlined; /* calls that the next location holds */
	uint64_t frames, name_bytes;	  /* in all stacks so far */
};

struct named_frame {
	const char *name;   /* NULL makes the last inlined call the function itself */
	const char *module; /* the executable file, or NULL */
	const char *file;   /* the source file, or NULL */
	uint32_t line;
	enum frame_kind kind;
};

struct builder builder_over(struct profile *profile, struct error *err);
void builder_free(struct builder *builder);

/* Sets the main source. */
int builder_set_source(struct builder *builder, const char *type, const char *unit,
		       enum profile_measure measure);

/* Notes a call that was inlined into the next location. The innermost comes first. */
int builder_add_inlined(struct builder *builder, const char *name);
int builder_add_location(struct builder *builder, const struct named_frame *frame, uint32_t *id);

int builder_push(struct builder *builder, uint32_t location);
int builder_push_frame(struct builder *builder, const struct named_frame *frame);

/* Adds the locations that were pushed as a stack, and starts the next one. */
int builder_end_stack(struct builder *builder, uint32_t *id);

/* Adds one sample, and its event if the profile keeps a timeline. */
int builder_add_timed(struct builder *builder, const struct profile_sample *sample,
		      uint64_t time_ns, uint16_t cpu);

/* Cuts "_[k]" or "_[j]" off a name, and returns the kind that it stood for. */
enum frame_kind frame_cut_suffix(char *name);

/* Cuts "+0x1f" or "+31" off a name. */
void frame_cut_offset(char *name);

/* Cuts " (/lib/libc.so.6)" off a frame, and returns the path; NULL if there is none. */
char *frame_cut_module(char *frame);
