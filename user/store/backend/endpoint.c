#include "store/backend/endpoint.h"

#include <arpa/inet.h>

#include "base/clock.h"
#include "base/text/parse.h"
#include "base/text/text.h"
#include "base/text/times.h"

#define BATCH_MAX_NS (3600 * NS_PER_SEC)
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._"

/* Each of these stores a parameter's decoded value, or gives -EINVAL with what was expected. */
static int set_text(void *field, const char *value, struct error *err UNUSED)
{
	*(const char **)field = value;
	return 0;
}

static int set_batch(void *field, const char *value, struct error *err)
{
	uint64_t *batch_ns = field;
	int ret = times_parse_duration(value, batch_ns, err);

	if (!ret && *batch_ns > BATCH_MAX_NS)
		return error_set(err, -EINVAL, "the most allowed is 1h");
	return ret;
}

static int set_retention(void *field, const char *value, struct error *err)
{
	struct stated_retention *retention = field;
	const char *word = skip_spaces(value);
	int ret;

	*retention = (struct stated_retention){ .is_stated = true };
	if (!strncasecmp(word, "off", strlen("off")) && !*skip_spaces(word + strlen("off")))
		return 0;
	ret = times_parse_age(value, &retention->keep_ns, err);
	if (!ret && retention->keep_ns < NS_PER_DAY)
		return error_set(err, -EINVAL, "the least allowed is 1d; off keeps everything");
	return ret;
}

static const struct parameter {
	const char *name;
	bool for_every_kind;
	size_t offset; /* in struct endpoint */
	int (*set)(void *field, const char *value, struct error *err);
} parameters[] = {
	{ "password_file", true, offsetof(struct endpoint, password_file), set_text },
	{ "token_file", true, offsetof(struct endpoint, token_file), set_text },
	{ "ca_file", true, offsetof(struct endpoint, ca_file), set_text },
	{ "tenant", true, offsetof(struct endpoint, tenant), set_text },
	{ "cluster", false, offsetof(struct endpoint, cluster), set_text },
	{ "batch", false, offsetof(struct endpoint, batch_ns), set_batch },
	{ "retention", false, offsetof(struct endpoint, retention), set_retention },
};

/* Undoes %XX in place. False unless the result is clean text, which is safe in a header. */
static bool decode(char *text)
{
	size_t len = 0;

	for (const char *in = text; *in; in++) {
		char digits[3] = "";
		uint64_t byte = (unsigned char)*in;

		if (*in == '%') {
			if (!in[1] || !in[2] || !parse_hex(memcpy(digits, in + 1, 2), &byte))
				return false;
			in += 2;
		}
		text[len++] = (char)byte;
	}
	text[len] = '\0';
	return len && text_is_clean(text, len);
}

static bool kind_takes(const struct endpoint_kind *kind, const struct parameter *parameter)
{
	for (const char *const *name = kind->parameters; name && *name; name++)
		if (!strcmp(*name, parameter->name))
			return true;
	return parameter->for_every_kind;
}

static int refuse_secret(const struct endpoint_kind *kind, struct error *err)
{
	return error_set(err, -EINVAL,
			 "a secret in it would show in process listings: use password_file=, "
			 "token_file=, %s or %s",
			 kind->password_variable, kind->token_variable);
}

static int refuse_parameter(const struct endpoint_kind *kind, struct error *err)
{
	auto_buf struct buf known = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(parameters); i++)
		if (kind_takes(kind, &parameters[i]))
			buf_printf(&known, "%s%s", known.len ? ", " : "", parameters[i].name);
	return error_set(err, -EINVAL, "its parameters can only be %s", buf_str(&known));
}

static int parse_parameter(struct endpoint *endpoint, char *text, struct error *err)
{
	const char *name = strsep(&text, "=");

	if (!strcmp(name, "password") || !strcmp(name, "token"))
		return refuse_secret(endpoint->kind, err);
	for (size_t i = 0; i < ARRAY_SIZE(parameters); i++) {
		const struct parameter *it = &parameters[i];

		if (strcmp(name, it->name) != 0 || !kind_takes(endpoint->kind, it))
			continue;
		if (!text || !decode(text))
			return error_set(err, -EINVAL, "%s= needs one line of text", name);
		if (it->set((char *)endpoint + it->offset, text, err))
			return error_prefix(err, -EINVAL, "%s=", name);
		return 0;
	}
	return refuse_parameter(endpoint->kind, err);
}

/* The length of the name, or of the IPv6 address in brackets, that `host` starts with. */
static size_t host_name_len(const char *host)
{
	size_t len;

	if (*host != '[')
		return strspn(host, NAME_CHARACTERS);
	len = 1 + strspn(host + 1, "0123456789abcdefABCDEF:.");
	return len > 1 && host[len] == ']' ? len + 1 : 0;
}

