#include "format/input.h"

#define CHUNK_BYTES (64 * KIB)
#define MAGIC_BYTES 4

/* Reads until `raw`, which is used up, has `least` bytes, or the file ends. */
static int refill(struct input *input, size_t least)
{
	buf_truncate(&input->chunk, 0);
	while (input->fd >= 0 && input->chunk.len < least) {
		char *room = buf_reserve(&input->chunk, CHUNK_BYTES);
		ssize_t got;

		if (!room)
			return -ENOMEM;
		got = TEMP_FAILURE_RETRY(read(input->fd, room, CHUNK_BYTES));
		if (got < 0)
			return neg_errno();
		if (!got)
			input->fd = -1;
		buf_commit(&input->chunk, (size_t)got);
		input->raw = cursor_over(input->chunk.data, input->chunk.len);
	}
	return 0;
}

static int check_limits(const struct input *input)
{
	if (MAX(input->bytes, input->raw_bytes) > input->max_bytes)
		return error_set(input->err, -EFBIG,
				 "it holds more than %llu MiB, the limit for its format",
				 (unsigned long long)(input->max_bytes / MIB));
	if (input->bytes > INPUT_TRUSTED_BYTES &&
	    input->bytes / INPUT_MAX_EXPANSION > input->raw_bytes)
		return error_set(input->err, -EFBIG,
				 "it unpacks to over %zu MiB and over %d times its size, the limit "
				 "for compressed input; if you trust it, unpack it first",
				 INPUT_TRUSTED_BYTES / MIB, INPUT_MAX_EXPANSION);
	return 0;
}

static ssize_t unpack(struct input *input, void *data, size_t size)
{
	for (;;) {
		size_t before = input->raw.pos;
		ssize_t got = unpacker_run(input->unpacker, &input->raw, data, size, input->err);
		int ret;

		if (got < 0)
			return got;
		input->raw_bytes += input->raw.pos - before;
		input->bytes += (size_t)got;
		ret = check_limits(input);
		if (ret || got)
			return ret ?: got;
		if (input->fd < 0)
			break;
		ret = refill(input, 1);
		if (ret)
			return ret;
	}
	if (!unpacker_is_whole(input->unpacker))
		return error_set(input->err, -EBADMSG,
				 "it is cut off: the compressed data ends early, after %llu bytes",
				 (unsigned long long)input->raw_bytes);
	return 0;
}

int input_peek(struct input *input, struct cursor *start)
{
	int ret = refill(input, MAGIC_BYTES);
	ssize_t got = 1;

	if (ret)
		return ret;
	input->unpacker = unpacker_new(packing_of(input->raw));
	if (!input->unpacker)
		return -ENOMEM;
	while (got && input->peeked.len < INPUT_PEEK_BYTES) {
		size_t size = INPUT_PEEK_BYTES - input->peeked.len;
		char *room = buf_reserve(&input->peeked, size);

		got = room ? unpack(input, room, size) : -ENOMEM;
		if (got < 0)
			return (int)got;
		buf_commit(&input->peeked, (size_t)got);
	}
	*start = cursor_over(input->peeked.data, input->peeked.len);
	return 0;
}

ssize_t input_read(void *input, void *data, size_t size)
{
	struct input *from = input;
	size_t kept = MIN(size, from->peeked.len - from->peeked_used);

	if (!kept)
		return unpack(from, data, size);
	memcpy(data, from->peeked.data + from->peeked_used, kept);
	from->peeked_used += kept;
	return (ssize_t)kept;
}

int input_read_all(struct input *input, struct buf *out)
{
	for (;;) {
		char *room = buf_reserve(out, CHUNK_BYTES);
		ssize_t got = room ? input_read(input, room, CHUNK_BYTES) : -ENOMEM;

		if (got <= 0)
			return (int)got;
		buf_commit(out, (size_t)got);
	}
}

void input_free(struct input *input)
{
	unpacker_free(input->unpacker);
	buf_free(&input->chunk);
	buf_free(&input->peeked);
}
