#include "symbols/elf/plt.h"

#include "base/container/hashmap.h"
#include "symbols/elf/symbol_section.h"

#define PLT_BYTES_MAX (16 * MIB)

struct machine {
	uint16_t number;
	uint32_t step_bytes, stub_bytes_max;
	uint32_t irelative;
	/* The GOT entry of a stub that starts at `code`, whose address is `elf_vaddr`; else 0. */
	uint64_t (*decode)(const struct elf_file *file, struct cursor code, uint64_t elf_vaddr);
};

/*
 * The sections of stubs. Only some need the general relocations read, of which a large program has
 * a million.
 */
static const struct {
	const char *name;
	bool uses_general_relocations;
} stub_sections[] = {
	{ ".plt", false },
	{ ".plt.sec", false },
	{ ".plt.got", true },
	{ ".iplt", true },
};

static bool take(struct cursor *code, const char *bytes)
{
	struct cursor ahead = *code;
	const void *found = cursor_bytes(&ahead, strlen(bytes));

	if (!found || memcmp(found, bytes, strlen(bytes)) != 0)
		return false;
	*code = ahead;
	return true;
}

/* [endbr64] [mov $index, %r11d] [bnd] jmp *slot(%rip) */
static uint64_t decode_x86_64(const struct elf_file *file UNUSED, struct cursor code,
			      uint64_t elf_vaddr)
{
	size_t start = code.pos;
	int32_t distance;

	take(&code, "\xf3\x0f\x1e\xfa");
	if (take(&code, "\x41\xbb"))
		cursor_skip(&code, 4);
	take(&code, "\xf2");
	if (!take(&code, "\xff\x25"))
		return 0;
	distance = (int32_t)cursor_u32(&code);
	return elf_vaddr + (code.pos - start) + (uint64_t)(int64_t)distance;
}

/* [endbr32] jmp *slot, or jmp *offset(%ebx) with the GOT's address in %ebx */
static uint64_t decode_i386(const struct elf_file *file, struct cursor code,
			    uint64_t elf_vaddr UNUSED)
{
	take(&code, "\xf3\x0f\x1e\xfb");
	if (take(&code, "\xff\x25"))
		return cursor_u32(&code);
	if (!take(&code, "\xff\xa3"))
		return 0;
	return (uint32_t)(dynamic_value(file, DT_PLTGOT) + cursor_u32(&code));
}

/* [bti c] adrp x16, page; ldr x17, [x16, #offset] */
static uint64_t decode_arm64(const struct elf_file *file UNUSED, struct cursor code,
			     uint64_t elf_vaddr)
{
	static const char bti_c[] = "\x5f\x24\x03\xd5";
	struct cursor before = cursor_at(code, code.pos - 4);
	uint32_t adrp, ldr;
	uint64_t pages;

	if (take(&code, bti_c))
		elf_vaddr += 4;
	else if (take(&before, bti_c))
		return 0;
	adrp = cursor_u32(&code);
	ldr = cursor_u32(&code);
	if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
		return 0;
	pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
	pages = (pages ^ 0x100000) - 0x100000; /* a signed number of 21 bits */
	return ALIGN_DOWN(elf_vaddr, 4096) + (pages << 12) + (uint64_t)(ldr >> 10 & 0xfff) * 8;
}

static const struct machine machines[] = {
	{ EM_X86_64, 8, 16, R_X86_64_IRELATIVE, decode_x86_64 },
	{ EM_386, 8, 16, R_386_IRELATIVE, decode_i386 },
	{ EM_AARCH64, 4, 24, R_AARCH64_IRELATIVE, decode_arm64 },
};

struct code_range plt_extent(const struct elf_file *file)
{
	struct code_range extent = { UINT64_MAX, 0 };
	GElf_Shdr header;

	for (size_t i = 0; i < ARRAY_SIZE(stub_sections); i++) {
		if (!elf_file_section(file, stub_sections[i].name, &header))
			continue;
		extent.start = MIN(extent.start, header.sh_addr);
		extent.end = MAX(extent.end, header.sh_addr + header.sh_size);
	}
	return extent;
}

