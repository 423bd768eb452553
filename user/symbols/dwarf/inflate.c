#include "symbols/dwarf/inflate.h"

#define CODE_BITS_MAX 15
#define TABLE_BITS 11
#define LITERAL_CODES 288 /* 256 bytes, the end of the block, and lengths */
#define DISTANCE_CODES 32
#define LENGTH_CODES 19 /* in which the other two codes are described */

/* A block's tables take microseconds to build, and real blocks hold kilobytes. */
#define BLOCKS_ALWAYS_ALLOWED 64
#define BLOCK_AVERAGE_BYTES_MIN 256

enum block_type {
	BLOCK_STORED,
	BLOCK_FIXED,
	BLOCK_DYNAMIC,
};

/*
 * What a code word means, packed for speed: from the low bits up, how many bits it takes with its
 * extra bits (8), and without them (4), flags (4), and its value before the extra bits (16).
 */
typedef uint32_t meaning_t;

#define IS_LITERAL 0x1000
#define IS_END 0x2000
#define IS_INVALID 0x4000 /* in a code's table also: longer than TABLE_BITS */

struct code {
	meaning_t table[1 << TABLE_BITS]; /* by the next bits of the stream */
	meaning_t sorted[LITERAL_CODES];  /* in the order of the code words */
	uint16_t counts[CODE_BITS_MAX + 1];
};

/* Past the stream's end it reads zeros, which inflate_some() checks for once. */
struct bits {
	const unsigned char *data;
	size_t size, pos;
	uint64_t word;
	unsigned int count;
};

struct output {
	unsigned char *start, *next, *limit;
};

enum outcome {
	OUTPUT_FULL,
	BLOCK_ENDED,
	DAMAGED,
};

/* Makes at least 56 bits ready: enough for a length and its distance. */
static inline void bits_fill(struct bits *bits)
{
	uint64_t more = 0;

	if (__builtin_expect(bits->pos + sizeof(more) <= bits->size, 1))
		memcpy(&more, bits->data + bits->pos, sizeof(more));
	else
		for (size_t i = bits->size; i > bits->pos; i--)
			more = more << 8 | bits->data[i - 1];
	bits->word |= more << bits->count;
	bits->pos += (63 - bits->count) / 8;
	bits->count |= 56;
}

static inline uint32_t bits_take(struct bits *bits, unsigned int count)
{
	uint32_t value = (uint32_t)(bits->word & ((UINT64_C(1) << count) - 1));

	bits->word >>= count;
	bits->count -= count;
	return value;
}

static uint32_t bits_read(struct bits *bits, unsigned int count)
{
	bits_fill(bits);
	return bits_take(bits, count);
}

static uint64_t bits_tell(const struct bits *bits)
{
	return (uint64_t)bits->pos * 8 - bits->count;
}

static void bits_seek(struct bits *bits, uint64_t bit)
{
	*bits = (struct bits){ bits->data, bits->size, bit / 8, 0, 0 };
	bits_read(bits, bit % 8);
}

static meaning_t plain_meaning(uint32_t symbol)
{
	return symbol << 16 | IS_LITERAL;
}

/* Lengths from 3 on come in runs of four codes, each run with one more extra bit. */
static meaning_t literal_meaning(uint32_t symbol)
{
	uint32_t index = symbol - 257, extra = index / 4 - 1;

	if (symbol <= 256)
		return symbol < 256 ? plain_meaning(symbol) : IS_END;
	if (symbol >= 285)
		return symbol == 285 ? 258 << 16 : IS_INVALID;
	return index < 4 ? (3 + index) << 16 : (3 + ((4 + index % 4) << extra)) << 16 | extra;
}

/* Distances from 1 on do the same in runs of two. */
static meaning_t distance_meaning(uint32_t symbol)
{
	uint32_t extra = symbol / 2 - 1;

	if (symbol >= 30)
		return IS_INVALID;
	return symbol < 2 ? (1 + symbol) << 16 : (1 + ((2 + symbol % 2) << extra)) << 16 | extra;
}

/* The stream holds a code word with its first bit lowest, so this counts in mirrored bits. */
static uint32_t next_word(uint32_t word, unsigned int length)
{
	uint32_t bit = 1U << (length - 1);

	for (; word & bit; bit >>= 1)
		word ^= bit;
	return word | bit;
}

/* The table doubles for each length, since a short word fills every slot that it starts. */
static void fill_table(struct code *code)
{
	const meaning_t *meaning = code->sorted;
	uint32_t word = 0;

	code->table[0] = IS_INVALID;
	for (unsigned int length = 1; length <= TABLE_BITS; length++) {
		size_t half = (size_t)1 << (length - 1);

		memcpy(code->table + half, code->table, half * sizeof(*code->table));
		for (uint32_t i = 0; i < code->counts[length]; i++) {
			code->table[word] = *meaning++;
			word = next_word(word, length);
		}
	}
}

