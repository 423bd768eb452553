#include <unistd.h>
#include <zlib.h>

#include "symbols/dwarf/sparse_info.h"
#include "unit.h"

#define SECTION_BYTES (2 * MIB)
#define LONGEST_HEADER_BYTES 40

static unsigned char plain[SECTION_BYTES], packed[SECTION_BYTES];
static size_t starts[SECTION_BYTES / 16], unit_count;

/* Units of both widths, most of them small, with no zero after their length. */
static struct cursor make_section(void)
{
	uLongf packed_bytes = sizeof(packed);

	for (size_t i = 0; i < SECTION_BYTES; i++)
		plain[i] = (unsigned char)(1 + unit_random_below(4));
	unit_count = 0;
	for (size_t start = 0, size; start < SECTION_BYTES; start += size) {
		const bool is_wide = unit_count % 3 == 0;
		uint64_t length;

		size = 16 + unit_random_below(unit_count % 4 ? 100 : 200 * KIB);
		if (start + size + 16 > SECTION_BYTES)
			size = SECTION_BYTES - start;
		length = size - (is_wide ? 12 : 4);
		memset(plain + start, 0xff, 4);
		memcpy(plain + start + (is_wide ? 4 : 0), &length, is_wide ? 8 : 4);
		starts[unit_count++] = start;
	}
	starts[unit_count] = SECTION_BYTES;
	REQUIRE_EQ(compress2(packed, &packed_bytes, plain, SECTION_BYTES, 1), Z_OK);
	return cursor_over(packed, packed_bytes);
}

static size_t count_written(const unsigned char *out)
{
	size_t count = 0;

	for (size_t i = 0; i < SECTION_BYTES; i++)
		count += out[i] != 0;
	return count;
}

TEST(units_load_in_any_order_and_trimming_leaves_their_headers)
{
	auto_free unsigned char *out = calloc(1, SECTION_BYTES);
	struct sparse_info *info with_cleanup(sparse_info_freep) = NULL;

	REQUIRE_OK(sparse_info_open(NULL, make_section(), out, SECTION_BYTES, &info));
	CHECK_LT(count_written(out), SECTION_BYTES / 100);
	for (int round = 0; round < 60; round++) {
		const size_t unit = unit_random_below(unit_count), start = starts[unit];
		const size_t size = starts[unit + 1] - start;

		REQUIRE_OK(sparse_info_load(info, out + start + unit_random_below(size)));
		CHECK_MEM(out + start, plain + start, size);
		sparse_info_trim(info, 200 * KIB);
	}
	sparse_info_trim(info, 0);
	CHECK_LT(count_written(out), unit_count * 2 * (size_t)getpagesize());
	for (size_t i = 0; i < unit_count; i++)
		CHECK_MEM(out + starts[i], plain + starts[i],
			  MIN(starts[i + 1] - starts[i], LONGEST_HEADER_BYTES));
}

static int try_open(struct cursor stream, size_t size)
{
	auto_free unsigned char *out = calloc(1, size);
	struct sparse_info *info with_cleanup(sparse_info_freep) = NULL;

	return out ? sparse_info_open(NULL, stream, out, size, &info) : -ENOMEM;
}

TEST(a_stream_that_is_damaged_cut_or_of_another_size_does_not_open)
{
	const struct cursor stream = make_section();

	CHECK_ERR(try_open(stream, SECTION_BYTES - 1), -ENOEXEC);
	CHECK_ERR(try_open(stream, SECTION_BYTES + 1), -ENOEXEC);
	CHECK_ERR(try_open(cursor_over(packed, stream.size - 1), SECTION_BYTES), -ENOEXEC);
	CHECK_OK(try_open(cursor_over(packed, stream.size + 8), SECTION_BYTES));
	for (int round = 0; round < 10; round++) {
		const size_t at = round ? unit_random_below(stream.size) : stream.size - 1;

		packed[at] ^= 0x10;
		CHECK_ERR(try_open(stream, SECTION_BYTES), -ENOEXEC);
		packed[at] ^= 0x10;
	}
	FOR_EACH_ALLOC_FAILURE {
		int ret = try_open(stream, SECTION_BYTES);

		CHECK_ERR(ret, unit_alloc_failed() ? -ENOMEM : 0);
	}
}

TEST(a_unit_does_not_load_from_a_stream_that_has_changed)
{
	auto_free unsigned char *out = calloc(1, SECTION_BYTES);
	struct sparse_info *info with_cleanup(sparse_info_freep) = NULL;
	uLongf packed_bytes = sizeof(packed) / 2;
	const size_t size = 100 * KIB;

	/* Stored blocks still unpack after a change, so only the checksum can tell. */
	memset(plain, 0, size);
	REQUIRE_EQ(compress2(packed, &packed_bytes, plain, size, 0), Z_OK);
	REQUIRE_OK(sparse_info_open(NULL, cursor_over(packed, packed_bytes), out, size, &info));
	packed[1000] = 1;
	CHECK_ERR(sparse_info_load(info, out), -EINVAL);
}
