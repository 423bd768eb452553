/*
 * Pyroscope as a back end, by its push protocol. Each request carries one profile of one service,
 * since a request with several can half succeed. Other labels travel on the samples, and the server
 * makes series of them.
 */
#include "base/text/text.h"
#include "format/pprof/pprof.h"
#include "profile/merge.h"
#include "store/backend.h"
#include "store/pyroscope.pb-c.h"

/* Within the server's defaults: 16,000 samples, 2 MiB before compression, and 1,000 frames. */
#define PART_SAMPLES_MAX 16000
#define PART_BYTES_MAX MIB
#define DEPTH_MAX 1000

#define TIMEOUT_SECONDS 30

/* One recording, while it is sent. Its parts come in the same order on every attempt. */
struct upload {
	struct backend *backend;
	struct delivery *delivery;
	const char *service;
	uint64_t parts_seen, parts_of_service;
	bool refused;
};

static int pack_request(const struct upload *upload, const struct buf *pprof, struct buf *body)
{
	const struct profile *profile = upload->delivery->profile;
	const char *type = profile_string(profile, profile->meta.sources[0].type);
	Push__Label name = PUSH__LABEL__INIT, service = PUSH__LABEL__INIT;
	Push__Sample sample = PUSH__SAMPLE__INIT;
	Push__Series series = PUSH__SERIES__INIT;
	Push__Request request = PUSH__REQUEST__INIT;
	auto_buf struct buf clean = { 0 };
	char *room;

	text_add_clean(&clean, upload->service, strlen(upload->service));
	name.name = "__name__";
	name.value = strcmp(type, "cpu") != 0 ? (char *)type : "process_cpu";
	service.name = LABEL_SERVICE;
	service.value = clean.len ? clean.data : "unknown";
	sample.raw_profile = (ProtobufCBinaryData){ pprof->len, (uint8_t *)pprof->data };
	series.labels = (Push__Label *[]){ &name, &service };
	series.n_labels = 2;
	series.samples = (Push__Sample *[]){ &sample };
	series.n_samples = 1;
	request.series = (Push__Series *[]){ &series };
	request.n_series = 1;
	room = buf_reserve(body, push__request__get_packed_size(&request));
	if (!room || clean.failed)
		return -ENOMEM;
	buf_commit(body, push__request__pack(&request, (uint8_t *)room));
	return 0;
}

/*
 * Whether a status means that the server will never take this profile. A 4xx does, except those
 * that are about load, credentials or the URL, which can be put right.
 */
static bool is_final(long status)
{
	static const long passing[] = { 401, 403, 404, 405, 407, 408, 429 };

	for (size_t i = 0; i < ARRAY_SIZE(passing); i++)
		if (status == passing[i])
			return false;
	return status / 100 == 4;
}

static int post_part(struct upload *upload, const struct buf *pprof, struct error *err)
{
	const struct endpoint *endpoint = &upload->backend->endpoint;
	struct http_answer answer with_cleanup(http_answer_free) = { 0 };
	auto_buf struct buf target = { 0 };
	auto_buf struct buf body = { 0 };
	struct http_request request = { .host = endpoint->hosts.items[0],
					.content_type = "application/proto",
					.body = &body,
					.timeout_seconds = TIMEOUT_SECONDS,
					.max_answer_bytes = 64 * KIB };
	int ret;

	upload->parts_of_service++;
	if (++upload->parts_seen <= upload->delivery->parts_done)
		return 0;
	buf_printf(&target, "%s/push.v1.PusherService/Push", endpoint->path);
	request.target = target.data;
	ret = buf_status(&target) ?: pack_request(upload, pprof, &body);
	ret = ret ?: http_post(upload->backend->http, &request, &answer, err);
	if (ret && !is_final(answer.status))
		return ret;
	upload->refused |= ret != 0;
	upload->delivery->parts_done = upload->parts_seen;
	return 0;
}

static int encode_part(const struct upload *upload, const struct profile *samples, size_t first,
		       size_t count, struct buf *pprof, size_t *plain_bytes)
{
	struct merge_options slice = { .first_sample = first, .sample_count = count };
	struct pprof_options options = { PACKING_GZIP, .standard_only = true,
					 .max_depth = DEPTH_MAX };
	struct profile *part with_cleanup(profile_freep) = profile_new();
	int ret = part ? profile_merge_with(part, samples, &slice, NULL) : -ENOMEM;

	if (ret)
		return ret;
	/* Profiles of one series in the same millisecond would count as copies of each other. */
	part->meta.start_ns += upload->parts_of_service * NS_PER_MS;
	return pprof_encode(part, &options, pprof, plain_bytes);
}

static int send_in_parts(struct upload *upload, const struct profile *samples, struct error *err)
{
	size_t count = PART_SAMPLES_MAX;
	int ret = 0;

	for (size_t first = 0; !ret && first < samples->samples.len;) {
		auto_buf struct buf pprof = { 0 };
		size_t plain_bytes = 0;

		count = MIN(count, samples->samples.len - first);
		ret = encode_part(upload, samples, first, count, &pprof, &plain_bytes);
		if (ret)
			break;
		if (plain_bytes <= PART_BYTES_MAX) {
			ret = post_part(upload, &pprof, err);
			first += count;
		} else if (count > 1) {
			count = (count + 1) / 2;
		} else {
			/* It would get 429, and so be sent again for ever. */
			error_format(err, "the names in one stack take over 1 MiB");
			upload->refused = true;
			first++;
			count = PART_SAMPLES_MAX;
		}
	}
	return ret;
}

static int drop_service_label(void *ctx UNUSED, label_vec *labels)
{
	labels_remove(labels, LABEL_SERVICE);
	return 0;
}

static int send_service(struct upload *upload, const char *service, struct error *err)
{
	struct merge_options options = { .only = &(struct label){ LABEL_SERVICE, service },
					 .only_count = 1,
					 .relabel = drop_service_label };
	struct profile *samples with_cleanup(profile_freep) = profile_new();

	if (!samples)
		return -ENOMEM;
	upload->service = service;
	upload->parts_of_service = 0;
	return profile_merge_with(samples, upload->delivery->profile, &options, err)
		       ?: send_in_parts(upload, samples, err);
}

static int pyroscope_add(struct backend *backend, struct delivery *delivery, struct error *err)
{
	struct upload upload = { .backend = backend, .delivery = delivery };
	struct strtab services with_cleanup(strtab_free) = { 0 };
	const struct profile *profile = delivery->profile;
	int ret = 0;

	for (uint32_t set = 1; !ret && set < strtab_count(&profile->label_sets); set++) {
		uint32_t id;

		ret = strtab_intern_str(&services, profile_label(profile, set, LABEL_SERVICE), &id);
	}
	for (uint32_t id = 0; !ret && id < strtab_count(&services); id++)
		ret = send_service(&upload, strtab_str(&services, id), err);
	delivery->batch_full = true;
	return ret ?: upload.refused ? -EBADMSG : 0;
}

const struct backend_type pyroscope_backend = {
	.kind = {
		.scheme = "pyroscope",
		.http_port = 4040,
		.https_port = 443,
		.password_variable = "KPROF_PYROSCOPE_PASSWORD",
		.token_variable = "KPROF_PYROSCOPE_TOKEN",
	},
	.add = pyroscope_add,
};
