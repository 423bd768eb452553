#include "format/pprof/events.h"

#include "base/clock.h"
#include "format/protobuf.h"

/* At ten bytes for each number, a run stays under READ_MAX_RECORD_BYTES. */
#define RUN_EVENTS 65536
#define NS_PER_STEP NS_PER_US

struct event_columns {
	uint64_t time[RUN_EVENTS], duration[RUN_EVENTS];
	int64_t weight[RUN_EVENTS];
	uint32_t sample[RUN_EVENTS], cpu[RUN_EVENTS], count[RUN_EVENTS], waker_tid[RUN_EVENTS];
};

/* Takes the part of the weight that the rest of the event implies; the file has what is left. */
static int64_t implied_weight(const struct profile_source *source, uint64_t duration_us,
			      uint32_t count)
{
	return (int64_t)(duration_us ? duration_us * NS_PER_STEP : count * source->period) &
	       PROFILE_MAX_TOTAL;
}

static void write_run(const struct profile *profile, const struct timeline_event *events,
		      size_t count, struct event_columns *columns, struct buf *out)
{
	const uint64_t start_ns = profile->meta.start_ns;
	Pb__Events run = PB__EVENTS__INIT, *pointer = &run;
	Pb__Profile part = PB__PROFILE__INIT;
	uint64_t previous_us = 0;

	for (size_t i = 0; i < count; i++) {
		const struct timeline_event *event = &events[i];
		const uint32_t source = profile->samples.items[event->sample].source;
		const uint64_t time_us = (MAX(event->time_ns, start_ns) - start_ns) / NS_PER_STEP;

		columns->time[i] = time_us - previous_us;
		columns->duration[i] = event->duration_ns / NS_PER_STEP;
		columns->weight[i] =
			event->weight - implied_weight(&profile->meta.sources[source],
						       columns->duration[i], event->count);
		columns->sample[i] = event->sample;
		columns->cpu[i] = event->cpu;
		columns->count[i] = event->count;
		columns->waker_tid[i] = event->waker_tid;
		if (event->waker_tid)
			run.n_waker_tid = count;
		previous_us = time_us;
	}
	run.n_time = run.n_duration = run.n_weight = run.n_sample = run.n_cpu = run.n_count = count;
	run.time = columns->time;
	run.duration = columns->duration;
	run.weight = columns->weight;
	run.sample = columns->sample;
	run.cpu = columns->cpu;
	run.count = columns->count;
	run.waker_tid = columns->waker_tid;
	part.n_events = 1;
	part.events = &pointer;
	protobuf_append(out, &part.base);
}

int pprof_write_events(const struct profile *profile, struct buf *out)
{
	auto_free struct event_columns *columns = NULL;
	event_vec events auto_vec = { 0 };

	if (!profile->timeline.events.len)
		return 0;
	columns = malloc(sizeof(*columns));
	if (!columns || timeline_sort(&profile->timeline, &events))
		return -ENOMEM;
	for (size_t first = 0; first < events.len; first += RUN_EVENTS)
		write_run(profile, events.items + first, MIN(events.len - first, RUN_EVENTS),
			  columns, out);
	return buf_status(out);
}

static int add_event(struct pprof_decoder *d, struct timeline_event event, uint64_t duration_us,
		     int64_t weight)
{
	const uint32_t source = d->profile->samples.items[event.sample].source;

	if (d->columns[source].weight == d->columns[source].count)
		event.weight = event.count;
	else if (__builtin_add_overflow(weight,
					implied_weight(&d->profile->meta.sources[source],
						       duration_us, event.count),
					&event.weight) ||
		 event.weight < 0 || event.weight > PROFILE_MAX_TOTAL)
		return pprof_damaged(d, "an event's weight is out of range");
	event.duration_ns = duration_us * NS_PER_STEP;
	return timeline_add(d->profile, event);
}

int pprof_read_events(struct pprof_decoder *decoder, const Pb__Events *run, const u32_vec *samples)
{
	const size_t count = run->n_time;
	uint64_t time_ns = decoder->profile->meta.start_ns;
	int ret = 0;

	if (run->n_duration != count || run->n_weight != count || run->n_sample != count ||
	    run->n_cpu != count || run->n_count != count ||
	    (run->n_waker_tid && run->n_waker_tid != count))
		return pprof_damaged(decoder, "its timeline's columns differ in length");
	for (size_t i = 0; !ret && i < count; i++) {
		time_ns += run->time[i] * NS_PER_STEP;
		if (run->sample[i] >= samples->len)
			return pprof_damaged(decoder, "an event's sample is missing");
		if (samples->items[run->sample[i]])
			ret = add_event(
				decoder,
				(struct timeline_event){
					.time_ns = time_ns,
					.cpu = (uint16_t)run->cpu[i],
					.sample = samples->items[run->sample[i]] - 1,
					.count = run->count[i],
					.waker_tid = run->n_waker_tid ? run->waker_tid[i] : 0 },
				run->duration[i], run->weight[i]);
	}
	return ret;
}
