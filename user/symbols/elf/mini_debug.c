#include "symbols/elf/mini_debug.h"

#include <lzma.h>

#include "base/container/buf.h"

#define STEP_BYTES (64 * KIB)

static int unpack(struct cursor packed, struct buf *image)
{
	lzma_stream stream with_cleanup(lzma_end) = LZMA_STREAM_INIT;
	lzma_ret ret = lzma_stream_decoder(&stream, MINI_DEBUG_BYTES_MAX, 0);

	stream.avail_in = cursor_left(&packed);
	stream.next_in = cursor_bytes(&packed, stream.avail_in);
	while (ret == LZMA_OK && image->len < MINI_DEBUG_BYTES_MAX) {
		stream.next_out = (uint8_t *)buf_reserve(image, STEP_BYTES);
		if (!stream.next_out)
			return -ENOMEM;
		stream.avail_out = STEP_BYTES;
		ret = lzma_code(&stream, LZMA_FINISH);
		buf_commit(image, STEP_BYTES - stream.avail_out);
	}
	if (ret == LZMA_MEM_ERROR)
		return -ENOMEM;
	return ret == LZMA_STREAM_END ? 0 : -ENOEXEC;
}

int mini_debug_open(const struct elf_file *file, struct elf_file **inner)
{
	struct cursor packed = elf_file_section_bytes(file, ".gnu_debugdata");
	auto_buf struct buf image = { 0 };
	int ret = packed.failed ? -ENOENT : unpack(packed, &image);
	size_t size = image.len;

	return ret ?: elf_file_adopt(buf_take(&image), size, inner);
}
