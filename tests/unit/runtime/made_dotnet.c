#include "made_dotnet.h"

#include <string.h>

#define IMAGE_ADDR 0x18000
#define CLI_RVA 0x400
#define FLAT_SHIFT 0x200 /* from an RVA to its offset in the file */
#define CODE_RVA 0x2000
#define BUCKETS 3

/* By the major version less 8. */
static const struct offsets {
	uint16_t image, emitted, precompiled, method_map, dynamic_name;
} offsets[] = { { 272, 1688, 1152, 432, 24 },
		{ 288, 1120, 984, 432, 32 },
		{ 224, 840, 704, 360, 32 } };

static const struct offsets *offsets_of(const struct made_clr *clr)
{
	return &offsets[clr->options.major - 8];
}

static unsigned char *at(const struct made_clr *clr, uint64_t addr)
{
	return clr->bytes + (addr - MADE_CLR_ADDR);
}

static uint64_t get(const struct made_clr *clr, uint64_t addr, size_t size)
{
	uint64_t value = 0;

	memcpy(&value, at(clr, addr), size);
	return value;
}

void made_clr_put(struct made_clr *clr, uint64_t addr, uint64_t value, size_t size)
{
	memcpy(at(clr, addr), &value, size);
}

static void append(struct made_clr *clr, uint64_t *end, uint64_t value, size_t size)
{
	made_clr_put(clr, *end, value, size);
	*end += size;
}

static void append_bytes(struct made_clr *clr, uint64_t *end, const void *data, size_t size)
{
	if (data)
		memcpy(at(clr, *end), data, size);
	*end += size;
}

static uint64_t allocate(struct made_clr *clr, size_t size)
{
	const uint64_t addr = clr->data_end;

	clr->data_end += (size + 7) & ~7UL;
	return addr;
}

/* Allocates an object, and stores a pointer to it. */
static uint64_t allocate_at(struct made_clr *clr, uint64_t pointer_addr, size_t size)
{
	const uint64_t addr = allocate(clr, size);

	made_clr_put(clr, pointer_addr, addr, 8);
	return addr;
}

static const char strings[] =
	"\0Shop.dll\0Shop\0Cart\0Line\0Program\0Total\0Add\0Price\0Main\0<Module>";

static void append_string(struct made_clr *clr, uint64_t *end, const char *text)
{
	const char *found = strings;

	while (strcmp(found, text) != 0)
		found += strlen(found) + 1;
	append(clr, end, (uint64_t)(found - strings), clr->options.is_wide ? 4 : 2);
}

static void append_type(struct made_clr *clr, uint64_t *end, uint32_t flags, const char *space,
			const char *name, uint16_t first_method)
{
	append(clr, end, flags, 4);
	append_string(clr, end, name);
	append_string(clr, end, space);
	append(clr, end, (uint64_t)first_method << 32 | 1 << 16, 6);
}

/* With 2,048 signatures, the index of an attribute's owner no longer fits in 2 bytes. */
static void append_tables(struct made_clr *clr, uint64_t *end)
{
	static const char *const methods[] = { "Total", "Add", "Price", "Main" };
	const bool is_wide = clr->options.is_wide;
	const uint32_t rows[] = {
		[0] = 1,    [2] = 4,   [6] = 4, [0xc] = 1, [0x11] = is_wide ? 2048 : 1,
		[0x20] = 1, [0x29] = 1
	};
	uint64_t present = 0;

	for (size_t table = 0; table < sizeof(rows) / sizeof(*rows); table++)
		present |= (uint64_t)(rows[table] > 0) << table;
	append(clr, end, (uint64_t)is_wide << 48, 8);
	append(clr, end, present, 8);
	append(clr, end, clr->options.is_emitted ? 0 : present, 8);
	for (size_t table = 0; table < sizeof(rows) / sizeof(*rows); table++)
		append(clr, end, rows[table], rows[table] ? 4 : 0);
	append(clr, end, 0, 2);
	append_string(clr, end, "Shop.dll");
	append(clr, end, 1, 6);
	append_type(clr, end, 0, "", "<Module>", MADE_TOTAL);
	append_type(clr, end, 1, "Shop", "Cart", MADE_TOTAL);
	append_type(clr, end, 3, "", "Line", MADE_PRICE);
	append_type(clr, end, 0, "", "Program", MADE_MAIN);
	for (size_t i = 0; i < sizeof(methods) / sizeof(*methods); i++) {
		append(clr, end, 0, 8);
		append_string(clr, end, methods[i]);
		append(clr, end, 1 << 16, 4);
	}
	*end += (is_wide ? 8 : 6) + 2 * rows[0x11] + 18;
	append_string(clr, end, "Shop");
	append_string(clr, end, "");
	append(clr, end, 2 << 16 | 3, 4); /* Line is in Cart */
}