/* From each symbol's length in bits. False if there are more words than those lengths allow. */
static bool code_build(struct code *code, const uint8_t *lengths, uint32_t count,
		       meaning_t (*meaning_of)(uint32_t symbol))
{
	uint32_t places[CODE_BITS_MAX + 1], place = 0, free_words = 1;

	memset(code->counts, 0, sizeof(code->counts));
	for (uint32_t i = 0; i < count; i++)
		code->counts[lengths[i]]++;
	for (unsigned int length = 1; length <= CODE_BITS_MAX; length++) {
		if (__builtin_sub_overflow(2 * free_words, code->counts[length], &free_words))
			return false;
		places[length] = place;
		place += code->counts[length];
	}
	for (uint32_t i = 0; i < count; i++)
		if (lengths[i])
			code->sorted[places[lengths[i]]++] = meaning_of(i) + lengths[i] * 0x101U;
	fill_table(code);
	return true;
}

/* For the rare word that the table is too small for: one bit at a time. */
static meaning_t code_search(const struct code *code, uint64_t word)
{
	uint32_t rank = 0, place = 0;

	for (unsigned int length = 1; length <= CODE_BITS_MAX; length++, word >>= 1) {
		rank = 2 * rank + (word & 1);
		if (rank < code->counts[length])
			return code->sorted[place + rank];
		rank -= code->counts[length];
		place += code->counts[length];
	}
	return IS_INVALID;
}

static inline meaning_t code_peek(const struct code *code, const struct bits *bits)
{
	return code->table[bits->word & ((1 << TABLE_BITS) - 1)];
}

/* Takes the word and its extra bits. */
static inline uint32_t take_value(struct bits *bits, meaning_t meaning)
{
	return (meaning >> 16) + (bits_take(bits, meaning & 0x3f) >> (meaning >> 8 & 0xf));
}

static bool read_lengths(struct bits *bits, const struct code *code, uint8_t *lengths,
			 uint32_t count)
{
	for (uint32_t done = 0, repeats; done < count; done += repeats) {
		meaning_t meaning;
		uint32_t length;

		bits_fill(bits);
		meaning = code_peek(code, bits);
		length = take_value(bits, meaning);
		if (meaning & IS_INVALID || (length == 16 && !done))
			return false;
		repeats = 1;
		if (length == 16) {
			repeats = 3 + bits_take(bits, 2);
			length = lengths[done - 1];
		} else if (length > 16) {
			repeats = length == 17 ? 3 + bits_take(bits, 3) : 11 + bits_take(bits, 7);
			length = 0;
		}
		if (repeats > count - done)
			return false;
		memset(lengths + done, (int)length, repeats);
	}
	return true;
}

static bool read_codes(struct bits *bits, enum block_type type, struct code *literals,
		       struct code *distances)
{
	static const uint8_t order[LENGTH_CODES] = { 16, 17, 18, 0, 8,	7, 9,  6, 10, 5,
						     11, 4,  12, 3, 13, 2, 14, 1, 15 };
	uint32_t literal_count = LITERAL_CODES, distance_count = DISTANCE_CODES;
	uint8_t lengths[LITERAL_CODES + DISTANCE_CODES] = { 0 };

	if (type == BLOCK_FIXED) {
		memset(lengths, 8, LITERAL_CODES);
		memset(lengths + 144, 9, 256 - 144);
		memset(lengths + 256, 7, 280 - 256);
		memset(lengths + LITERAL_CODES, 5, DISTANCE_CODES);
	} else {
		literal_count = 257 + bits_read(bits, 5);
		distance_count = 1 + bits_read(bits, 5);
		for (uint32_t i = 0, count = 4 + bits_read(bits, 4); i < count; i++)
			lengths[order[i]] = (uint8_t)bits_read(bits, 3);
		if (!code_build(literals, lengths, LENGTH_CODES, plain_meaning) ||
		    !read_lengths(bits, literals, lengths, literal_count + distance_count))
			return false;
	}
	return code_build(literals, lengths, literal_count, literal_meaning) &&
	       code_build(distances, lengths + literal_count, distance_count, distance_meaning);
}

/* It may write up to 31 bytes more, so that most copies need no loop. */
static inline void repeat_earlier(unsigned char *to, size_t distance, size_t length)
{
	const unsigned char *from = to - distance, *end = to + length;

	if (distance < 16) {
		while (to < end)
			*to++ = *from++;
		return;
	}
	do {
		memcpy(to, from, 16);
		memcpy(to + 16, from + 16, 16);
		to += 32;
		from += 32;
	} while (to < end);
}

