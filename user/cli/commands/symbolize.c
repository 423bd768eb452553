/* kprof symbolize: addresses to names and back, through libkprof's own interface. */
#include <inttypes.h>
#include <kprof/symbolize.h>

#include "base/io/lines.h"
#include "base/log.h"
#include "base/text/text.h"
#include "cli/files/sink.h"
#include "cli/options/groups.h"

#define LINE_MAX_BYTES (4 * KIB)
#define FLUSH_BYTES (64 * KIB)

struct symbolize_args {
	bool kernel, inlines, no_demangle, no_jvm_attach;
	const char *elf, *perf_map, *name;
	uint64_t pid;
	struct symbol_args symbols;
};

struct answerer {
	struct kprof_symbolizer *symbolizer;
	bool inlines;
	struct buf out;
	const char *address_text; /* as it was given */
	bool explained[CAUSE_COUNT];
};

static int flush(struct answerer *answerer)
{
	int ret = buf_status(&answerer->out);

	if (!ret && answerer->out.len &&
	    (!fwrite(answerer->out.data, answerer->out.len, 1, stdout) || fflush(stdout)))
		ret = neg_errno();
	buf_truncate(&answerer->out, 0);
	return ret;
}

static void add_text(struct buf *out, const char *before, const char *text)
{
	buf_puts(out, before);
	text_add_clean(out, text, strlen(text));
}

static void add_line(struct answerer *answerer, const struct kprof_symbol *symbol,
		     const struct kprof_frame *frame)
{
	struct buf *out = &answerer->out;

	add_text(out, "", answerer->address_text);
	add_text(out, "\t", frame ? frame->name : "??");
	if (frame && frame->caller)
		buf_puts(out, "_[i]");
	else if (frame)
		buf_printf(out, "+0x%" PRIx64, symbol->offset);
	add_text(out, "\t", symbol->module ?: "??");
	if (frame && frame->file && frame->line) {
		add_text(out, "\t", frame->file);
		buf_printf(out, ":%u", frame->line);
	}
	buf_putc(out, '\n');
}

static void explain(struct answerer *answerer, const struct kprof_symbol *symbol)
{
	bool *explained = &answerer->explained[cause_by_name(symbol->cause)];

	if (!*explained && symbol->fix)
		log_info("%s: %s: %s", answerer->address_text, symbol->reason, symbol->fix);
	else
		log_line(*explained ? LOG_LEVEL_DEBUG : LOG_LEVEL_INFO, "%s: %s",
			 answerer->address_text, symbol->reason);
	*explained = true;
}

static int print_symbol(const struct kprof_symbol *symbol, void *context)
{
	struct answerer *answerer = context;

	if (!symbol->name) {
		explain(answerer, symbol);
		add_line(answerer, symbol, NULL);
	}
	for (const struct kprof_frame *frame = symbol->frame; frame; frame = frame->caller)
		if (answerer->inlines || !frame->caller)
			add_line(answerer, symbol, frame);
	return answerer->out.len < FLUSH_BYTES ? 0 : flush(answerer);
}

static int answer(struct answerer *answerer, const char *text, uint64_t address)
{
	answerer->address_text = text;
	return kprof_symbolize(answerer->symbolizer, &address, 1, print_symbol, answerer);
}

/* Whoever asks may wait for the answers before asking more, so they go out before each read. */
static ssize_t flush_and_read(void *answerer, void *data, size_t size)
{
	int ret = flush(answerer);
	ssize_t got = ret ? 0 : TEMP_FAILURE_RETRY(read(STDIN_FILENO, data, size));

	return ret ? ret : got < 0 ? neg_errno() : got;
}

static char *trim(char *text, size_t len)
{
	while (len && (text[len - 1] == ' ' || text[len - 1] == '\t'))
		text[--len] = '\0';
	return text + strspn(text, " \t");
}

/* Hex, also as traces and lists wrap it: "[<ffffffff81000000>]", "[0x1139]", "0x1139,". */
static bool parse_address(const char *text, uint64_t *address)
{
	text += strspn(text, "[<(\"' ");
	return scan_hex(&text, address) && !text[strspn(text, "]>)\"' ,;:")];
}

