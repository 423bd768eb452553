#include <math.h>
#include <string.h>

#include "base/text/json.h"
#include "unit.h"

TEST(written_json_is_clean_and_cannot_end_a_script_element)
{
	struct json_writer json with_cleanup(json_writer_free) = { 0 };
	auto_free char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	REQUIRE_OK(json_writer_open(&json, out, JSON_COMPACT));
	json_open_object(&json, NULL);
	json_text(&json, "name", "</script><!--\"\\\033\xff");
	json_open_array(&json, "numbers");
	json_count(&json, NULL, UINT64_MAX);
	json_real(&json, NULL, 1.0 / 3, 3);
	json_real(&json, NULL, NAN, 3);
	json_close_array(&json);
	json_close_object(&json);
	CHECK_OK(json_writer_finish(&json));
	fclose(out);
	CHECK_STR(text, "{\"name\":\"\\u003c/script>\\u003c!--\\\"\\\\ \xef\xbf\xbd\","
			"\"numbers\":[18446744073709551615,0.333,null]}");
}

static int describe(void *text, const struct json_value *value)
{
	buf_printf(text, "%u%c%s=%s ", value->depth, "nbdt{[."[value->kind], value -> key,
		   value -> text);
	return buf_status(text);
}

TEST(values_come_with_their_keys_and_depths_despite_each_failed_allocation)
{
	const char *json = "{\"a\": [1.50, true, null], \"\\u00e9\": \"x\\ny\"}";

	FOR_EACH_ALLOC_FAILURE {
		struct buf text auto_buf = { 0 };
		int ret = json_parse(json, strlen(json), describe, &text, NULL);

		CHECK_ERR(ret, unit_alloc_failed() ? -ENOMEM : 0);
		if (!ret)
			CHECK_STR(text.data, "0{= 1[a= 2d=1.50 2b=true 2n= 1.= 1té=x\ny 0.= ");
	}
}

TEST(damage_and_depth_are_refused)
{
	struct buf text auto_buf = { 0 };
	struct error err = { 0 };
	char deep[2 * JSON_MAX_DEPTH];

	CHECK_ERR(json_parse("[1,]", 4, describe, &text, &err), -EBADMSG);
	CHECK_CONTAINS(err.text, "damaged near byte 4");
	CHECK_ERR(json_parse("[1,", 3, describe, &text, &err), -EBADMSG);
	CHECK_CONTAINS(err.text, "cut off");
	memset(deep, '[', sizeof(deep));
	CHECK_ERR(json_parse(deep, sizeof(deep), describe, &text, NULL), -E2BIG);
	memset(deep + JSON_MAX_DEPTH, ']', JSON_MAX_DEPTH);
	CHECK_OK(json_parse(deep, sizeof(deep), describe, &text, NULL));
}
