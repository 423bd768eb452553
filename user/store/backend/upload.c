#include "store/backend/upload.h"

#include <time.h>

#include "base/clock.h"
#include "base/text/text.h"
#include "profile/merge.h"

/*
 * Within Pyroscope's defaults, which also hold behind a Collector: 16,000 samples in a profile, and
 * a burst of 2 MiB before compression. The limit of bytes is also that of all the parts in a round.
 */
#define PART_SAMPLES_MAX 16000
#define PART_BYTES_MAX MIB

#define ROUND_PARTS_MAX 64 /* the bits of part_progress.ahead */
#define TIMEOUT_SECONDS 30

struct part {
	uint64_t number;
	int64_t samples;
	struct buf body;
};

struct upload {
	struct backend *backend;
	const struct upload_protocol *protocol;
	struct delivery *delivery;
	struct buf target;
	uint64_t next_number;

	/* The round: the parts that will be sent together. */
	struct part parts[ROUND_PARTS_MAX];
	size_t part_count, plain_bytes;
};

static void clear_round(struct upload *upload)
{
	while (upload->part_count)
		buf_free(&upload->parts[--upload->part_count].body);
	upload->plain_bytes = 0;
}

static void upload_free(struct upload *upload)
{
	clear_round(upload);
	buf_free(&upload->target);
}

static bool is_done(const struct part_progress *progress, uint64_t number)
{
	return number < progress->done || (number - progress->done < ROUND_PARTS_MAX &&
					   progress->ahead >> (number - progress->done) & 1);
}

static void advance(struct part_progress *progress)
{
	for (; progress->ahead & 1; progress->ahead >>= 1)
		progress->done++;
}

static void finish_part(struct upload *upload, const struct part *part, bool was_refused)
{
	struct part_progress *progress = &upload->delivery->progress;

	progress->ahead |= UINT64_C(1) << (part->number - progress->done);
	advance(progress);
	progress->was_refused |= was_refused;
	if (was_refused)
		upload->backend->refused_samples += (uint64_t)part->samples;
}

/* The text of an answer may lie among other bytes. */
static const char *find_in_answer(const struct http_answer *answer, const char *text)
{
	const char *found = memmem(buf_str(&answer->body), answer->body.len, text, strlen(text));

	return found ? found + strlen(text) : NULL;
}

/* Failures of the network, the credentials or the URL, which can be put right. */
static bool can_be_mended(const struct http_exchange *exchange)
{
	static const long statuses[] = { 401, 403, 404, 405, 407, 408 };
	long status = exchange->answer.status;

	if (exchange->result != -EREMOTEIO)
		return exchange->result;
	for (size_t i = 0; i < ARRAY_SIZE(statuses); i++)
		if (status == statuses[i])
			return true;
	/* Go's server and nginx answer plain HTTP on a TLS port with 400, in words like these. */
	return status / 100 == 3 ||
	       (status == 400 && (find_in_answer(&exchange->answer, "request to an HTTPS server") ||
				  find_in_answer(&exchange->answer, "request was sent to HTTPS")));
}

static enum verdict judge(const struct upload *upload, struct http_exchange *exchange)
{
	/* Pyroscope's 429 for too many series lasts, and would hold up all other services. */
	if (exchange->answer.status == 429 &&
	    find_in_answer(&exchange->answer, "Maximum active series"))
		return VERDICT_REFUSED;
	return can_be_mended(exchange) ? VERDICT_RETRY
				       : upload->protocol->judge(upload->backend, exchange);
}

/*
 * Pyroscope refuses what is too old, and says from when it takes profiles. Its clock may be wrong,
 * so that is believed only of recordings that exist already.
 */
static void note_oldest_time(struct backend *backend, const struct http_answer *answer)
{
	const char *text = find_in_answer(answer, "the ingestion window starts at ");
	struct tm start = { 0 };
	time_t seconds;

	if (!text || !strptime(text, "%Y-%m-%d %H:%M:%S", &start))
		return;
	seconds = timegm(&start);
	if (seconds > 0)
		backend->oldest_ns =
			MIN((uint64_t)seconds, realtime_ns() / NS_PER_SEC) * NS_PER_SEC;
}