/* A line that is no address is answered too, so that questions and answers stay in step. */
static int answer_input(struct answerer *answerer, struct error *err)
{
	struct line_reader reader with_cleanup(line_reader_free) = {
		.source = flush_and_read,
		.ctx = answerer,
		.max_line_bytes = LINE_MAX_BYTES,
		.cr_ends_line = true,
	};
	uint64_t address, bad_lines = 0, first_bad_line = 0;
	char *line;
	size_t len;
	int ret;

	while ((ret = line_reader_next(&reader, &line, &len)) > 0) {
		answerer->address_text = trim(line, len);
		if (parse_address(answerer->address_text, &address)) {
			ret = answer(answerer, answerer->address_text, address);
			if (ret)
				return ret;
		} else if (*answerer->address_text) {
			add_line(answerer, &(struct kprof_symbol){ 0 }, NULL);
			if (!bad_lines++)
				first_bad_line = reader.number;
		}
	}
	if (ret == -E2BIG)
		return error_set(err, ret,
				 "line %" PRIu64 " of the input is over the limit of %zu bytes",
				 reader.number, LINE_MAX_BYTES);
	if (!ret && bad_lines)
		return error_set(err, -EINVAL,
				 "%" PRIu64 " line(s) of the input, first line %" PRIu64
				 ", are not an address in hex",
				 bad_lines, first_bad_line);
	return ret;
}

static int answer_name(struct answerer *answerer, const char *name, struct error *err)
{
	uint64_t address, from = 0;
	char text[24];
	int ret;

	while (!(ret = kprof_find_symbol(answerer->symbolizer, name, from, &address))) {
		snprintf(text, sizeof(text), "0x%" PRIx64, address);
		ret = answer(answerer, text, address);
		from = address + 1;
		if (ret || !from)
			return ret;
	}
	if (ret != -ENOENT)
		return ret;
	return from ? 0 : error_set(err, ret, "there is no function called '%.600s'", name);
}

static int choose_source(const struct symbolize_args *args, struct kprof_options *options,
			 struct error *err)
{
	const struct {
		bool is_given;
		enum kprof_source source;
		const char *path;
	} choices[] = {
		{ args->kernel && !args->symbols.kallsyms, KPROF_SOURCE_KERNEL, NULL },
		{ args->symbols.kallsyms, KPROF_SOURCE_KALLSYMS, args->symbols.kallsyms },
		{ args->elf, KPROF_SOURCE_ELF, args->elf },
		{ args->pid, KPROF_SOURCE_PROCESS, NULL },
		{ args->perf_map, KPROF_SOURCE_PERF_MAP, args->perf_map },
	};
	size_t given = 0;

	for (size_t i = 0; i < ARRAY_SIZE(choices); i++) {
		if (!choices[i].is_given)
			continue;
		options->source = choices[i].source;
		options->path = choices[i].path;
		given++;
	}
	if (given != 1)
		return usage_error(err, "give one source: --kernel, --kallsyms FILE, --elf FILE, "
					"-p PID or --perf-map FILE");
	return 0;
}

static int open_symbolizer(struct invocation *call, struct kprof_symbolizer **symbolizer,
			   struct error *err)
{
	const struct symbolize_args *args = call->args;
	struct kprof_options options = KPROF_OPTIONS_INIT;
	struct symbol_sources sources;
	int ret = choose_source(args, &options, err);

	if (!ret)
		ret = symbol_args_get(call, &args->symbols, &sources, err);
	if (ret)
		return ret;
	options.flags = KPROF_DEBUGINFOD | (args->no_demangle ? KPROF_NO_DEMANGLE : 0) |
			(args->no_jvm_attach ? 0 : KPROF_JVM_ATTACH);
	options.pid = args->pid;
	options.cache_dir = sources.cache_dir;
	options.symfs = sources.symfs;
	options.debug_dirs = sources.debug_dirs;
	options.debug_dir_count = sources.debug_dir_count;
	options.vmlinux = sources.vmlinux;
	return kprof_symbolizer_open(&options, symbolizer, err->text, sizeof(err->text));
}

