#include "store/backend/backend.h"

static const struct backend_type *const types[] = {
	&clickhouse_backend,
	&pyroscope_backend,
	&otlp_backend,
};

const struct backend_type *backend_type_of(const char *url)
{
	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (endpoint_has_scheme(url, &types[i]->kind))
			return types[i];
	return NULL;
}

static int refuse_scheme(struct error *err)
{
	auto_buf struct buf schemes = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		if (i)
			buf_puts(&schemes, i + 1 < ARRAY_SIZE(types) ? ", " : " or ");
		/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): no row is NULL */
		buf_printf(&schemes, "%s://", types[i]->kind.scheme);
	}
	return error_set(err, -EINVAL,
			 "a URL to push to must start with %s, or with their +https forms",
			 buf_str(&schemes));
}

int backend_open(const char *url, int cancel_fd, struct backend **backend, struct error *err)
{
	struct backend *made with_cleanup(backend_closep) = calloc(1, sizeof(*made));
	int ret;

	if (!made)
		return -ENOMEM;
	made->type = backend_type_of(url);
	if (!made->type)
		return refuse_scheme(err);
	ret = endpoint_parse(url, &made->type->kind, &made->endpoint, err);
	if (!ret && made->type->open)
		ret = made->type->open(made, err);
	ret = ret ?: http_client_new(&made->endpoint, cancel_fd, &made->http, err);
	if (!ret)
		*backend = take_ptr(made);
	return ret;
}

void backend_close(struct backend *backend)
{
	if (!backend)
		return;
	if (backend->state)
		backend->type->close(backend);
	http_client_free(backend->http);
	endpoint_free(&backend->endpoint);
	free(backend);
}
