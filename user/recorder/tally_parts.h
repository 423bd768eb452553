/* What the files of the tally share. Each function returns 0 or -ENOMEM. */
#pragma once

#include "recorder/tally.h"

/* The value of `kernel_frames`, by runtime address. */
struct kernel_frame {
	uint32_t location;
	bool is_entry;
};

/* The key of `label_sets`. */
struct label_key {
	uint64_t cgroup_id;
	uint32_t pid, tid;
	char process_name[SAMPLE_NAME_BYTES], thread_name[SAMPLE_NAME_BYTES];
	uint32_t state, thinning;
};

/* `object` may be NULL. `identity` tells mappings apart that have no build ID. */
int tally_add_mapping(struct tally *tally, const char *path, const struct build_id *build_id,
		      uint64_t identity, struct object *object, uint32_t *id);

/* The lines of a frame that has a name already. `file` may be NULL. */
int tally_add_name(struct tally *tally, const char *name, const char *file, uint32_t line,
		   uint32_t *lines);

/* Appends to `stack`, which must have room for all of the sample's. */
int tally_push_kernel_frames(struct tally *tally, const struct sample_record *sample);

int tally_find_labels(struct tally *tally, const struct sample_record *sample,
		      enum thread_state state, uint32_t *id);
