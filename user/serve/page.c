#include "serve/page.h"

#include "base/embed.h"
#include "format/flame/script.h"

/* The files of page/ and of page/explorer/. A module comes after those that it imports. */
/* clang-format off */
#define SHARED_MODULES(X) X(data) X(dom) X(names) X(units) X(painter) X(chart)
#define OWN_MODULES(X) \
	X(answers) X(times) X(choice) X(api) X(panel) X(measure) X(plot) X(timeline) X(facets) \
	X(frames) X(explore) X(compare) X(hosts) X(save) X(bar) X(main)
#define SHARED_STYLES(X) X(theme) X(base)
#define OWN_STYLES(X) X(layout) X(parts)
/* clang-format on */

#define EMBED_SHARED_JS(name) EMBED_FILE(shared_##name##_js, "user/page/" #name ".js");
#define EMBED_OWN_JS(name) EMBED_FILE(explorer_##name##_js, "user/page/explorer/" #name ".js");
#define EMBED_SHARED_CSS(name) EMBED_FILE(shared_##name##_css, "user/page/" #name ".css");
#define EMBED_OWN_CSS(name) EMBED_FILE(explorer_##name##_css, "user/page/explorer/" #name ".css");
#define SHARED_JS(name) shared_##name##_js,
#define OWN_JS(name) explorer_##name##_js,
#define SHARED_CSS(name) shared_##name##_css,
#define OWN_CSS(name) explorer_##name##_css,

SHARED_MODULES(EMBED_SHARED_JS)
OWN_MODULES(EMBED_OWN_JS)
SHARED_STYLES(EMBED_SHARED_CSS)
OWN_STYLES(EMBED_OWN_CSS)
EMBED_FILE(explorer_body, "user/page/explorer/explorer.html");

static void write_page(FILE *out)
{
	static const char *const modules[] = { SHARED_MODULES(SHARED_JS) OWN_MODULES(OWN_JS) };
	static const char *const styles[] = { SHARED_STYLES(SHARED_CSS) OWN_STYLES(OWN_CSS) };

	script_open_page(SERVER_PAGE_POLICY, styles, ARRAY_SIZE(styles), explorer_body, out);
	script_close_page(modules, ARRAY_SIZE(modules), out);
}

int page_answer(struct response *response)
{
	auto_free char *html = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&html, &size);

	if (!out)
		return -ENOMEM;
	write_page(out);
	if (ferror(out) | fclose(out))
		return -ENOMEM;
	response->content_type = "text/html; charset=utf-8";
	buf_add(&response->body, html, size);
	return buf_status(&response->body);
}