static bool is_too_old(const struct upload *upload)
{
	return upload->delivery->entry->start_ns < upload->backend->oldest_ns;
}

/* Fails if a part must be sent again. `err` gets the first such failure, or else a refusal. */
static int take_answers(struct upload *upload, struct http_exchange *exchanges, struct error *err)
{
	uint64_t *wait_seconds = &upload->backend->retry_after_seconds;
	int ret = 0;

	*wait_seconds = 0;
	for (size_t i = 0; i < upload->part_count; i++) {
		struct http_exchange *exchange = &exchanges[i];
		enum verdict verdict = judge(upload, exchange);

		if (verdict != VERDICT_TAKEN && !ret)
			error_format(err, "%s", error_text(&exchange->error, exchange->result));
		if (verdict == VERDICT_RETRY)
			ret = ret ?: exchange->result;
		else
			finish_part(upload, &upload->parts[i], verdict == VERDICT_REFUSED);
		if (verdict == VERDICT_REFUSED)
			note_oldest_time(upload->backend, &exchange->answer);
		*wait_seconds = MAX(*wait_seconds, exchange->answer.retry_after_seconds);
		http_answer_free(&exchange->answer);
	}
	return ret;
}

static int send_round(struct upload *upload, struct error *err)
{
	struct backend *backend = upload->backend;
	auto_free struct http_exchange *exchanges = NULL;
	int ret;

	if (!upload->part_count)
		return 0;
	exchanges = calloc(upload->part_count, sizeof(*exchanges));
	if (!exchanges)
		return -ENOMEM;
	for (size_t i = 0; i < upload->part_count; i++)
		exchanges[i].request =
			(struct http_request){ .host = backend->endpoint.hosts.items[0],
					       .target = upload->target.data,
					       .content_type = upload->protocol->content_type,
					       .body = &upload->parts[i].body,
					       .compress = upload->protocol->compress,
					       .timeout_seconds = TIMEOUT_SECONDS,
					       .max_answer_bytes = 64 * KIB };
	ret = http_post_all(backend->http, exchanges, upload->part_count, err)
		      ?: take_answers(upload, exchanges, err);
	if (!ret && is_too_old(upload))
		ret = -EBADMSG;
	backend->is_answering = !ret;
	clear_round(upload);
	return ret;
}

/* A server that has not answered yet, or failed last time, is tried with one part. */
static bool round_has_room(const struct upload *upload, uint64_t number, size_t plain_bytes)
{
	return upload->backend->is_answering &&
	       number - upload->delivery->progress.done < ROUND_PARTS_MAX &&
	       upload->plain_bytes + plain_bytes <= PART_BYTES_MAX;
}

/* It takes the part's body, unless the part is not to be sent. */
static int add_part(struct upload *upload, struct part *part, size_t plain_bytes, struct error *err)
{
	int ret;

	part->number = upload->next_number++;
	if (is_done(&upload->delivery->progress, part->number))
		return 0;
	ret = round_has_room(upload, part->number, plain_bytes) ? 0 : send_round(upload, err);
	if (ret)
		return ret;
	if (plain_bytes > PART_BYTES_MAX) {
		/* It would get 429, and so be sent again for ever. */
		error_format(err, "the names in one stack take over 1 MiB");
		finish_part(upload, part, true);
		return 0;
	}
	upload->parts[upload->part_count++] = *part;
	upload->plain_bytes += plain_bytes;
	part->body = (struct buf){ 0 };
	return 0;
}

/* The samples of one source, or of one source and service, while they are cut into parts. */
struct group {
	struct profile *samples;
	const char *service;
	uint64_t parts;
};

