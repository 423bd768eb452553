#include "symbols/dwarf/sparse_info.h"

#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>

#define ZLIB_CONST
#include <zlib.h>

#include "symbols/dwarf/budget.h"

/* Kept of every unit: more than the longest header, that of a 64-bit type unit. */
#define HEAD_BYTES 64

/* Closer checkpoints would make loading quicker, but each holds zlib's window and tables. */
#define CHECKPOINTS_MAX 256
#define CHECKPOINT_GAP_BYTES_MIN (512 * KIB)
#define CHECKPOINT_BYTES (40 * KIB)

#define SKIP_BYTES (256 * KIB)

struct sparse_unit {
	size_t start, end;
	uint32_t checkpoint; /* the last one at or before `start` */
	uint32_t checksum;   /* the stream's running Adler-32 at `end` */
	bool is_loaded;
};

struct sparse_info {
	const struct elf_file *file;
	unsigned char *out;
	size_t size;
	VEC(struct sparse_unit) units;

	VEC(uint32_t) loaded; /* indexes in `units` */
	size_t loaded_bytes;

	/* A stream's `total_out` is its offset in the section. zlib's state points back at it. */
	z_stream stream, checkpoints[CHECKPOINTS_MAX];
	uint32_t checkpoint_count;
	unsigned char skipped[SKIP_BYTES];
};

/* Unpacks up to offset `end`: into its place in the section with `keep`, else to be discarded. */
static int unpack_to(struct sparse_info *info, size_t end, bool keep)
{
	z_stream *stream = &info->stream;

	while (stream->total_out < end) {
		const size_t start = stream->total_out;
		int status;

		stream->next_out = keep ? info->out + start : info->skipped;
		stream->avail_out = (uInt)MIN(end - start, SKIP_BYTES);
		status = inflate(stream, Z_NO_FLUSH);
		if (status == Z_MEM_ERROR)
			return -ENOMEM;
		if ((status != Z_OK && status != Z_STREAM_END) || stream->avail_out)
			return -ENOEXEC;
		if (start / MIB != stream->total_out / MIB)
			elf_file_release_pages(info->file);
	}
	return 0;
}

/* Unpacks the length that starts a unit. If that is no length, the unit is all that is left. */
static int read_unit_end(struct sparse_info *info, size_t start, size_t *end)
{
	struct cursor bytes = cursor_at(cursor_over(info->out, info->size), start);
	int ret = unpack_to(info, MIN(start + 4, info->size), true);
	uint64_t length = cursor_u32(&bytes);

	if (!ret && length == UINT32_MAX) {
		ret = unpack_to(info, MIN(start + 12, info->size), true);
		length = cursor_u64(&bytes);
	}
	*end = length && length <= cursor_left(&bytes) && info->units.len < DWARF_UNITS_MAX
		       ? bytes.pos + length
		       : info->size;
	return ret;
}

static int add_checkpoint_if_due(struct sparse_info *info)
{
	const size_t gap_bytes = MAX(CHECKPOINT_GAP_BYTES_MIN, info->size / CHECKPOINTS_MAX + 1);
	z_stream *next = &info->checkpoints[info->checkpoint_count];

	if (info->checkpoint_count && info->stream.total_out - next[-1].total_out < gap_bytes)
		return 0;
	if (inflateCopy(next, &info->stream) != Z_OK)
		return -ENOMEM;
	info->checkpoint_count++;
	return 0;
}

static int index_next_unit(struct sparse_info *info)
{
	struct sparse_unit unit = { .start = info->stream.total_out };
	int ret = add_checkpoint_if_due(info);

	ret = ret ?: read_unit_end(info, unit.start, &unit.end);
	ret = ret ?: unpack_to(info, MIN(unit.start + HEAD_BYTES, unit.end), true);
	ret = ret ?: unpack_to(info, unit.end, false);
	unit.checkpoint = info->checkpoint_count - 1;
	unit.checksum = (uint32_t)info->stream.adler;
	return ret ?: vec_push(&info->units, unit);
}

