/* What OpenTelemetry's semantic conventions, release 1.44, call kprof's labels and frames. */
#pragma once

#include "profile/labels.h"

#define OTLP_BUILD_ID_KEY "process.executable.build_id.gnu"
#define OTLP_FRAME_TYPE_KEY "profile.frame.type"

struct otlp_attribute {
	const char *key;
	const char *prefix; /* of the value, or NULL */
	bool is_number;
	bool is_of_sample; /* and not of the resource */
};

/* For one of a sample's labels. Where the conventions have no name for it, it keeps its own. */
struct otlp_attribute otlp_attribute_of(const char *key, const label_vec *labels);

/* NULL for a mark, and where the profile does not tell the runtime. */
const char *otlp_frame_type(const struct profile *profile, const struct profile_location *location);
