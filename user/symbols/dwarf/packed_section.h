/*
 * A section that zlib has compressed, unpacked only where it is asked for. DEFLATE must be read
 * from its start, but nothing past the last request is read, and little is kept of what is passed
 * over. So the stream's checksum, which comes last, is checked only once a request reaches the
 * last piece.
 */
#pragma once

#include "object/elf_file.h"
#include "symbols/dwarf/inflate.h"

/* All of one at once. `out` has INFLATE_SLACK_BYTES more than `size`, which are left zero. */
bool packed_section_unpack(struct cursor stream, unsigned char *out, size_t size);

/* Zeroed, it stands for a section that is all there: every request succeeds. */
struct packed_section {
	const struct elf_file *file;
	struct cursor stream;
	unsigned char *out;
	size_t size, piece_bytes;

	VEC(struct packed_piece) pieces; /* those reached so far, and then where the next starts */
	unsigned char *scratch;
	size_t scratch_piece; /* which one it holds */
	size_t held_bytes;    /* about how much memory has been written */
	uint32_t checksum;    /* of the pieces reached */
	bool is_damaged;
};

/*
 * `stream` lies in `file`, which must outlive the section. `out` has `size` bytes, and each of them
 * either stays as it is or gets its true value. 0, -ENOEXEC or -ENOMEM; free it even then.
 */
int packed_section_open(struct packed_section *section, const struct elf_file *file,
			struct cursor stream, unsigned char *out, size_t size);
void packed_section_free(struct packed_section *section);

/*
 * Both put a range in `out`, as far as it lies in the section, or set `is_damaged`. The first keeps
 * what is around it too. The second does not, and is for ranges in ascending order.
 */
void packed_section_fetch(struct packed_section *section, uint64_t offset, uint64_t size);
void packed_section_glimpse(struct packed_section *section, uint64_t offset, uint64_t size);

/* Reads on to the end, unless that was done, so that `is_damaged` tells of the checksum too. */
void packed_section_check(struct packed_section *section);
