#include "capture/source/user_functions.h"

#include <fnmatch.h>

#include "base/io/file.h"
#include "base/text/nearest.h"
#include "base/text/text.h"
#include "capture/uprobe/code.h"
#include "capture/uprobe/file.h"
#include "capture/uprobe/forecast.h"
#include "object/go_table.h"
#include "symbols/demangle/demangle.h"

/* One name's functions in one file. */
struct search {
	const char *wanted;
	char *word; /* the last identifier in it, which a mangled name has too */
	struct buf readable;
	code_addr_vec found;
	bool has_ifunc;
};

static void search_free(struct search *search)
{
	free(search->word);
	buf_free(&search->readable);
	vec_free(&search->found);
}

/* FILE is a path, here or in the target's root, or a name such as libc.so.6 or libc. */
static bool is_named_file(const struct probe *probe, const struct object *object)
{
	const char *base = path_base(object->path);
	struct stat named, mapped;

	if (!*probe->file || !strcmp(probe->file, object->path) || !strcmp(probe->file, base))
		return true;
	if (starts_with(base, probe->file) && starts_with(base + strlen(probe->file), ".so"))
		return true;
	return !stat(probe->file, &named) && !fstat(object->fd, &mapped) &&
	       named.st_dev == mapped.st_dev && named.st_ino == mapped.st_ino;
}

/* A stripped Go program still has its runtime's table. */
static int visit_functions(struct uprobe_file *file, uprobe_function_fn *visit, void *ctx)
{
	struct go_function function;
	struct go_table table;
	int ret = uprobe_file_visit(file, true, visit, ctx);

	if (!uprobe_file_is_go(file) || !go_table_open(file->elf, &table))
		return ret;
	for (uint64_t i = 0; !ret && i < table.function_count; i++) {
		if (go_table_at(&table, i, &function))
			ret = visit(ctx, &(struct uprobe_function){ .name = function.name,
								    .elf_vaddr = function.start });
	}
	return ret;
}

/* A compiler's copy of a function is called in its place. A part of one is reached through it. */
static bool is_copy_suffix(const char *suffix)
{
	static const char *const copies[] = { ".constprop.", ".isra.", ".lto_priv.", ".llvm.",
					      ".__uniq." };

	for (size_t i = 0; i < ARRAY_SIZE(copies); i++) {
		if (starts_with(suffix, copies[i]))
			return !strstr(suffix, ".cold") && !strstr(suffix, ".part.");
	}
	return false;
}

static bool has_name(const struct uprobe_function *function, const char *wanted)
{
	return uprobe_function_is(function, wanted) ||
	       (starts_with(function->name, wanted) &&
		is_copy_suffix(function->name + strlen(wanted)));
}

static bool has_readable_name(struct search *search, const char *name)
{
	const char *suffix =
		strrchr(name, 'E') ? strchr(strrchr(name, 'E'), '.') : strchr(name, '.');
	const size_t length = strlen(search->wanted);
	const char *readable;

	if (!demangle_is_mangled(name) || !strstr(name, search->word) ||
	    (suffix && !is_copy_suffix(suffix)))
		return false;
	readable = demangle(name, &search->readable);
	return !strncmp(readable, search->wanted, length) && strchr("@. ", readable[length]);
}

static int note_match(void *ctx, const struct uprobe_function *function)
{
	struct search *search = ctx;

	if (!has_name(function, search->wanted) && !has_readable_name(search, function->name))
		return 0;
	search->has_ifunc |= function->is_ifunc;
	return vec_push(&search->found, function->elf_vaddr);
}

/* Constructors, operators and templates' arguments are not spelled out in a mangled name. */
static char *last_identifier(const char *name)
{
	auto_free char *outer = strndup(name, strcspn(name, "<{"));
	const char *word = outer ? strrchr(outer, ':') : NULL;

	word = word ? word + 1 : outer;
	return word ? strdup(starts_with(word, "operator") ? "" : word + (*word == '~')) : NULL;
}

static int search_file(struct search *search, const struct probe *probe, struct uprobe_file *file)
{
	if (probe->kind != PROBE_USER_FUNCTION || !is_named_file(probe, file->object))
		return 0;
	search->wanted = probe_function(probe);
	search->word = last_identifier(search->wanted);
	return search->word ? visit_functions(file, note_match, search) : -ENOMEM;
}

/* The C library has tables for a cancelled thread, whose unwinding may stop anywhere. */
static bool throws(const struct uprobe_file *file)
{
	static const char *const c_library[] = { "libc.so*", "libc-*", "libpthread*", "ld-*" };

	for (size_t i = 0; i < ARRAY_SIZE(c_library); i++) {
		if (!fnmatch(c_library[i], path_base(file->object->path), 0))
			return false;
	}
	return uprobe_file_has_exceptions(file);
}

/* Whether each of the function's returns is an instruction that can be found. */
static bool has_all_exits(const struct uprobe_file *file, uint64_t elf_vaddr, bool *has_any)
{
	code_addr_vec exits auto_vec = { 0 };
	bool is_whole = false;

	*has_any = !code_find_exits(file->elf, elf_vaddr, &exits, &is_whole) && exits.len;
	return *has_any && is_whole;
}

/* Exits are safe, but may miss a return. In a file with exceptions, they are all there is. */
static bool needs_trampoline(const struct uprobe_file *file, uint64_t elf_vaddr)
{
	bool has_any;

	return !has_all_exits(file, elf_vaddr, &has_any) && !(has_any && throws(file));
}

