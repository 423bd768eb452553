#include "store/store.h"

#include <limits.h>

#include "base/io/file.h"
#include "store/backend.h"
#include "store/directory_query.h"

bool store_is_source(const char *source)
{
	struct stat st;

	return backend_type_of(source) || (!stat(source, &st) && S_ISDIR(st.st_mode));
}

bool store_holds_recording(const char *source, const char *path)
{
	const char *name = path_base(path);
	struct stat store, above;
	char above_path[PATH_MAX];

	snprintf(above_path, sizeof(above_path), "%.*s..", (int)(name - path), path);
	return layout_is_recording_name(name) && !stat(source, &store) &&
	       !stat(above_path, &above) && store.st_dev == above.st_dev &&
	       store.st_ino == above.st_ino;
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
				 "%s:// is only for --push; kprof cannot read from it",
				 type->kind.scheme);
	return backend_open(source, -1, &backend, err) ?: type->query(backend, query, profile, err);
}
