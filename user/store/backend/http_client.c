#include "store/backend/http_client.h"

#include <ctype.h>
#include <curl/curl.h>
#include <stdatomic.h>

#include "base/container/hashmap.h"
#include "base/dynlib.h"
#include "base/log.h"
#include "base/text/text.h"
#include "format/packing.h"
#include "store/backend/secret.h"

#define CONNECT_TIMEOUT_SECONDS 10L
#define IDLE_CONNECTIONS_MAX 64L /* as many as an upload uses at once; handshakes are costly */
#define POLL_MS 1000
#define QUOTED_ANSWER_BYTES 400

#undef curl_easy_setopt
#undef curl_easy_getinfo
#undef curl_multi_setopt

/* clang-format off */
#define CURL_CALLS(X)                                                                              \
	X(curl_easy_init) X(curl_easy_setopt) X(curl_easy_getinfo) X(curl_multi_setopt)            \
	X(curl_easy_cleanup) X(curl_easy_strerror) X(curl_slist_append) X(curl_slist_free_all)     \
	X(curl_multi_init) X(curl_multi_add_handle) X(curl_multi_remove_handle)                    \
	X(curl_multi_perform) X(curl_multi_poll) X(curl_multi_info_read) X(curl_multi_cleanup)
/* clang-format on */
DYNLIB_DEFINE(curl_api, CURL_CALLS, "libcurl4", "libcurl.so.4", "libcurl-gnutls.so.4");

struct http_client {
	struct curl_api api;
	const struct endpoint *endpoint;
	int cancel_fd;
	CURLM *multi; /* holds the connections */
	char *password, *token;
	uint64_t sent_bytes;
};

/* What one request holds while it runs. */
struct transfer {
	struct http_client *client;
	struct http_exchange *exchange;
	CURL *easy;
	CURLcode result;
	struct curl_slist *headers;
	struct buf compressed;
	bool out_of_memory, too_large;
	char reason[CURL_ERROR_SIZE];
};

#define set_option(transfer, option, value)                                                        \
	((transfer)->out_of_memory |=                                                              \
	 (transfer)->client->api.curl_easy_setopt((transfer)->easy, option, value) ==              \
	 CURLE_OUT_OF_MEMORY)

/* A file in the URL wins over the environment, and there a token wins unless a user is named. */
static int load_secrets(struct http_client *client, struct error *err)
{
	const struct endpoint *endpoint = client->endpoint;
	const struct endpoint_kind *kind = endpoint->kind;
	int ret = 0;

	free(take_ptr(client->password));
	free(take_ptr(client->token));
	if (endpoint->token_file || (!endpoint->password_file && !endpoint->user))
		ret = secret_load(endpoint->token_file, kind->token_variable, &client->token, err);
	if (ret || client->token)
		return ret;
	return secret_load(endpoint->password_file, kind->password_variable, &client->password,
			   err);
}

/* An agent has two clients for one ClickHouse, and `kprof serve` has one for each query. */
static bool is_new_to_warning(const struct endpoint *endpoint)
{
	static _Atomic uint64_t last;
	uint64_t hash = hash_bytes(endpoint->name, strlen(endpoint->name));

	return atomic_exchange(&last, hash) != hash;
}

static int check_settings(struct http_client *client, struct error *err)
{
	const struct endpoint *endpoint = client->endpoint;
	int ret = load_secrets(client, err);

	if (ret)
		return ret;
	if (endpoint->ca_file && access(endpoint->ca_file, R_OK))
		return error_sys(err, neg_errno(), "cannot read %s", endpoint->ca_file);
	if ((client->password || client->token) && !endpoint->https &&
	    !host_is_loopback(endpoint->hosts.items[0]) && is_new_to_warning(endpoint))
		log_warn("the secret for %s crosses the network unencrypted: use %s+https://",
			 endpoint->name, endpoint->kind->scheme);
	return 0;
}

int http_client_new(const struct endpoint *endpoint, int cancel_fd, struct http_client **client,
		    struct error *err)
{
	struct http_client *made = calloc(1, sizeof(*made));
	int ret;

	if (!made)
		return -ENOMEM;
	made->endpoint = endpoint;
	made->cancel_fd = cancel_fd;
	ret = check_settings(made, err) ?: curl_api_load(&made->api, err);
	if (!ret) {
		made->multi = made->api.curl_multi_init();
		ret = made->multi ? 0 : -ENOMEM;
	}
	if (ret) {
		http_client_free(made);
		return ret;
	}
	made->api.curl_multi_setopt(made->multi, CURLMOPT_MAXCONNECTS, IDLE_CONNECTIONS_MAX);
	*client = made;
	return 0;
}

