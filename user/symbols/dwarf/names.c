#include "symbols/dwarf/names.h"

#include <dwarf.h>

#include "symbols/demangle/demangle.h"

#define ORIGINS_MAX 16
#define SCOPES_MAX 32

void dwarf_names_init(struct dwarf_names *names, struct dwarf_image *image,
		      struct dwarf_image *shared)
{
	*names = (struct dwarf_names){ .images = { image, shared },
				       .by_entry = HASHMAP_INIT(void *, uint32_t) };
}

void dwarf_names_free(struct dwarf_names *names)
{
	hashmap_free(&names->by_entry);
	strtab_free(&names->texts);
}

static bool holds_text(struct cursor bytes, const char *text)
{
	cursor_seek(&bytes, (uintptr_t)text - (uintptr_t)bytes.data);
	bytes = cursor_take(&bytes, MIN(cursor_left(&bytes), DEMANGLED_MAX_BYTES));
	return *cursor_str(&bytes);
}

const char *dwarf_names_text(const struct dwarf_names *names, Dwarf_Attribute *attribute)
{
	const char *text = dwarf_formstring(attribute);

	for (size_t i = 0; text && i < ARRAY_SIZE(names->images) && names->images[i]->file; i++)
		if (holds_text(names->images[i]->file->bytes, text))
			return text;
	if (!text || !names->split)
		return NULL;
	return holds_text(names->split->sections.of[DWO_STR], text) ||
			       holds_text(names->split->sections.of[DWO_INFO], text)
		       ? text
		       : NULL;
}

static const char *text_of(const struct dwarf_names *names, Dwarf_Die *entry, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_names_text(names, dwarf_attr(entry, name, &attribute));
}

/* Debian 12's libdw looks for what DW_FORM_ref_sup* refers to in the wrong file. */
static bool follow_reference(Dwarf_Attribute *attribute, Dwarf_Die *target)
{
	Dwarf_Attribute number = *attribute;
	Dwarf_Word entry_off;

	if (attribute->form != DW_FORM_ref_sup4 && attribute->form != DW_FORM_ref_sup8)
		return dwarf_formref_die(attribute, target);
	number.form = attribute->form == DW_FORM_ref_sup4 ? DW_FORM_data4 : DW_FORM_data8;
	return !dwarf_formudata(&number, &entry_off) &&
	       dwarf_offdie(dwarf_getalt(dwarf_cu_getdwarf(attribute->cu)), entry_off, target);
}

static bool step_to_origin(const struct dwarf_names *names, Dwarf_Die *entry)
{
	Dwarf_Attribute attribute;
	Dwarf_Die origin;

	if ((!dwarf_attr(entry, DW_AT_abstract_origin, &attribute) &&
	     !dwarf_attr(entry, DW_AT_specification, &attribute)) ||
	    !follow_reference(&attribute, &origin) ||
	    !dwarf_image_load(names->images[0], &origin) ||
	    !dwarf_image_load(names->images[1], &origin))
		return false;
	*entry = origin;
	return true;
}

/*
 * Moves `entry` on to its declaration, unless a mangled name is met first. In C a linkage name is
 * an inner alias such as __GI_memcpy, and is passed over.
 */
static const char *find_name(const struct dwarf_names *names, Dwarf_Die *entry, bool *is_mangled)
{
	const char *plain = NULL;

	for (int i = 0; i < ORIGINS_MAX; i++) {
		const char *linkage = text_of(names, entry, DW_AT_linkage_name)
					      ?: text_of(names, entry, DW_AT_MIPS_linkage_name);

		*is_mangled = linkage && demangle_is_mangled(linkage);
		if (*is_mangled)
			return linkage;
		plain = plain ?: text_of(names, entry, DW_AT_name);
		if (!step_to_origin(names, entry))
			break;
	}
	return plain;
}

/* Moves `scope` to its child that is or holds `entry`. */
static bool step_towards(Dwarf_Die *scope, const Dwarf_Die *entry)
{
	Dwarf_Die child, next;

	if (dwarf_child(scope, &child) || child.addr > entry->addr)
		return false;
	while (!dwarf_siblingof(&child, &next) && next.addr <= entry->addr)
		child = next;
	*scope = child;
	return true;
}

static void add_scope(const struct dwarf_names *names, Dwarf_Die scope, struct buf *text)
{
	auto_buf struct buf readable = { 0 };
	int tag = dwarf_tag(&scope);
	const char *name;
	bool is_mangled;

	if (tag == DW_TAG_lexical_block)
		return;
	name = find_name(names, &scope, &is_mangled);
	if (is_mangled) {
		buf_truncate(text, 0);
		name = demangle(name, &readable);
	}
	buf_puts(text, name ?: tag == DW_TAG_namespace ? "(anonymous namespace)" : "{unnamed}");
	buf_puts(text, "::");
}

/* gcc gives no mangled name to what is local to its unit, such as a lambda's operator(). */
static void add_scopes(const struct dwarf_names *names, Dwarf_Die *entry, struct buf *text)
{
	Dwarf_Die scope;

	if (!dwarf_diecu(entry, &scope, NULL, NULL))
		return;
	for (int i = 0; i < SCOPES_MAX && step_towards(&scope, entry); i++) {
		if (scope.addr == entry->addr)
			return;
		add_scope(names, scope, text);
	}
	buf_truncate(text, 0);
}

static int make_name(struct dwarf_names *names, Dwarf_Die entry, bool is_scoped, uint32_t *id)
{
	auto_buf struct buf text = { 0 };
	bool is_mangled;
	const char *name = find_name(names, &entry, &is_mangled);

	if (name && !is_mangled && is_scoped)
		add_scopes(names, &entry, &text);
	buf_puts(&text, name ?: "");
	return buf_status(&text) ?: strtab_intern(&names->texts, text.data, text.len, id);
}

int dwarf_names_get(struct dwarf_names *names, Dwarf_Die *entry, bool is_scoped, const char **name)
{
	Dwarf_Die function = *entry;
	uint32_t *known, id;

	if (dwarf_tag(entry) == DW_TAG_inlined_subroutine)
		step_to_origin(names, &function);
	known = hashmap_get(&names->by_entry, &function.addr);
	if (!known) {
		if (make_name(names, function, is_scoped, &id) ||
		    !(known = hashmap_put(&names->by_entry, &function.addr, NULL)))
			return -ENOMEM;
		*known = id;
	}
	*name = *known ? strtab_str(&names->texts, *known) : NULL;
	return *known ? 0 : -EINVAL;
}
