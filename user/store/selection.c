#include "store/selection.h"

#include "base/log.h"

static int intern(struct selection *selection, const char *text, size_t size, const char **copy)
{
	uint32_t id;
	int ret = strtab_intern(&selection->strings, text, size, &id);

	if (!ret)
		*copy = strtab_str(&selection->strings, id);
	return ret;
}

static int add_label(struct selection *selection, const char *text, struct error *err)
{
	const char *equals = strchr(text, '=');
	struct label label;

	if (!equals || equals == text || strlen(text) > SELECTION_LABEL_BYTES_MAX)
		return error_set(err, -EINVAL, "the label '%.100s' is not KEY=VALUE in %d bytes",
				 text, SELECTION_LABEL_BYTES_MAX);
	label.value = equals + 1;
	if (intern(selection, text, (size_t)(equals - text), &label.key))
		return -ENOMEM;
	if (!strcmp(label.key, LABEL_TYPE))
		return vec_push(&selection->types, label);
	return vec_push(&selection->labels, label);
}

static int keep_key(struct selection *selection, const char *key)
{
	uint32_t id;

	return strtab_intern_str(&selection->kept_keys, key, &id);
}

int selection_init(struct selection *selection, const struct store_query *query, struct error *err)
{
	int ret;

	*selection = (struct selection){ .query = query };
	if (query->label_count + query->group_by_count > SELECTION_LABELS_MAX)
		return error_set(err, -EINVAL, "a query can name at most %d labels",
				 SELECTION_LABELS_MAX);
	ret = keep_key(selection, LABEL_PROCESS) ?: keep_key(selection, LABEL_STATE);
	ret = ret ?: keep_key(selection, LABEL_ONE_IN);
	for (size_t i = 0; !ret && i < query->group_by_count; i++)
		ret = keep_key(selection, query->group_by[i]);
	for (size_t i = 0; !ret && i < query->label_count; i++)
		ret = add_label(selection, query->labels[i], err);
	return ret;
}

void selection_free(struct selection *selection)
{
	vec_free(&selection->labels);
	vec_free(&selection->types);
	strtab_free(&selection->kept_keys);
	strtab_free(&selection->strings);
}

static bool is_preferred(const char *type, const char *to)
{
	return !strcmp(type, "cpu") || (strcmp(to, "cpu") != 0 && strcmp(type, to) < 0);
}

bool selection_allows_type(const struct selection *selection, const char *type)
{
	label_vec offered = { &(struct label){ LABEL_TYPE, type }, 1, 1 };

	return labels_match(&offered, selection->types.items, selection->types.len);
}

int selection_offer_type(struct selection *selection, const char *type)
{
	if (!selection_allows_type(selection, type))
		return 0;
	if (intern(selection, type, strlen(type), &type))
		return -ENOMEM;
	if (type == selection->type)
		return 0;
	if (selection->type && !is_preferred(type, selection->type)) {
		selection->other_type = type;
	} else {
		selection->other_type = selection->type;
		selection->type = type;
	}
	return 0;
}

void selection_report_types(const struct selection *selection)
{
	if (selection->other_type)
		log_warn("only the %s samples are shown: for others, add --label " LABEL_TYPE "=%s",
			 selection->type, selection->other_type);
}

const char *selection_kept_key(const struct selection *selection, size_t index)
{
	return index + 1 < strtab_count(&selection->kept_keys)
		       ? strtab_str(&selection->kept_keys, (uint32_t)index + 1)
		       : NULL;
}
