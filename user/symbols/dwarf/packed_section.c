#include "symbols/dwarf/packed_section.h"

#include <zlib.h>

/* Each piece that is passed over leaves a window behind, from which the next can be unpacked. */
#define PIECE_BYTES_MIN (256 * KIB)
#define PIECES_MAX 256

struct packed_piece {
	size_t offset;
	struct inflate_place place;
	bool is_kept;
};

/* RFC 1950: the method is DEFLATE, there is no dictionary, and the two bytes check each other. */
static bool skip_zlib_header(struct cursor *stream)
{
	unsigned int method = cursor_u8(stream), flags = cursor_u8(stream);

	return (method & 0x0f) == 8 && !(flags & 0x20) && !((method << 8 | flags) % 31);
}

/* The Adler-32 comes after the last byte of data and what closes the stream. Padding may follow. */
static bool has_checksum(struct cursor stream, const struct inflate_place *end, uint32_t checksum)
{
	uint32_t stored = __builtin_bswap32(checksum);
	size_t left = cursor_left(&stream);

	cursor_skip(&stream, MIN(end->bit / 8, left - sizeof(stored)));
	return cursor_find(&stream, &stored, sizeof(stored));
}

bool packed_section_unpack(struct cursor stream, unsigned char *out, size_t size)
{
	struct inflate_place place = { 0 };
	size_t len = 0;
	bool is_whole = skip_zlib_header(&stream) && inflate_some(stream, &place, out, &len, size);

	memset(out + size, 0, INFLATE_SLACK_BYTES);
	return is_whole && len == size &&
	       has_checksum(stream, &place, (uint32_t)adler32_z(1, out, size));
}

int packed_section_open(struct packed_section *section, const struct elf_file *file,
			struct cursor stream, unsigned char *out, size_t size)
{
	size_t piece_bytes = MIN(size, MAX(PIECE_BYTES_MIN, size / PIECES_MAX + 1));

	if (!skip_zlib_header(&stream))
		return -ENOEXEC;
	*section = (struct packed_section){ file,	   stream,
					    out,	   size,
					    piece_bytes,   .scratch_piece = SIZE_MAX,
					    .checksum = 1, .held_bytes = piece_bytes };
	section->scratch = malloc(INFLATE_WINDOW_BYTES + piece_bytes + INFLATE_SLACK_BYTES);
	if (!section->scratch || vec_reserve(&section->pieces, PIECES_MAX + 1))
		return -ENOMEM;
	return vec_resize(&section->pieces, 1);
}

void packed_section_free(struct packed_section *section)
{
	vec_free(&section->pieces);
	free(section->scratch);
	*section = (struct packed_section){ 0 };
}

/* Copies from the piece in the scratch buffer, where a window's worth of bytes comes before it. */
static void copy_out(struct packed_section *section, size_t start, size_t end)
{
	size_t piece_offset = section->pieces.items[section->scratch_piece].offset;

	memcpy(section->out + start,
	       section->scratch + INFLATE_WINDOW_BYTES + (start - piece_offset), end - start);
}

/* Into the scratch buffer. It may be the one after those that were reached. */
static bool unpack_piece(struct packed_section *section, size_t index)
{
	struct packed_piece *piece = &section->pieces.items[index],
			    next = { .place = piece->place };
	size_t window = MIN(piece->offset, INFLATE_WINDOW_BYTES), len = window;
	unsigned char *start = section->scratch + INFLATE_WINDOW_BYTES - window;

	if (section->scratch_piece == index)
		return true;
	section->scratch_piece = index;
	memcpy(start, section->out + piece->offset - window, window);
	if (!inflate_some(section->stream, &next.place, start, &len,
			  window + MIN(section->piece_bytes, section->size - piece->offset)))
		return false;
	elf_file_release_pages(section->file);
	next.offset = piece->offset + (len - window);
	/* The file may have changed since the piece was first unpacked. */
	if (index + 1 < section->pieces.len)
		return next.offset == piece[1].offset;
	section->checksum = (uint32_t)adler32_z(section->checksum, start + window, len - window);
	if (next.offset > section->size ||
	    (next.offset == section->size &&
	     !has_checksum(section->stream, &next.place, section->checksum)))
		return false;
	section->pieces.items[section->pieces.len++] = next;
	if (next.offset < section->size) {
		copy_out(section, next.offset - INFLATE_WINDOW_BYTES, next.offset);
		section->held_bytes += INFLATE_WINDOW_BYTES;
	}
	return true;
}

/* Puts in place what one piece has of a range. */
static bool fetch_from(struct packed_section *section, size_t index, size_t start, size_t end,
		       bool keep)
{
	struct packed_piece *piece = &section->pieces.items[index];

	if (piece->is_kept)
		return true;
	if (!unpack_piece(section, index))
		return false;
	if (start >= piece[1].offset)
		return true;
	start = keep ? piece->offset : MAX(start, piece->offset);
	end = keep ? piece[1].offset : MIN(end, piece[1].offset);
	copy_out(section, start, end);
	piece->is_kept = keep;
	section->held_bytes += ALIGN_UP(end - start, 4 * KIB);
	section->held_bytes = MIN(section->held_bytes, section->size + section->piece_bytes);
	return true;
}

static void fetch(struct packed_section *section, uint64_t start, uint64_t size, bool keep)
{
	size_t end;

	if (start >= section->size)
		return;
	end = start + MIN(size, section->size - start);
	for (size_t i = vec_upper_bound(&section->pieces, offset, start) - 1;
	     !section->is_damaged && section->pieces.items[i].offset < end; i++)
		section->is_damaged = !fetch_from(section, i, start, end, keep);
}

void packed_section_fetch(struct packed_section *section, uint64_t offset, uint64_t size)
{
	fetch(section, offset, size, true);
}

void packed_section_check(struct packed_section *section)
{
	if (section->size && vec_last(&section->pieces)->offset < section->size)
		fetch(section, section->size - 1, 1, false);
}

void packed_section_glimpse(struct packed_section *section, uint64_t offset, uint64_t size)
{
	fetch(section, offset, size, false);
}
