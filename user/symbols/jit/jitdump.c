#include "symbols/jit/jitdump.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/io/cursor.h"
#include "base/io/file.h"
#include "base/text/text.h"

#define JITDUMP_MAGIC 0x4a695444
#define FILE_HEADER_BYTES 40
#define RECORD_HEADER_BYTES 16
#define FLAG_ARCH_TIMESTAMP 1
#define SAME_FILE "\xff"

/* Of a longer record only this much is read, which leaves out machine code and the last lines. */
#define WINDOW_BYTES (256 * KIB)

/* V8 marks the header's padding, and adds the size of an ELF header to each line's address. */
#define V8_PADDING 0xdeadbeef
#define V8_LINE_BIAS 0x40

enum record_type {
	RECORD_LOAD,
	RECORD_MOVE,
	RECORD_DEBUG_INFO
};

static int read_header(struct jitdump *dump, int fd)
{
	char bytes[FILE_HEADER_BYTES] = { 0 };
	struct cursor header = cursor_over(bytes, sizeof(bytes));
	int ret = file_read_at(fd, bytes, sizeof(bytes), 0);
	uint32_t size;

	if (ret)
		return ret;
	if (cursor_u32(&header) != JITDUMP_MAGIC)
		return -EBADMSG;
	cursor_skip(&header, 4); /* version */
	size = cursor_u32(&header);
	cursor_skip(&header, 4); /* machine */
	dump->line_bias = cursor_u32(&header) == V8_PADDING ? V8_LINE_BIAS : 0;
	cursor_skip(&header, 4 + 8); /* PID, time */
	dump->is_timed = !(cursor_u64(&header) & FLAG_ARCH_TIMESTAMP);
	if (size < sizeof(bytes))
		return -EBADMSG;
	dump->read_bytes = size;
	return 0;
}

/* For code that it has not optimised ("JS:^f", "JS:~f"), V8 gives offsets into the bytecode. */
static bool has_true_lines(const struct jitdump *dump, const char *name)
{
	const char *colon = strchr(name, ':');

	return dump->line_bias != V8_LINE_BIAS || !colon || (colon[1] != '^' && colon[1] != '~');
}

static int read_load(struct jitdump *dump, struct cursor *record, uint64_t time_ns)
{
	struct code_spec spec = { .time_ns = time_ns, .is_timed = time_ns };

	cursor_skip(record, 4 + 4 + 8); /* PID, TID, and the address once more */
	spec.start = cursor_u64(record);
	spec.size_bytes = cursor_u64(record);
	cursor_skip(record, 8); /* serial number */
	spec.name = cursor_str(record);
	if (dump->lines_addr == spec.start && has_true_lines(dump, spec.name)) {
		spec.lines = dump->lines.items;
		spec.line_count = dump->lines.len;
		spec.files = dump->files.data;
		spec.files_bytes = dump->files.len;
	}
	dump->lines_addr = 0;
	return *spec.name ? code_table_add(&dump->table, &spec) : 0;
}

static int read_move(struct jitdump *dump, struct cursor *record, uint64_t time_ns)
{
	uint64_t from, to;

	cursor_skip(record, 4 + 4 + 8); /* PID, TID, and the new address once more */
	from = cursor_u64(record);
	to = cursor_u64(record);
	return record->failed ? 0 : code_table_move(&dump->table, from, to, time_ns);
}

/* A lone 0xff stands for the file before. Node 20 at times writes freed memory for a name. */
static bool is_file_name(const char *text)
{
	return !strcmp(text, SAME_FILE) || text_is_clean(text, strlen(text));
}

