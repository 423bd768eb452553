#include <fcntl.h>

#include "base/io/file.h"
#include "base/text/text.h"
#include "symbols/dwarf/image.h"
#include "symbols/elf/find/finder.h"
#include "unit.h"

#define SOURCE "-Itests/workloads -g -O2 tests/workloads/names/inlined.c"

static const char *compile(const char *name, const char *arguments)
{
	const char *path = unit_path(name);

	/* NOLINTNEXTLINE(cert-env33-c) */
	REQUIRE_EQ(system(unit_format("gcc -o %s %s", path, arguments)), 0);
	return path;
}

static int open_symbols(const char *path, struct elf_symbols **symbols)
{
	struct finder *finder with_cleanup(finder_freep) = NULL;

	return finder_new(&(struct symbol_sources){ 0 }, &finder)
		       ?: finder_open_path(finder, path, symbols, NULL);
}

static uint64_t address_of(struct elf_symbols *symbols, const char *name)
{
	uint64_t elf_vaddr = 0, size;

	CHECK_OK(elf_symbols_find(symbols, name, &elf_vaddr, &size));
	return elf_vaddr;
}

/* The name at an address, or its cause. */
static const char *name_at(struct elf_symbols *symbols, uint64_t elf_vaddr)
{
	struct symbol symbol;
	enum cause cause = elf_symbols_lookup(symbols, elf_vaddr, ELF_LINES, &symbol);

	return cause ? cause_info(cause)->name : symbol.name;
}

/* The first address in hot() that is within inner(). */
static uint64_t find_inner(struct elf_symbols *symbols)
{
	uint64_t elf_vaddr = address_of(symbols, "hot");
	struct symbol symbol;

	while (!elf_symbols_lookup(symbols, elf_vaddr, ELF_LINES, &symbol) &&
	       symbol.frame_count != 3)
		elf_vaddr++;
	REQUIRE_EQ(symbol.frame_count, 3);
	CHECK_STR(symbol.frames[0].name, "inner");
	CHECK_STR(symbol.frames[1].name, "outer");
	CHECK_STR(symbol.frames[2].name, "hot");
	CHECK(ends_with(symbol.frames[2].file, "/names/inlined.c"));
	return elf_vaddr;
}

TEST(symbol_never_reaches_past_its_end)
{
	const char *source = unit_write_text(
		"a.s", ".macro fn name, bytes\n.globl \\name\n.type \\name, %function\n"
		       "\\name: .skip \\bytes\n.size \\name, \\bytes\n.endm\n"
		       "fn sized, 8\n.skip 8\n"
		       "fn around, 4\nfn within, 4\n.skip 8\n.size around, 16\n"
		       ".globl label\nlabel: .skip 8\n\"..@1.inner\": .skip 8\n"
		       ".globl framed\nframed: .cfi_startproc\n.skip 8\n.cfi_endproc\n"
		       ".cfi_startproc\n.skip 8\n.cfi_endproc\n");
	struct elf_symbols *whole with_cleanup(elf_symbols_freep) = NULL;
	struct elf_symbols *stripped with_cleanup(elf_symbols_freep) = NULL;
	static const struct {
		uint64_t offset;
		const char *whole, *stripped;
	} cases[] = {
		{ 7, "sized", "sized" },	 { 8, "no_symbol", "stripped" },
		{ 21, "within", "within" },	 { 25, "around", "around" },
		{ 47, "label", "stripped" },	 { 55, "framed", "framed" },
		{ 56, "no_symbol", "stripped" },
	};
	struct symbol symbol;
	uint64_t start;

	REQUIRE_OK(open_symbols(compile("a", unit_format("-shared -nostdlib %s", source)), &whole));
	REQUIRE_OK(open_symbols(compile("b", unit_format("-shared -nostdlib -s %s", source)),
				&stripped));
	start = address_of(whole, "sized");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		CHECK_STR(name_at(whole, start + cases[i].offset), cases[i].whole);
		CHECK_STR(name_at(stripped, start + cases[i].offset), cases[i].stripped);
	}
	elf_symbols_lookup(stripped, start + 60, ELF_FUNCTION, &symbol);
	CHECK_EQ(symbol.start, start + 56);
	CHECK_EQ(symbol.size, 8);
}

