#include "symbols/elf/sharing.h"

#include "base/container/strtab.h"
#include "base/text/text.h"
#include "symbols/demangle/demangle.h"

struct sharer {
	struct symtab_alias alias;
	uint32_t readable; /* equal numbers mean equal names to a reader */
};

struct group {
	struct sharer items[SYMTAB_ALIASES_MAX];
	size_t len;
};

bool sharing_linker_can_fold(const struct elf_file *file)
{
	struct cursor comment;
	GElf_Shdr header;

	if (!file)
		return false;
	comment = elf_file_section_bytes(file, ".comment");
	return elf_file_section(file, ".note.gnu.gold-version", &header) ||
	       cursor_find(&comment, "LLD", 3) || cursor_find(&comment, "mold", 4);
}

/* Rust's older mangling ends in "17h", a hash of 16 digits, and "E". */
static bool is_rust(const struct symtab_alias *alias)
{
	return starts_with(alias->name, "_R") ||
	       (starts_with(alias->name, "_ZN") && memmem(alias->name, alias->len, "17h", 3));
}

/* By itself gcc folds a C function only if it is static. Libraries' aliases start with "_". */
static bool gcc_may_have_folded(const struct symtab_alias *aliases, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (aliases[i].is_local && aliases[i].name[0] != '_')
			return true;
	return false;
}

static int add_sharer(struct group *group, struct strtab *names, const struct symtab_alias *alias)
{
	auto_buf struct buf name = { 0 }, readable = { 0 };
	struct sharer *sharer = &group->items[group->len++];
	const char *text;

	sharer->alias = *alias;
	buf_add(&name, alias->name, alias->len);
	if (name.failed)
		return -ENOMEM;
	text = demangle(name.data, &readable);
	/* An unmangled name may have a suffix such as ".localalias". */
	return strtab_intern(names, text, text == name.data ? strcspn(text, ".") : strlen(text),
			     &sharer->readable);
}

/* The first whose name differs from those of `a` and `b`, or NULL. */
static const struct sharer *find_other(const struct group *group, const struct sharer *a,
				       const struct sharer *b)
{
	for (const struct sharer *each = group->items; each < group->items + group->len; each++)
		if (each->readable != a->readable && each->readable != b->readable)
			return each;
	return NULL;
}

/* 1, 0 or -ENOMEM. */
static int is_own_function(const struct symtab_alias *alias, const struct symtab_alias *best,
			   uint64_t start, bool linker_can_fold, sharing_ask_fn *ask, void *ctx)
{
	const bool is_mangled = demangle_is_mangled(alias->name);
	int ret;

	/* rustc leaves no entry for what it folds, and gcc no mangled name for what is local. */
	if (is_mangled && (alias->is_local || alias->is_weak || is_rust(alias)))
		return 1;
	ret = ask(ctx, alias->name, start);
	if (ret != -ENOENT)
		return ret;
	return is_mangled ||
	       (linker_can_fold && alias->is_local == best->is_local && !alias->is_weak &&
		!alias->is_old_version && !starts_with(alias->name, "__"));
}

static int write_name(const struct group *group, const struct sharer *other, struct buf *out)
{
	auto_buf struct buf name = { 0 }, readable = { 0 };

	buf_add(&name, other->alias.name, other->alias.len);
	buf_add(out, group->items->alias.name, group->items->alias.len);
	buf_printf(out, " [shared with %s%s]", demangle(buf_str(&name), &readable),
		   find_other(group, group->items, other) ? " and others" : "");
	return buf_status(&name) ?: buf_status(out);
}

static int name_shared_code(const struct symtab *table, const struct symtab_entry *entry,
			    bool linker_can_fold, sharing_ask_fn *ask, void *ctx, struct buf *out)
{
	struct strtab names with_cleanup(strtab_free) = { 0 };
	struct symtab_alias aliases[SYMTAB_ALIASES_MAX];
	const size_t count = symtab_aliases(table, entry, aliases);
	const bool by_gcc = gcc_may_have_folded(aliases, count);
	const struct sharer *other;
	struct group group;
	size_t kept = 0;

	group.len = 0;
	for (size_t i = 0; count > 1 && i < count; i++)
		if ((linker_can_fold || demangle_is_mangled(aliases[i].name) ||
		     (by_gcc && aliases[i].name[0] != '_')) &&
		    add_sharer(&group, &names, &aliases[i]))
			return -ENOMEM;
	if (!find_other(&group, group.items, group.items))
		return 0;
	for (size_t i = 0; i < group.len; i++) {
		const int ret = is_own_function(&group.items[i].alias, aliases, entry->start,
						linker_can_fold, ask, ctx);

		if (ret < 0)
			return ret;
		if (ret)
			group.items[kept++] = group.items[i];
	}
	group.len = kept;
	other = find_other(&group, group.items, group.items);
	return other ? write_name(&group, other, out) : 0;
}

int sharing_find(struct sharing *sharing, const struct symtab *table,
		 const struct symtab_entry *entry, bool linker_can_fold, sharing_ask_fn *ask,
		 void *ctx)
{
	int ret;

	if (sharing->entry == entry)
		return 0;
	buf_free(&sharing->name);
	ret = name_shared_code(table, entry, linker_can_fold, ask, ctx, &sharing->name);
	sharing->entry = ret ? NULL : entry;
	return ret;
}
