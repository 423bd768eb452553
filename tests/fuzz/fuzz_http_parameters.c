/* The input is a decoded query string. Its parameters go as far as a query's selection. */
#include "agent/parameters.h"
#include "base/clock.h"
#include "fuzz.h"
#include "store/endpoint.h"
#include "store/selection.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct selection selection with_cleanup(selection_free) = { 0 };
	label_vec parameters auto_vec = { 0 };
	char *rest = fuzz_text(data, size);
	struct error err = { 0 };
	struct page_query page;
	uint64_t seconds;

	host_is_loopback(rest);
	for (char *value; (value = strsep(&rest, "&"));) {
		const char *key = strsep(&value, "=");

		FUZZ_CHECK(!vec_push(&parameters, (struct label){ key, value ?: "" }));
	}
	if (!parameters_for_pull(&parameters, &seconds, &err))
		FUZZ_CHECK(seconds >= 1 && seconds <= PULL_SECONDS_MAX);
	if (parameters_for_page(&parameters, 1772323200 * NS_PER_SEC, &page, &err))
		return 0;
	FUZZ_CHECK(page.query.since_ns);
	FUZZ_CHECK(!page.query.until_ns || page.query.since_ns < page.query.until_ns);
	if (!selection_init(&selection, &page.query, &err))
		FUZZ_CHECK(selection.labels.len + selection.types.len == page.query.label_count);
	return 0;
}