static int add_return(struct uprobe_file *file, uint64_t elf_vaddr, uint32_t value)
{
	bool is_whole;

	if (!needs_trampoline(file, elf_vaddr))
		return uprobe_file_add_exits(file, elf_vaddr, USER_RETURN_PROGRAM, value,
					     &is_whole);
	file->forbids_exceptions = true;
	return uprobe_file_add_trampoline(file, elf_vaddr, USER_RETURN_PROGRAM, value);
}

/* Why the file's matches cannot be probed, or NULL. */
static const char *find_refusal(const struct search *search, const struct uprobe_file *file,
				bool is_timed)
{
	if (search->has_ifunc)
		return "it only chooses one of several functions, by the processor";
	if (is_timed && search->found.len && uprobe_file_is_go(file))
		return "Go moves its stacks, so a probe on a return could end the program";
	return NULL;
}

static int add_sites(const struct capture_options *options, uint32_t index,
		     struct uprobe_file *file)
{
	const uint32_t value = (uint32_t)probe_cookie(PROBE_USER_FUNCTION, index);
	struct search search with_cleanup(search_free) = { 0 };
	int ret = search_file(&search, &options->probes[index], file);

	if (find_refusal(&search, file, options->slower_than_ns)) {
		uprobe_file_note(file, CAUSE_PROBE_REFUSED, NULL);
		return ret;
	}
	vec_for_each(elf_vaddr, &search.found) {
		const uint64_t entry = uprobe_file_is_go(file)
					       ? code_skip_go_stack_check(file->elf, *elf_vaddr)
					       : *elf_vaddr;

		if (!ret && options->slower_than_ns)
			ret = add_return(file, *elf_vaddr, value);
		ret = ret ?: uprobe_file_add_entry(file, entry, USER_ENTRY_PROGRAM, value);
	}
	return ret;
}

int user_functions_choose_sites(const struct source_context *context, struct uprobe_file *file)
{
	const struct capture_options *options = context->options;
	int ret = 0;

	file->throws = options->slower_than_ns && throws(file);
	for (uint32_t i = 0; !ret && i < options->probe_count; i++)
		ret = add_sites(options, i, file);
	return ret;
}

void user_functions_expect_files(const struct source_context *context,
				 struct uprobe_forecast *forecast)
{
	for (uint32_t i = 0; i < context->options->probe_count; i++) {
		if (*context->options->probes[i].file)
			uprobe_forecast_add(forecast, context->options->probes[i].file);
	}
}

/* The right name for a mistyped one. It keeps a copy, since a readable name does not last. */
struct guess {
	struct nearest nearest;
	struct buf readable, best;
};

static int offer_name(void *ctx, const struct uprobe_function *function)
{
	struct guess *guess = ctx;
	const char *name = demangle(function->name, &guess->readable);

	nearest_offer(&guess->nearest, name);
	if (guess->nearest.best == name) {
		buf_truncate(&guess->best, 0);
		buf_add(&guess->best, name, strcspn(name, "@"));
		guess->nearest.best = buf_str(&guess->best);
	}
	return 0;
}

static int refuse_name(const struct probe *probe, struct uprobe_file *const *files, size_t count,
		       struct error *err)
{
	struct guess guess = { .nearest.word = probe_function(probe) };
	const char *where = *probe->file ? probe->file : "the target";
	bool has_file = false;

	for (size_t i = 0; i < count; i++) {
		if (is_named_file(probe, files[i]->object)) {
			has_file = true;
			visit_functions(files[i], offer_name, &guess);
		}
	}
	if (*probe->file && !has_file)
		error_format(err, "%.600s is no program or library, here or in the target", where);
	else if (guess.nearest.best)
		error_format(err, "%.400s has no function %s: did you mean %.300s?", where,
			     guess.nearest.word, guess.nearest.best);
	else
		error_format(
			err,
			"%.400s has no function %s; it may be inlined, stripped or not loaded yet",
			where, guess.nearest.word);
	buf_free(&guess.readable);
	buf_free(&guess.best);
	return -ENOENT;
}

static int check_probe(const struct capture_options *options, const struct probe *probe,
		       struct uprobe_file *const *files, size_t count, struct error *err)
{
	/* Among unrelated processes, only those with exceptions are left out. */
	const bool is_one_program = !options->target.all && !options->target.cgroup;
	const struct uprobe_file *thrower = NULL;
	bool is_found = false, has_trampoline = false;

	for (size_t i = 0; i < count; i++) {
		struct search search with_cleanup(search_free) = { 0 };
		const int ret = search_file(&search, probe, files[i]);
		const char *refusal = find_refusal(&search, files[i], options->slower_than_ns);

		if (ret)
			return ret;
		if (refusal)
			return error_set(err, -ENOTSUP, "cannot probe %s in %.400s: %s",
					 search.wanted, files[i]->object->path, refusal);
		is_found |= search.found.len > 0;
		thrower = thrower ?: files[i]->throws ? files[i] : NULL;
		vec_for_each(elf_vaddr, &search.found)
			has_trampoline |=
				options->slower_than_ns && needs_trampoline(files[i], *elf_vaddr);
	}
	if (has_trampoline && thrower && is_one_program)
		return error_set(
			err, -ENOTSUP,
			"cannot time %s: it returns by way of another function, and an "
			"exception from %.400s through a probe there would end the program",
			probe_function(probe), path_base(thrower->object->path));
	return is_found ? 0 : refuse_name(probe, files, count, err);
}

int user_functions_check_sites(const struct source_context *context,
			       struct uprobe_file *const *files, size_t count, struct error *err)
{
	const struct capture_options *options = context->options;
	int ret = 0;

	for (uint32_t i = 0; !ret && i < options->probe_count; i++) {
		if (options->probes[i].kind == PROBE_USER_FUNCTION)
			ret = check_probe(options, &options->probes[i], files, count, err);
	}
	return ret;
}
