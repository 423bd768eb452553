/*
 * One call of store.h, on its way to a source. Each kind of source has a single function that takes
 * a question, so that opening the source, and turning to another server, is written once.
 *
 * store.c has checked the options. A back end writes its answer only once it has read everything,
 * so a question that failed on one server can be put to the next.
 */
#pragma once

#include "store/store.h"

enum question_kind {
	QUESTION_PROFILE,
	QUESTION_SERIES,
	QUESTION_LABELS,
	QUESTION_SPAN,
	QUESTION_HOSTS,
};

struct question {
	enum question_kind kind;
	const struct store_query *query;
	union {
		struct profile **profile;
		struct {
			const struct series_options *series_options;
			struct series_set *series; /* its `point_count` is set */
		};
		struct {
			const struct label_list_options *label_options;
			struct label_list *labels;
		};
		struct store_span *span;
		struct host_list *hosts;
	};
};
