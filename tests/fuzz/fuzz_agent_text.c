/* The agent's parsers of text: HTTP parameters, addresses, URLs, cgroup paths and Docker's file. */
#include "agent/node.h"
#include "agent/pull_shape.h"
#include "agent/routes.h"
#include "agent/workload.h"
#include "base/clock.h"
#include "base/text/text.h"
#include "fuzz.h"
#include "serve/parameters.h"
#include "store/backend/backend.h"
#include "store/selection.h"

/* A decoded query string. Its parameters go as far as a query's selection. */
static void parse_http_parameters(const uint8_t *data, size_t size)
{
	struct selection selection with_cleanup(selection_free) = { 0 };
	struct pull_shape shape with_cleanup(pull_shape_free) = { 0 };
	label_vec parameters auto_vec = { 0 };
	char *rest = fuzz_text(data, size);
	struct error err = { 0 };
	struct choice page = { 0 };
	uint64_t seconds;

	for (char *value; (value = strsep(&rest, "&"));) {
		const char *key = strsep(&value, "=");

		FUZZ_CHECK(!vec_push(&parameters, (struct label){ key, value ?: "" }));
	}
	pull_shape_parse(&shape, &parameters, &err);
	if (!routes_get_pull_seconds(&parameters, &seconds, &err))
		FUZZ_CHECK(seconds >= 1 && seconds <= PULL_SECONDS_MAX);
	if (parameters_get_choice(&parameters, "before", 1772323200 * NS_PER_SEC, &page, &err))
		return;
	FUZZ_CHECK(page.query.since_ns);
	FUZZ_CHECK(!page.query.until_ns || page.query.since_ns < page.query.until_ns);
	if (!selection_init(&selection, &page.query, &err))
		FUZZ_CHECK(selection.labels.len + selection.types.len == page.query.label_count);
}

static void parse_address(const uint8_t *data, size_t size)
{
	struct endpoint endpoint with_cleanup(endpoint_free) = { 0 };
	const char *text = fuzz_text(data, size);
	const struct backend_type *type = backend_type_of(text);
	struct listen_address address;

	host_is_loopback(text);
	listen_address_parse(text, &address);
	if (type && !endpoint_parse(text, &type->kind, &endpoint, NULL))
		FUZZ_CHECK(endpoint.hosts.len &&
			   text_is_clean(endpoint.name, strlen(endpoint.name)));
}

static void parse_container(const uint8_t *data, size_t size)
{
	struct cgroup_facts facts = cgroup_path_parse(fuzz_text(data, size));
	struct node_names names;

	FUZZ_CHECK(!strpbrk(facts.container_id, "./")); /* it becomes part of a path */
	workload_of_pod(fuzz_text(data, size), "node");
	workload_of_task(fuzz_text(data, size));
	node_parse_docker_name((const char *)data, size, &names);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_parser_fn *const parsers[] = { parse_http_parameters, parse_address, parse_container };

	fuzz_one_of(parsers, ARRAY_SIZE(parsers), data, size);
	return 0;
}
