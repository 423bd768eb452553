#include "symbols/kernel/kallsyms.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/cause.h"
#include "base/io/lines.h"
#include "base/log.h"
#include "base/text/parse.h"
#include "symbols/kernel/builder.h"

#define LINE_MAX_BYTES (4 * KIB)
#define LIVE_PATH "/proc/kallsyms"

struct input {
	int fd;
	size_t total_bytes;
	uint64_t bad_lines, first_bad_line;
};

static ssize_t read_bounded(void *ctx, void *data, size_t size)
{
	struct input *input = ctx;
	ssize_t got = TEMP_FAILURE_RETRY(read(input->fd, data, size));

	if (got < 0)
		return neg_errno();
	input->total_bytes += (size_t)got;
	return input->total_bytes > KALLSYMS_MAX_BYTES ? -EFBIG : got;
}

static char *skip_blanks(char *text)
{
	while (*text == ' ' || *text == '\t')
		text++;
	return text;
}

static bool ends_word(char c)
{
	return !c || c == ' ' || c == '\t';
}

/* Ends the word that `word` starts, and returns what follows it. */
static char *cut_word(char *word, size_t *len)
{
	*len = strcspn(word, " \t");
	if (!word[*len])
		return word + *len;
	word[*len] = '\0';
	return skip_blanks(word + *len + 1);
}

/* Eight lower-case hex digits at once, each in its own byte of a word. */
static inline bool scan_eight_digits(const char *text, uint32_t *value)
{
	const uint64_t ones = UINT64_MAX / 0xff;
	uint64_t bytes, digits, letters;

	memcpy(&bytes, text, sizeof(bytes));
	digits = ((bytes & 0x0f * ones) + 9 * (bytes >> 6 & ones)) & 0x0f * ones;
	/* They were digits if writing them out again gives the same text. */
	letters = (digits + 6 * ones) >> 4 & ones;
	if (digits + '0' * ones + letters * ('a' - '0' - 10) != bytes)
		return false;
	digits = (digits << 4 | digits >> 8) & 0x00ff00ff00ff00ff;
	digits = (digits << 8 | digits >> 16) & 0x0000ffff0000ffff;
	*value = (uint32_t)(digits << 16 | digits >> 32);
	return true;
}

/* Digit by digit, addresses are a quarter of the work, so the kernel's own form has a short cut. */
static bool scan_address(char **text, size_t len, uint64_t *addr)
{
	uint32_t high = UINT32_MAX, low;

	if (len <= 16 || (*text)[16] != ' ' ||
	    (memcmp(*text, "ffffffff", 8) != 0 && !scan_eight_digits(*text, &high)) ||
	    !scan_eight_digits(*text + 8, &low))
		return scan_hex((const char **)text, addr);
	*addr = (uint64_t)high << 32 | low;
	*text += 16;
	return true;
}

/* "ffffffffc0002010 t dummy_xmit\t[dummy]". -EINVAL for anything else. */
static int add_line(struct ksym_builder *builder, char *line, size_t len)
{
	char *type = skip_blanks(line), *name, *module, *module_end;
	size_t name_len;
	uint64_t addr;
	int ret;

	if (!*type || *type == '#')
		return 0;
	if (!scan_address(&type, len - (size_t)(type - line), &addr) || !ends_word(*type))
		return -EINVAL;
	type = skip_blanks(type);
	name = *type ? skip_blanks(type + 1) : type;
	module = cut_word(name, &name_len);
	module_end = *module ? module + strcspn(module, "] \t") : NULL;
	if (!name_len || !ends_word(type[1]) || name_len >= KERNEL_NAME_BYTES ||
	    (module_end && (*module != '[' || *module_end != ']' || module_end == module + 1 ||
			    module_end - module > KERNEL_MODULE_BYTES))) {
		/* A line that is skipped still ends the symbol before it. */
		ret = ksym_builder_add(builder, addr, '?', "", 0, NULL);
		return ret ? ret : -EINVAL;
	}
	if (module_end)
		*module_end = '\0';
	return ksym_builder_add(builder, addr, *type, name, name_len,
				module_end ? module + 1 : NULL);
}

static int add_lines(struct input *input, struct ksym_builder *builder)
{
	struct line_reader reader with_cleanup(line_reader_free) = {
		.source = read_bounded,
		.ctx = input,
		.max_line_bytes = LINE_MAX_BYTES,
		.cr_ends_line = true,
	};
	size_t len;
	char *line;
	int ret;

	while ((ret = line_reader_next(&reader, &line, &len))) {
		if (ret > 0)
			ret = add_line(builder, line, len);
		else if (ret == -E2BIG)
			ret = -EINVAL;
		if (ret && ret != -EINVAL)
			return ret;
		if (ret && !input->bad_lines++)
			input->first_bad_line = reader.number;
	}
	return 0;
}

static int parse(int dir_fd, const char *path, const char *shown, struct ksym_builder *builder,
		 struct error *err)
{
	auto_close int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	struct input input = { .fd = fd };
	int ret = fd < 0 ? neg_errno() : add_lines(&input, builder);

	if (ret == -EFBIG || ret == -E2BIG)
		return error_set(
			err, ret, "%s is over the limit of %zu MiB, %zu symbols or %d modules",
			shown, KALLSYMS_MAX_BYTES / MIB, KSYM_MAX_SYMBOLS, KSYM_MAX_MODULES - 1);
	if (ret)
		return error_sys(err, ret, "cannot read %s", shown);
	if (!builder->code_count && builder->hidden_count)
		return error_set(err, -EPERM,
				 "%s shows zeros in place of addresses: read it as root, under "
				 "sysctl kernel.kptr_restrict=1",
				 shown);
	if (!builder->code_count)
		return error_set(
			err, -EBADMSG,
			"%s has no code symbols: it should be a plain text copy of " LIVE_PATH
			", with lines like 'ffffffff81000000 T _stext'",
			shown);
	if (input.bad_lines)
		log_warn("%s: skipped %" PRIu64 " line(s) that hold no symbol, first line %" PRIu64,
			 shown, input.bad_lines, input.first_bad_line);
	return 0;
}

int kallsyms_read_file(const char *path, struct ksym_table **table, struct error *err)
{
	struct ksym_builder builder with_cleanup(ksym_builder_free) = { 0 };
	int ret = parse(AT_FDCWD, path, path, &builder, err);

	return ret ? ret : ksym_builder_finish(&builder, NULL, NULL, table);
}

int kallsyms_read_live(int root_fd, struct ksym_table **table, struct error *err)
{
	struct ksym_builder builder with_cleanup(ksym_builder_free) = { 0 };
	kernel_module_vec before auto_vec = { 0 }, after auto_vec = { 0 };
	struct kernel_identity identity;
	int ret = kernel_modules_read(root_fd, &before);

	if (!ret)
		ret = parse(root_fd, &LIVE_PATH[1], LIVE_PATH, &builder, err);
	if (!ret)
		ret = kernel_modules_read(root_fd, &after);
	if (ret)
		return ret;
	/* The symbols of a module that changed meanwhile may be those of either build. */
	for (size_t i = after.len; i--;)
		if (!kernel_modules_find(&before, &after.items[i]))
			vec_remove(&after, i, 1);
	kernel_identity_read(root_fd, &identity);
	return ksym_builder_finish(&builder, &identity, &after, table);
}
