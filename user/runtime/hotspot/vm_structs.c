#include "runtime/hotspot/vm_structs.h"

/* A real table has about a thousand rows, and its longest name about a hundred bytes. */
#define ROWS_MAX 8192
#define NAME_BYTES_MAX 160

#define PAGE_BYTES 4096
#define PAGES 64

struct vm_page {
	uint64_t addr;
	unsigned char bytes[PAGE_BYTES];
};

bool vm_structs_recognise(const struct elf_file *file, uint64_t exports[VM_EXPORT_COUNT],
			  uint64_t *code_vaddr)
{
	static const char *const names[VM_EXPORT_COUNT + 1] = {
		[VM_MEMBERS] = "gHotSpotVMStructs",
		[VM_MEMBER_STRIDE] = "gHotSpotVMStructEntryArrayStride",
		[VM_MEMBER_TYPE_NAME] = "gHotSpotVMStructEntryTypeNameOffset",
		[VM_MEMBER_NAME] = "gHotSpotVMStructEntryFieldNameOffset",
		[VM_MEMBER_TYPE] = "gHotSpotVMStructEntryTypeStringOffset",
		[VM_MEMBER_IS_STATIC] = "gHotSpotVMStructEntryIsStaticOffset",
		[VM_MEMBER_OFFSET] = "gHotSpotVMStructEntryOffsetOffset",
		[VM_MEMBER_ADDRESS] = "gHotSpotVMStructEntryAddressOffset",
		[VM_TYPES] = "gHotSpotVMTypes",
		[VM_TYPE_STRIDE] = "gHotSpotVMTypeEntryArrayStride",
		[VM_TYPE_NAME] = "gHotSpotVMTypeEntryTypeNameOffset",
		[VM_TYPE_SIZE] = "gHotSpotVMTypeEntrySizeOffset",
		[VM_EXPORT_COUNT] = "JNI_CreateJavaVM",
	};
	Elf64_Sym symbols[ARRAY_SIZE(names)];

	if (!landmarks_find(file, names, ARRAY_SIZE(names), false, symbols))
		return false;
	for (size_t i = 0; i < VM_EXPORT_COUNT; i++) {
		exports[i] = symbols[i].st_value;
		if (!exports[i])
			return false;
	}
	*code_vaddr = symbols[VM_EXPORT_COUNT].st_value;
	return *code_vaddr;
}

uint64_t vm_read_field(const struct process *process, uint64_t addr, struct hotspot_field field)
{
	uint64_t value = 0;

	if (process_read_memory(process, addr + field.offset, &value, MIN(field.bytes, 8U)))
		return 0;
	return value;
}

/* 0 if it cannot be read. */
static unsigned char read_byte(struct vm_structs *structs, uint64_t addr)
{
	struct vm_page *page = &structs->pages[addr / PAGE_BYTES % PAGES];
	const uint64_t start = ALIGN_DOWN(addr, PAGE_BYTES);

	if (page->addr != start) {
		page->addr = start;
		if (process_read_memory(structs->process, start, page->bytes, PAGE_BYTES))
			memset(page->bytes, 0, PAGE_BYTES);
	}
	return page->bytes[addr % PAGE_BYTES];
}

static uint64_t read_word(struct vm_structs *structs, uint64_t addr)
{
	uint64_t word = 0;

	for (size_t i = 0; i < sizeof(word); i++)
		word |= (uint64_t)read_byte(structs, addr + i) << 8 * i;
	return word;
}

/* Reads the string that the word at `slot` points to. It is empty if there is none. */
static const char *read_string(struct vm_structs *structs, uint64_t slot, char text[NAME_BYTES_MAX])
{
	const uint64_t addr = read_word(structs, slot);
	size_t length = 0;

	while (addr && length < NAME_BYTES_MAX - 1 &&
	       (text[length] = (char)read_byte(structs, addr + length)))
		length++;
	text[length] = '\0';
	return text;
}

