#include "runtime/dotnet/metadata.h"

#include "base/io/cursor.h"

#define COLUMNS_MAX 9
#define PAGE_BYTES 4096
#define STRING_PIECE_BYTES 128
#define TABLES_HEADER_BYTES 24
#define VISIBILITY_MASK 7
#define VISIBILITY_FIRST_NESTED 2

enum heap_flags {
	WIDE_STRINGS = 0x01,
	WIDE_GUIDS = 0x02,
	WIDE_BLOBS = 0x04,
	HAS_EXTRA_WORD = 0x40,
};

/* What a column holds: the index of a row in one table or in one of several, or one of the rest. */
enum column {
	/* clang-format off */
	MODULE, TYPE_REF, TYPE_DEF, FIELD_PTR, FIELD, METHOD_PTR, METHOD_DEF, PARAM_PTR, PARAM,
	INTERFACE_IMPL, MEMBER_REF, CONSTANT, CUSTOM_ATTRIBUTE, FIELD_MARSHAL, DECL_SECURITY,
	CLASS_LAYOUT, FIELD_LAYOUT, STANDALONE_SIG, EVENT_MAP, EVENT_PTR, EVENT, PROPERTY_MAP,
	PROPERTY_PTR, PROPERTY, METHOD_SEMANTICS, METHOD_IMPL, MODULE_REF, TYPE_SPEC, IMPL_MAP,
	FIELD_RVA, ENC_LOG, ENC_MAP, ASSEMBLY, ASSEMBLY_PROCESSOR, ASSEMBLY_OS, ASSEMBLY_REF,
	ASSEMBLY_REF_PROCESSOR, ASSEMBLY_REF_OS, FILE_TABLE, EXPORTED_TYPE, MANIFEST_RESOURCE,
	NESTED_CLASS, GENERIC_PARAM, METHOD_SPEC, GENERIC_CONSTRAINT,

	TYPE_DEF_OR_REF, HAS_CONSTANT, HAS_ATTRIBUTE, HAS_MARSHAL, HAS_SECURITY, MEMBER_PARENT,
	HAS_SEMANTICS, METHOD_DEF_OR_REF, MEMBER_FORWARDED, IMPLEMENTATION, ATTRIBUTE_TYPE,
	RESOLUTION_SCOPE,

	U16, U32, STRING, GUID, BLOB,
	/* clang-format on */
};

/* The columns that are read. */
enum {
	MODULE_NAME = 1,
	MODULE_ID = 2,
	TYPE_FLAGS = 0,
	TYPE_NAME = 1,
	TYPE_NAMESPACE = 2,
	TYPE_FIRST_METHOD = 5,
	METHOD_NAME = 3,
	ASSEMBLY_NAME = 7,
	NESTED_INNER = 0,
	NESTED_OUTER = 1,
};

/* No column refers to the module's table, so its number ends a row. Later tables are not needed. */
static const uint8_t columns[NESTED_CLASS + 1][COLUMNS_MAX + 1] = {
	[MODULE] = { U16, STRING, GUID, GUID, GUID },
	[TYPE_REF] = { RESOLUTION_SCOPE, STRING, STRING },
	[TYPE_DEF] = { U32, STRING, STRING, TYPE_DEF_OR_REF, FIELD, METHOD_DEF },
	[FIELD_PTR] = { FIELD },
	[FIELD] = { U16, STRING, BLOB },
	[METHOD_PTR] = { METHOD_DEF },
	[METHOD_DEF] = { U32, U16, U16, STRING, BLOB, PARAM },
	[PARAM_PTR] = { PARAM },
	[PARAM] = { U16, U16, STRING },
	[INTERFACE_IMPL] = { TYPE_DEF, TYPE_DEF_OR_REF },
	[MEMBER_REF] = { MEMBER_PARENT, STRING, BLOB },
	[CONSTANT] = { U16, HAS_CONSTANT, BLOB },
	[CUSTOM_ATTRIBUTE] = { HAS_ATTRIBUTE, ATTRIBUTE_TYPE, BLOB },
	[FIELD_MARSHAL] = { HAS_MARSHAL, BLOB },
	[DECL_SECURITY] = { U16, HAS_SECURITY, BLOB },
	[CLASS_LAYOUT] = { U16, U32, TYPE_DEF },
	[FIELD_LAYOUT] = { U32, FIELD },
	[STANDALONE_SIG] = { BLOB },
	[EVENT_MAP] = { TYPE_DEF, EVENT },
	[EVENT_PTR] = { EVENT },
	[EVENT] = { U16, STRING, TYPE_DEF_OR_REF },
	[PROPERTY_MAP] = { TYPE_DEF, PROPERTY },
	[PROPERTY_PTR] = { PROPERTY },
	[PROPERTY] = { U16, STRING, BLOB },
	[METHOD_SEMANTICS] = { U16, METHOD_DEF, HAS_SEMANTICS },
	[METHOD_IMPL] = { TYPE_DEF, METHOD_DEF_OR_REF, METHOD_DEF_OR_REF },
	[MODULE_REF] = { STRING },
	[TYPE_SPEC] = { BLOB },
	[IMPL_MAP] = { U16, MEMBER_FORWARDED, STRING, MODULE_REF },
	[FIELD_RVA] = { U32, FIELD },
	[ENC_LOG] = { U32, U32 },
	[ENC_MAP] = { U32 },
	[ASSEMBLY] = { U32, U16, U16, U16, U16, U32, BLOB, STRING, STRING },
	[ASSEMBLY_PROCESSOR] = { U32 },
	[ASSEMBLY_OS] = { U32, U32, U32 },
	[ASSEMBLY_REF] = { U16, U16, U16, U16, U32, BLOB, STRING, STRING, BLOB },
	[ASSEMBLY_REF_PROCESSOR] = { U32, ASSEMBLY_REF },
	[ASSEMBLY_REF_OS] = { U32, U32, U32, ASSEMBLY_REF },
	[FILE_TABLE] = { U32, STRING, BLOB },
	[EXPORTED_TYPE] = { U32, U32, STRING, STRING, IMPLEMENTATION },
	[MANIFEST_RESOURCE] = { U32, U32, STRING, IMPLEMENTATION },
	[NESTED_CLASS] = { TYPE_DEF, TYPE_DEF },
};

