#include "capture/bpf/tables.h"

#include <bpf/bpf.h>

#include "capture/bpf/runtime_parts.h"

bool bpf_tables_put(const struct bpf_tables *tables, enum bpf_table table, const void *key,
		    const void *value)
{
	return !bpf_map_update_elem(tables->fds[table], key, value, BPF_ANY);
}

bool bpf_tables_get(const struct bpf_tables *tables, enum bpf_table table, const void *key,
		    void *value)
{
	return !bpf_map_lookup_elem(tables->fds[table], key, value);
}

bool bpf_tables_remove(const struct bpf_tables *tables, enum bpf_table table, const void *key)
{
	return !bpf_map_delete_elem(tables->fds[table], key);
}

bool bpf_tables_put_layout(const struct bpf_tables *tables, const struct bpf_part *part,
			   const struct runtime_key *key, const void *layout, size_t layout_bytes)
{
	const struct part_state *loaded = runtime_parts_load(tables->parts, part);

	return loaded && loaded->layout_bytes == layout_bytes &&
	       !bpf_map_update_elem(loaded->layouts_fd, key, layout, BPF_ANY);
}
