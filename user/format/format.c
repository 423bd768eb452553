#include "format/format.h"

#include <strings.h>

#include "format/firefox.h"
#include "format/flame/html.h"
#include "format/flame/svg.h"
#include "format/folded/folded.h"
#include "format/otlp/otlp.h"
#include "format/pprof/pprof.h"
#include "format/script.h"
#include "format/speedscope.h"
#include "format/text/text.h"

static const struct format formats[] = {
	{ "folded",
	  { ".folded", ".collapsed", ".txt" },
	  .is_read = true,
	  .write = folded_write,
	  .write_diff = folded_write_diff },
	{ "table", .is_for_people = true, .has_rows = true, .write = table_write,
	  .write_diff = table_write_diff },
	{ "tree", .is_for_people = true, .has_rows = true, .write = tree_write,
	  .write_diff = tree_write_diff },
	{ "svg", { ".svg" }, .write = svg_write, .write_diff = svg_write_diff },
	{ "html",
	  { ".html", ".htm" },
	  .is_for_people = true,
	  .has_times = true,
	  .write = html_write,
	  .write_diff = html_write_diff },
	{ "pprof",
	  { ".pb.gz", ".pprof", ".pgo" },
	  .is_binary = true,
	  .is_read = true,
	  .has_times = true,
	  .write = pprof_write },
	{ "recording",
	  { ".pb.zst" },
	  .is_binary = true,
	  .is_read = true,
	  .has_times = true,
	  .write = recording_write },
	{ "otlp", { ".otlp" }, .is_binary = true, .has_times = true, .write = otlp_write },
	{ "speedscope", { ".speedscope.json" }, .has_times = true, .write = speedscope_write },
	{ "firefox",
	  { ".firefox.json.gz" },
	  .is_binary = true,
	  .has_times = true,
	  .write = firefox_write },
	{ "script", { ".script" }, .has_times = true, .write = perf_script_write },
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

const char *format_extension(const struct format *format, const char *path)
{
	size_t len = strlen(path);

	for (const char *const *end = format->extensions; *end; end++) {
		if (len >= strlen(*end) && !strcasecmp(path + len - strlen(*end), *end))
			return path + len - strlen(*end);
	}
	return path + len;
}

const struct format *format_by_extension(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		if (*format_extension(&formats[i], path))
			return &formats[i];
	}
	return NULL;
}
