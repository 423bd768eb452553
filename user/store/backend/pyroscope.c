/*
 * Pyroscope as a back end, by its push protocol. Each request carries one profile of one service:
 * a request with several can half succeed, and a retry would then repeat the taken half. Other
 * labels travel on the samples, and the server makes series of them.
 */
#include "base/text/text.h"
#include "format/pprof/pprof.h"
#include "format/protobuf.h"
#include "store/backend/pyroscope.pb-c.h"
#include "store/backend/upload.h"

static int pack_request(const char *type, const char *service_name, const struct buf *pprof,
			struct buf *body)
{
	Push__Label name = PUSH__LABEL__INIT, service = PUSH__LABEL__INIT;
	Push__Sample sample = PUSH__SAMPLE__INIT;
	Push__Series series = PUSH__SERIES__INIT;
	Push__Request request = PUSH__REQUEST__INIT;
	auto_buf struct buf clean = { 0 };

	text_add_clean(&clean, service_name, strlen(service_name));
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
	protobuf_append(body, &request.base);
	return buf_status(&clean) ?: buf_status(body);
}

static int encode(const struct profile *part, const char *service, struct buf *body,
		  size_t *plain_bytes)
{
	struct pprof_options options = { PACKING_GZIP, .standard_only = true,
					 .max_depth = UPLOAD_DEPTH_MAX };
	const char *type = profile_string(part, profile_main_source(part)->type);
	auto_buf struct buf pprof = { 0 };

	return pprof_encode(part, &options, &pprof, plain_bytes)
		       ?: pack_request(type, service, &pprof, body);
}

static enum verdict judge(const struct backend *backend UNUSED, struct http_exchange *exchange)
{
	long status = exchange->answer.status;

	if (!exchange->result)
		return VERDICT_TAKEN;
	return status / 100 == 4 && status != 429 ? VERDICT_REFUSED : VERDICT_RETRY;
}

static int pyroscope_add(struct backend *backend, struct delivery *delivery, struct error *err)
{
	static const struct upload_protocol protocol = { .path = "/push.v1.PusherService/Push",
							 .content_type = "application/proto",
							 .splits_services = true,
							 .encode = encode,
							 .judge = judge };

	return upload_recording(backend, &protocol, delivery, err);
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
