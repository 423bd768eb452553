/*
 * The stacks that bpftrace and bcc's tools print: a frame on each indented line, leaf first, and
 * then a count. Neither says what it counted, so the profile is like that of folded text.
 *
 *	@cpu[				    vfs_read
 *	    vfs_read+12			    read
 *	,				    -                cat (4711)
 *	    read+20			        7
 *	, cat]: 7
 */
#include <ctype.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text/text.h"
#include "format/import/builder.h"
#include "format/import/import.h"
#include "format/lines.h"

#define MAP_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define OFF_CPU_BANNER "Tracing off-CPU time (us)"
#define WAKERS_BANNER "Tracing blocked time (us)"

struct entry {
	uint32_t map; /* a string */
	bool has_stack;
	struct profile_sample sample;
};

struct reader {
	struct builder builder;
	struct skipped_lines skipped;
	VEC(struct entry) entries;
	bool is_off_cpu;

	/* The entry that is being read. */
	bool is_open;
	struct entry entry;
	bool has_two_tasks; /* a waker and its target, so the kernel's frames are not all on top */
	uint64_t first_line;
	struct strtab names;
	u32_vec part;		    /* names, leaf first, of the one stack that is being read */
	size_t kernel_frames;	    /* of `part` */
	u32_vec kernel, user, keys; /* locations; the keys are in their printed order */
};

static void reader_free(struct reader *r)
{
	builder_free(&r->builder);
	vec_free(&r->entries);
	strtab_free(&r->names);
	vec_free(&r->part);
	vec_free(&r->kernel);
	vec_free(&r->user);
	vec_free(&r->keys);
}

/* Neither tool marks kernel frames by default, but a kernel stack starts in one of these. */
static bool is_kernel_root(const char *name)
{
	static const char *const prefixes[] = {
		"entry_SYSCALL_",	"entry_SYSENTER_", "asm_exc_",	    "asm_sysvec_",
		"asm_common_interrupt", "asm_int80_",	   "ret_from_fork", "secondary_startup_64",
		"common_startup_64",	"el0t_",	   "el0_sync",	    "__secondary_switched",
		"__primary_switched",	"[Missed Kernel",
	};

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		if (starts_with(name, prefixes[i]))
			return true;
	}
	return false;
}

/* Some of bcc's tools print Python's bytes: b'main'. */
static char *unquote(char *text)
{
	if (strlen(text) < strlen("b''") || !starts_with(text, "b'") || !ends_with(text, "'"))
		return text;
	text[strlen(text) - 1] = '\0';
	return text + 2;
}

static int add_frame(struct reader *r, char *text)
{
	const size_t digits = strspn(text, "0123456789abcdef");
	bool is_kernel = false;
	uint32_t name;

	/* bpftrace's perf mode and bcc's -v: "ffffffff8105eb66 name+6 (file)". */
	if (digits >= 4 && text[digits] == ' ') {
		is_kernel = digits == 16 && starts_with(text, "ff");
		text += digits + strspn(text + digits, " ");
		frame_cut_module(text);
	}
	text = unquote(text);
	is_kernel |= frame_cut_suffix(text) == FRAME_KERNEL;
	frame_cut_offset(text);
	if (strtab_intern_str(&r->names, text, &name) || vec_push(&r->part, name))
		return -ENOMEM;
	if (is_kernel || is_kernel_root(text))
		r->kernel_frames = r->part.len;
	r->entry.has_stack = true;
	return 0;
}

static int add_location(struct reader *r, const char *name, enum frame_kind kind, u32_vec *list)
{
	const struct named_frame frame = { .name = name, .kind = kind };
	uint32_t location;

	return builder_add_location(&r->builder, &frame, &location) ?: vec_push(list, location);
}

static int end_part(struct reader *r)
{
	for (size_t i = 0; i < r->part.len; i++) {
		const bool is_kernel = i < r->kernel_frames && !r->has_two_tasks;

		if (add_location(r, strtab_str(&r->names, r->part.items[i]),
				 is_kernel ? FRAME_KERNEL : FRAME_USER,
				 is_kernel ? &r->kernel : &r->user))
			return -ENOMEM;
	}
	r->part.len = r->kernel_frames = 0;
	return 0;
}

/* An entry that is still open has no count. */
static void begin_entry(struct reader *r, uint64_t number)
{
	if (r->is_open && r->entry.has_stack)
		skipped_lines_add(&r->skipped, r->first_line);
	r->is_open = true;
	r->has_two_tasks = false;
	r->first_line = number;
	r->entry = (struct entry){ 0 };
	r->part.len = r->kernel_frames = r->kernel.len = r->user.len = r->keys.len = 0;
}

