/* Whatever zlib unpacks of a stream, inflate_some() gives the same bytes, in pieces of any size. */
#define ZLIB_CONST
#include <zlib.h>

#include "fuzz.h"
#include "symbols/dwarf/inflate.h"

#define OUT_BYTES (96 * KIB)

static size_t unpack_with_zlib(const uint8_t *data, size_t size, unsigned char *out)
{
	z_stream stream = {
		.next_in = data, .avail_in = (uInt)size, .next_out = out, .avail_out = OUT_BYTES
	};

	FUZZ_CHECK(inflateInit2(&stream, -15) == Z_OK);
	inflate(&stream, Z_FINISH);
	inflateEnd(&stream);
	return stream.total_out;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static unsigned char ours[OUT_BYTES + INFLATE_SLACK_BYTES], theirs[OUT_BYTES];
	size_t their_len = unpack_with_zlib(data, size, theirs), len = 0;
	struct inflate_place place = { 0 };
	size_t step = 1 + size % 4096;

	while (len < OUT_BYTES && inflate_some(cursor_over(data, size), &place, ours, &len,
					       MIN(len + step, OUT_BYTES)))
		step += step / 2;
	FUZZ_CHECK(!memcmp(ours, theirs, MIN(len, their_len)));
	/* A longer stream may be refused for its number of blocks. */
	FUZZ_CHECK(len + step > their_len || size > 64);
	return 0;
}
