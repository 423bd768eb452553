/* Tells the formats in JSON apart. A writer may order its keys freely, so the start cannot. */
#include "base/text/text.h"
#include "format/import/document.h"
#include "format/import/import.h"
#include "format/lines.h"

enum json_format {
	FOUND_CPUPROFILE = 1,
	FOUND_SPEEDSCOPE,
	FOUND_NESTED,
};

static int find_format(void *ctx UNUSED, const struct json_value *value)
{
	if (value->depth == 1 && value->kind == JSON_OBJECT && !strcmp(value->key, "head"))
		return FOUND_NESTED;
	if (value->depth != 1 || value->kind != JSON_ARRAY)
		return 0;
	if (!strcmp(value->key, "nodes"))
		return FOUND_CPUPROFILE;
	return strcmp(value->key, "profiles") != 0 ? 0 : FOUND_SPEEDSCOPE;
}

static int read_json(const struct reader_call *call, struct profile *profile)
{
	struct buf text auto_buf = { 0 };
	struct document document = { .call = call };
	int ret = format_read_text(call, &text);
	size_t skipped;

	if (ret)
		return ret;
	skipped = starts_with(buf_str(&text), BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
	document.text = buf_str(&text) + skipped;
	document.size = text.len - skipped;
	ret = json_parse(document.text, document.size, find_format, NULL, call->input->err);
	if (ret == FOUND_CPUPROFILE)
		return cpuprofile_read(&document, profile);
	if (ret == FOUND_SPEEDSCOPE)
		return speedscope_read(&document, profile);
	if (ret == FOUND_NESTED)
		return error_set(call->input->err, -EBADMSG,
				 "it is V8's heap profile, or a CPU profile of the old form with "
				 "nested nodes; neither is read");
	return ret
		       ?: error_set(call->input->err, -EBADMSG,
				    "it is JSON, but neither speedscope's nor a .cpuprofile");
}

/* Only the first line with text decides. A folded stack may start with "{main}". */
static int opens_object(void *ctx UNUSED, char *line, uint64_t number UNUSED)
{
	const char *text = skip_spaces(line);

	if (!*text)
		return 0;
	return *text == '{' && strchr("\"}", *skip_spaces(text + 1)) ? 1 : -EINVAL;
}

static bool detect(struct cursor start)
{
	return format_start_has_line(start, opens_object, NULL);
}

const struct format_reader json_reader = { detect, read_json, IMPORT_MAX_JSON_BYTES };