static int end_entry(struct reader *r, uint64_t count)
{
	struct profile_sample *sample = &r->entry.sample;
	int ret = end_part(r);

	for (size_t i = 0; !ret && i < r->kernel.len; i++)
		ret = builder_push(&r->builder, r->kernel.items[i]);
	for (size_t i = 0; !ret && i < r->user.len; i++)
		ret = builder_push(&r->builder, r->user.items[i]);
	for (size_t i = r->keys.len; !ret && i--;)
		ret = builder_push(&r->builder, r->keys.items[i]);
	r->is_open = false;
	sample->count = r->is_off_cpu ? 1 : (int64_t)count;
	if (__builtin_mul_overflow(count, r->is_off_cpu ? NS_PER_US : 1, &sample->weight))
		return -EOVERFLOW;
	return ret ?: builder_end_stack(&r->builder, &sample->stack) ?: vec_push(&r->entries, r->entry);
}

/* The length of "@name" in "@name[", or 0. */
static size_t map_name_bytes(const char *line)
{
	const size_t len = *line == '@' ? 1 + strspn(line + 1, MAP_LETTERS) : 0;

	return line[len] == '[' ? len : 0;
}

/* Keys that are text, such as comm, become root frames. Numbers, such as pid, are summed over. */
static int add_keys(struct reader *r, char *text)
{
	int ret = end_part(r);

	for (char *key; !ret && (key = strsep(&text, ","));) {
		key += strspn(key, " ");
		if (key[strspn(key, "-0123456789")])
			ret = add_location(r, key, FRAME_USER, &r->keys);
	}
	return ret;
}

static int read_bpftrace_line(void *reader, char *line, uint64_t number)
{
	struct reader *r = reader;
	const size_t name_bytes = map_name_bytes(line);
	char *close;
	uint64_t count;

	if (name_bytes) {
		begin_entry(r, number);
		line[name_bytes] = '\0';
		if (profile_add_string(r->builder.profile, line, &r->entry.map))
			return -ENOMEM;
		line += name_bytes + 1;
	} else if (r->is_open && isblank((unsigned char)*line)) {
		return add_frame(r, line + strspn(line, " \t"));
	}
	if (!r->is_open || !*line)
		return 0;
	close = strrchr(line, ']');
	if (!close || close[1] != ':')
		return add_keys(r, line);
	*close = '\0';
	if (parse_dec(skip_spaces(close + 2), &count))
		return add_keys(r, line) ?: end_entry(r, count);
	begin_entry(r, number); /* its value is a histogram or the like */
	r->is_open = false;
	return 0;
}

/* The COMM of "-    COMM (PID)", or of stackcount's more indented "COMM [PID]"; else NULL. */
static char *cut_process(char *text, size_t indent)
{
	char *pid = strrchr(text, ' ');

	if (!pid || !pid[1] || !isdigit((unsigned char)pid[2]))
		return NULL;
	if (starts_with(text, "-  ") && pid[1] == '(') {
		*pid = '\0';
		return text + 1 + strspn(text + 1, " ");
	}
	if (indent < 4 || pid[1] != '[')
		return NULL;
	*pid = '\0';
	return text;
}

/* The COMM of "waker:   COMM" or "target:  COMM", which newer versions follow with a PID. */
static char *cut_task(char *text)
{
	char *comm, *last;
	uint64_t pid;

	if (!starts_with(text, "waker:  ") && !starts_with(text, "target:  "))
		return NULL;
	comm = strchr(text, ' ');
	comm += strspn(comm, " ");
	last = strrchr(comm, ' ');
	if (last && parse_dec(last + 1, &pid))
		*last = '\0';
	return comm;
}

static int add_plain_frame(struct reader *r, const char *text)
{
	uint32_t name;

	return strtab_intern_str(&r->names, text, &name) ?: vec_push(&r->part, name);
}

static int read_bcc_line(void *reader, char *line, uint64_t number)
{
	struct reader *r = reader;
	const size_t indent = strspn(line, " \t");
	char *text = line + indent, *process;
	uint64_t count;

	r->is_off_cpu |= !r->entries.len &&
			 (starts_with(line, OFF_CPU_BANNER) || starts_with(line, WAKERS_BANNER));
	if (!indent) {
		if (starts_with(line, "WARNING: "))
			skipped_lines_add(&r->skipped, number);
		return 0;
	}
	if (!r->is_open)
		begin_entry(r, number);
	if (parse_dec(text, &count))
		return end_entry(r, count);
	if (!strcmp(text, "--")) {
		if (!r->kernel.len && !r->user.len)
			r->kernel_frames = r->part.len;
		return end_part(r);
	}
	/* offwaketime and wakeuptime: the frames are those of their own folded form. */
	process = cut_task(text);
	r->has_two_tasks |= process != NULL;
	if (process)
		return add_plain_frame(r, unquote(process));
	if (r->has_two_tasks && !text[strspn(text, "- ")])
		return add_plain_frame(r, text[1] ? "--" : "-");
	process = cut_process(text, indent);
	return process ? add_location(r, unquote(process), FRAME_USER, &r->keys)
		       : add_frame(r, text);
}

