#include "store/clickhouse/insert/sent.h"

#include <errno.h>

int sent_ids_add(struct sent_ids *sent, uint64_t id)
{
	bool is_new;

	if (!hashmap_put(&sent->newer, &id, &is_new))
		return -ENOMEM;
	is_new = is_new && !hashmap_get(&sent->older, &id);
	if (sent->newer.len == SENT_GENERATION_IDS) {
		struct hashmap emptied = sent->older;

		hashmap_clear(&emptied);
		sent->older = sent->newer;
		sent->newer = emptied;
	}
	return is_new;
}

void sent_ids_free(struct sent_ids *sent)
{
	hashmap_free(&sent->newer);
	hashmap_free(&sent->older);
}
