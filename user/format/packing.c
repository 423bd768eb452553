#include "format/packing.h"

#include <libdeflate.h>
#include <limits.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#define GZIP_WINDOW_BITS (MAX_WBITS + 16) /* the 16 asks zlib for gzip's header and trailer */
#define GZIP_LEVEL 6

struct unpacker {
	enum packing packing;
	bool is_whole;
	z_stream gzip;
	ZSTD_DCtx *zstd;
};

DEFINE_CLEANUP(ZSTD_CCtx *, ZSTD_freeCCtx);

static int pack_gzip(const void *data, size_t size, struct buf *out)
{
	struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(GZIP_LEVEL);
	const size_t bound = libdeflate_gzip_compress_bound(compressor, size);
	char *room = compressor ? buf_reserve(out, bound) : NULL;

	if (room)
		buf_commit(out, libdeflate_gzip_compress(compressor, data, size, room, bound));
	libdeflate_free_compressor(compressor);
	return room ? 0 : -ENOMEM;
}

static int pack_zstd(const void *data, size_t size, struct buf *out)
{
	ZSTD_CCtx *context with_cleanup(ZSTD_freeCCtxp) = ZSTD_createCCtx();
	size_t bound = ZSTD_compressBound(size), packed;
	char *room = buf_reserve(out, bound);

	if (!context || !room)
		return -ENOMEM;
	ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
	packed = ZSTD_compress2(context, room, bound, data, size);
	if (ZSTD_isError(packed))
		return -ENOMEM;
	buf_commit(out, packed);
	return 0;
}

int packing_pack(enum packing packing, const void *data, size_t size, struct buf *out)
{
	if (packing == PACKING_GZIP)
		return pack_gzip(data, size, out);
	if (packing == PACKING_ZSTD)
		return pack_zstd(data, size, out);
	buf_add(out, data, size);
	return buf_status(out);
}

enum packing packing_of(struct cursor start)
{
	struct cursor again = start;
	uint32_t magic = cursor_u32(&start);

	if (magic == ZSTD_MAGICNUMBER ||
	    (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START)
		return PACKING_ZSTD;
	return cursor_u16(&again) == 0x8b1f ? PACKING_GZIP : PACKING_NONE;
}

struct unpacker *unpacker_new(enum packing packing)
{
	auto_free struct unpacker *unpacker = calloc(1, sizeof(*unpacker));

	if (!unpacker)
		return NULL;
	unpacker->packing = packing;
	unpacker->is_whole = packing == PACKING_NONE;
	if (packing == PACKING_GZIP && inflateInit2(&unpacker->gzip, GZIP_WINDOW_BITS) != Z_OK)
		return NULL;
	if (packing == PACKING_ZSTD) {
		unpacker->zstd = ZSTD_createDCtx();
		if (!unpacker->zstd)
			return NULL;
	}
	return take_ptr(unpacker);
}

void unpacker_free(struct unpacker *unpacker)
{
	if (!unpacker)
		return;
	if (unpacker->packing == PACKING_GZIP)
		inflateEnd(&unpacker->gzip);
	ZSTD_freeDCtx(unpacker->zstd);
	free(unpacker);
}

static ssize_t unpack_gzip(struct unpacker *unpacker, ZSTD_inBuffer *in, void *out, size_t size,
			   struct error *err)
{
	z_stream *stream = &unpacker->gzip;
	int status;

	if (unpacker->is_whole)
		inflateReset(stream);
	stream->next_in = in->src;
	stream->avail_in = (uInt)in->size;
	stream->next_out = out;
	stream->avail_out = (uInt)size;
	status = inflate(stream, Z_NO_FLUSH);
	if (status == Z_MEM_ERROR)
		return -ENOMEM;
	if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
		return error_set(err, -EBADMSG, "the gzip data is damaged: %s",
				 stream->msg ?: zError(status));
	unpacker->is_whole = status == Z_STREAM_END;
	in->pos = in->size - stream->avail_in;
	return (ssize_t)(size - stream->avail_out);
}

static ssize_t unpack_zstd(struct unpacker *unpacker, ZSTD_inBuffer *in, void *out, size_t size,
			   struct error *err)
{
	ZSTD_outBuffer to = { out, size, 0 };
	size_t hint = ZSTD_decompressStream(unpacker->zstd, &to, in);

	if (ZSTD_getErrorCode(hint) == ZSTD_error_memory_allocation)
		return -ENOMEM;
	if (ZSTD_isError(hint))
		return error_set(err, -EBADMSG, "the zstd data is damaged: %s",
				 ZSTD_getErrorName(hint));
	unpacker->is_whole = !hint;
	return (ssize_t)to.pos;
}

static ssize_t unpack_step(struct unpacker *unpacker, ZSTD_inBuffer *in, void *out, size_t size,
			   struct error *err)
{
	if (unpacker->is_whole && !in->size)
		return 0;
	if (unpacker->packing == PACKING_GZIP)
		return unpack_gzip(unpacker, in, out, size, err);
	if (unpacker->packing == PACKING_ZSTD)
		return unpack_zstd(unpacker, in, out, size, err);
	in->pos = MIN(in->size, size);
	memcpy(out, in->src, in->pos);
	return (ssize_t)in->pos;
}

ssize_t unpacker_run(struct unpacker *unpacker, struct cursor *in, void *out, size_t size,
		     struct error *err)
{
	ssize_t got;

	do {
		struct cursor ahead = *in;
		ZSTD_inBuffer rest = { .size = MIN(cursor_left(in), INT_MAX) };

		rest.src = cursor_bytes(&ahead, rest.size);
		got = unpack_step(unpacker, &rest, out, MIN(size, INT_MAX), err);
		cursor_skip(in, rest.pos);
	} while (!got && cursor_left(in));
	return got;
}

bool unpacker_is_whole(const struct unpacker *unpacker)
{
	return unpacker->is_whole;
}