/* Two maps may count different things, so only one is read: the wanted, or the first with stacks.
 */
static int add_samples(struct reader *r, const struct reader_call *call, const char *wanted)
{
	struct profile *profile = r->builder.profile;
	const struct entry *chosen = NULL, *other = NULL;
	int ret = 0;

	vec_for_each(entry, &r->entries) {
		if (!entry->has_stack || (chosen && entry->map == chosen->map))
			continue;
		if (!chosen && (!wanted || !strcmp(wanted, profile_string(profile, entry->map))))
			chosen = entry;
		else
			other = other ?: entry;
	}
	if (!chosen && other && other->map)
		return error_set(r->builder.err, -EINVAL,
				 "it has no stacks in a map '%.64s', but in %.64s", wanted,
				 profile_string(profile, other->map));
	if (!chosen && other)
		return error_set(r->builder.err, -EINVAL, "it has no sample type '%.64s'", wanted);
	if (!chosen)
		return error_set(r->builder.err, -ENODATA, "it has no stack with a count");
	if (other && !wanted)
		log_warn("%s: only the map %.64s was read; --sample-type chooses another, such as "
			 "%.64s",
			 call->name, profile_string(profile, chosen->map),
			 profile_string(profile, other->map));
	for (size_t i = 0; !ret && i < r->entries.len; i++) {
		if (r->entries.items[i].map == chosen->map)
			ret = profile_add_sample(profile, &r->entries.items[i].sample);
	}
	return ret;
}

static int read_with(const struct reader_call *call, format_line_fn *read_line,
		     struct profile *profile)
{
	struct reader r with_cleanup(reader_free) = {
		.builder = builder_over(profile, call->input->err),
	};
	const char *wanted = call->options->sample_type, *type;
	int ret = format_lines_visit(call, read_line, &r);

	if (ret)
		return ret;
	begin_entry(&r, 0);
	type = r.is_off_cpu ? "off_cpu" : TYPE_SAMPLES;
	ret = r.is_off_cpu
		      ? builder_set_source(&r.builder, type, UNIT_NANOSECONDS, MEASURE_WEIGHT_US)
		      : builder_set_source(&r.builder, type, UNIT_COUNT, MEASURE_COUNT);
	ret = ret ?: add_samples(&r, call, wanted && strcmp(wanted, type) != 0 ? wanted : NULL);
	if (!ret)
		skipped_lines_warn(&r.skipped, call->name);
	return ret;
}

static int read_bpftrace(const struct reader_call *call, struct profile *profile)
{
	return read_with(call, read_bpftrace_line, profile);
}

static int read_bcc(const struct reader_call *call, struct profile *profile)
{
	return read_with(call, read_bcc_line, profile);
}

static int is_bpftrace_line(void *ctx UNUSED, char *line, uint64_t number UNUSED)
{
	return map_name_bytes(line) && (ends_with(line, "[") || ends_with(line, ","));
}

static bool detect_bpftrace(struct cursor start)
{
	return format_start_has_line(start, is_bpftrace_line, NULL);
}

struct bcc_signs {
	bool has_banner, follows_frame;
};

/*
 * A count under a frame, and not in a JSON array. The first stack may be longer than the start, so
 * a banner also does.
 */
static int is_bcc_line(void *ctx, char *line, uint64_t number UNUSED)
{
	struct bcc_signs *signs = ctx;
	const bool is_indented = starts_with(line, "  ");
	uint64_t count;

	if (is_indented &&
	    (signs->has_banner || (signs->follows_frame && parse_dec(skip_spaces(line), &count))))
		return true;
	signs->has_banner |= starts_with(line, "Sampling ") || starts_with(line, "Tracing ");
	if (*line)
		signs->follows_frame = is_indented && !strchr("[,", line[strlen(line) - 1]);
	return false;
}

static bool detect_bcc(struct cursor start)
{
	return format_start_has_line(start, is_bcc_line, &(struct bcc_signs){ 0 });
}

const struct format_reader bpftrace_reader = { detect_bpftrace, read_bpftrace,
					       READ_MAX_TEXT_BYTES };
const struct format_reader bcc_reader = { detect_bcc, read_bcc, READ_MAX_TEXT_BYTES };