#define OF(table) (1ULL << (table))

/* An index into one of several tables has a tag in its low bits that says which. */
static const struct choice {
	uint64_t tables;
	uint8_t tag_bits;
} choices[U16] = {
	[TYPE_DEF_OR_REF] = { OF(TYPE_DEF) | OF(TYPE_REF) | OF(TYPE_SPEC), 2 },
	[HAS_CONSTANT] = { OF(FIELD) | OF(PARAM) | OF(PROPERTY), 2 },
	[HAS_ATTRIBUTE] = { OF(METHOD_DEF) | OF(FIELD) | OF(TYPE_REF) | OF(TYPE_DEF) | OF(PARAM) |
				    OF(INTERFACE_IMPL) | OF(MEMBER_REF) | OF(MODULE) |
				    OF(DECL_SECURITY) | OF(PROPERTY) | OF(EVENT) |
				    OF(STANDALONE_SIG) | OF(MODULE_REF) | OF(TYPE_SPEC) |
				    OF(ASSEMBLY) | OF(ASSEMBLY_REF) | OF(FILE_TABLE) |
				    OF(EXPORTED_TYPE) | OF(MANIFEST_RESOURCE) | OF(GENERIC_PARAM) |
				    OF(GENERIC_CONSTRAINT) | OF(METHOD_SPEC),
			    5 },
	[HAS_MARSHAL] = { OF(FIELD) | OF(PARAM), 1 },
	[HAS_SECURITY] = { OF(TYPE_DEF) | OF(METHOD_DEF) | OF(ASSEMBLY), 2 },
	[MEMBER_PARENT] = { OF(TYPE_DEF) | OF(TYPE_REF) | OF(MODULE_REF) | OF(METHOD_DEF) |
				    OF(TYPE_SPEC),
			    3 },
	[HAS_SEMANTICS] = { OF(EVENT) | OF(PROPERTY), 1 },
	[METHOD_DEF_OR_REF] = { OF(METHOD_DEF) | OF(MEMBER_REF), 1 },
	[MEMBER_FORWARDED] = { OF(FIELD) | OF(METHOD_DEF), 1 },
	[IMPLEMENTATION] = { OF(FILE_TABLE) | OF(ASSEMBLY_REF) | OF(EXPORTED_TYPE), 2 },
	[ATTRIBUTE_TYPE] = { OF(METHOD_DEF) | OF(MEMBER_REF), 3 },
	[RESOLUTION_SCOPE] = { OF(MODULE) | OF(MODULE_REF) | OF(ASSEMBLY_REF) | OF(TYPE_REF), 2 },
};

struct row {
	uint32_t cells[COLUMNS_MAX];
};

