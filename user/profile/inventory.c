#include "profile/inventory.h"

#include <time.h>

#include "base/clock.h"
#include "base/text/nearest.h"

#define LISTED_MAX 12

void inventory_free(struct inventory *inventory)
{
	strtab_free(&inventory->keys);
	strtab_free(&inventory->labels);
}

int inventory_add_label(struct inventory *inventory, const char *key, const char *value)
{
	struct buf label auto_buf = { 0 };
	uint32_t id;

	if (value)
		buf_printf(&label, "%s=%s", key, value);
	if (buf_status(&label) || strtab_intern_str(&inventory->keys, key, &id))
		return -ENOMEM;
	return strtab_intern_str(&inventory->labels, label.data, &id);
}

int inventory_add_labels_of(struct inventory *inventory, const struct profile *profile)
{
	static const char *const run_keys[] = { LABEL_HOST, LABEL_TYPE };

	for (size_t i = 0; i < ARRAY_SIZE(run_keys); i++) {
		const char *value = profile_run_label(profile, run_keys[i]);

		if (value && inventory_add_label(inventory, run_keys[i], value))
			return -ENOMEM;
	}
	for (uint32_t set = 1; set < strtab_count(&profile->label_sets); set++) {
		size_t count;
		const struct profile_label *labels = profile_labels(profile, set, &count);

		for (size_t i = 0; i < count; i++) {
			if (inventory_add_label(inventory, profile_string(profile, labels[i].key),
						profile_string(profile, labels[i].value)))
				return -ENOMEM;
		}
	}
	return 0;
}

/* 0 within the range. */
static uint64_t distance_to_range(const struct inventory *inventory, uint64_t time_ns)
{
	if (time_ns < inventory->since_ns)
		return inventory->since_ns - time_ns;
	return inventory->until_ns && time_ns >= inventory->until_ns
		       ? time_ns - inventory->until_ns + 1
		       : 0;
}

bool inventory_add_start(struct inventory *inventory, uint64_t start_ns)
{
	uint64_t distance = distance_to_range(inventory, start_ns);

	if (!start_ns)
		return !distance;
	if (!inventory->nearest_ns ||
	    distance < distance_to_range(inventory, inventory->nearest_ns))
		inventory->nearest_ns = start_ns;
	inventory->first_ns = MIN(inventory->first_ns ?: start_ns, start_ns);
	inventory->last_ns = MAX(inventory->last_ns, start_ns);
	return !distance;
}

/* Lists what follows `prefix` in each of the names that start with it, the nearest to `word` first.
 */
static void add_choices(const struct strtab *names, const char *prefix, size_t prefix_len,
			const char *word, const char *heading, struct buf *text)
{
	struct nearest nearest = { .word = word };
	struct buf list auto_buf = { 0 };
	size_t count = 0;

	for (uint32_t id = 1; id < strtab_count(names); id++) {
		const char *name = strtab_str(names, id);

		if (strncmp(name, prefix, prefix_len) != 0)
			continue;
		nearest_offer(&nearest, name + prefix_len);
		if (count++ < LISTED_MAX)
			buf_printf(&list, "%s%.60s", list.len ? ", " : "", name + prefix_len);
	}
	if (nearest.best)
		buf_printf(text, "; the nearest is '%.200s'", nearest.best);
	buf_printf(text, "; %s %s", heading, count ? buf_str(&list) : "none");
	if (count > LISTED_MAX)
		buf_printf(text, " and %zu more", count - LISTED_MAX);
}

bool inventory_lacks_key(const struct inventory *inventory, const char *key, struct buf *text)
{
	uint32_t id;

	if (strtab_find(&inventory->keys, key, strlen(key), &id))
		return false;
	buf_printf(text, "no sample has the label '%.100s'", key);
	add_choices(&inventory->keys, "", 0, key, "the labels are", text);
	return true;
}

/* An empty value stands for a missing label, so it always may match. */
bool inventory_lacks_label(const struct inventory *inventory, const char *label, struct buf *text)
{
	size_t key_len = strcspn(label, "=");
	auto_free char *key = strndup(label, key_len);
	uint32_t id;

	if (!key || !label[key_len] || !label[key_len + 1] ||
	    strtab_find(&inventory->labels, label, strlen(label), &id))
		return false;
	if (inventory_lacks_key(inventory, key, text))
		return true;
	buf_printf(text, "no sample has %.200s", label);
	add_choices(&inventory->labels, label, key_len + 1, label + key_len + 1, "its values are",
		    text);
	return true;
}

/* In a form that --since takes. */
static void add_time(struct buf *text, const char *before, uint64_t time_ns)
{
	time_t seconds = (time_t)(time_ns / NS_PER_SEC);
	char shown[48] = "";
	struct tm local;

	if (localtime_r(&seconds, &local))
		strftime(shown, sizeof(shown), "%Y-%m-%d %H:%M:%S %z", &local);
	buf_printf(text, "%s%s", before, shown);
}

static void explain_range(const struct inventory *inventory, struct buf *text)
{
	buf_puts(text, "no recording started");
	if (inventory->since_ns)
		add_time(text, " from ", inventory->since_ns);
	if (inventory->until_ns)
		add_time(text, " until ", inventory->until_ns);
	add_time(text, "; the nearest started at ", inventory->nearest_ns);
	if (inventory->first_ns == inventory->last_ns)
		return;
	add_time(text, ", the first at ", inventory->first_ns);
	add_time(text, " and the last at ", inventory->last_ns);
}

void inventory_explain(const struct inventory *inventory, const char *const *labels, size_t count,
		       struct buf *text)
{
	if (inventory->nearest_ns && distance_to_range(inventory, inventory->nearest_ns)) {
		explain_range(inventory, text);
		return;
	}
	for (size_t i = 0; inventory->keys.entries.len && i < count; i++) {
		if (inventory_lacks_label(inventory, labels[i], text))
			return;
	}
	if (count && !inventory->keys.entries.len)
		buf_puts(text, "there are no samples with labels");
	else if (count > 1)
		buf_puts(text, "each label matches some samples, but no sample has them all");
	else
		buf_puts(text, "nothing was sampled");
}