/* Returns its size. */
static uint64_t put_metadata(struct made_clr *clr, uint64_t start)
{
	const uint64_t guids_off = 96, strings_off = 112, tables_off = 192;
	uint64_t end = start + tables_off, header = start;

	clr->metadata = start;
	append_tables(clr, &end);
	memcpy(at(clr, start + guids_off), "a module's MVID", 16);
	memcpy(at(clr, start + strings_off), strings, sizeof(strings));
	append_bytes(clr, &header, "BSJB\1\0\1\0\0\0\0\0\4\0\0\0v4\0\0\0\0\3\0", 24);
	append(clr, &header, (end - start - tables_off) << 32 | tables_off, 8);
	append_bytes(clr, &header, "#~\0", 4);
	append(clr, &header, sizeof(strings) << 32 | strings_off, 8);
	append_bytes(clr, &header, "#Strings\0\0\0", 12);
	append(clr, &header, 16ULL << 32 | guids_off, 8);
	append_bytes(clr, &header, "#GUID\0\0", 8);
	return end - start;
}

/* As the compilers make them: a flat image has 32-bit headers, and a precompiled one 64-bit. */
static void put_image(struct made_clr *clr)
{
	const bool is_flat = clr->options.is_flat;
	const uint64_t header = IMAGE_ADDR + 128, optional_bytes = is_flat ? 224 : 240;
	const uint64_t section = header + 24 + optional_bytes;
	const uint64_t cli = IMAGE_ADDR + CLI_RVA - (is_flat ? FLAT_SHIFT : 0);
	uint64_t pointer = clr->module + offsets_of(clr)->image;

	made_clr_put(clr, IMAGE_ADDR + 60, 128, 4);
	made_clr_put(clr, header, 1ULL << 48 | 'E' << 8 | 'P', 8);
	made_clr_put(clr, header + 20, optional_bytes, 2);
	made_clr_put(clr, header + 24, is_flat ? 0x10b : 0x20b, 2);
	made_clr_put(clr, section - 16, CLI_RVA, 4);
	made_clr_put(clr, section + 12, 0x3000ULL << 32 | CLI_RVA, 8);
	made_clr_put(clr, section + 20, CLI_RVA - FLAT_SHIFT, 4);
	made_clr_put(clr, cli, 72, 4);
	made_clr_put(clr, cli + 8, put_metadata(clr, cli + 72) << 32 | (CLI_RVA + 72), 8);
	if (clr->options.major == 8) {
		pointer = allocate_at(clr, pointer, 16) + 8;
		pointer = allocate_at(clr, pointer, 128) + 120;
		pointer = allocate_at(clr, pointer, 16) + 8;
	}
	made_clr_put(clr, pointer, IMAGE_ADDR, 8);
}

static void put_emitted(struct made_clr *clr)
{
	const uint64_t saved = IMAGE_ADDR, data = saved + (clr->options.major == 8 ? 64 : 4);

	made_clr_put(clr, clr->module + offsets_of(clr)->emitted, saved, 8);
	made_clr_put(clr, saved + 16, data, clr->options.major == 8 ? 8 : 0);
	made_clr_put(clr, saved, put_metadata(clr, data), 4);
}