/* It works on copies of `bits` and `out`, which the compiler can then keep in registers. */
static enum outcome unpack_symbols(struct bits *stream, const struct code *literals,
				   const struct code *distances, struct output *output)
{
	enum outcome outcome = OUTPUT_FULL;
	struct output out = *output;
	struct bits bits = *stream;
	meaning_t meaning;

	bits_fill(&bits);
	meaning = code_peek(literals, &bits);
	while (out.next < out.limit) {
		uint32_t length, distance;

		bits_fill(&bits);
		if (__builtin_expect(meaning & IS_INVALID, 0))
			meaning = code_search(literals, bits.word);
		if (meaning & IS_LITERAL) {
			*out.next++ = (unsigned char)(meaning >> 16);
			bits_take(&bits, meaning & 0x3f);
			meaning = code_peek(literals, &bits);
			continue;
		}
		length = take_value(&bits, meaning);
		if (__builtin_expect(meaning & (IS_END | IS_INVALID), 0)) {
			outcome = meaning & IS_END ? BLOCK_ENDED : DAMAGED;
			break;
		}
		meaning = code_peek(distances, &bits);
		if (__builtin_expect(meaning & IS_INVALID, 0))
			meaning = code_search(distances, bits.word);
		distance = take_value(&bits, meaning);
		if (meaning & IS_INVALID || distance > (size_t)(out.next - out.start))
			return DAMAGED;
		/* `word` holds 64 good bits after a fill, and a match takes at most 48. */
		meaning = code_peek(literals, &bits);
		repeat_earlier(out.next, distance, length);
		out.next += length;
	}
	*stream = bits;
	*output = out;
	return outcome;
}

static enum outcome unpack_stored(struct bits *bits, uint64_t resume_bit, struct output *out)
{
	struct cursor block =
		cursor_at(cursor_over(bits->data, bits->size), (bits_tell(bits) + 7) / 8);
	uint16_t size = cursor_u16(&block), check = cursor_u16(&block);
	size_t end = block.pos + size, taken;
	const void *bytes;

	cursor_seek(&block, MAX(block.pos, resume_bit / 8));
	if ((size ^ check) != UINT16_MAX || block.pos > end)
		return DAMAGED;
	taken = MIN(end - block.pos, (size_t)(out->limit - out->next));
	bytes = cursor_bytes(&block, taken);
	if (!bytes)
		return DAMAGED;
	out->next = mempcpy(out->next, bytes, taken);
	bits_seek(bits, (uint64_t)block.pos * 8);
	return block.pos == end ? BLOCK_ENDED : OUTPUT_FULL;
}

/* A block that was begun has its header read again, so a place needs to hold no tables. */
static enum outcome unpack_block(struct bits *bits, const struct inflate_place *place,
				 struct output *out, bool *is_last)
{
	struct code literals, distances;
	enum block_type type;

	bits_seek(bits, place->block_bit);
	*is_last = bits_read(bits, 1);
	type = bits_read(bits, 2);
	if (type == BLOCK_STORED)
		return unpack_stored(bits, place->bit, out);
	if (type > BLOCK_DYNAMIC || !read_codes(bits, type, &literals, &distances))
		return DAMAGED;
	if (place->bit != place->block_bit)
		bits_seek(bits, place->bit);
	return unpack_symbols(bits, &literals, &distances, out);
}

bool inflate_some(struct cursor stream, struct inflate_place *place, unsigned char *out,
		  size_t *len, size_t wanted_len)
{
	size_t size = cursor_left(&stream);
	size_t blocks_left = BLOCKS_ALWAYS_ALLOWED + wanted_len / BLOCK_AVERAGE_BYTES_MIN;
	struct bits bits = { .data = cursor_bytes(&stream, size), .size = size };
	struct output output = { out, out + *len, out + wanted_len };
	struct inflate_place at = *place;

	if (!bits.data)
		return false;
	while (output.next < output.limit) {
		bool is_last;
		enum outcome outcome = unpack_block(&bits, &at, &output, &is_last);

		at.bit = bits_tell(&bits);
		if (outcome == DAMAGED || at.bit > (uint64_t)size * 8 || !blocks_left--)
			return false;
		/* What follows the last block is no block, and neither is what follows the end. */
		if (outcome == BLOCK_ENDED)
			at.block_bit = at.bit = is_last ? (uint64_t)size * 8 : at.bit;
	}
	*place = at;
	*len = (size_t)(output.next - out);
	return true;
}
