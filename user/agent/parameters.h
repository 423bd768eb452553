/* What the parameters of an HTTP request ask for. Unknown ones are ignored. */
#pragma once

#include "profile/labels.h"
#include "store/store.h"

#define PULL_SECONDS_DEFAULT 30
#define PULL_SECONDS_MAX 300
#define PAGE_SINCE_DEFAULT "15m"
#define PAGE_LABELS_MAX 16

/* It points into itself and into the parameters, so it is not to be copied. */
struct page_query {
	struct store_query query;
	const char *since, *until; /* as they were typed */
	const char *labels[PAGE_LABELS_MAX], *group_by[PAGE_LABELS_MAX];
};

/* Reads `seconds`. Both functions give -EINVAL, with a reason that the client may see. */
int parameters_for_pull(const label_vec *parameters, uint64_t *seconds, struct error *err);

/*
 * `since`, `until`, and any number of `label` and `group_by`. An empty one counts as absent. After
 * a failure, the texts can still be shown in the form.
 */
int parameters_for_page(const label_vec *parameters, uint64_t now_ns, struct page_query *page,
			struct error *err);