static bool is_wide(const struct dotnet_metadata *metadata, enum column column)
{
	struct choice choice;

	if (column >= STRING)
		return metadata->heap_flags & WIDE_STRINGS << (column - STRING);
	if (column >= U16)
		return column == U32;
	choice = column < TYPE_DEF_OR_REF ? (struct choice){ OF(column), 0 } : choices[column];
	for (; choice.tables; choice.tables &= choice.tables - 1) {
		if (metadata->row_counts[__builtin_ctzll(choice.tables)] >> (16 - choice.tag_bits))
			return true;
	}
	return false;
}

static size_t cell_bytes(const struct dotnet_metadata *metadata, enum column column)
{
	return is_wide(metadata, column) ? 4 : 2;
}

static size_t row_bytes(const struct dotnet_metadata *metadata, enum column table)
{
	size_t bytes = 0;

	for (const uint8_t *column = columns[table]; *column; column++)
		bytes += cell_bytes(metadata, *column);
	return bytes;
}

static bool read_within(const struct dotnet_metadata *metadata, struct dotnet_span span,
			uint64_t offset, void *data, size_t size)
{
	return offset <= span.size && size <= span.size - offset &&
	       !process_read_memory(metadata->process, span.addr + offset, data, size);
}

static bool read_row(const struct dotnet_metadata *metadata, enum column table, uint32_t number,
		     struct row *row)
{
	const size_t size = row_bytes(metadata, table);
	unsigned char bytes[sizeof(*row)] = { 0 };
	struct cursor cells = cursor_over(bytes, size);

	*row = (struct row){ 0 };
	if (!number || number > metadata->row_counts[table] ||
	    !read_within(metadata, metadata->tables,
			 metadata->table_offsets[table] + (uint64_t)(number - 1) * size, bytes,
			 size))
		return false;
	for (size_t i = 0; columns[table][i]; i++)
		row->cells[i] =
			(uint32_t)cursor_uint(&cells, cell_bytes(metadata, columns[table][i]));
	return true;
}

static bool find_streams(struct dotnet_metadata *metadata, struct dotnet_span span)
{
	unsigned char bytes[DOTNET_ROOT_BYTES_MAX] = { 0 };
	struct cursor root = cursor_over(bytes, MIN(sizeof(bytes), span.size));

	if (!read_within(metadata, span, 0, bytes, root.size) ||
	    cursor_u32(&root) != DOTNET_METADATA_SIGNATURE)
		return false;
	cursor_skip(&root, 8);
	cursor_skip(&root, cursor_u32(&root)); /* the version string */
	cursor_skip(&root, 2);
	for (size_t left = cursor_u16(&root); left && !root.failed; left--) {
		const uint64_t offset = cursor_u32(&root), size = cursor_u32(&root);
		const struct dotnet_span stream = { span.addr + offset, size };
		const char *name = cursor_str(&root);

		cursor_seek(&root, ALIGN_UP(root.pos, 4));
		if (offset + size > span.size)
			return false;
		if (!strcmp(name, "#~") || !strcmp(name, "#-"))
			metadata->tables = stream;
		else if (!strcmp(name, "#Strings"))
			metadata->strings = stream;
		else if (!strcmp(name, "#GUID"))
			metadata->guids = stream;
	}
	return !root.failed;
}

static bool find_tables(struct dotnet_metadata *metadata)
{
	unsigned char bytes[TABLES_HEADER_BYTES + sizeof(metadata->row_counts)] = { 0 };
	struct cursor header = cursor_over(bytes, MIN(sizeof(bytes), metadata->tables.size));
	uint64_t present, offset;

	if (!read_within(metadata, metadata->tables, 0, bytes, header.size))
		return false;
	cursor_skip(&header, 6);
	metadata->heap_flags = (uint8_t)cursor_u16(&header);
	present = cursor_u64(&header);
	metadata->sorted_tables = cursor_u64(&header);
	for (size_t table = 0; table < DOTNET_TABLES; table++)
		metadata->row_counts[table] = present & OF(table) ? cursor_u32(&header) : 0;
	offset = header.pos + (metadata->heap_flags & HAS_EXTRA_WORD ? 4 : 0);
	for (enum column table = MODULE; table <= NESTED_CLASS; table++) {
		metadata->table_offsets[table] = offset;
		offset += (uint64_t)metadata->row_counts[table] * row_bytes(metadata, table);
	}
	return !header.failed && offset <= metadata->tables.size;
}

bool dotnet_metadata_open(const struct process *process, struct dotnet_span span,
			  struct dotnet_metadata *metadata)
{
	struct row module;