#ifdef __x86_64__
TEST(vdso_body_has_the_name_of_the_entry_that_jumps_to_it)
{
	const char *source = unit_write_text(
		"a.s", ".macro entry name\n0: .cfi_startproc\n.skip 256\n.cfi_endproc\n"
		       ".globl \\name\n.type \\name, @function\n\\name: jmp 0b\n"
		       ".size \\name, . - \\name\n.endm\nentry __vdso_time\nentry other\n");
	struct elf_symbols *symbols with_cleanup(elf_symbols_freep) = NULL;

	REQUIRE_OK(open_symbols(compile("a", unit_format("-shared -nostdlib -s %s", source)),
				&symbols));
	CHECK_STR(name_at(symbols, address_of(symbols, "__vdso_time") - 9), "__vdso_time");
	CHECK_STR(name_at(symbols, address_of(symbols, "other") - 9), "stripped");
}
#endif

TEST(relocatable_file_has_inlined_calls)
{
	struct elf_symbols *symbols with_cleanup(elf_symbols_freep) = NULL;

	REQUIRE_OK(open_symbols(compile("a.ko", "-c -ffunction-sections " SOURCE), &symbols));
	find_inner(symbols);
	CHECK_STR(name_at(symbols, address_of(symbols, "main")), "main");
}

TEST(parsed_dwarf_is_dropped_past_its_limit)
{
	struct elf_symbols *symbols with_cleanup(elf_symbols_freep) = NULL;
	/* Units that .debug_aranges lists are read one at a time, and would be dropped anyway. */
	const char *path = compile("a", unit_format("%s -DHOT=other tests/workloads/names/plugin.c "
						    "&& objcopy -R .debug_aranges %s",
						    SOURCE, unit_path("a")));
	size_t bytes[2];

	for (size_t limited = 0; limited < 2; limited++) {
		elf_symbols_free(take_ptr(symbols));
		REQUIRE_OK(open_symbols(path, &symbols));
		if (limited)
			elf_symbols_limit_dwarf(symbols, 0);
		CHECK_STR(name_at(symbols, address_of(symbols, "work")), "work");
		find_inner(symbols);
		bytes[limited] = elf_symbols_rest(symbols);
	}
	CHECK_LT(bytes[1], bytes[0]);
}

TEST(file_cut_while_it_is_read_gives_a_cause)
{
	struct elf_symbols *symbols with_cleanup(elf_symbols_freep) = NULL;
	const char *path = compile("a", SOURCE);
	uint64_t elf_vaddr;

	REQUIRE_OK(open_symbols(path, &symbols));
	elf_vaddr = find_inner(symbols);
	REQUIRE_OK(truncate(path, 100));
	CHECK_STR(name_at(symbols, elf_vaddr), "bad_elf");
}

static void overwrite(const char *path, const char *source)
{
	/* NOLINTNEXTLINE(cert-env33-c) */
	REQUIRE_EQ(system(unit_format("cat %s 1<>%s", source, path)), 0);
}

