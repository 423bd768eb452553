/* The agent's other parsers of text: cgroup paths, Docker's file, addresses and back ends' URLs. */
#include "agent/node.h"
#include "agent/server.h"
#include "base/text.h"
#include "fuzz.h"
#include "store/backend.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct endpoint endpoint with_cleanup(endpoint_free) = { 0 };
	const char *text = fuzz_text(data, size);
	const struct backend_type *type = backend_type_of(text);
	struct cgroup_facts facts = cgroup_path_parse(text);
	struct listen_address address;
	struct node_names names;

	FUZZ_CHECK(!strpbrk(facts.container_id, "./")); /* it becomes part of a path */
	node_parse_docker_name((const char *)data, size, &names);
	listen_address_parse(text, &address);
	if (type && !endpoint_parse(text, &type->kind, &endpoint, NULL))
		FUZZ_CHECK(endpoint.hosts.len &&
			   text_is_clean(endpoint.name, strlen(endpoint.name)));
	return 0;
}