static uint64_t add_section(struct made_clr *clr, uint64_t start, uint64_t end, uint32_t flags)
{
	const uint64_t fragment = allocate(clr, 32), section = allocate_at(clr, fragment + 24, 48);

	made_clr_put(clr, fragment, get(clr, clr->tree_slot, 8), 8);
	made_clr_put(clr, clr->tree_slot, fragment | (flags & 1), 8);
	made_clr_put(clr, fragment + 8, start, 8);
	made_clr_put(clr, fragment + 16, end, 8);
	made_clr_put(clr, section, start, 8);
	made_clr_put(clr, section + 8, end, 8);
	made_clr_put(clr, section + 16, flags, 4);
	return section;
}

void made_clr_start(struct made_clr *clr, void *bytes, struct made_clr_options options)
{
	uint64_t section, heap, info;

	*clr = (struct made_clr){ .options = options,
				  .bytes = bytes,
				  .data_end = MADE_CLR_ADDR + 8,
				  .image_end = IMAGE_ADDR + CODE_RVA,
				  .heap_end = MADE_CLR_HEAP_ADDR,
				  .tree_slot = MADE_CLR_ADDR };
	/* All of it lies in the tree's first chunk. */
	for (int level = 0; level < 5; level++)
		clr->tree_slot = allocate_at(clr, clr->tree_slot, 2048);
	clr->module = allocate(clr, 1700);
	(options.is_emitted ? put_emitted : put_image)(clr);

	section = add_section(clr, MADE_CLR_HEAP_ADDR, MADE_CLR_ADDR + MADE_CLR_BYTES,
			      2 | options.is_collectible);
	heap = allocate_at(clr, section + 40, 48);
	made_clr_put(clr, heap + 32, MADE_CLR_HEAP_ADDR, 8);
	clr->nibble_map = allocate_at(clr, heap + 40, 256);

	section = add_section(clr, IMAGE_ADDR, MADE_CLR_HEAP_ADDR, 0);
	made_clr_put(clr, section + 32, clr->module, 8);
	info = allocate_at(clr, clr->module + offsets_of(clr)->precompiled, 480);
	made_clr_put(clr, info + 40, info, 8);
	clr->functions = allocate_at(clr, info + 80, 384);
	clr->function_count = info + 88;
	clr->buckets =
		allocate_at(clr, info + offsets_of(clr)->method_map + 16, 64UL * (BUCKETS + 1));
	made_clr_put(clr, clr->buckets, BUCKETS, 8);
}

uint64_t made_clr_method(struct made_clr *clr, enum made_clr_method row)
{
	const uint64_t chunk = allocate(clr, 64), method = chunk + 24 + 16;
	const uint64_t type = allocate_at(clr, chunk, 88), type_row = row == MADE_TOTAL ? 2 : row;

	made_clr_put(clr, chunk + 18, 0x8000, 2);
	made_clr_put(clr, method, 2 << 16 | 0x3000 | row, 4);
	if (clr->options.major > 8) {
		made_clr_put(clr, type + 8, type_row << 8 | 0x13, 4);
		made_clr_put(clr, type + 24, clr->module, 8);
		return method;
	}
	/* As for a generic type whose argument is another module's: 2 slots, 9 virtual methods. */
	made_clr_put(clr, type + 8, 9ULL << 32 | type_row << 16 | 0x13, 8);
	made_clr_put(clr, type + 80, clr->module, 8);
	return method;
}

uint64_t made_clr_dynamic_method(struct made_clr *clr, const char *name)
{
	const uint64_t method = allocate(clr, 48), size = strlen(name) + 1;

	made_clr_put(clr, method + 6, 7, 2);
	memcpy(at(clr, allocate_at(clr, method + offsets_of(clr)->dynamic_name, size)), name, size);
	return method;
}