void http_client_free(struct http_client *client)
{
	if (!client)
		return;
	if (client->multi)
		client->api.curl_multi_cleanup(client->multi);
	free(client->password);
	free(client->token);
	free(client);
}

static size_t receive(char *data, size_t size UNUSED, size_t count, void *ctx)
{
	struct transfer *transfer = ctx;
	struct buf *body = &transfer->exchange->answer.body;

	transfer->too_large = body->len + count > transfer->exchange->request.max_answer_bytes;
	if (transfer->too_large)
		return 0;
	buf_add(body, data, count);
	return body->failed ? 0 : count;
}

static void add_header(struct transfer *transfer, const char *start, const char *rest)
{
	auto_buf struct buf line = { 0 };
	struct curl_slist *list = NULL;

	buf_printf(&line, "%s%s", start, rest);
	if (!line.failed)
		list = transfer->client->api.curl_slist_append(transfer->headers, line.data);
	if (list)
		transfer->headers = list;
	else
		transfer->out_of_memory = true;
}

static void set_identity(struct transfer *transfer)
{
	const struct http_client *client = transfer->client;
	const struct endpoint *endpoint = client->endpoint;

	set_option(transfer, CURLOPT_USERAGENT, "kprof/" KPROF_VERSION);
	if (endpoint->ca_file) {
		set_option(transfer, CURLOPT_CAINFO, endpoint->ca_file);
		set_option(transfer, CURLOPT_CAPATH, NULL);
	}
	if (endpoint->tenant)
		add_header(transfer, "X-Scope-OrgID: ", endpoint->tenant);
	if (client->token) {
		add_header(transfer, "Authorization: Bearer ", client->token);
	} else if (endpoint->user || client->password) {
		set_option(transfer, CURLOPT_USERNAME, endpoint->user ?: "default");
		set_option(transfer, CURLOPT_PASSWORD, client->password ?: "");
	}
}

static void set_body(struct transfer *transfer)
{
	const struct http_request *request = &transfer->exchange->request;
	const struct buf *body = request->body;

	if (request->compress) {
		if (packing_pack(PACKING_GZIP, buf_str(body), body->len, &transfer->compressed))
			transfer->out_of_memory = true;
		body = &transfer->compressed;
		add_header(transfer, "Content-Encoding: ", "gzip");
	}
	add_header(transfer, "Content-Type: ", request->content_type);
	add_header(transfer, "Expect:", ""); /* spares a round trip */
	set_option(transfer, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->len);
	set_option(transfer, CURLOPT_POSTFIELDS, buf_str(body));
}

static int prepare(struct transfer *transfer)
{
	const struct http_request *request = &transfer->exchange->request;
	auto_buf struct buf url = { 0 };

	transfer->easy = transfer->client->api.curl_easy_init();
	if (!transfer->easy)
		return -ENOMEM;
	buf_printf(&url, "http%s://%s%s", transfer->client->endpoint->https ? "s" : "",
		   request->host, request->target);
	set_option(transfer, CURLOPT_URL, buf_str(&url));
	if (host_is_loopback(request->host))
		set_option(transfer, CURLOPT_PROXY, "");
	/* Under TLS, requests wait to learn whether HTTP/2 lets them share one connection. */
	set_option(transfer, CURLOPT_PIPEWAIT, (long)transfer->client->endpoint->https);
	set_option(transfer, CURLOPT_NOSIGNAL, 1L);
	set_option(transfer, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_SECONDS);
	set_option(transfer, CURLOPT_TIMEOUT, (long)request->timeout_seconds);
	set_option(transfer, CURLOPT_MAXFILESIZE_LARGE, (curl_off_t)request->max_answer_bytes);
	set_option(transfer, CURLOPT_ERRORBUFFER, transfer->reason);
	set_option(transfer, CURLOPT_WRITEFUNCTION, receive);
	set_option(transfer, CURLOPT_WRITEDATA, transfer);
	set_identity(transfer);
	set_body(transfer);
	set_option(transfer, CURLOPT_HTTPHEADER, transfer->headers);
	return transfer->out_of_memory || url.failed || request->body->failed ? -ENOMEM : 0;
}

