#include "format/format.h"

#include <strings.h>

#include "format/flame/html.h"
#include "format/flame/svg.h"
#include "format/folded/folded.h"
#include "format/pprof/pprof.h"
#include "format/speedscope.h"
#include "format/table.h"

static const struct format formats[] = {
	{ "folded",
	  { ".folded", ".collapsed", ".txt" },
	  false,
	  true,
	  folded_write,
	  folded_write_diff },
	{ "table", { NULL }, false, false, table_write, table_write_diff },
	{ "svg", { ".svg" }, false, false, svg_write, svg_write_diff },
	{ "html", { ".html", ".htm" }, false, false, html_write, html_write_diff },
	{ "pprof", { ".pb.gz", ".pprof" }, true, true, pprof_write, NULL },
	{ "recording", { ".pb.zst" }, true, true, recording_write, NULL },
	{ "speedscope", { ".speedscope.json" }, false, false, speedscope_write, NULL },
};

const struct format *format_at(size_t index)
{
	return index < ARRAY_SIZE(formats) ? &formats[index] : NULL;
}

const struct format *format_by_name(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		if (!strcmp(formats[i].name, name))
			return &formats[i];
	}
	return NULL;
}

const struct format *format_by_extension(const char *path)
{
	size_t len = strlen(path);

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		for (const char *const *end = formats[i].extensions; *end; end++) {
			if (len >= strlen(*end) && !strcasecmp(path + len - strlen(*end), *end))
				return &formats[i];
		}
	}
	return NULL;
}
