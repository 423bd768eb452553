/*
 * An OpenTelemetry Collector, or any other receiver of OTLP profiles over HTTP, as a back end. A
 * request holds all the services that fit in it.
 */
#include "format/otlp/otlp.h"

#include "store/backend/otlp_answer.pb-c.h"
#include "store/backend/upload.h"

static int encode(const struct profile *part, const char *service UNUSED, struct buf *body,
		  size_t *plain_bytes)
{
	int ret = otlp_encode(part, UPLOAD_DEPTH_MAX, body);

	*plain_bytes = body->len;
	return ret;
}

/* A success can still tell of profiles that were rejected, which must not be sent again. */
static enum verdict judge_success(const struct backend *backend, struct http_exchange *exchange)
{
	const struct buf *body = &exchange->answer.body;
	OtlpAnswer__Success *success =
		otlp_answer__success__unpack(NULL, body->len, (const uint8_t *)buf_str(body));
	bool was_refused = success && success->partial && success->partial->rejected_profiles > 0;

	if (!success) {
		/* Some other server, such as a login page, has answered. */
		exchange->result =
			error_set(&exchange->error, -EPROTO, "the answer from %s is not OTLP",
				  exchange->request.host);
		return VERDICT_RETRY;
	}
	if (was_refused)
		http_describe_answer(backend->http, exchange,
				     *success->partial->message ? success->partial->message : NULL);
	otlp_answer__success__free_unpacked(success, NULL);
	return was_refused ? VERDICT_REFUSED : VERDICT_TAKEN;
}

/* The protocol lists the statuses that ask for a retry. With 500 a Collector refuses for good. */
static enum verdict judge_failure(const struct backend *backend, struct http_exchange *exchange)
{
	const struct buf *body = &exchange->answer.body;
	OtlpAnswer__Failure *failure =
		otlp_answer__failure__unpack(NULL, body->len, (const uint8_t *)buf_str(body));
	long status = exchange->answer.status;

	if (failure && *failure->message)
		http_describe_answer(backend->http, exchange, failure->message);
	if (failure)
		otlp_answer__failure__free_unpacked(failure, NULL);
	return status == 429 || (status >= 502 && status <= 504) ? VERDICT_RETRY : VERDICT_REFUSED;
}

static enum verdict judge(const struct backend *backend, struct http_exchange *exchange)
{
	return (exchange->result ? judge_failure : judge_success)(backend, exchange);
}

static int otlp_add(struct backend *backend, struct delivery *delivery, struct error *err)
{
	static const struct upload_protocol protocol = { .path = "/v1development/profiles",
							 .content_type = "application/x-protobuf",
							 .compress = true,
							 .encode = encode,
							 .judge = judge };

	return upload_recording(backend, &protocol, delivery, err);
}

const struct backend_type otlp_backend = {
	.kind = {
		.scheme = "otlp",
		.http_port = 4318,
		.https_port = 443,
		.password_variable = "KPROF_OTLP_PASSWORD",
		.token_variable = "KPROF_OTLP_TOKEN",
	},
	.add = otlp_add,
};