bool host_is_loopback(const char *host)
{
	size_t len = host_name_len(host);
	char name[INET6_ADDRSTRLEN + 2];
	struct in_addr address;

	if (len >= sizeof(name) || (host[len] && host[len] != ':'))
		return false;
	snprintf(name, len + 1, "%s", host);
	return !strcasecmp(name, "localhost") || !strcmp(name, "[::1]") ||
	       (inet_pton(AF_INET, name, &address) == 1 &&
		ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET);
}

static const char *keep(struct endpoint *endpoint, const struct buf *text)
{
	return text->failed ? NULL : arena_copy(&endpoint->arena, text->data, text->len);
}

static int parse_host(struct endpoint *endpoint, const char *text, struct error *err)
{
	uint64_t port = endpoint->https ? endpoint->kind->https_port : endpoint->kind->http_port;
	auto_buf struct buf full = { 0 };
	size_t len = host_name_len(text);
	const char *host;

	if (!len || (text[len] && (text[len] != ':' || !parse_dec(text + len + 1, &port))) ||
	    !port || port > UINT16_MAX)
		return error_set(err, -EINVAL, "it needs HOST or HOST:PORT after ://");
	if (endpoint->hosts.len && !endpoint->kind->several_hosts)
		return error_set(err, -EINVAL, "it takes one host");
	buf_printf(&full, "%.*s:%u", (int)len, text, (unsigned int)port);
	host = keep(endpoint, &full);
	return host ? vec_push(&endpoint->hosts, host) : -ENOMEM;
}

static int parse_path(struct endpoint *endpoint, char *text, struct error *err)
{
	char *path = text + strcspn(text, "/");
	size_t len = strlen(path);

	if (path[strspn(path, NAME_CHARACTERS "/")])
		return error_set(err, -EINVAL, "its path can only hold letters, digits and -._/");
	while (len && path[len - 1] == '/')
		len--;
	endpoint->path = arena_copy(&endpoint->arena, path, len);
	*path = '\0';
	return endpoint->path ? 0 : -ENOMEM;
}

static int parse_location(struct endpoint *endpoint, char *text, struct error *err)
{
	char *at = strrchr(text, '@');
	int ret;

	if (at) {
		*at = '\0';
		if (strchr(text, ':'))
			return refuse_secret(endpoint->kind, err);
		if (!decode(text))
			return error_set(err, -EINVAL, "its user name is not one line of text");
		endpoint->user = text;
		text = at + 1;
	}
	ret = parse_path(endpoint, text, err);
	while (!ret && text)
		ret = parse_host(endpoint, strsep(&text, "+"), err);
	return ret;
}

static int make_name(struct endpoint *endpoint)
{
	auto_buf struct buf name = { 0 };

	buf_printf(&name, "%s%s://", endpoint->kind->scheme, endpoint->https ? "+https" : "");
	vec_for_each(host, &endpoint->hosts)
		buf_printf(&name, "%s%s", host == endpoint->hosts.items ? "" : "+", *host);
	buf_puts(&name, endpoint->path);
	if (endpoint->tenant)
		buf_printf(&name, "?tenant=%s", endpoint->tenant);
	endpoint->name = keep(endpoint, &name);
	return endpoint->name ? 0 : -ENOMEM;
}

bool endpoint_has_scheme(const char *url, const struct endpoint_kind *kind)
{
	if (!starts_with(url, kind->scheme))
		return false;
	url += strlen(kind->scheme);
	return starts_with(url, "://") || starts_with(url, "+https://");
}

static int parse(struct endpoint *endpoint, const char *url, struct error *err)
{
	const char *after_scheme = strstr(url, "://") + strlen("://");
	char *rest;
	int ret;

	if (strlen(url) > ENDPOINT_URL_BYTES_MAX)
		return error_set(err, -EINVAL, "it is over %d bytes long", ENDPOINT_URL_BYTES_MAX);
	rest = arena_copy(&endpoint->arena, after_scheme, strlen(after_scheme));
	if (!rest)
		return -ENOMEM;
	ret = parse_location(endpoint, strsep(&rest, "?"), err);
	while (!ret && rest && *rest)
		ret = parse_parameter(endpoint, strsep(&rest, "&"), err);
	if (ret)
		return ret;
	if (endpoint->password_file && endpoint->token_file)
		return error_set(err, -EINVAL, "it takes password_file= or token_file=, not both");
	if (endpoint->ca_file && !endpoint->https)
		return error_set(err, -EINVAL, "ca_file= needs %s+https://",
				 endpoint->kind->scheme);
	return make_name(endpoint);
}

int endpoint_parse(const char *url, const struct endpoint_kind *kind, struct endpoint *endpoint,
		   struct error *err)
{
	int ret;

	*endpoint = (struct endpoint){ .kind = kind, .https = url[strlen(kind->scheme)] == '+' };
	ret = parse(endpoint, url, err);
	return ret ? error_prefix(err, ret, "bad %s:// URL", kind->scheme) : 0;
}

void endpoint_free(struct endpoint *endpoint)
{
	vec_free(&endpoint->hosts);
	arena_free(&endpoint->arena);
}