TEST(file_overwritten_while_it_is_read_gives_a_cause)
{
	static const char *const builds[][2] = {
		{ "-Wl,--build-id", "-Wl,--build-id -Dhot=new" },
		{ "-Wl,--build-id=none", "-Wl,--build-id=none -Dhot=a_name_that_moves_the_rest" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(builds); i++) {
		struct elf_symbols *symbols with_cleanup(elf_symbols_freep) = NULL;
		const char *path = compile("a", unit_format("%s " SOURCE, builds[i][0]));
		uint64_t elf_vaddr;

		REQUIRE_OK(open_symbols(path, &symbols));
		elf_vaddr = find_inner(symbols);
		overwrite(path, compile("b", unit_format("%s " SOURCE, builds[i][1])));
		CHECK_STR(name_at(symbols, elf_vaddr), "bad_elf");
	}
}

TEST(split_dwarf_overwritten_while_it_is_read_gives_a_cause)
{
	struct elf_symbols *symbols with_cleanup(elf_symbols_freep) = NULL;
	struct symbol symbol;
	uint64_t elf_vaddr;

	REQUIRE_OK(open_symbols(compile("a", "-gsplit-dwarf " SOURCE), &symbols));
	elf_vaddr = find_inner(symbols);
	compile("b", "-gsplit-dwarf -Dinner=a_name_that_moves_the_rest " SOURCE);
	overwrite(unit_path("a-inlined.dwo"), unit_path("b-inlined.dwo"));
	CHECK_EQ(elf_symbols_lookup(symbols, elf_vaddr, ELF_LINES, &symbol), CAUSE_NONE);
	CHECK_STR(symbol.frames[0].name, "hot");
	CHECK_EQ(symbol.dwarf_cause, CAUSE_BAD_DWARF);
}

TEST(dwarf_that_is_spilled_to_a_file_gives_the_same_lines)
{
	auto_buf struct buf padding = { 0 };
	const char *path;

	for (size_t i = 0; padding.len < 2 * DWARF_SPILLED_BYTES_MIN; i++)
		buf_printf(&padding, "char pad_%0200zu;\n", i);
	path = compile("a",
		       unit_format("-gz " SOURCE " %s", unit_write_text("pad.c", padding.data)));
	unit_write_text("file", "");
	for (int has_dir = 0; has_dir <= 1; has_dir++) {
		struct elf_symbols *symbols with_cleanup(elf_symbols_freep) = NULL;
		uint64_t elf_vaddr;

		REQUIRE_OK(open_symbols(path, &symbols));
		elf_symbols_spill_dwarf(symbols, unit_path(has_dir ? "cache" : "file/cache"));
		elf_vaddr = find_inner(symbols);
		CHECK_EQ(elf_symbols_rest(symbols) < DWARF_SPILLED_BYTES_MIN, has_dir);
		CHECK_EQ(find_inner(symbols), elf_vaddr);
	}
	CHECK_EQ(rmdir(unit_path("cache")), 0); /* so it is empty */
}

TEST(lookup_without_memory_is_never_wrong)
{
	struct elf_symbols *first with_cleanup(elf_symbols_freep) = NULL;
	const char *path = compile("a", "-gz " SOURCE);
	uint64_t elf_vaddr;

	REQUIRE_OK(open_symbols(path, &first));
	elf_vaddr = find_inner(first);
	FOR_EACH_ALLOC_FAILURE {
		struct elf_symbols *symbols with_cleanup(elf_symbols_freep) = NULL;
		struct symbol symbol;
		enum cause cause;

		if (open_symbols(path, &symbols)) {
			CHECK(unit_alloc_failed());
			continue;
		}
		cause = elf_symbols_lookup(symbols, elf_vaddr, ELF_LINES, &symbol);
		CHECK(cause ? cause == CAUSE_OUT_OF_MEMORY
			    : symbol.frame_count == 3 || symbol.dwarf_cause);
		if (unit_alloc_failed())
			CHECK_EQ(find_inner(symbols), elf_vaddr);
	}
}

TEST(damaged_bytes_cost_only_names)
{
	size_t size;
	const char *image = unit_read_file(compile("a", "-Wl,-z,noseparate-code " SOURCE), &size);

	for (int round = 0; round < 300; round++) {
		struct elf_symbols *symbols with_cleanup(elf_symbols_freep) = NULL;
		struct elf_parts parts = { 0 };
		char *copy = memcpy(malloc(size), image, size);
		struct symbol symbol;

		for (int i = 0; i < 12; i++)
			unit_random_bytes(copy + unit_random_below(size), 1);
		if (elf_file_adopt(copy, size, &parts.binary))
			continue;
		REQUIRE_OK(elf_symbols_new(&parts, &symbols));
		for (uint64_t elf_vaddr = 0x600; elf_vaddr < 0xa00; elf_vaddr += 24)
			if (!elf_symbols_lookup(symbols, elf_vaddr, ELF_LINES, &symbol))
				CHECK(*symbol.name && *symbol.frames[0].name);
	}
}