static int add_stubs(const struct elf_file *file, const struct machine *machine,
		     const GElf_Shdr *header, plt_stub_vec *stubs)
{
	struct cursor code = section_contents(file, header);
	size_t size = MIN(cursor_left(&code), PLT_BYTES_MAX), first = stubs->len;

	for (size_t pos = 0; pos < size; pos += machine->step_bytes) {
		struct plt_stub stub = { .start = header->sh_addr + pos };

		stub.slot = machine->decode(file, cursor_at(code, pos), stub.start);
		if (!stub.slot)
			continue;
		stub.end = stub.start + MIN(machine->stub_bytes_max, size - pos);
		if (stubs->len > first)
			vec_last(stubs)->end = MIN(vec_last(stubs)->end, stub.start);
		if (vec_push(stubs, stub))
			return -ENOMEM;
	}
	return 0;
}

/* `by_slot` maps a GOT entry's address to a pointer to its stub. */
static void name_stubs(const struct elf_file *file, const struct machine *machine,
		       const char *section_name, const struct hashmap *by_slot)
{
	size_t word = elf_file_word_bytes(file);
	struct symbol_section symbols = { 0 };
	struct relocation relocation;
	struct cursor entries;
	GElf_Shdr header;

	if (!elf_file_section(file, section_name, &header))
		return;
	entries = section_contents(file, &header);
	symbol_section_find(file, SHT_DYNSYM, &symbols);
	while (relocation_next(&entries, word, header.sh_type == SHT_RELA, &relocation)) {
		struct plt_stub **stub = hashmap_get(by_slot, &relocation.offset);

		if (stub && relocation.type == machine->irelative) {
			struct cursor slot = elf_file_at_vaddr(file, relocation.offset);

			(*stub)->chooser = relocation.addend ?: cursor_uint(&slot, word);
		} else if (stub && relocation.symbol) {
			GElf_Sym symbol = symbol_section_get(&symbols, relocation.symbol);

			(*stub)->name = symbol_section_name(&symbols, &symbol);
		}
	}
}

static int compare_stubs(const void *a, const void *b)
{
	const struct plt_stub *left = a, *right = b;

	return COMPARE(left->start, right->start);
}

static int read_stubs(const struct elf_file *file, const struct machine *machine,
		      plt_stub_vec *stubs)
{
	static const char *const relocations[] = { ".rela.plt", ".rel.plt",  ".rela.iplt",
						   ".rel.iplt", ".rela.dyn", ".rel.dyn" };
	struct hashmap by_slot with_cleanup(hashmap_free) =
		HASHMAP_INIT(uint64_t, struct plt_stub *);
	size_t needed = ARRAY_SIZE(relocations) - 2;
	GElf_Shdr header;

	for (size_t i = 0; i < ARRAY_SIZE(stub_sections); i++) {
		if (!elf_file_section(file, stub_sections[i].name, &header))
			continue;
		if (add_stubs(file, machine, &header, stubs))
			return -ENOMEM;
		if (stub_sections[i].uses_general_relocations)
			needed = ARRAY_SIZE(relocations);
	}
	vec_sort(stubs, compare_stubs);
	vec_for_each(stub, stubs) {
		struct plt_stub **entry = hashmap_put(&by_slot, &stub->slot, NULL);

		if (!entry)
			return -ENOMEM;
		*entry = stub;
	}
	for (size_t i = 0; i < needed; i++)
		name_stubs(file, machine, relocations[i], &by_slot);
	return 0;
}

int plt_read(const struct elf_file *file, plt_stub_vec *stubs)
{
	int ret = 0;

	for (size_t i = 0; i < ARRAY_SIZE(machines); i++)
		if (machines[i].number == file->header.e_machine)
			ret = read_stubs(file, &machines[i], stubs);
	if (ret)
		vec_free(stubs);
	return ret;
}
