#include "serve/api.h"

#include "serve/page.h"

static int answer_page(void *ctx, const struct request *request, struct response *response,
		       struct error *err)
{
	struct api *api = ctx;
	int ret;

	if (api->queries++ < API_QUERIES_MAX)
		ret = page_answer(api->source, request, response, err);
	else
		ret = error_set(err, -EAGAIN, "%d pages are being drawn already", API_QUERIES_MAX);
	api->queries--;
	return ret;
}

static const struct api_route shared_routes[] = {
	{ "/", ACCESS_PROFILES, answer_page },
	{ 0 },
};

static int dispatch(struct api *api, const struct request *request, struct response *response,
		    struct error *err)
{
	const struct {
		const struct api_route *routes;
		void *ctx;
	} tables[] = { { shared_routes, api }, { api->own_routes, api->own_ctx } };
	auto_buf struct buf known = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		for (const struct api_route *it = tables[i].routes; it && it->path; it++) {
			if (!strcmp(request->path, it->path))
				return access_check(&api->access, it->level, request, err)
					       ?: it->answer(tables[i].ctx, request, response, err);
			buf_printf(&known, "%s%s", known.len ? ", " : "", it->path);
		}
	}
	return error_set(err, -ENOENT, "the paths here are %s", buf_str(&known));
}

static unsigned int status_of(int code)
{
	static const struct {
		int code;
		unsigned int status;
	} statuses[] = { { -EINVAL, 400 }, { -EACCES, 401 }, { -EPERM, 403 },
			 { -ENOENT, 404 }, { -EAGAIN, 429 }, { -EBUSY, 503 } };

	for (size_t i = 0; i < ARRAY_SIZE(statuses); i++)
		if (statuses[i].code == code)
			return statuses[i].status;
	return 500;
}

void api_answer(void *ctx, const struct request *request, struct response *response)
{
	const char *plain_text = response->content_type;
	struct error err = { 0 };
	int ret = dispatch(ctx, request, response, &err);

	if (!ret)
		return;
	buf_free(&response->body);
	buf_printf(&response->body, "%s\n", error_text(&err, ret));
	response->content_type = plain_text;
	response->status = status_of(ret);
}
