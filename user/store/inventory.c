#include "store/inventory.h"

#include <fcntl.h>

#include "store/backend.h"

/* A recording that cannot be read is passed over: the query has told of it. */
static int add_directory(const char *path, uint64_t deadline_ns, struct inventory *inventory)
{
	auto_close int store_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	store_entry_vec entries auto_vec = { 0 };
	int ret = store_fd < 0 ? neg_errno() : layout_list(store_fd, 0, 0, &entries);

	for (size_t i = entries.len; !ret && i--;) {
		struct profile *recording with_cleanup(profile_freep) = NULL;

		if (inventory_add_start(inventory, entries.items[i].start_ns) &&
		    (!deadline_ns || monotonic_ns() < deadline_ns) &&
		    !layout_load(store_fd, &entries.items[i], &recording, NULL))
			ret = inventory_add_labels_of(inventory, recording);
	}
	return ret;
}

int store_inventory(const char *source, uint64_t deadline_ns, struct inventory *inventory,
		    struct error *err)
{
	const struct backend_type *type = backend_type_of(source);
	struct backend *backend with_cleanup(backend_closep) = NULL;

	if (!type)
		return add_directory(source, deadline_ns, inventory);
	if (!type->inventory)
		return -ENOTSUP;
	return backend_open(source, -1, &backend, err) ?: type->inventory(backend, inventory, err);
}