static int answer_all(const struct invocation *call, struct answerer *answerer, struct error *err)
{
	const struct symbolize_args *args = call->args;
	uint64_t address = 0;
	int ret = 0;

	if (args->name)
		return answer_name(answerer, args->name, err);
	if (!call->operands.len)
		return answer_input(answerer, err);
	for (size_t i = 0; !ret && i < call->operands.len; i++) {
		parse_address(call->operands.items[i], &address);
		ret = answer(answerer, call->operands.items[i], address);
	}
	return ret;
}

static int run_symbolize(struct invocation *call, struct error *err)
{
	const struct symbolize_args *args = call->args;
	struct answerer answerer = { .inlines = args->inlines };
	uint64_t address;
	int ret, flushed;

	if (args->name && call->operands.len)
		return usage_error(err, "give either --name or addresses");
	vec_for_each(text, &call->operands)
		if (!parse_address(*text, &address))
			return usage_error(
				err, "'%.100s' is not an address in hex; for a name, use --name",
				*text);
	ret = open_symbolizer(call, &answerer.symbolizer, err);
	if (ret)
		return ret;
	ret = answer_all(call, &answerer, err);
	flushed = flush(&answerer);
	kprof_symbolizer_close(answerer.symbolizer);
	buf_free(&answerer.out);
	ret = ret ? ret : flushed;
	if (ferror(stdout) && sink_lost_its_reader(STDOUT_FILENO))
		return 0;
	return ret && ferror(stdout) ? error_sys(err, ret, "cannot write to standard output") : ret;
}

static const struct option_spec source_specs[] = {
	{ "kernel", 0, NULL, "the running kernel, its modules and BPF programs",
	  OPTION_FLAG(struct symbolize_args, kernel) },
	{ "elf", 0, "FILE", "an ELF file, with addresses as nm shows them",
	  OPTION_FILE(struct symbolize_args, elf) },
	{ "pid", 'p', "PID", "a running process", OPTION_NUMBER(struct symbolize_args, pid),
	  .min = 1, .max = INT32_MAX, .completion = "pid" },
	{ "perf-map", 0, "FILE", "a JIT runtime's perf map",
	  OPTION_FILE(struct symbolize_args, perf_map) },
	{ 0 },
};

static const struct option_spec answer_specs[] = {
	{ "inlines", 0, NULL, "a line for each inlined call, before its function's",
	  OPTION_FLAG(struct symbolize_args, inlines) },
	{ "name", 0, "SYMBOL", "find the addresses of a name instead",
	  OPTION_TEXT(struct symbolize_args, name) },
	{ "no-demangle", 0, NULL, "keep the linker's names",
	  OPTION_FLAG(struct symbolize_args, no_demangle) },
	{ "no-jvm-attach", 0, NULL, "do not ask a JVM for its perf map",
	  OPTION_FLAG(struct symbolize_args, no_jvm_attach) },
	{ 0 },
};

static const struct option_group source_group = { "Source (one of these, or --kallsyms)",
						  source_specs };
static const struct option_group answer_group = { "Answers", answer_specs };

const struct command symbolize_command = {
	.name = "symbolize",
	.summary = "addresses to names",
	.usage = "SOURCE [ADDRESS...]\nSOURCE --name SYMBOL",
	.description =
		"Names addresses, given in hex as arguments or one on each line of standard input. "
		"Each is answered as it arrives, with a line of fields separated by tabs: the "
		"address, name+0xOFFSET or ??, the module, and file:line where that is known.",
	.examples =
		(const struct command_example[]){
			{ "sudo kprof symbolize --kernel --name vfs_read", "where a function is" },
			{ "kprof symbolize --elf ./app --inlines 0x1139", "with inlined calls" },
			{ "kprof symbolize -p 1234 <addresses.txt", "addresses of a process" },
			{ 0 },
		},
	.options =
		(const struct option_use[]){
			{ .group = &source_group },
			{ .group = &answer_group },
			{ .group = &symbol_group,
			  .offset = offsetof(struct symbolize_args, symbols) },
			{ 0 },
		},
	.args_size = sizeof(struct symbolize_args),
	.max_operands = SIZE_MAX,
	.run = run_symbolize,
};