/* Appends the functions' code and then their unwind information, and writes their table. */
static void put_functions(struct made_clr *clr, uint64_t base, uint64_t *end, uint64_t table,
			  const struct made_clr_function *functions, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		made_clr_put(clr, table + 12 * i, *end - base, 4);
		append_bytes(clr, end, functions[i].code, functions[i].code_bytes);
		made_clr_put(clr, table + 12 * i + 4, *end - base, 4);
	}
	for (size_t i = 0; i < count; i++) {
		const struct made_clr_function *function = &functions[i];

		made_clr_put(clr, table + 12 * i + 8, *end - base, 4);
		append(clr, end, 1, 2);
		append(clr, end, function->slot_count, 1);
		append(clr, end, function->frame_reg_and_offset, 1);
		append_bytes(clr, end, function->slots, 2UL * function->slot_count);
	}
}

/* Starts a block of the heap, at each of the 8 places in a nibble's 32 bytes in turn. */
static uint64_t start_block(struct made_clr *clr, uint64_t header)
{
	const uint64_t start = ((clr->heap_end + 8 + 31) & ~31UL) + clr->heap_end / 32 % 8 * 4;
	const uint64_t off = start - MADE_CLR_HEAP_ADDR, word = clr->nibble_map + off / 256 * 4;

	made_clr_put(clr, start - 8, header, 8);
	made_clr_put(clr, word, get(clr, word, 4) | (off % 32 / 4 + 1) << (28 - off / 32 % 8 * 4),
		     4);
	return clr->heap_end = start;
}

uint64_t made_clr_compile(struct made_clr *clr, uint64_t method,
			  const struct made_clr_function *functions, size_t count)
{
	const uint64_t header = allocate(clr, 36 + 12 * count), start = start_block(clr, header);
	const uint64_t off = start - MADE_CLR_HEAP_ADDR;

	made_clr_put(clr, header + 24, method, 8);
	made_clr_put(clr, header + 32, count, 4);
	put_functions(clr, MADE_CLR_HEAP_ADDR, &clr->heap_end, header + 36, functions, count);
	for (uint64_t word = off / 256 + 1;
	     clr->options.major >= 10 && word < (clr->heap_end - MADE_CLR_HEAP_ADDR) / 256; word++)
		made_clr_put(clr, clr->nibble_map + 4 * word, (off & ~15UL) + off % 16 / 4 + 9, 4);
	return start;
}

uint64_t made_clr_stub(struct made_clr *clr, const struct made_clr_function *stub)
{
	const uint64_t start = start_block(clr, 7);

	append_bytes(clr, &clr->heap_end, stub->code, stub->code_bytes);
	return start;
}

static void add_to_map(struct made_clr *clr, uint64_t key, uint64_t method)
{
	for (uint32_t seed = (uint32_t)(key >> 2);; seed += 1 + ((key >> 5) + 1) % (BUCKETS - 1)) {
		const uint64_t bucket = clr->buckets + 64UL * (seed % BUCKETS + 1);

		for (uint64_t slot = bucket; slot < bucket + 32; slot += 8) {
			if (get(clr, slot, 8))
				continue;
			made_clr_put(clr, slot, key, 8);
			made_clr_put(clr, slot + 32, method >> 1, 8);
			return;
		}
		*at(clr, bucket + 39) |= 0x80;
	}
}

uint64_t made_clr_precompile(struct made_clr *clr, uint64_t method,
			     const struct made_clr_function *functions, size_t count)
{
	/* All start in the same bucket, so that later ones collide. */
	const uint64_t start = clr->image_end += 12 - clr->image_end % 12;
	const uint64_t before = get(clr, clr->function_count, 4);

	put_functions(clr, IMAGE_ADDR, &clr->image_end, clr->functions + 12 * before, functions,
		      count);
	made_clr_put(clr, clr->function_count, before + count, 4);
	add_to_map(clr, start, method);
	return start;
}
