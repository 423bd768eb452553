#include "profile/view/moments.h"

#include "base/text/parse.h"
#include "base/text/text.h"

struct lane_key {
	uint32_t pid, tid;
	uint32_t process; /* a name, where there are no numbers */
};

/* What a set of labels says. Worked out once. */
struct place {
	bool is_known;
	uint8_t state;
	uint32_t lane, process, thread;
};

struct gatherer {
	struct moments *moments;
	const struct view *view;
	struct hashmap lanes;
	VEC(struct place) places;
	VEC(int64_t) sums; /* of each stack so far, before rounding */
	struct buf clean;
};

static void gatherer_free(struct gatherer *g)
{
	hashmap_free(&g->lanes);
	vec_free(&g->places);
	vec_free(&g->sums);
	buf_free(&g->clean);
}

static int add_name(struct gatherer *g, const char *name, uint32_t *id)
{
	buf_truncate(&g->clean, 0);
	text_add_clean(&g->clean, name, strlen(name));
	return buf_status(&g->clean)
		       ?: strtab_intern_str(&g->moments->names, buf_str(&g->clean), id);
}

static uint32_t number_in(const char *label)
{
	uint64_t number;

	return label && parse_dec(label, &number) ? (uint32_t)number : 0;
}

static int find_place(struct gatherer *g, uint32_t labels, struct place *place)
{
	const struct profile *profile = g->view->profile;
	const char *process = profile_label(profile, labels, LABEL_PROCESS) ?: FRAME_NAME_UNKNOWN;
	const char *state = profile_label(profile, labels, LABEL_STATE) ?: "";
	struct lane_key key = { number_in(profile_label(profile, labels, LABEL_PID)),
				number_in(profile_label(profile, labels, LABEL_TID)), 0 };
	uint32_t *lane;
	bool is_new;

	if (add_name(g, process, &place->process) ||
	    add_name(g, profile_label(profile, labels, LABEL_THREAD) ?: process, &place->thread))
		return -ENOMEM;
	key.process = key.tid ? 0 : place->process;
	lane = hashmap_put(&g->lanes, &key, &is_new);
	if (!lane || (is_new && vec_push(&g->moments->lanes,
					 (struct lane){ .pid = key.pid, .tid = key.tid })))
		return -ENOMEM;
	place->lane = *lane = is_new ? (uint32_t)g->moments->lanes.len - 1 : *lane;
	place->state = !strcmp(state, "blocked")    ? MOMENT_BLOCKED
		       : !strcmp(state, "runnable") ? MOMENT_RUNNABLE
						    : MOMENT_RUNNING;
	place->is_known = true;
	return 0;
}

/* A stack's value is rounded once, so each moment gets what it adds to the rounded sum. */
static int64_t value_of(struct gatherer *g, const struct timeline_event *event, uint32_t stack)
{
	const struct profile_source *source = g->view->source;
	int64_t *sum = &g->sums.items[stack];
	const int64_t before = view_round(source, *sum);

	*sum = MIN(*sum, PROFILE_MAX_TOTAL) +
	       (source->measure == MEASURE_COUNT ? event->count : event->weight);
	return MAX(view_round(source, MIN(*sum, PROFILE_MAX_TOTAL)) - before, 0);
}

static int add_moment(struct gatherer *g, const struct timeline_event *event, uint32_t stack)
{
	const struct profile *profile = g->view->profile;
	const uint32_t labels = profile->samples.items[event->sample].labels;
	const int64_t value = value_of(g, event, stack);
	struct place *place = &g->places.items[labels];
	struct lane *lane;

	if (!place->is_known && find_place(g, labels, place))
		return -ENOMEM;
	lane = &g->moments->lanes.items[place->lane];
	lane->process = strtab_str(&g->moments->names, place->process);
	lane->thread = strtab_str(&g->moments->names, place->thread);
	lane->value += value;
	lane->running += place->state == MOMENT_RUNNING ? value : 0;
	return vec_push(
		&g->moments->list,
		(struct moment){
			.time_ns = event->time_ns - MIN(event->time_ns, profile->meta.start_ns),
			.duration_ns = event->duration_ns,
			.value = value,
			.weight = event->weight,
			.stack = stack,
			.sample = event->sample,
			.lane = place->lane,
			.waker_tid = event->waker_tid,
			.cpu = (uint16_t)event->cpu,
			.state = place->state,
		});
}

int moments_check(const struct profile *profile, const char *format, struct error *err)
{
	if (profile->timeline.is_kept || !profile->samples.len)
		return 0;
	return error_set(
		err, -EINVAL,
		"the %s format needs the time of each sample, which this profile does not have",
		format);
}

int moments_init(struct moments *moments, const struct view *view)
{
	struct gatherer g with_cleanup(gatherer_free) = {
		.moments = moments, .view = view, .lanes = HASHMAP_INIT(struct lane_key, uint32_t)
	};
	event_vec events auto_vec = { 0 };

	*moments = (struct moments){ 0 };
	if (timeline_sort(&view->profile->timeline, &events) ||
	    vec_resize(&g.places, strtab_count(&view->profile->label_sets)) ||
	    vec_resize(&g.sums, view->stacks.len))
		return -ENOMEM;
	vec_for_each(event, &events) {
		const uint32_t stack = view->of_sample.items[event->sample];

		if (stack && add_moment(&g, event, stack - 1))
			return -ENOMEM;
	}
	return 0;
}

void moments_free(struct moments *moments)
{
	vec_free(&moments->list);
	vec_free(&moments->lanes);
	strtab_free(&moments->names);
}

static int compare_lanes(const void *left, const void *right)
{
	const struct moment *a = left, *b = right;

	return COMPARE(a->lane, b->lane) ?: COMPARE(a->time_ns, b->time_ns)
					 ?: COMPARE(a->stack, b->stack);
}

void moments_sort_by_lane(struct moments *moments)
{
	vec_sort(&moments->list, compare_lanes);
}