static int read_lines(struct jitdump *dump, struct cursor *record)
{
	struct code_line row = { 0 };
	uint64_t count;

	dump->lines_addr = cursor_u64(record);
	dump->lines.len = 0;
	buf_free(&dump->files);
	for (count = cursor_u64(record); count; count--) {
		uint64_t code_off = cursor_u64(record) - dump->lines_addr - dump->line_bias;
		const char *file;

		row.line = cursor_u32(record);
		cursor_skip(record, 4); /* column */
		file = cursor_str(record);
		if (record->failed || code_off > UINT32_MAX || code_off < row.code_off ||
		    !is_file_name(file)) {
			dump->lines.len = 0; /* or the last good line would cover the rest */
			return 0;
		}
		row.code_off = (uint32_t)code_off;
		if (!dump->files.len || (strcmp(file, SAME_FILE) != 0 &&
					 strcmp(file, dump->files.data + row.file_off) != 0)) {
			row.file_off = (uint32_t)dump->files.len;
			buf_add(&dump->files, file, strlen(file) + 1);
		}
		if (dump->files.failed || vec_push(&dump->lines, row)) {
			dump->lines.len = 0;
			return -ENOMEM;
		}
	}
	return 0;
}

/* Reads the records of a window that starts at `read_bytes`. -EAGAIN if none is whole yet. */
static int read_window(struct jitdump *dump, struct cursor window, uint64_t file_bytes,
		       uint64_t now_ns)
{
	/* A move is a short record that copies a whole function, so that work is limited too. */
	uint64_t copied_limit = dump->table.copied_bytes + 2 * WINDOW_BYTES;
	int ret = 0;

	while (!ret && cursor_left(&window) >= RECORD_HEADER_BYTES &&
	       dump->table.copied_bytes < copied_limit) {
		bool is_first = !window.pos;
		uint32_t type = cursor_u32(&window), size = cursor_u32(&window);
		uint64_t time_ns = cursor_u64(&window);
		struct cursor record;

		if (size < RECORD_HEADER_BYTES)
			return -EBADMSG;
		if (size > file_bytes - dump->read_bytes)
			return -EAGAIN;
		if (size - RECORD_HEADER_BYTES > cursor_left(&window) && !is_first)
			return 0;
		record =
			cursor_take(&window, MIN(size - RECORD_HEADER_BYTES, cursor_left(&window)));
		if (time_ns)
			time_ns -= (uint64_t)dump->clock_offset_ns;
		/* A time in the future is from another clock than that of the samples. */
		if (!dump->is_timed || time_ns > now_ns + 60 * NS_PER_SEC)
			time_ns = 0;
		if (type == RECORD_LOAD)
			ret = read_load(dump, &record, time_ns);
		else if (type == RECORD_MOVE)
			ret = read_move(dump, &record, time_ns);
		else if (type == RECORD_DEBUG_INFO)
			ret = read_lines(dump, &record);
		dump->read_bytes += size;
	}
	return ret;
}

int jitdump_update(struct jitdump *dump, int fd, size_t budget_bytes, uint64_t now_ns)
{
	auto_free char *window = NULL;
	uint64_t file_bytes;
	struct stat st;
	int ret = 0;

	dump->is_behind = false;
	if (fstat(fd, &st))
		return neg_errno();
	file_bytes = (uint64_t)st.st_size;
	if (file_bytes > JITDUMP_MAX_BYTES)
		return -EFBIG;
	if (!dump->read_bytes)
		ret = read_header(dump, fd);
	for (size_t spent = 0; !ret && dump->read_bytes + RECORD_HEADER_BYTES <= file_bytes;) {
		size_t size = MIN(file_bytes - dump->read_bytes, WINDOW_BYTES);

		dump->is_behind = spent >= budget_bytes;
		if (dump->is_behind)
			break;
		if (!window && !(window = malloc(WINDOW_BYTES)))
			return -ENOMEM;
		ret = file_read_at(fd, window, size, dump->read_bytes);
		if (!ret)
			ret = read_window(dump, cursor_over(window, size), file_bytes, now_ns);
		spent += WINDOW_BYTES;
	}
	return ret == -EAGAIN || ret == -ENODATA ? 0 : ret;
}

void jitdump_free(struct jitdump *dump)
{
	code_table_free(&dump->table);
	vec_free(&dump->lines);
	buf_free(&dump->files);
}