	*metadata = (struct dotnet_metadata){ .process = process };
	return find_streams(metadata, span) && find_tables(metadata) &&
	       read_row(metadata, MODULE, 1, &module) &&
	       read_within(metadata, metadata->guids,
			   (module.cells[MODULE_ID] - 1) * sizeof(metadata->id), metadata->id,
			   sizeof(metadata->id));
}

bool dotnet_read_string(const struct process *process, uint64_t addr, uint64_t max_bytes,
			struct buf *text)
{
	char piece[STRING_PIECE_BYTES];

	for (uint64_t left = MIN(max_bytes, DOTNET_STRING_BYTES_MAX); left;) {
		const size_t size = MIN(MIN(left, sizeof(piece)), PAGE_BYTES - addr % PAGE_BYTES);
		size_t length;

		if (process_read_memory(process, addr, piece, size))
			return false;
		length = strnlen(piece, size);
		buf_add(text, piece, length);
		left = length < size ? 0 : left - size;
		addr += size;
	}
	return true;
}

static bool add_string(const struct dotnet_metadata *metadata, uint32_t index, struct buf *text)
{
	return index < metadata->strings.size &&
	       dotnet_read_string(metadata->process, metadata->strings.addr + index,
				  metadata->strings.size - index, text);
}

static bool add_cell(const struct dotnet_metadata *metadata, enum column table, uint32_t number,
		     size_t column, struct buf *text)
{
	struct row row;

	return read_row(metadata, table, number, &row) &&
	       add_string(metadata, row.cells[column], text);
}

/* The row of the type that another is nested in, or 0. */
static uint32_t find_outer_type(const struct dotnet_metadata *metadata, uint32_t inner)
{
	const bool is_sorted = metadata->sorted_tables & OF(NESTED_CLASS);
	uint32_t low = 0, high = metadata->row_counts[NESTED_CLASS];
	struct row row;

	if (!is_sorted && high > DOTNET_UNSORTED_ROWS_MAX)
		return 0;
	while (low < high) {
		const uint32_t middle = is_sorted ? low + (high - low) / 2 : low;

		if (!read_row(metadata, NESTED_CLASS, middle + 1, &row))
			return 0;
		if (row.cells[NESTED_INNER] == inner)
			return row.cells[NESTED_OUTER];
		if (!is_sorted || row.cells[NESTED_INNER] < inner)
			low = middle + 1;
		else
			high = middle;
	}
	return 0;
}

/* Appends the type's full name and a dot. */
static bool add_type(const struct dotnet_metadata *metadata, uint32_t number, struct buf *name)
{
	struct row types[DOTNET_NESTING_MAX];
	size_t count = 0;

	for (;;) {
		if (count == ARRAY_SIZE(types) ||
		    !read_row(metadata, TYPE_DEF, number, &types[count]))
			return false;
		if ((types[count++].cells[TYPE_FLAGS] & VISIBILITY_MASK) < VISIBILITY_FIRST_NESTED)
			break;
		number = find_outer_type(metadata, number);
	}
	while (count--) {
		for (size_t column = TYPE_NAMESPACE; column >= TYPE_NAME; column--) {
			const uint32_t index = types[count].cells[column];
			const size_t before = name->len;

			if (index && !add_string(metadata, index, name))
				return false;
			if (name->len > before)
				buf_putc(name, '.');
		}
	}
	return true;
}

/* A type's methods go up to the next type's first. Emitted ones may be listed in another order. */
static bool has_method(const struct dotnet_metadata *metadata, uint32_t type, uint32_t method)
{
	struct row row;

	if (metadata->row_counts[METHOD_PTR])
		return true;
	if (!read_row(metadata, TYPE_DEF, type, &row) || method < row.cells[TYPE_FIRST_METHOD])
		return false;
	return type == metadata->row_counts[TYPE_DEF] ||
	       (read_row(metadata, TYPE_DEF, type + 1, &row) &&
		method < row.cells[TYPE_FIRST_METHOD]);
}

bool dotnet_metadata_name_method(const struct dotnet_metadata *metadata, uint32_t type_row,
				 uint32_t method_row, struct buf *name)
{
	return has_method(metadata, type_row, method_row) && add_type(metadata, type_row, name) &&
	       add_cell(metadata, METHOD_DEF, method_row, METHOD_NAME, name);
}

bool dotnet_metadata_name_module(const struct dotnet_metadata *metadata, struct buf *name)
{
	return add_cell(metadata, MODULE, 1, MODULE_NAME, name);
}

bool dotnet_metadata_name_assembly(const struct dotnet_metadata *metadata, struct buf *name)
{
	return add_cell(metadata, ASSEMBLY, 1, ASSEMBLY_NAME, name);
}
