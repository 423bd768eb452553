#include "format/flame/script.h"

#include "base/embed.h"
#include "base/text/text.h"

#define BODY_MARKER "<!--body-->"

EMBED_FILE(page_template, "user/page/page.html");

static void write_module(const char *text, FILE *out)
{
	while (*text) {
		size_t len;

		if (starts_with(text, "import "))
			text = strchr(text, ';') + 1;
		if (starts_with(text, "export "))
			text += strlen("export ");
		len = strcspn(text, "\n");
		len += text[len] == '\n';
		fwrite(text, 1, len, out);
		text += len;
	}
}

void script_write(const char *const *modules, size_t count, FILE *out)
{
	fputs("(() => {\n\"use strict\";\n", out);
	for (size_t i = 0; i < count; i++)
		write_module(modules[i], out);
	fputs("})();\n", out);
}

/* Writes the text up to a marker that it holds, and returns what follows that. */
static const char *put_until(const char *text, const char *marker, FILE *out)
{
	size_t len = (size_t)(strstr(text, marker) - text);

	fwrite(text, 1, len, out);
	return text + len + strlen(marker);
}

void script_open_page(const char *policy, const char *const *styles, size_t style_count,
		      const char *body, FILE *out)
{
	const char *rest = put_until(page_template, "@policy@", out);

	fputs(policy, out);
	rest = put_until(rest, "<!--style-->", out);
	fputs("<style>\n", out);
	for (size_t i = 0; i < style_count; i++)
		fputs(styles[i], out);
	fputs("</style>", out);
	put_until(rest, BODY_MARKER, out);
	fputs(body, out);
}

void script_close_page(const char *const *modules, size_t count, FILE *out)
{
	fputs("<script>\n", out);
	script_write(modules, count, out);
	fprintf(out, "</script>%s", strstr(page_template, BODY_MARKER) + strlen(BODY_MARKER));
}
