#include "unwind/image.h"

#include "unit.h"

#define WRITABLE_VADDR 0x8000

static void add_number(struct buf *out, uint64_t number, size_t size)
{
	buf_add(out, &number, size);
}

void image_add_code(struct image *image, uint64_t elf_vaddr, const void *code, size_t size)
{
	memcpy(image->code + (elf_vaddr - IMAGE_CODE_VADDR), code, size);
}

void image_add_fde(struct image *image, uint64_t start, uint32_t code_bytes, const void *program,
		   size_t size)
{
	struct buf *out = &image->data;

	if (!out->len && image->machine == EM_AARCH64)
		buf_add(out, BYTES("\x10\0\0\0\0\0\0\0\1zR\0\x04\x78\x1e\1\x1b\x0c\x1f\0"));
	else if (!out->len)
		buf_add(out,
			BYTES("\x14\0\0\0\0\0\0\0\1zR\0\x01\x78\x10\1\x1b\x0c\x07\x08\x90\1\0\0"));
	add_number(out, 13 + size, 4);
	add_number(out, out->len, 4);
	add_number(out, start - (IMAGE_DATA_VADDR + out->len), 4);
	add_number(out, code_bytes, 4);
	add_number(out, 0, 1);
	buf_add(out, program, size);
}

struct go_parts {
	enum image_go_release release;
	size_t field_bytes, instruction_bytes;
	struct buf strings; /* names, values and files alike */
	struct buf index, functions;
	size_t strings_pos, functions_pos; /* from where offsets to them count */
};

static void add_run(struct go_parts *go, int change, size_t code_bytes)
{
	add_number(&go->strings, 2 * (uint64_t)change, 1);
	add_number(&go->strings, code_bytes / go->instruction_bytes, 1);
}

static void start_string(struct go_parts *go)
{
	buf_putc(&go->strings, 0);
	add_number(&go->functions, go->strings_pos + go->strings.len, 4);
}

static void add_go_function(struct go_parts *go, uint64_t address, int line,
			    const struct image_go_function *function)
{
	add_number(&go->index, address, go->field_bytes);
	add_number(&go->index, go->functions_pos + go->functions.len, go->field_bytes);
	add_number(&go->functions, address, go->field_bytes);
	start_string(go);
	buf_puts(&go->strings, function->name);
	add_number(&go->functions, 0, 8);
	start_string(go);
	add_run(go, 1, function->frame_bytes ? 4 : function->code_bytes);
	if (function->frame_bytes)
		add_run(go, function->frame_bytes,
			function->code_bytes - 4 - (function->more_bytes ? 8 : 0));
	if (function->more_bytes)
		add_run(go, function->more_bytes, 8);
	start_string(go);
	add_run(go, 2, function->code_bytes); /* file 1 */
	start_string(go);
	add_run(go, line + 1, function->code_bytes);
	add_number(&go->functions, 0, go->release == IMAGE_GO_1_15 ? 4 : 8);
	if (go->release >= IMAGE_GO_1_20)
		add_number(&go->functions, (uint64_t)line, 4);
	add_number(&go->functions, (uint64_t)function->flags << 8, 4);
}

static void add_go_module(struct image *image, uint64_t names_pos, uint64_t text_vaddr)
{
	const uint64_t module[48] = { IMAGE_DATA_VADDR,
				      IMAGE_DATA_VADDR + names_pos, [22] = text_vaddr };

	buf_add(&image->writable, BYTES("\xff Go buildinf:\0\0"));
	buf_add(&image->writable, module, sizeof(module));
}