static int encode_slice(const struct upload *upload, const struct group *group, size_t first,
			size_t count, struct part *part, size_t *plain_bytes)
{
	struct merge_options slice = { .first_sample = first, .sample_count = count };
	struct profile *copy with_cleanup(profile_freep) = profile_new();
	int ret = copy ? profile_merge_with(copy, group->samples, &slice, NULL) : -ENOMEM;

	if (ret)
		return ret;
	/* Pyroscope takes profiles of one series in the same millisecond for copies. */
	copy->meta.start_ns += group->parts * NS_PER_MS;
	part->samples = copy->total_count;
	return upload->protocol->encode(copy, group->service, &part->body, plain_bytes);
}

static int add_slices(struct upload *upload, struct group *group, struct error *err)
{
	size_t count = PART_SAMPLES_MAX, total = group->samples->samples.len;
	int ret = 0;

	for (size_t first = 0; !ret && first < total;) {
		struct part part = { 0 };
		size_t plain_bytes = 0;

		count = MIN(count, total - first);
		ret = encode_slice(upload, group, first, count, &part, &plain_bytes);
		if (!ret && plain_bytes > PART_BYTES_MAX && count > 1) {
			count = (count + 1) / 2;
		} else if (!ret) {
			ret = add_part(upload, &part, plain_bytes, err);
			group->parts++;
			first += count;
			count = plain_bytes > PART_BYTES_MAX ? PART_SAMPLES_MAX : count;
		}
		buf_free(&part.body);
	}
	return ret;
}

static int drop_service_label(void *ctx UNUSED, label_vec *labels)
{
	labels_remove(labels, LABEL_SERVICE);
	return 0;
}

/* A `service` of NULL takes them all. */
static int add_group(struct upload *upload, const char *type, const char *service,
		     struct error *err)
{
	struct merge_options options = { .only_source = type,
					 .only = &(struct label){ LABEL_SERVICE, service },
					 .only_count = service != NULL,
					 .relabel = service ? drop_service_label : NULL };
	struct profile *samples with_cleanup(profile_freep) = profile_new();
	struct group group = { .samples = samples, .service = service };
	int ret = samples ? profile_merge_with(samples, upload->delivery->profile, &options, err)
			  : -ENOMEM;

	if (ret)
		return ret;
	timeline_drop(&samples->timeline);
	return add_slices(upload, &group, err);
}

static int add_source(struct upload *upload, const char *type, struct error *err)
{
	struct strtab services with_cleanup(strtab_free) = { 0 };
	const struct profile *profile = upload->delivery->profile;
	int ret = 0;

	if (!upload->protocol->splits_services)
		return add_group(upload, type, NULL, err);
	for (uint32_t set = 1; !ret && set < strtab_count(&profile->label_sets); set++) {
		uint32_t id;

		ret = strtab_intern_str(&services, profile_label(profile, set, LABEL_SERVICE), &id);
	}
	for (uint32_t id = 0; !ret && id < strtab_count(&services); id++)
		ret = add_group(upload, type, strtab_str(&services, id), err);
	return ret;
}

int upload_recording(struct backend *backend, const struct upload_protocol *protocol,
		     struct delivery *delivery, struct error *err)
{
	struct upload upload with_cleanup(
		upload_free) = { .backend = backend, .protocol = protocol, .delivery = delivery };
	const struct profile *profile = delivery->profile;
	int ret;

	delivery->batch_full = true;
	advance(&delivery->progress); /* it comes from a file */
	buf_printf(&upload.target, "%s%s", backend->endpoint.path, protocol->path);
	ret = buf_status(&upload.target);
	for (uint32_t i = 0; !ret && i < profile_source_count(profile); i++)
		ret = add_source(&upload, profile_string(profile, profile->meta.sources[i].type),
				 err);
	ret = ret ?: send_round(&upload, err);
	if (ret || !delivery->progress.was_refused)
		return ret;
	return *err->text ? -EBADMSG : error_set(err, -EBADMSG, "it refused a part earlier");
}
