#include "runtime/python/python.h"

#include "runtime/python/decode.h"
#include "runtime/python/probe.h"

struct python_reader {
	struct python_live stack;
	struct python_decoder decoder;
};

static void *reader_new(void)
{
	struct python_reader *reader = calloc(1, sizeof(*reader));

	if (reader)
		python_decoder_init(&reader->decoder);
	return reader;
}

static void reader_free(void *reader)
{
	python_decoder_free(&((struct python_reader *)reader)->decoder);
	free(reader);
}

static struct cursor walk(void *reader, const struct interp_subject *subject, uint32_t max_depth)
{
	return python_live_walk(&((struct python_reader *)reader)->stack, subject, max_depth);
}

static int decode(void *reader, const struct interp_subject *subject, struct cursor part,
		  enum interp_end end, struct interp_draft *draft)
{
	return python_decode(&((struct python_reader *)reader)->decoder, subject, part, end, draft);
}

const struct interp_language python_language = {
	.is_likely = python_is_likely,
	.probe = python_probe,
	.reader_new = reader_new,
	.reader_free = reader_free,
	.walk = walk,
	.decode = decode,
};
