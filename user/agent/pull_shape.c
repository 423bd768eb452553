#include "agent/pull_shape.h"

#include <string.h>

#include "base/container/buf.h"
#include "profile/merge.h"

#define LABEL_SERVICE_COPY "service"

static int add_label(struct pull_shape *shape, const char *text, struct error *err)
{
	size_t key_len = strcspn(text, "=");
	struct label label = { arena_copy(&shape->keys, text, key_len), text + key_len + 1 };

	if (!key_len || !text[key_len])
		return error_set(err, -EINVAL, "a label must be KEY=VALUE");
	return label.key ? vec_push(&shape->only, label) : -ENOMEM;
}

int pull_shape_parse(struct pull_shape *shape, const label_vec *parameters, struct error *err)
{
	vec_for_each(parameter, parameters) {
		int ret = 0;

		if (*parameter->value && !strcmp(parameter->key, "label"))
			ret = add_label(shape, parameter->value, err);
		else if (*parameter->value && !strcmp(parameter->key, "group_by"))
			ret = vec_push(&shape->group_by, parameter->value);
		if (ret)
			return ret;
	}
	if (MAX(shape->only.len, shape->group_by.len) > PULL_REPEATS_MAX)
		return error_set(err, -EINVAL,
				 "label and group_by can each be given %d times at most",
				 PULL_REPEATS_MAX);
	return 0;
}

static int copy_service(void *ctx UNUSED, label_vec *labels)
{
	const char *service = labels_get(labels, LABEL_SERVICE);

	if (!service || labels_get(labels, LABEL_SERVICE_COPY))
		return 0;
	return labels_set(labels, LABEL_SERVICE_COPY, service);
}

static int add_group_frame(struct profile *profile, uint32_t labels, const char *key, uint32_t *id)
{
	struct profile_location location = { .kind = FRAME_MARK };
	auto_buf struct buf name = { 0 };
	struct profile_line line = { 0 };

	buf_printf(&name, "%s=%s", key, profile_label(profile, labels, key) ?: "");
	if (name.failed || profile_add_function(profile, name.data, NULL, NULL, &line.function) ||
	    profile_add_lines(profile, &line, 1, &location.lines))
		return -ENOMEM;
	return profile_add_location(profile, &location, id);
}

/* The first key gives the outermost frame. The index of samples is left out of date. */
static int add_group_frames(const struct pull_shape *shape, struct profile *profile)
{
	VEC(uint32_t) frames auto_vec = { 0 };

	vec_for_each(sample, &profile->samples) {
		size_t depth;
		const uint32_t *stack = profile_stack(profile, sample->stack, &depth);

		if (vec_resize(&frames, depth + shape->group_by.len))
			return -ENOMEM;
		memcpy(frames.items, stack, depth * sizeof(*stack));
		for (size_t i = 0; i < shape->group_by.len; i++)
			if (add_group_frame(profile, sample->labels, shape->group_by.items[i],
					    &frames.items[frames.len - 1 - i]))
				return -ENOMEM;
		if (profile_add_stack(profile, frames.items, frames.len, &sample->stack))
			return -ENOMEM;
	}
	return 0;
}

int pull_shape_apply(const struct pull_shape *shape, struct profile **profile, struct error *err)
{
	struct merge_options options = { .only = shape->only.items,
					 .only_count = shape->only.len,
					 .relabel = copy_service };
	int ret = profile_replace_with_copy(profile, &options, err);

	return ret || !shape->group_by.len ? ret : add_group_frames(shape, *profile);
}

void pull_shape_free(struct pull_shape *shape)
{
	vec_free(&shape->only);
	vec_free(&shape->group_by);
	arena_free(&shape->keys);
}
