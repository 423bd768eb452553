#include "store/store.h"

#include <sys/stat.h>

#include "store/backend.h"
#include "store/directory_query.h"

bool store_is_source(const char *source)
{
	struct stat st;

	return backend_type_of(source) || (!stat(source, &st) && S_ISDIR(st.st_mode));
}

int store_query(const char *source, const struct store_query *query, struct profile **profile,
		struct error *err)
{
	const struct backend_type *type = backend_type_of(source);
	struct backend *backend with_cleanup(backend_closep) = NULL;

	if (!type)
		return directory_query(source, query, &(struct query_limits){ 0 }, profile, err);
	if (!type->query)
		return error_set(err, -ENOTSUP,
				 "kprof can push to %s://, but not read from it: use its own page",
				 type->kind.scheme);
	return backend_open(source, -1, &backend, err) ?: type->query(backend, query, profile, err);
}
