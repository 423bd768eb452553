/* Reads a pprof file: checks its framing, reads its strings, and hands on the rest. */
#include "format/pprof/decoder.h"
#include "format/pprof/wire.h"

static void decoder_free(struct pprof_decoder *d)
{
	if (d->head)
		pb__profile__free_unpacked((Pb__Profile *)d->head, &d->allocator);
	vec_free(&d->strings);
}

/* protobuf-c gives NULL both for bad data and for want of memory; this tells them apart. */
static void *allocate(void *decoder, size_t size)
{
	void *memory = malloc(size);

	((struct pprof_decoder *)decoder)->out_of_memory |= !memory;
	return memory;
}

static void release(void *decoder UNUSED, void *memory)
{
	free(memory);
}

static int check_size(struct pprof_decoder *d, size_t size)
{
	if (size <= READ_MAX_RECORD_BYTES)
		return 0;
	return error_set(d->err, -E2BIG, "one of its records is larger than %zu MiB, the limit",
			 READ_MAX_RECORD_BYTES / MIB);
}

static int read_string(struct pprof_decoder *d, struct cursor bytes)
{
	const char *text = cursor_bytes(&bytes, bytes.size);
	uint32_t id;

	if (strtab_intern(&d->profile->strings, text, text ? strnlen(text, bytes.size) : 0, &id))
		return -ENOMEM;
	return vec_push(&d->strings, id);
}

/* The first pass checks the framing, and reads the strings and all that is not in a table. */
static int read_head(struct pprof_decoder *d)
{
	struct cursor message = d->message;
	struct buf head auto_buf = { 0 };
	struct wire_field field;
	ProtobufCMessage *unpacked;
	int ret;

	while ((ret = wire_next(&message, &field)) > 0) {
		if ((field.number < FIELD_SAMPLES || field.number > FIELD_STRINGS) &&
		    field.number != FIELD_EVENTS)
			buf_add(&head, field.whole.data, field.whole.size);
		else if (field.type != WIRE_BYTES)
			return pprof_damaged(d, "a table holds a number");
		ret = check_size(d, MAX(head.len, field.whole.size));
		if (!ret && field.number == FIELD_STRINGS)
			ret = read_string(d, field.content);
		if (ret)
			return ret;
	}
	if (ret == -EBADMSG)
		return pprof_damaged(d, "it is not all protobuf");
	if (ret || !d->strings.len)
		return error_set(d->err, -EBADMSG, "it is a pprof file that is cut off");
	if (d->strings.items[0])
		return pprof_damaged(d, "its first string is not empty");
	ret = buf_status(&head)
		      ?: pprof_unpack(d, &pb__profile__descriptor, cursor_over(head.data, head.len),
				      &unpacked);
	if (!ret)
		d->head = (Pb__Profile *)unpacked;
	return ret;
}

int pprof_decode(struct cursor message, const struct read_options *options, struct profile *profile,
		 struct error *err)
{
	struct pprof_decoder d with_cleanup(decoder_free) = {
		.message = message,
		.profile = profile,
		.err = err,
		.allocator = { allocate, release, &d },
	};
	int ret = read_head(&d) ?: pprof_read_meta(&d, options) ?: pprof_read_tables(&d);

	if (!ret && d.has_bad_string)
		return pprof_damaged(&d, "strings are missing, so it may be cut off");
	return ret;
}

/*
 * Text can pass for protobuf: a newline is the tag of a sample type. But every profile has bytes
 * below a tab near its start, such as the tag of each record's first number.
 */
static bool detect(struct cursor start)
{
	struct cursor bytes = start;
	struct wire_field field;
	bool is_binary = false, has_known_field = false;
	int ret;

	while (cursor_left(&bytes) && !is_binary)
		is_binary = cursor_u8(&bytes) < '\t';
	while ((ret = wire_next(&start, &field)) > 0) {
		bool is_table = field.number <= FIELD_STRINGS;

		if (is_table && field.type != WIRE_BYTES)
			return false;
		has_known_field |= is_table;
	}
	return is_binary && has_known_field && ret != -EBADMSG;
}

static int read_file(const struct reader_call *call, struct profile *profile)
{
	struct buf data auto_buf = { 0 };

	return input_read_all(call->input, &data)
		       ?: pprof_decode(cursor_over(data.data, data.len), call->options, profile,
				       call->input->err);
}

const struct format_reader pprof_reader = { detect, read_file, READ_MAX_PPROF_BYTES };
