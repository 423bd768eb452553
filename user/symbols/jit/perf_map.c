#include "symbols/jit/perf_map.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/container/hashmap.h"
#include "base/io/lines.h"
#include "base/log.h"
#include "base/text/parse.h"
#include "symbols/jit/code_batch.h"

/* How much is compared, at the start and where reading stopped, to tell a rewrite from growth. */
#define FINGERPRINT_BYTES 256

#define FILE_TIME_LAG_NS (10 * NS_PER_MS) /* a tick of the kernel's clock, at most */

struct input {
	int fd;
	bool is_saved; /* it is whole, and may be a pipe */
	uint64_t pos, end;
	uint64_t line_start; /* just past the last newline that was read */
};

static ssize_t read_input(void *ctx, void *data, size_t size)
{
	struct input *input = ctx;
	const char *newline;
	ssize_t got;

	size = MIN(size, input->end - input->pos);
	if (input->is_saved && !size)
		return -EFBIG;
	got = TEMP_FAILURE_RETRY(input->is_saved ? read(input->fd, data, size)
						 : pread(input->fd, data, size, (off_t)input->pos));
	if (got < 0)
		return neg_errno();
	newline = memrchr(data, '\n', (size_t)got);
	if (newline)
		input->line_start = input->pos + (uint64_t)(newline - (const char *)data) + 1;
	input->pos += (uint64_t)got;
	/* A line that the runtime is still writing must not pass for the file's last. */
	return got || input->is_saved ? got : -EAGAIN;
}

static bool skip_blanks(const char **text)
{
	const char *start = *text;

	while (**text == ' ' || **text == '\t')
		++*text;
	return *text > start;
}

static int flush(struct perf_map *map, struct code_batch *batch)
{
	return code_batch_flush(
		batch, &map->table,
		(struct code_spec){ .time_ns = map->since_ns, .sure_ns = map->sure_ns });
}

/* -EINVAL if it is no entry. */
static int add_line(struct perf_map *map, struct code_batch *batch, char *line, size_t len)
{
	struct code_spec spec = { .name = line };

	while (len && (line[len - 1] == ' ' || line[len - 1] == '\t'))
		line[--len] = '\0';
	skip_blanks(&spec.name);
	if (!len || *spec.name == '#')
		return 0;
	if (!scan_hex(&spec.name, &spec.start) || !skip_blanks(&spec.name) ||
	    !scan_hex(&spec.name, &spec.size_bytes) || !skip_blanks(&spec.name) || !*spec.name)
		return -EINVAL;
	map->entries++;
	if (code_batch_add(batch, spec.start, spec.size_bytes, spec.name))
		return -ENOMEM;
	return code_batch_is_full(batch, &map->table) ? flush(map, batch) : 0;
}

static int add_lines(struct perf_map *map, struct input *input)
{
	struct line_reader reader with_cleanup(line_reader_free) = {
		.source = read_input,
		.ctx = input,
		.max_line_bytes = PERF_MAP_LINE_MAX_BYTES,
		.cr_ends_line = input->is_saved,
		.skipping = map->in_long_line,
	};
	struct code_batch batch with_cleanup(code_batch_free) = { 0 };
	char *line;
	size_t len;
	int ret;

	while ((ret = line_reader_next(&reader, &line, &len)) && ret != -EAGAIN) {
		if (ret > 0)
			ret = add_line(map, &batch, line, len);
		else if (ret == -E2BIG)
			ret = -EINVAL;
		if (ret && ret != -EINVAL)
			return ret;
		map->line_count++;
		if (ret && !map->bad_lines++)
			map->first_bad_line = map->line_count;
	}
	ret = flush(map, &batch);
	if (ret)
		return ret;
	map->in_long_line = reader.skipping;
	map->read_bytes = reader.skipping ? input->pos : input->line_start;
	return 0;
}

static uint64_t fingerprint_of(int fd, uint64_t read_bytes)
{
	char ends[2][FINGERPRINT_BYTES] = { 0 };
	size_t size = MIN(read_bytes, FINGERPRINT_BYTES);

	if (pread(fd, ends[0], size, 0) < 0 ||
	    pread(fd, ends[1], size, (off_t)(read_bytes - size)) < 0)
		return 0;
	return hash_bytes(ends, sizeof(ends));
}

