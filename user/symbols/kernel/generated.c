#include "symbols/kernel/generated.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text/text.h"
#include "symbols/kernel/identity.h"

#define PROGRAM_PREFIX "bpf_prog_"

/* The kernel allows a program 256 functions, and adds one of its own for exceptions. */
#define PROGRAM_MAX_FUNCTIONS 257

struct program {
	struct bpf_prog_info info;
	uint64_t starts[PROGRAM_MAX_FUNCTIONS];
	uint32_t sizes[PROGRAM_MAX_FUNCTIONS];
	uint8_t tags[PROGRAM_MAX_FUNCTIONS][BPF_TAG_SIZE];
	struct bpf_func_info functions[PROGRAM_MAX_FUNCTIONS];
};

void generated_remove(generated_vec *code, uint64_t start, uint32_t size_bytes)
{
	size_t first = vec_upper_bound(code, end, start), last = first;

	while (last < code->len && code->items[last].start < start + size_bytes)
		free(code->items[last++].name);
	if (last > first)
		vec_remove(code, first, last - first);
}

int generated_add(generated_vec *code, uint64_t start, uint32_t size_bytes, const char *name,
		  uint64_t since_ns)
{
	char *copy;
	size_t at;

	if (start + size_bytes <= start)
		return 0;
	generated_remove(code, start, size_bytes);
	if (code->len == GENERATED_MAX_SYMBOLS)
		return -E2BIG;
	at = vec_upper_bound(code, start, start);
	copy = strndup(name, KERNEL_NAME_BYTES - 1);
	if (!copy || vec_splice(code, at, 0, 1)) {
		free(copy);
		return -ENOMEM;
	}
	code->items[at] = (struct generated_symbol){ start, start + size_bytes, since_ns, copy };
	return 0;
}

const struct generated_symbol *generated_find(const generated_vec *code, uint64_t addr)
{
	size_t after = vec_upper_bound(code, start, addr);

	return after && addr < code->items[after - 1].end ? &code->items[after - 1] : NULL;
}

static int describe_program(uint32_t id, struct program *program)
{
	auto_close int fd = bpf_prog_get_fd_by_id(id);
	uint32_t size = sizeof(program->info);

	memset(program, 0, sizeof(*program));
	program->info.nr_jited_ksyms = program->info.nr_jited_func_lens = PROGRAM_MAX_FUNCTIONS;
	program->info.nr_prog_tags = program->info.nr_func_info = PROGRAM_MAX_FUNCTIONS;
	program->info.func_info_rec_size = sizeof(program->functions[0]);
	program->info.jited_ksyms = (uintptr_t)program->starts;
	program->info.jited_func_lens = (uintptr_t)program->sizes;
	program->info.prog_tags = (uintptr_t)program->tags;
	program->info.func_info = (uintptr_t)program->functions;
	return fd < 0 ? fd : bpf_obj_get_info_by_fd(fd, &program->info, &size);
}

/* The program's own name is cut at 15 bytes; its BTF has each function's in full. */
static const char *function_name(const struct program *program, const struct btf *btf, uint32_t i)
{
	const struct btf_type *type = btf && i < program->info.nr_func_info
					      ? btf__type_by_id(btf, program->functions[i].type_id)
					      : NULL;
	const char *name = type ? btf__name_by_offset(btf, type->name_off) : NULL;

	return name ? name : i ? "F" : program->info.name;
}

static int add_program(generated_vec *code, const struct program *program)
{
	const struct bpf_prog_info *info = &program->info;
	struct btf *btf = info->btf_id ? btf__load_from_kernel_by_id(info->btf_id) : NULL;
	uint64_t now_ns = monotonic_ns(), age_ns = clock_ns(CLOCK_BOOTTIME) - info->load_time;
	char tag[2 * BPF_TAG_SIZE + 1], name[KERNEL_NAME_BYTES];
	int ret = 0;

	for (uint32_t i = 0; !ret && i < MIN(info->nr_jited_ksyms, PROGRAM_MAX_FUNCTIONS); i++) {
		const char *function = function_name(program, btf, i);

		text_hex(tag, program->tags[i], BPF_TAG_SIZE);
		snprintf(name, sizeof(name), PROGRAM_PREFIX "%s%s%s", tag, *function ? "_" : "",
			 function);
		if (program->starts[i])
			ret = generated_add(code, program->starts[i], program->sizes[i], name,
					    now_ns - MIN(age_ns, now_ns));
	}
	btf__free(btf);
	return ret;
}

int generated_add_bpf_programs(generated_vec *code)
{
	struct program program;
	uint32_t id = 0;
	int ret;

	while (!(ret = bpf_prog_get_next_id(id, &id))) {
		if (describe_program(id, &program))
			continue; /* it has just been unloaded */
		ret = add_program(code, &program);
		if (ret)
			return ret;
	}
	return ret == -ENOENT ? 0 : ret;
}

int generated_add_table(generated_vec *code, const struct ksym_table *table, bool with_programs)
{
	for (uint32_t i = 0; i < table->parts.count; i++) {
		const struct ksym_entry *entry = &table->parts.entries[i];
		uint64_t start = table->parts.starts[i], size_bytes = entry->size_bytes;
		const char *name = ksym_table_name(table, i);
		size_t next;
		int ret;

		if (!entry->module || !kernel_module_is_generated(ksym_table_module(table, i)) ||
		    (!with_programs && starts_with(name, PROGRAM_PREFIX)) ||
		    generated_find(code, start))
			continue;
		next = vec_upper_bound(code, start, start);
		if (next < code->len)
			size_bytes = MIN(size_bytes, code->items[next].start - start);
		ret = generated_add(code, start, (uint32_t)size_bytes, name, 0);
		if (ret)
			return ret;
	}
	return 0;
}

const char *generated_module(const struct generated_symbol *symbol)
{
	if (starts_with(symbol->name, "ftrace_"))
		return "__builtin__ftrace";
	return starts_with(symbol->name, "kprobe_") ? "__builtin__kprobes" : "bpf";
}

void generated_free(generated_vec *code)
{
	vec_for_each(symbol, code)
		free(symbol->name);
	vec_free(code);
}
