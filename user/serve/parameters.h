/*
 * Turns the parameters of an HTTP request into a query. Unknown parameters are ignored, and one
 * that is blank counts as absent, since a form sends its empty fields too.
 */
#pragma once

#include "profile/labels.h"
#include "store/store.h"

#define PAGE_SINCE_DEFAULT "15m"
#define PAGE_LABELS_MAX 16

/* It points into itself and into the parameters, so it is not to be copied. */
struct page_query {
	struct store_query query;
	const char *since, *until; /* as they were typed */
	const char *labels[PAGE_LABELS_MAX], *group_by[PAGE_LABELS_MAX];
};

/* A parameter's first value, or `otherwise`. */
const char *parameters_get(const label_vec *parameters, const char *key, const char *otherwise);

/*
 * Reads `since`, `until`, and any number of `label` and `group_by`. -EINVAL comes with a reason
 * that the client may see, and the texts in `page` can then still be shown in the form.
 */
int parameters_for_page(const label_vec *parameters, uint64_t now_ns, struct page_query *page,
			struct error *err);
