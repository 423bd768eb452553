#include "store/inventory.h"

static int add_span(const char *source, struct store_query range, struct inventory *inventory,
		    struct error *err)
{
	struct store_span span;
	int ret = store_span(source, &range, &span, err);

	inventory_add_start(inventory, span.first_ns);
	inventory_add_start(inventory, span.last_ns);
	return ret;
}

int store_inventory(const char *source, const struct store_query *like, struct inventory *inventory,
		    struct error *err)
{
	const struct label_list_options all = { .max_values = LABEL_LIST_VALUES_MAX };
	struct store_query query = { .deadline_ns = like ? like->deadline_ns : 0,
				     .asker_fd = like ? like->asker_fd : 0,
				     .takes_folder = like && like->takes_folder };
	struct store_query earlier = query;
	struct label_list list with_cleanup(label_list_free) = { 0 };
	int ret;

	query.since_ns = earlier.until_ns = inventory->since_ns;
	ret = add_span(source, query, inventory, err);
	if (!ret && inventory->since_ns)
		ret = add_span(source, earlier, inventory, err);
	query.until_ns = inventory->until_ns;
	ret = ret ?: store_labels(source, &query, &all, &list, err);
	vec_for_each(label, &list.labels)
		vec_for_each(value, &label->values)
			ret = ret ?: inventory_add_label(inventory, label->key, value->text);
	return ret;
}
