#include "format/flame/script.h"

#include "base/text/text.h"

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

const char *script_put_until(const char *text, const char *marker, FILE *out)
{
	size_t len = (size_t)(strstr(text, marker) - text);

	fwrite(text, 1, len, out);
	return text + len + strlen(marker);
}

const char *script_put_head(const char *text, const char *policy, const char *const *styles,
			    size_t style_count, FILE *out)
{
	const char *rest = script_put_until(text, "@policy@", out);

	fputs(policy, out);
	rest = script_put_until(rest, "<!--style-->", out);
	fputs("<style>\n", out);
	for (size_t i = 0; i < style_count; i++)
		fputs(styles[i], out);
	fputs("</style>", out);
	return rest;
}
