#include "format/flame/html.h"

#include "base/embed.h"
#include "format/flame/html_data.h"
#include "format/flame/script.h"
#include "profile/frames/plumbing.h"

/* The page allows nothing from outside itself. */
#define HTML_POLICY                                                                                \
	"default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "              \
	"img-src data:; form-action 'none'; base-uri 'none'"

/* The files of page/, each with its folder. A module comes after those that it imports. */
/* clang-format off */
#define MODULES(X) \
	X(., data) X(., dom) X(., names) X(., units) X(., pattern) X(., palette) X(., painter) \
	X(., chart) X(model, stacks) X(model, noise) X(model, weights) X(model, moments) \
	X(model, spans) X(model, bursts) X(model, lines) X(model, profile) X(model, search) \
	X(model, tree) X(report, graph) X(report, table) X(report, listing) X(report, details) \
	X(report, header) X(report, state) X(report, strip) X(report, lanes) X(report, heat) \
	X(report, time) X(report, filters) X(report, scene) X(report, main)
#define STYLES(X) \
	X(., theme) X(., base) X(report, header) X(report, controls) X(report, time) \
	X(report, graph) X(report, table) X(report, details)
/* clang-format on */

#define EMBED_MODULE(dir, name) EMBED_FILE(page_##name##_js, "user/page/" #dir "/" #name ".js");
#define MODULE_TEXT(dir, name) page_##name##_js,
#define EMBED_STYLE(dir, name) EMBED_FILE(page_##name##_css, "user/page/" #dir "/" #name ".css");
#define STYLE_TEXT(dir, name) page_##name##_css,

MODULES(EMBED_MODULE)
STYLES(EMBED_STYLE)
EMBED_FILE(page_body, "user/page/report/report.html");

static int write_page(const struct html_content *content, FILE *out)
{
	static const char *const modules[] = { MODULES(MODULE_TEXT) };
	static const char *const styles[] = { STYLES(STYLE_TEXT) };

	script_open_page(HTML_POLICY, styles, ARRAY_SIZE(styles), page_body, out);
	fputs("<script id=\"data\" type=\"application/json\">", out);
	if (html_data_write(content, out))
		return -ENOMEM;
	fputs("</script>", out);
	script_close_page(modules, ARRAY_SIZE(modules), out);
	return 0;
}

static struct view_options with_other_runtime(struct view_options options)
{
	options.no_runtime = !options.no_runtime;
	return options;
}

struct type_list {
	struct html_type items[PROFILE_SOURCES_MAX];
};

static void type_list_free(struct type_list *types)
{
	for (size_t i = 0; i < ARRAY_SIZE(types->items); i++) {
		view_free((struct view *)types->items[i].shown.view);
		view_free((struct view *)types->items[i].other.view);
	}
}

static int make_type(const struct profile *profile, struct view_options options,
		     struct html_type *type, struct error *err)
{
	struct view *view = NULL, *other = NULL;
	int ret;

	/* The page inverts stacks and merges threads by itself. */
	options.reverse = false;
	options.threads_never_match = !options.threads;
	options.threads = true;
	ret = view_new(profile, &options, &view, err);
	options = with_other_runtime(options);
	if (!ret && plumbing_may_hide(profile))
		ret = view_new(profile, &options, &other, err);
	*type = (struct html_type){ .shown.view = view, .other.view = other };
	return ret;
}

int html_write(const struct profile *profile, const struct write_options *options, FILE *out,
	       struct error *err)
{
	struct type_list types with_cleanup(type_list_free) = { 0 };
	const uint32_t count = profile_source_count(profile);
	struct view_options view = options->view;
	int ret = 0;

	for (uint32_t i = 0; !ret && i < count; i++) {
		view.source = (options->view.source + i) % count;
		ret = make_type(profile, view, &types.items[i], err);
	}
	return ret ?: write_page(&(struct html_content){ types.items, count, options }, out);
}

int html_write_diff(const struct diff *diff, const struct write_options *options, FILE *out,
		    struct error *err)
{
	const struct profile *before = diff->before->profile, *after = diff->after->profile;
	struct diff *upright with_cleanup(diff_freep) = NULL,
			     *other with_cleanup(diff_freep) = NULL;
	struct view_options view = options->view;
	struct html_type type;
	int ret = 0;

	view.reverse = false;
	if (options->view.reverse)
		ret = diff_new(before, after, diff->basis, &view, &upright, err);
	view = with_other_runtime(view);
	if (!ret && (plumbing_may_hide(before) || plumbing_may_hide(after)))
		ret = diff_new(before, after, diff->basis, &view, &other, err);
	diff = upright ?: diff;
	type = (struct html_type){ { &diff->both, diff }, { other ? &other->both : NULL, other } };
	return ret ?: write_page(&(struct html_content){ &type, 1, options }, out);
}
