#include "store/host_list.h"

void host_list_free(struct host_list *list)
{
	vec_free(&list->hosts);
	strtab_free(&list->names);
	vec_free(&list->index_of);
}

int host_list_add(struct host_list *list, const struct listed_host *more)
{
	struct listed_host *host;
	uint32_t id;

	if (strtab_intern_str(&list->names, more->name, &id) ||
	    vec_resize(&list->index_of, strtab_count(&list->names)))
		return -ENOMEM;
	if (!list->index_of.items[id]) {
		if (list->hosts.len == HOST_LIST_MAX)
			return -E2BIG;
		if (vec_push(&list->hosts, (struct listed_host){ strtab_str(&list->names, id),
								 .first_ns = more->first_ns }))
			return -ENOMEM;
		list->index_of.items[id] = (uint32_t)list->hosts.len;
	}
	host = &list->hosts.items[list->index_of.items[id] - 1];
	host->first_ns = MIN(host->first_ns, more->first_ns);
	host->last_ns = MAX(host->last_ns, more->last_ns);
	host->recordings += more->recordings;
	health_add(&host->health, &more->health);
	return 0;
}

static int compare_hosts(const void *left, const void *right)
{
	const struct listed_host *a = left, *b = right;

	return strcmp(a->name, b->name);
}

void host_list_sort(struct host_list *list)
{
	vec_sort(&list->hosts, compare_hosts);
}