void image_add_go(struct image *image, enum image_go_release release, uint64_t text_vaddr,
		  const struct image_go_function *functions, size_t count)
{
	static const uint32_t magics[] = { 0xfffffffb, 0xfffffffa, 0xfffffff0, 0xfffffff1,
					   0xfffffff1 };
	const size_t strings_pos = 2048, units_pos = 2040, index_pos = release ? 72 : 16;
	struct go_parts go = { .release = release,
			       .field_bytes = release >= IMAGE_GO_1_18 ? 4 : 8,
			       .instruction_bytes = image->machine == EM_AARCH64 ? 4 : 1,
			       .strings_pos = release ? 0 : strings_pos,
			       .functions_pos = release ? 512 - index_pos : 512 };
	uint64_t address = release >= IMAGE_GO_1_18 ? 0 : text_vaddr;
	const uint64_t positions[] = { strings_pos, units_pos, strings_pos, strings_pos,
				       index_pos };
	char table[4096] = { 0 };
	struct buf header auto_buf = { 0 };

	buf_puts(&go.strings, "x.go");
	for (size_t i = 0; i < count; address += functions[i++].code_bytes)
		add_go_function(&go, address, (int)i + 10, &functions[i]);
	add_number(&go.index, address, go.field_bytes);
	add_number(&go.index, units_pos, 4);
	add_number(&header, magics[release], 6);
	add_number(&header, go.instruction_bytes | 8 << 8, 2);
	add_number(&header, count, 8);
	add_number(&header, 1, 8);
	if (release >= IMAGE_GO_1_18)
		add_number(&header, release == IMAGE_GO_1_26 ? 0 : text_vaddr, 8);
	buf_add(&header, positions, sizeof(positions));
	memcpy(table, header.data, header.len);
	memcpy(table + index_pos, go.index.data, go.index.len);
	memcpy(table + 512, go.functions.data, go.functions.len);
	memcpy(table + units_pos + 4, &go.strings_pos, 4);
	memcpy(table + strings_pos, go.strings.data, go.strings.len);
	buf_add(&image->data, table, sizeof(table));
	add_go_module(image, strings_pos, text_vaddr);
	buf_free(&go.strings);
	buf_free(&go.index);
	buf_free(&go.functions);
}

static char *image_take(struct image *image, size_t *size)
{
	const Elf64_Phdr segments[] = {
		{ PT_LOAD, PF_R | PF_X, IMAGE_CODE_VADDR, IMAGE_CODE_VADDR,
		  .p_filesz = IMAGE_CODE_BYTES },
		{ PT_LOAD, PF_R, IMAGE_DATA_VADDR, IMAGE_DATA_VADDR, .p_filesz = image->data.len },
		{ PT_LOAD, PF_R | PF_W, WRITABLE_VADDR, WRITABLE_VADDR,
		  .p_filesz = image->writable.len },
	};
	const Elf64_Ehdr header = { .e_ident = ELFMAG "\2\1\1",
				    .e_type = ET_DYN,
				    .e_machine = image->machine,
				    .e_version = EV_CURRENT,
				    .e_entry = IMAGE_CODE_VADDR,
				    .e_phoff = sizeof(header),
				    .e_ehsize = sizeof(header),
				    .e_phentsize = sizeof(segments[0]),
				    .e_phnum = ARRAY_SIZE(segments) };
	char *bytes;

	*size = WRITABLE_VADDR + image->writable.len;
	bytes = calloc(1, *size);
	REQUIRE(bytes && image->data.len <= WRITABLE_VADDR - IMAGE_DATA_VADDR);
	memcpy(bytes, &header, sizeof(header));
	memcpy(bytes + sizeof(header), segments, sizeof(segments));
	memcpy(bytes + IMAGE_CODE_VADDR, image->code, IMAGE_CODE_BYTES);
	memcpy(bytes + IMAGE_DATA_VADDR, buf_str(&image->data), image->data.len);
	memcpy(bytes + WRITABLE_VADDR, buf_str(&image->writable), image->writable.len);
	buf_free(&image->data);
	buf_free(&image->writable);
	return bytes;
}

struct elf_file *image_open(struct image *image)
{
	struct elf_file *file = NULL;
	size_t size;
	char *bytes = image_take(image, &size);

	REQUIRE_OK(elf_file_adopt(bytes, size, &file));
	return file;
}

struct object *image_save(struct image *image, const char *name)
{
	struct object *object = NULL;
	size_t size;
	auto_free char *bytes = image_take(image, &size);

	REQUIRE_OK(object_open_path(unit_write_file(name, bytes, size), &object));
	return object;
}
