#include <zlib.h>

#include "symbols/dwarf/packed_section.h"
#include "unit.h"

#define DATA_BYTES (MIB + 12345)
#define UNTOUCHED 0xa5

static unsigned char data[DATA_BYTES], packed[2 * DATA_BYTES],
	out[DATA_BYTES + INFLATE_SLACK_BYTES];

/* Runs of every kind: noise, bytes so uneven that some get long code words, and repeats. */
static void make_data(void)
{
	for (size_t len = 0; len < DATA_BYTES;) {
		size_t kind = unit_random_below(4), run = 1 + unit_random_below(600);
		size_t back = 1 + unit_random_below(kind == 2 ? 20 : INFLATE_WINDOW_BYTES);

		for (run = MIN(run, DATA_BYTES - len); run; run--, len++)
			if (kind >= 2 && back <= len)
				data[len] = data[len - back];
			else
				data[len] = (unsigned char)(kind || len < DATA_BYTES / 2
								    ? (uint64_t)__builtin_ctzll(
									      unit_random() |
									      1ULL << 40)
								    : unit_random());
	}
}

static struct cursor pack(size_t size, int level, int strategy)
{
	z_stream stream = { .next_in = data,
			    .avail_in = (uInt)size,
			    .next_out = packed,
			    .avail_out = sizeof(packed) };

	REQUIRE_EQ(deflateInit2(&stream, level, Z_DEFLATED, 15, 8, strategy), Z_OK);
	REQUIRE_EQ(deflate(&stream, Z_FINISH), Z_STREAM_END);
	deflateEnd(&stream);
	return cursor_over(packed, stream.total_out);
}

static bool unpacks(struct cursor stream, size_t size)
{
	struct packed_section section with_cleanup(packed_section_free) = { 0 };
	bool is_whole = packed_section_unpack(stream, out, size);

	CHECK(!is_whole || !memcmp(out, data, size));
	memset(out, UNTOUCHED, size);
	if (packed_section_open(&section, NULL, stream, out, size))
		return false;
	packed_section_fetch(&section, 0, UINT64_MAX);
	CHECK_EQ(!section.is_damaged, is_whole);
	return is_whole;
}

TEST(every_kind_of_block_comes_back_as_zlib_was_given_it)
{
	static const int ways[][2] = { { 0, Z_DEFAULT_STRATEGY },
				       { 1, Z_FIXED },
				       { 1, Z_RLE },
				       { 1, Z_HUFFMAN_ONLY },
				       { 4, Z_DEFAULT_STRATEGY } };
	static const size_t sizes[] = { 1, 300, DATA_BYTES };

	make_data();
	for (size_t i = 0; i < ARRAY_SIZE(ways); i++)
		for (size_t j = 0; j < ARRAY_SIZE(sizes); j++) {
			CHECK(unpacks(pack(sizes[j], ways[i][0], ways[i][1]), sizes[j]));
			CHECK_MEM(out, data, sizes[j]);
		}
}

TEST(ranges_come_in_any_order_and_what_is_passed_over_is_not_kept)
{
	struct packed_section section with_cleanup(packed_section_free) = { 0 };
	size_t untouched = 0;

	make_data();
	memset(out, UNTOUCHED, sizeof(out));
	REQUIRE_OK(packed_section_open(&section, NULL, pack(DATA_BYTES, 1, Z_DEFAULT_STRATEGY), out,
				       DATA_BYTES));
	packed_section_glimpse(&section, DATA_BYTES - 10, 100);
	CHECK_MEM(out + DATA_BYTES - 10, data + DATA_BYTES - 10, 10);
	for (size_t i = 0; i < DATA_BYTES; i++)
		untouched += out[i] != data[i];
	CHECK_GT(untouched, DATA_BYTES * 3 / 4);
	for (int round = 0; round < 20; round++) {
		size_t start = unit_random_below(DATA_BYTES - 99999),
		       size = unit_random_below(99999);

		(round < 12 ? packed_section_glimpse : packed_section_fetch)(&section, start, size);
		CHECK_MEM(out + start, data + start, size);
	}
	CHECK(!section.is_damaged);
}

TEST(a_stream_that_is_cut_or_shorter_than_its_section_is_damaged)
{
	make_data();
	for (int level = 0; level < 2; level++) {
		struct cursor stream = pack(2000, level, Z_DEFAULT_STRATEGY);

		CHECK(!unpacks(stream, 2001));
		for (size_t size = 0; size < stream.size; size++)
			CHECK(!unpacks(cursor_over(packed, size), 2000));
	}
}

TEST(no_flipped_bit_that_zlib_notices_gives_other_bytes)
{
	struct cursor stream;

	make_data();
	stream = pack(1000, 6, Z_DEFAULT_STRATEGY);
	for (size_t bit = 0; bit < stream.size * 8; bit += 3) {
		packed[bit / 8] ^= 1 << bit % 8;
		/* Adler-32 is weak: now and then other bytes have the same sum. */
		if (uncompress(out, &(uLongf){ 1000 }, packed, stream.size) != Z_OK)
			CHECK(!unpacks(stream, 1000) || !memcmp(out, data, 1000));
		packed[bit / 8] ^= 1 << bit % 8;
	}
	CHECK(unpacks(cursor_over(packed, stream.size + 7), 1000));
}

TEST(damage_to_an_early_piece_shows_once_the_end_is_reached)
{
	struct packed_section section with_cleanup(packed_section_free) = { 0 };
	struct cursor stream;

	make_data();
	stream = pack(DATA_BYTES, 0, Z_DEFAULT_STRATEGY);
	packed[100] ^= 1;
	REQUIRE_OK(packed_section_open(&section, NULL, stream, out, DATA_BYTES));
	packed_section_fetch(&section, 0, 200);
	packed_section_check(&section);
	CHECK(section.is_damaged);
}

TEST(a_stream_of_endless_empty_blocks_is_refused)
{
	/* A stored block's header, and its length with that length's complement. */
	static const unsigned char empty[] = { 0, 0, 0, 0xff, 0xff };
	static const unsigned char last[] = { 1, 1, 0, 0xfe, 0xff, 'x', 0, 'x' + 1, 0, 'x' + 1 };

	data[0] = 'x';
	for (size_t count = 10; count <= 1000; count *= 100) {
		unsigned char *end = mempcpy(packed, "\x78\x01", 2);

		for (size_t i = 0; i < count; i++)
			end = mempcpy(end, empty, sizeof(empty));
		end = mempcpy(end, last, sizeof(last));
		CHECK_EQ(unpacks(cursor_over(packed, (size_t)(end - packed)), 1), count == 10);
	}
}
