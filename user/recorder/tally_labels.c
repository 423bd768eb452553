/* A sample's labels: its process, thread, state, thinning and cgroup. */
#include "recorder/tally_parts.h"

static int make_labels(struct tally *tally, const struct label_key *key, uint32_t pid, uint32_t *id)
{
	static const char *const states[] = { "running", "blocked", "runnable" };
	const struct tally_context *context = tally->context;
	char pid_text[16], tid_text[16], one_in_text[24];
	const char *const texts[][2] = {
		{ LABEL_PROCESS, key->process_name },
		{ LABEL_THREAD, context->task_labels ? key->thread_name : NULL },
		{ LABEL_PID, context->task_labels ? pid_text : NULL },
		{ LABEL_TID, context->task_labels ? tid_text : NULL },
		{ LABEL_STATE, context->state_label ? states[key->state] : NULL },
		{ LABEL_ONE_IN, key->thinning ? one_in_text : NULL },
		{ LABEL_CGROUP, context->cgroups
					? cgroup_names_get(context->cgroups, key->cgroup_id, pid)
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
		if (profile_add_string(tally->profile, texts[i][0], &labels[count].key) ||
		    profile_add_string(tally->profile, texts[i][1], &labels[count].value))
			return -ENOMEM;
		count++;
	}
	return profile_add_labels(tally->profile, labels, count, id);
}

int tally_find_labels(struct tally *tally, const struct sample_record *sample,
		      enum thread_state state, uint32_t *id)
{
	struct label_key key = { .cgroup_id = sample->cgroup_id,
				 .state = state,
				 .thinning = sample->thinning };
	uint32_t *known;
	int ret;

	memcpy(key.process_name, sample->process_name, SAMPLE_NAME_BYTES - 1);
	if (tally->context->task_labels) {
		key.pid = sample->pid;
		key.tid = sample->tid;
		memcpy(key.thread_name, sample->thread_name, SAMPLE_NAME_BYTES - 1);
	}
	known = hashmap_get(&tally->label_sets, &key);
	if (known) {
		*id = *known;
		return 0;
	}
	ret = make_labels(tally, &key, sample->pid, id);
	known = ret ? NULL : hashmap_put(&tally->label_sets, &key, NULL);
	if (known)
		*known = *id;
	return ret;
}