/* The multi interface, which can wait for a descriptor of ours as well. */
static void perform(struct http_client *client, struct transfer *transfers, size_t count)
{
	struct curl_waitfd cancel = { .fd = client->cancel_fd, .events = CURL_WAIT_POLLIN };
	const struct curl_api *api = &client->api;
	const CURLMsg *done;
	int running, queued;

	for (size_t i = 0; i < count; i++)
		api->curl_multi_add_handle(client->multi, transfers[i].easy);
	while (!api->curl_multi_perform(client->multi, &running) && running && !cancel.revents)
		if (api->curl_multi_poll(client->multi, &cancel, cancel.fd >= 0, POLL_MS, NULL))
			break;
	/* This stands for those that were not added, or did not end. */
	for (size_t i = 0; i < count; i++)
		transfers[i].result =
			cancel.revents ? CURLE_ABORTED_BY_CALLBACK : CURLE_OUT_OF_MEMORY;
	while ((done = api->curl_multi_info_read(client->multi, &queued)))
		for (size_t i = 0; i < count; i++)
			if (transfers[i].easy == done->easy_handle)
				transfers[i].result = done->data.result;
	for (size_t i = 0; i < count; i++)
		api->curl_multi_remove_handle(client->multi, transfers[i].easy);
}

/* The text's first line. A server may echo what it was sent, so the secret is masked. */
void http_describe_answer(const struct http_client *client, struct http_exchange *exchange,
			  char *text)
{
	const char *secret = client->token ?: client->password;
	char quoted[QUOTED_ANSWER_BYTES];

	for (char *found = text; secret && found && (found = strstr(found, secret));
	     found += strlen(secret))
		memset(found, '*', strlen(secret));
	snprintf(quoted, sizeof(quoted), "%s", text ?: "");
	quoted[strcspn(quoted, "\r\n")] = '\0';
	text_clean_in_place(quoted);
	error_format(&exchange->error, "%s answered %ld%s%s", exchange->request.host,
		     exchange->answer.status, *quoted ? ": " : "", quoted);
}

static int judge(struct transfer *transfer)
{
	struct http_client *client = transfer->client;
	struct http_exchange *exchange = transfer->exchange;
	const struct http_request *request = &exchange->request;
	bool is_small = request->max_answer_bytes < MIB;
	CURLcode result = transfer->result;

	if (result == CURLE_ABORTED_BY_CALLBACK)
		return -ECANCELED;
	if (result == CURLE_OUT_OF_MEMORY || exchange->answer.body.failed)
		return -ENOMEM;
	/* libcurl goes by the length that an answer announces, and receive() by what comes. */
	transfer->too_large |= result == CURLE_FILESIZE_EXCEEDED;
	if (result && !transfer->too_large)
		return error_set(&exchange->error, -ECOMM, "cannot reach %s: %s", request->host,
				 *transfer->reason ? transfer->reason
						   : client->api.curl_easy_strerror(result));
	client->api.curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE,
				      &exchange->answer.status);
	if (exchange->answer.status / 100 != 2) {
		curl_off_t seconds = 0;

		client->api.curl_easy_getinfo(transfer->easy, CURLINFO_RETRY_AFTER, &seconds);
		exchange->answer.retry_after_seconds = (uint64_t)MAX(seconds, 0);
		http_describe_answer(client, exchange, exchange->answer.body.data);
		return -EREMOTEIO;
	}
	if (transfer->too_large)
		return error_set(&exchange->error, -EFBIG, "the answer from %s is over %zu %s",
				 request->host, request->max_answer_bytes / (is_small ? KIB : MIB),
				 is_small ? "KiB" : "MiB");
	client->sent_bytes += request->compress ? transfer->compressed.len : request->body->len;
	return 0;
}

int http_post_all(struct http_client *client, struct http_exchange *exchanges, size_t count,
		  struct error *err)
{
	auto_free struct transfer *transfers = calloc(count, sizeof(*transfers));
	int ret;

	if (!transfers)
		return -ENOMEM;
	ret = load_secrets(client, err);
	for (size_t i = 0; !ret && i < count; i++) {
		transfers[i].client = client;
		transfers[i].exchange = &exchanges[i];
		ret = prepare(&transfers[i]);
	}
	if (!ret)
		perform(client, transfers, count);
	for (size_t i = 0; i < count; i++) {
		exchanges[i].result = ret ?: judge(&transfers[i]);
		client->api.curl_easy_cleanup(transfers[i].easy);
		client->api.curl_slist_free_all(transfers[i].headers);
		buf_free(&transfers[i].compressed);
	}
	return ret;
}

int http_post(struct http_client *client, const struct http_request *request,
	      struct http_answer *answer, struct error *err)
{
	struct http_exchange exchange = { .request = *request };
	int ret = http_post_all(client, &exchange, 1, err);

	*answer = exchange.answer;
	if (*exchange.error.text)
		error_format(err, "%s", exchange.error.text);
	return ret ?: exchange.result;
}

uint64_t http_sent_bytes(const struct http_client *client)
{
	return client->sent_bytes;
}

void http_add_encoded(struct buf *buf, const char *text)
{
	for (; *text; text++) {
		if (isascii(*text) && isalnum(*text))
			buf_putc(buf, *text);
		else
			buf_printf(buf, "%%%02X", (unsigned char)*text);
	}
}
