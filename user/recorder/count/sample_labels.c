#include "recorder/count/sample_labels.h"

/* All that the labels of a sample depend on. */
struct label_key {
	uint64_t cgroup_id;
	uint32_t pid, tid;
	char process_name[SAMPLE_NAME_BYTES], thread_name[SAMPLE_NAME_BYTES];
	uint32_t state, thinning;
	uint64_t whole_name; /* a string of the profile, or 0 */
};

void sample_labels_init(struct sample_labels *labeller)
{
	labeller->known = HASHMAP_INIT(struct label_key, uint32_t);
}

void sample_labels_free(struct sample_labels *labeller)
{
	hashmap_free(&labeller->known);
}

static int make_labels(struct sample_labels *labeller, const struct label_key *key, uint32_t pid,
		       const char *thread_name, uint32_t *id)
{
	static const char *const states[] = { "running", "blocked", "runnable" };
	char pid_text[16], tid_text[16], one_in_text[24];
	const char *const texts[][2] = {
		{ LABEL_PROCESS, key->process_name },
		{ LABEL_THREAD, labeller->has_task ? thread_name : NULL },
		{ LABEL_PID, labeller->has_task ? pid_text : NULL },
		{ LABEL_TID, labeller->has_task ? tid_text : NULL },
		{ LABEL_STATE, labeller->has_state ? states[key->state] : NULL },
		{ LABEL_ONE_IN, key->thinning ? one_in_text : NULL },
		{ LABEL_CGROUP, labeller->cgroups
					? cgroup_names_get(labeller->cgroups, key->cgroup_id, pid)
					: NULL },
	};
	struct profile_label labels[ARRAY_SIZE(texts)];
	size_t count = 0;

	snprintf(pid_text, sizeof(pid_text), "%u", key->pid);
	snprintf(tid_text, sizeof(tid_text), "%u", key->tid);
	snprintf(one_in_text, sizeof(one_in_text), "%llu", 1ULL << key->thinning % 64);
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		if (!texts[i][1])
			continue;
		if (profile_add_string(labeller->profile, texts[i][0], &labels[count].key) ||
		    profile_add_string(labeller->profile, texts[i][1], &labels[count].value))
			return -ENOMEM;
		count++;
	}
	return profile_add_labels(labeller->profile, labels, count, id);
}

int sample_labels_find(struct sample_labels *labeller, const struct sample_record *sample,
		       const char *thread_name, enum thread_state state, uint32_t *id)
{
	struct label_key key = { .cgroup_id = sample->cgroup_id,
				 .state = state,
				 .thinning = sample->thinning };
	uint32_t *known, whole_name = 0;
	int ret;

	memcpy(key.process_name, sample->process_name, SAMPLE_NAME_BYTES - 1);
	if (labeller->has_task) {
		key.pid = sample->pid;
		key.tid = sample->tid;
		memcpy(key.thread_name, sample->thread_name, SAMPLE_NAME_BYTES - 1);
		if (thread_name && profile_add_string(labeller->profile, thread_name, &whole_name))
			return -ENOMEM;
		key.whole_name = whole_name;
	}
	known = hashmap_get(&labeller->known, &key);
	if (known) {
		*id = *known;
		return 0;
	}
	ret = make_labels(labeller, &key, sample->pid, thread_name ?: key.thread_name, id);
	known = ret ? NULL : hashmap_put(&labeller->known, &key, NULL);
	if (known)
		*known = *id;
	return ret;
}