/* zlib reports the end only once the checksum has matched. */
static bool is_at_verified_end(struct sparse_info *info)
{
	info->stream.next_out = info->skipped;
	info->stream.avail_out = 1;
	return inflate(&info->stream, Z_FINISH) == Z_STREAM_END && info->stream.avail_out;
}

int sparse_info_open(const struct elf_file *file, struct cursor stream, unsigned char *out,
		     size_t size, struct sparse_info **info)
{
	struct sparse_info *made with_cleanup(sparse_info_freep) = calloc(1, sizeof(*made));
	int ret = 0;

	if (!made)
		return -ENOMEM;
	made->file = file;
	made->out = out;
	made->size = size;
	made->stream.avail_in = (uInt)MIN(cursor_left(&stream), UINT_MAX);
	made->stream.next_in = cursor_bytes(&stream, made->stream.avail_in);
	if (inflateInit(&made->stream) != Z_OK)
		return -ENOMEM;
	while (!ret && made->stream.total_out < size)
		ret = index_next_unit(made);
	if (ret || !is_at_verified_end(made))
		return ret ?: -ENOEXEC;
	*info = take_ptr(made);
	return 0;
}

void sparse_info_free(struct sparse_info *info)
{
	if (!info)
		return;
	inflateEnd(&info->stream);
	for (uint32_t i = 0; i < info->checkpoint_count; i++)
		inflateEnd(&info->checkpoints[i]);
	vec_free(&info->units);
	vec_free(&info->loaded);
	free(info);
}

/* Units are mostly wanted in order, so the stream often lies nearer than the checkpoint does. */
static int seek_to_unit(struct sparse_info *info, const struct sparse_unit *unit)
{
	z_stream *stream = &info->stream, *checkpoint = &info->checkpoints[unit->checkpoint];

	if (stream->total_out > unit->start || stream->total_out < checkpoint->total_out) {
		inflateEnd(stream);
		if (inflateCopy(stream, checkpoint) != Z_OK)
			return -ENOMEM;
	}
	return unpack_to(info, unit->start, false);
}

int sparse_info_load(struct sparse_info *info, const void *byte)
{
	const size_t offset = (uintptr_t)byte - (uintptr_t)info->out;
	struct sparse_unit *unit;
	int ret;

	if (offset >= info->size)
		return 0;
	unit = &info->units.items[vec_upper_bound(&info->units, start, offset) - 1];
	if (unit->is_loaded)
		return 0;
	ret = vec_push(&info->loaded, (uint32_t)(unit - info->units.items));
	ret = ret ?: seek_to_unit(info, unit);
	ret = ret ?: unpack_to(info, unit->end, true);
	if (ret || info->stream.adler != unit->checksum)
		return ret == -ENOMEM ? ret : -EINVAL;
	unit->is_loaded = true;
	info->loaded_bytes += unit->end - unit->start;
	return 0;
}

void sparse_info_trim(struct sparse_info *info, size_t max_bytes)
{
	const size_t page_bytes = (size_t)getpagesize();

	if (info->loaded_bytes <= max_bytes)
		return;
	vec_for_each(index, &info->loaded) {
		struct sparse_unit *unit = &info->units.items[*index];
		const uintptr_t out = (uintptr_t)info->out;
		const uintptr_t first = ALIGN_UP(out + unit->start + HEAD_BYTES, page_bytes);
		const uintptr_t end = ALIGN_DOWN(out + unit->end, page_bytes);

		/* A unit that has no page to itself may as well stay. */
		if (first < end) {
			madvise(info->out + (first - out), end - first, MADV_DONTNEED);
			unit->is_loaded = false;
		}
	}
	info->loaded.len = info->loaded_bytes = 0;
}

size_t sparse_info_bytes(const struct sparse_info *info)
{
	const size_t heads_bytes = info->units.len * (size_t)getpagesize();

	return sizeof(*info) + info->checkpoint_count * CHECKPOINT_BYTES +
	       MIN(info->size, heads_bytes + info->loaded_bytes);
}