static bool was_rewritten(const struct perf_map *map, int fd, const struct stat *now)
{
	const struct stat *seen = &map->seen;

	if (now->st_dev != seen->st_dev || now->st_ino != seen->st_ino ||
	    now->st_size < seen->st_size)
		return true;
	if (now->st_size == seen->st_size &&
	    timespec_ns(now->st_mtim) != timespec_ns(seen->st_mtim))
		return true;
	/* File times advance by ticks, so they can miss a change. */
	return fingerprint_of(fd, map->read_bytes) != map->fingerprint;
}

void perf_map_restart(struct perf_map *map)
{
	map->read_bytes = map->line_count = map->bad_lines = 0;
	map->in_long_line = false;
	map->since_ns = map->whole_ns;
	code_table_begin_round(&map->table);
}

void perf_map_backdate(struct perf_map *map, uint64_t time_ns)
{
	if (map->first_ns == map->whole_ns)
		map->first_ns = MIN(map->first_ns, time_ns);
	map->whole_ns = MIN(map->whole_ns, time_ns);
}

/* A time from `since_ns` to `now_ns` by which the file had all that it has. */
static uint64_t written_by_ns(const struct stat *st, uint64_t since_ns, uint64_t now_ns)
{
	const uint64_t written_ns = timespec_ns(st->st_mtim) + FILE_TIME_LAG_NS;
	const uint64_t real_ns = clock_ns(CLOCK_REALTIME);
	const uint64_t age_ns = real_ns - MIN(real_ns, written_ns);

	return age_ns < now_ns - since_ns ? now_ns - age_ns : since_ns;
}

int perf_map_update(struct perf_map *map, int fd, size_t budget_bytes, uint64_t now_ns)
{
	struct input input = { .fd = fd };
	struct stat st;
	int ret;

	if (fstat(fd, &st))
		return neg_errno();
	if ((uint64_t)st.st_size > PERF_MAP_MAX_BYTES)
		return -EFBIG;
	if (map->read_bytes && was_rewritten(map, fd, &st))
		perf_map_restart(map);
	else if (!map->is_behind && !map->table.is_in_round)
		map->since_ns = map->checked_ns;
	if (!map->read_bytes)
		map->whole_ns = now_ns;
	map->first_ns = map->first_ns ?: now_ns;
	map->sure_ns = written_by_ns(&st, map->since_ns, now_ns);
	map->seen = st;
	map->checked_ns = now_ns;
	input.pos = input.line_start = map->read_bytes;
	input.end = MIN((uint64_t)st.st_size,
			input.pos + MAX(budget_bytes, 2 * PERF_MAP_LINE_MAX_BYTES));
	if (input.pos < input.end) {
		ret = add_lines(map, &input);
		if (ret)
			return ret;
		map->fingerprint = fingerprint_of(fd, map->read_bytes);
	}
	map->is_behind = input.end < (uint64_t)st.st_size;
	if (map->table.is_in_round && !map->is_behind)
		map->has_freed |= code_table_end_round(&map->table, map->since_ns, map->sure_ns);
	return 0;
}

int perf_map_read_file(struct perf_map *map, const char *path, struct error *err)
{
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	struct input input = { .fd = fd, .is_saved = true, .end = PERF_MAP_MAX_BYTES + 1 };
	struct stat st;
	int ret;

	if (fd < 0 || fstat(fd, &st))
		ret = neg_errno();
	else
		ret = (uint64_t)st.st_size > PERF_MAP_MAX_BYTES ? -EFBIG : add_lines(map, &input);
	if (ret == -EFBIG || ret == -E2BIG)
		return error_set(err, ret,
				 "%s is over the limit for a perf map: %" PRIu64
				 " GiB, of which %zu MiB are current names",
				 path, PERF_MAP_MAX_BYTES / GIB, CODE_TABLE_MAX_BYTES / MIB);
	if (ret)
		return error_sys(err, ret, "cannot read %s", path);
	if (!map->entries)
		return error_set(err, -EBADMSG,
				 "%s has no entries: a perf map is plain text, with lines like "
				 "'7f3a10 2c name' (start and size in hex)",
				 path);
	if (map->bad_lines)
		log_warn("%s: skipped %" PRIu64 " line(s) that hold no entry, first line %" PRIu64,
			 path, map->bad_lines, map->first_bad_line);
	return 0;
}

void perf_map_free(struct perf_map *map)
{
	code_table_free(&map->table);
	*map = (struct perf_map){ 0 };
}
