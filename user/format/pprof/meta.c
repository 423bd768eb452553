/* Reads what a pprof file says about its run. */
#include "base/text/decimal.h"
#include "format/pprof/decoder.h"

static size_t find_column(struct pprof_decoder *d, const char *type)
{
	for (size_t i = 0; i < d->head->n_sample_type; i++) {
		if (!strcmp(pprof_text(d, d->head->sample_type[i]->type), type))
			return i;
	}
	return NO_COLUMN;
}

static int refuse_type(struct pprof_decoder *d, const char *wanted)
{
	struct buf known auto_buf = { 0 };

	for (size_t i = 0; i < d->head->n_sample_type && i < 16; i++)
		buf_printf(&known, "%s%.64s", i ? ", " : "",
			   pprof_text(d, d->head->sample_type[i]->type));
	return error_set(d->err, -EINVAL, "it has no sample type '%.64s', only %s", wanted,
			 buf_str(&known));
}

/* A source as pprof itself describes it. */
static int add_source(struct pprof_decoder *d, struct pprof_columns columns)
{
	const Pb__Profile *head = d->head;
	const Pb__ValueType *value = head->sample_type[columns.weight];
	struct profile_source source = { .type = pprof_string(d, value->type),
					 .unit = pprof_string(d, value->unit) };
	uint32_t index;

	if (!source.type && profile_add_string(d->profile, TYPE_SAMPLES, &source.type))
		return -ENOMEM;
	if (strcmp(profile_string(d->profile, source.type), TYPE_SAMPLES) != 0)
		source.measure = MEASURE_WEIGHT;
	else
		columns.count = columns.weight;
	if (head->period_type && pprof_string(d, head->period_type->unit) == source.unit)
		source.period = (uint64_t)MAX(head->period, 0);
	if (profile_add_source(d->profile, &source, &index) || index != d->source_count)
		return pprof_damaged(d, "it has a sample type twice, or too many");
	d->columns[d->source_count++] = columns;
	return 0;
}

/* Adds what a recording knows of the last source. One that was picked is shown by its weight. */
static int refine_source(struct pprof_decoder *d, const Pb__Source *from, bool is_picked)
{
	struct profile_source *source = &d->profile->meta.sources[d->source_count - 1];

	if (from->measure > MEASURE_WEIGHT_US)
		return pprof_damaged(d, "its unit is unknown");
	if (source->measure == MEASURE_WEIGHT && !is_picked)
		source->measure = from->measure;
	source->event = pprof_string(d, from->event);
	source->frequency_hz = from->frequency_hz;
	source->period = from->period;
	return 0;
}

/* `picked` is a column, or NO_COLUMN for the file's default. */
static int read_one_source(struct pprof_decoder *d, size_t picked)
{
	const Pb__Recording *recording = d->head->kprof;
	struct pprof_columns columns = { picked, find_column(d, TYPE_SAMPLES) };
	Pb__Source source = PB__SOURCE__INIT;
	int ret;

	if (columns.weight == NO_COLUMN)
		columns.weight = find_column(d, pprof_text(d, d->head->default_sample_type));
	if (columns.weight == NO_COLUMN)
		columns.weight = d->head->n_sample_type - 1;
	ret = add_source(d, columns);
	if (ret || !recording)
		return ret;
	source.measure = recording->measure;
	source.event = recording->event;
	source.frequency_hz = recording->frequency_hz;
	source.period = profile_main_source(d->profile)->period;
	return refine_source(d, &source, picked != NO_COLUMN);
}

static int read_several_sources(struct pprof_decoder *d, size_t picked)
{
	const Pb__Recording *recording = d->head->kprof;
	int ret = 0;

	if (d->head->n_sample_type != 2 * recording->n_sources)
		return pprof_damaged(d, "its sources do not fit its sample types");
	if (picked != NO_COLUMN) {
		Pb__Source source = *recording->sources[picked / 2];

		source.period = picked % 2 ? source.period : 0;
		return add_source(d, (struct pprof_columns){ picked, picked - picked % 2 })
			       ?: refine_source(d, &source, source.measure != MEASURE_WEIGHT_US);
	}
	for (size_t i = 0; !ret && i < recording->n_sources; i++)
		ret = add_source(d, (struct pprof_columns){ 2 * i + 1, 2 * i })
			      ?: refine_source(d, recording->sources[i], false);
	return ret;
}

