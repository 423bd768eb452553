/* Reads what a pprof file says about its run. */
#include "format/folded/decimal.h"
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

static int pick_columns(struct pprof_decoder *d, const char *wanted)
{
	const Pb__Profile *head = d->head;

	if (!head->n_sample_type)
		return pprof_damaged(d, "it has no sample types");
	d->count_column = find_column(d, TYPE_SAMPLES);
	d->weight_column = find_column(d, wanted ?: pprof_text(d, head->default_sample_type));
	if (wanted && d->weight_column == NO_COLUMN)
		return refuse_type(d, wanted);
	if (d->weight_column == NO_COLUMN)
		d->weight_column = head->n_sample_type - 1;
	return 0;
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
}

static int read_recording(struct pprof_decoder *d, const Pb__Recording *recording, bool has_choice)
{
	struct profile_meta *meta = &d->profile->meta;
	bool has_weights = profile_has_weights(d->profile);

	if (recording->version > RECORDING_VERSION)
		return error_set(d->err, -ENOTSUP,
				 "it is a recording of version %u, and this kprof reads up to %d: "
				 "use a newer kprof",
				 recording->version, RECORDING_VERSION);
	if (recording->measure > MEASURE_WEIGHT_US || recording->decimals > DECIMAL_MAX_PLACES ||
	    recording->decimals % 3 || (has_weights && recording->decimals))
		return pprof_damaged(d, "its unit is unknown");
	if (has_weights && !has_choice)
		meta->measure = recording->measure;
	meta->event = pprof_string(d, recording->event);
	meta->command = pprof_string(d, recording->command);
	meta->target = pprof_string(d, recording->target);
	meta->host = pprof_string(d, recording->host);
	meta->kernel_release = pprof_string(d, recording->kernel_release);
	meta->kernel_build_id = pprof_string(d, recording->kernel_build_id);
	meta->whole_runs = recording->whole_runs;
	meta->frequency_hz = recording->frequency_hz;
	meta->run_options = recording->run_options;
	meta->max_depth = recording->max_depth;
	meta->profile_bytes_max = recording->profile_bytes_max;
	meta->from_text = recording->from_text;
	meta->decimals = recording->decimals;
	read_health(d, recording);
	return meta->decimals ? profile_add_string(d->profile, UNIT_COUNT, &meta->unit) : 0;
}

int pprof_read_meta(struct pprof_decoder *decoder, const struct read_options *options)
{
	const Pb__Profile *head = decoder->head;
	struct profile_meta *meta = &decoder->profile->meta;
	const Pb__ValueType *column;
	int ret = pick_columns(decoder, options->sample_type);

	if (ret)
		return ret;
	column = head->sample_type[decoder->weight_column];
	meta->type = pprof_string(decoder, column->type);
	meta->unit = pprof_string(decoder, column->unit);
	if (!meta->type && profile_add_string(decoder->profile, TYPE_SAMPLES, &meta->type))
		return -ENOMEM;
	if (!profile_has_weights(decoder->profile))
		decoder->count_column = decoder->weight_column;
	else
		meta->measure = MEASURE_WEIGHT;
	if (head->period_type && pprof_string(decoder, head->period_type->unit) == meta->unit)
		meta->period = (uint64_t)MAX(head->period, 0);
	meta->start_ns = (uint64_t)MAX(head->time_nanos, 0);
	meta->duration_ns = (uint64_t)MAX(head->duration_nanos, 0);
	meta->is_partial = !head->kprof;
	return head->kprof ? read_recording(decoder, head->kprof, options->sample_type) : 0;
}