static uint32_t bytes_of_type(const char *type)
{
	static const struct {
		const char *name;
		uint32_t bytes;
	} types[] = {
		{ "bool", 1 },	   { "u2", 2 },	  { "int16_t", 2 }, { "unsigned short", 2 },
		{ "uint16_t", 2 }, { "int", 4 },  { "u4", 4 },	    { "const uint", 4 },
		{ "uint32_t", 4 }, { "jint", 4 }, { "uint", 4 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		if (!strcmp(type, types[i].name))
			return types[i].bytes;
	}
	return 8;
}

static int add_entry(struct vm_structs *structs, const char *type, const char *member,
		     uint32_t bytes, uint64_t value)
{
	const struct vm_entry entry = { (uint32_t)structs->text.len, bytes, value };

	buf_puts(&structs->text, type);
	buf_puts(&structs->text, member ? "::" : "");
	buf_puts(&structs->text, member ?: "");
	buf_putc(&structs->text, '\0');
	return buf_status(&structs->text) ?: vec_push(&structs->entries, entry);
}

static int read_members(struct vm_structs *structs, const uint64_t *table)
{
	char type[NAME_BYTES_MAX], member[NAME_BYTES_MAX], member_type[NAME_BYTES_MAX];
	uint64_t row = table[VM_MEMBERS];
	int ret = 0;

	for (size_t i = 0; !ret && i < ROWS_MAX; i++, row += table[VM_MEMBER_STRIDE]) {
		const bool is_static = read_byte(structs, row + table[VM_MEMBER_IS_STATIC]);

		if (!*read_string(structs, row + table[VM_MEMBER_TYPE_NAME], type))
			return i ? 0 : -EFAULT;
		read_string(structs, row + table[VM_MEMBER_NAME], member);
		read_string(structs, row + table[VM_MEMBER_TYPE], member_type);
		ret = add_entry(
			structs, type, member, bytes_of_type(member_type),
			read_word(structs,
				  row + table[is_static ? VM_MEMBER_ADDRESS : VM_MEMBER_OFFSET]));
	}
	return ret ?: -EFAULT;
}

static int read_types(struct vm_structs *structs, const uint64_t *table)
{
	char type[NAME_BYTES_MAX];
	uint64_t row = table[VM_TYPES];
	int ret = 0;

	for (size_t i = 0; !ret && i < ROWS_MAX; i++, row += table[VM_TYPE_STRIDE]) {
		if (!*read_string(structs, row + table[VM_TYPE_NAME], type))
			return i ? 0 : -EFAULT;
		ret = add_entry(structs, type, NULL, 0,
				read_word(structs, row + table[VM_TYPE_SIZE]));
	}
	return ret ?: -EFAULT;
}

int vm_structs_read(struct vm_structs *structs, const struct process *process,
		    const uint64_t exports[VM_EXPORT_COUNT], uint64_t bias)
{
	uint64_t table[VM_EXPORT_COUNT];

	*structs = (struct vm_structs){ .process = process,
					.pages = calloc(PAGES, sizeof(*structs->pages)) };
	if (!structs->pages)
		return -ENOMEM;
	for (size_t i = 0; i < VM_EXPORT_COUNT; i++)
		table[i] = read_word(structs, exports[i] + bias);
	if (!table[VM_MEMBER_STRIDE] || !table[VM_TYPE_STRIDE])
		return -EFAULT;
	return read_members(structs, table) ?: read_types(structs, table);
}

void vm_structs_free(struct vm_structs *structs)
{
	vec_free(&structs->entries);
	buf_free(&structs->text);
	free(structs->pages);
}

const struct vm_entry *vm_structs_find(const struct vm_structs *structs, const char *names)
{
	while (*names) {
		const size_t length = strcspn(names, " ");

		vec_for_each(entry, &structs->entries) {
			const char *name = structs->text.data + entry->name;

			if (*name == *names && !strncmp(name, names, length) && !name[length])
				return entry;
		}
		names += length + (names[length] == ' ');
	}
	return NULL;
}

uint64_t vm_structs_value(struct vm_structs *structs, const char *names)
{
	const struct vm_entry *entry = vm_structs_find(structs, names);

	structs->lacks_entry |= !entry;
	return entry ? entry->value : 0;
}

struct hotspot_field vm_structs_field(struct vm_structs *structs, const char *names,
				      uint64_t offset_limit)
{
	const struct vm_entry *entry = vm_structs_find(structs, names);

	if (entry && entry->value < MIN(offset_limit, UINT16_MAX))
		return (struct hotspot_field){ (__u16)entry->value, (__u16)entry->bytes };
	structs->lacks_entry = true;
	return (struct hotspot_field){ 0 };
}

uint64_t vm_structs_load(struct vm_structs *structs, const char *names)
{
	const struct vm_entry *entry = vm_structs_find(structs, names);

	structs->lacks_entry |= !entry;
	return entry ? vm_read_field(structs->process, entry->value,
				     (struct hotspot_field){ 0, (__u16)entry->bytes })
		     : 0;
}

void vm_structs_read_flags(struct vm_structs *structs, const char *const *names, size_t count,
			   bool *values)
{
	const uint64_t rows = vm_structs_load(structs, "JVMFlag::numFlags Flag::numFlags");
	const uint64_t stride = vm_structs_value(structs, "JVMFlag Flag");
	const uint64_t name_at = vm_structs_value(structs, "JVMFlag::_name Flag::_name");
	const uint64_t value_at = vm_structs_value(structs, "JVMFlag::_addr Flag::_addr");
	uint64_t row = vm_structs_load(structs, "JVMFlag::flags Flag::flags");
	char name[NAME_BYTES_MAX];

	memset(values, 0, count * sizeof(*values));
	for (size_t i = 0; i < MIN(rows, ROWS_MAX); i++, row += stride) {
		read_string(structs, row + name_at, name);
		for (size_t k = 0; k < count; k++) {
			if (!strcmp(name, names[k]))
				values[k] = read_byte(structs, read_word(structs, row + value_at));
		}
	}
}