static int read_sources(struct pprof_decoder *d, const char *wanted)
{
	size_t picked = wanted ? find_column(d, wanted) : NO_COLUMN;

	if (!d->head->n_sample_type)
		return pprof_damaged(d, "it has no sample types");
	if (wanted && picked == NO_COLUMN)
		return refuse_type(d, wanted);
	return d->head->kprof && d->head->kprof->n_sources ? read_several_sources(d, picked)
							   : read_one_source(d, picked);
}

/* Names that this version does not know are left out. */
static void read_health(struct pprof_decoder *d, const Pb__Recording *recording)
{
	struct health *health = &d->profile->health;

	d->profile->meta.has_health = recording->n_health;
	for (size_t i = 0; i < recording->n_health; i++) {
		const char *name = pprof_text(d, recording->health[i]->name);

		for (size_t k = 0; k < health_field_count; k++) {
			if (!strcmp(health_fields[k].name, name))
				health_set(health, &health_fields[k], recording->health[i]->value);
		}
	}
	for (size_t i = 0; i < recording->n_causes; i++) {
		enum cause cause = cause_by_name(pprof_text(d, recording->causes[i]->name));

		if (cause)
			health->causes[cause] = recording->causes[i]->value;
	}
	for (size_t i = 0; i < recording->n_subjects; i++) {
		const Pb__Subject *subject = recording->subjects[i];
		const enum cause cause = cause_by_name(pprof_text(d, subject->cause));

		health_add_subject(health, cause, pprof_text(d, subject->text));
	}
}

static int read_recording(struct pprof_decoder *d, const Pb__Recording *recording)
{
	struct profile_meta *meta = &d->profile->meta;

	if (recording->decimals > DECIMAL_MAX_PLACES || recording->decimals % 3 ||
	    (recording->decimals && (profile_has_weights(d->profile) || d->source_count > 1)))
		return pprof_damaged(d, "its unit is unknown");
	meta->command = pprof_string(d, recording->command);
	meta->target = pprof_string(d, recording->target);
	meta->host = pprof_string(d, recording->host);
	meta->kernel_release = pprof_string(d, recording->kernel_release);
	meta->kernel_build_id = pprof_string(d, recording->kernel_build_id);
	meta->whole_runs = recording->whole_runs;
	meta->run_options = recording->run_options;
	meta->max_depth = recording->max_depth;
	meta->profile_bytes_max = recording->profile_bytes_max;
	meta->decimals = recording->decimals;
	d->profile->timeline.is_kept = recording->timeline && !recording->decimals;
	d->profile->timeline.is_thinned = d->profile->timeline.is_kept && recording->timeline > 1;
	read_health(d, recording);
	return meta->decimals ? profile_add_string(d->profile, UNIT_COUNT, &meta->sources[0].unit)
			      : 0;
}

int pprof_read_meta(struct pprof_decoder *decoder, const struct read_options *options)
{
	const Pb__Profile *head = decoder->head;
	struct profile_meta *meta = &decoder->profile->meta;
	int ret;

	if (head->kprof && head->kprof->version > RECORDING_VERSION)
		return error_set(decoder->err, -ENOTSUP,
				 "it is a recording of version %u, from a newer kprof; this one "
				 "reads up to %d",
				 head->kprof->version, RECORDING_VERSION);
	ret = read_sources(decoder, options->sample_type);
	if (ret)
		return ret;
	meta->start_ns = (uint64_t)MAX(head->time_nanos, 0);
	meta->duration_ns = (uint64_t)MAX(head->duration_nanos, 0);
	meta->is_partial = !head->kprof;
	return head->kprof ? read_recording(decoder, head->kprof) : 0;
}
