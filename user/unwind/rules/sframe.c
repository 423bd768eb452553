#include "unwind/rules/sframe.h"

#include "unwind/machine.h"

#define SEGMENT_TYPE 0x6474e554 /* PT_GNU_SFRAME */
#define MAGIC 0xdee2
#define VERSION_MAX 3
#define OWN_ABI (ARCH_LINK_REG == RULE_NO_REG ? 3 : 2)

/* The header's flags. */
#define IS_SORTED 0x1
#define STARTS_COUNT_FROM_ENTRY 0x4 /* and not from the section */
#define KNOWN_FLAGS 0x7

/* A function's. */
#define ADDRESS_SIZE_MASK 0x0f
#define ROWS_REPEAT 0x10 /* as for the entries of a PLT */
#define IS_SIGNAL_FRAME 0x80
#define TYPE_MASK 0x1f
#define TYPE_FLEXIBLE 1
#define VERSION_1_REPEAT_BYTES 16

/* In a flexible function's row, the word that precedes each offset. */
#define FROM_REG 0x1 /* and not from the CFA */
#define IS_STORED 0x2
#define RESERVED 0x4
#define REG_SHIFT 3

static const uint8_t entry_bytes[VERSION_MAX + 1] = { 0, 17, 20, 16 };

struct sframe_function {
	uint64_t start, bytes;
	struct cursor rows;
	uint32_t row_count;
	uint8_t info, type, repeat_bytes;
};

struct sframe_row {
	uint64_t start; /* within the function, or within a stretch that repeats */
	bool is_from_sp;
	unsigned int word_bytes;
	struct cursor words;
};

static struct cursor locate(const struct elf_file *file, uint64_t *elf_vaddr)
{
	const GElf_Phdr *segment = elf_file_segment(file, SEGMENT_TYPE);
	GElf_Shdr header = { 0 };

	if (segment) {
		*elf_vaddr = segment->p_vaddr;
		return elf_file_at_vaddr(file, segment->p_vaddr);
	}
	elf_file_section(file, ".sframe", &header);
	*elf_vaddr = header.sh_addr;
	return elf_file_section_bytes(file, ".sframe");
}

void sframe_table_open(const struct elf_file *file, struct sframe_table *table)
{
	struct sframe_table made = { 0 };
	struct cursor at = locate(file, &made.elf_vaddr), part;
	const uint16_t magic = cursor_u16(&at);
	uint32_t rows_bytes, functions_off, rows_off;
	uint8_t abi, extra_bytes;
	GElf_Shdr stubs;

	*table = made;
	made.version = cursor_u8(&at);
	made.flags = cursor_u8(&at);
	abi = cursor_u8(&at);
	made.fp_offset = (int8_t)cursor_u8(&at);
	made.return_offset = (int8_t)cursor_u8(&at);
	extra_bytes = cursor_u8(&at);
	made.function_count = cursor_u32(&at);
	cursor_skip(&at, 4);
	rows_bytes = cursor_u32(&at);
	functions_off = cursor_u32(&at);
	rows_off = cursor_u32(&at);
	cursor_skip(&at, extra_bytes);
	if (at.failed || magic != MAGIC || !made.version || made.version > VERSION_MAX ||
	    made.flags & ~KNOWN_FLAGS || abi != OWN_ABI || elf_file_word_bytes(file) != 8)
		return;
	made.functions_vaddr = made.elf_vaddr + at.pos + functions_off;
	part = cursor_at(at, at.pos + functions_off);
	made.functions =
		cursor_take(&part, (uint64_t)made.function_count * entry_bytes[made.version]);
	part = cursor_at(at, at.pos + rows_off);
	made.rows = cursor_take(&part, rows_bytes);
	made.misdescribed_vaddr = elf_file_section(file, ".plt.got", &stubs) ? stubs.sh_addr : 0;
	if (!made.functions.failed && !made.rows.failed)
		*table = made;
}

static int64_t read_signed(struct cursor *at, unsigned int bytes)
{
	const unsigned int unused_bits = 64 - 8 * bytes;

	return (int64_t)(cursor_uint(at, bytes) << unused_bits) >> unused_bits;
}

static struct sframe_function read_function(const struct sframe_table *table, uint64_t index)
{
	struct cursor at = cursor_at(table->functions, index * entry_bytes[table->version]);
	struct sframe_function function = { .start = table->flags & STARTS_COUNT_FROM_ENTRY
							     ? table->functions_vaddr + at.pos
							     : table->elf_vaddr };

	function.start += (uint64_t)read_signed(&at, table->version < 3 ? 4 : 8);
	function.bytes = cursor_u32(&at);
	function.rows = cursor_at(table->rows, cursor_u32(&at));
	if (table->version < 3) {
		function.row_count = cursor_u32(&at);
		function.info = cursor_u8(&at) & ~IS_SIGNAL_FRAME;
		function.repeat_bytes =
			table->version == 1 ? VERSION_1_REPEAT_BYTES : cursor_u8(&at);
	} else {
		function.row_count = cursor_u16(&function.rows);
		function.info = cursor_u8(&function.rows);
		function.type = cursor_u8(&function.rows) & TYPE_MASK;
		function.repeat_bytes = cursor_u8(&function.rows);
	}
	return function;
}

static bool find_function(const struct sframe_table *table, uint64_t elf_vaddr,
			  struct sframe_function *function)
{
	uint32_t low = 0, high = table->function_count;

	while (table->flags & IS_SORTED && high - low > 1) {
		const uint32_t middle = low + (high - low) / 2;

		if (read_function(table, middle).start <= elf_vaddr)
			low = middle;
		else
			high = middle;
	}
	for (uint32_t i = 0; i < MIN(high - low, SFRAME_UNSORTED_MAX); i++) {
		*function = read_function(table, low + i);
		if (elf_vaddr - function->start < function->bytes)
			return true;
	}
	return false;
}

static struct sframe_row read_row(struct sframe_function *function)
{
	const unsigned int address_size = function->info & ADDRESS_SIZE_MASK;
	struct cursor *at = &function->rows;
	struct sframe_row row = { .start = cursor_uint(at, 1U << address_size % 4) };
	const uint8_t info = cursor_u8(at);

	row.is_from_sp = info & 1;
	row.word_bytes = 1U << (info >> 5 & 3);
	row.words = cursor_take(at, (uint64_t)(info >> 1 & 15) * row.word_bytes);
	at->failed |= address_size > 2 || row.word_bytes > 4;
	return row;
}

static struct cfi_column saved_at(int64_t offset)
{
	return (struct cfi_column){ .place = offset ? CFI_AT : CFI_SAME,
				    .base = UNWIND_REG_CFA,
				    .offset = offset };
}

/* A plain row has an offset for a register only if the table has none for all frames. */
static struct cfi_column read_plain_column(struct sframe_row *row, int8_t fixed_offset)
{
	if (fixed_offset || !cursor_left(&row->words))
		return saved_at(fixed_offset);
	return saved_at(read_signed(&row->words, row->word_bytes));
}

/* A flexible row has two words for a register, or a zero or nothing if it lies as usual. */
static struct cfi_column read_flexible_column(struct sframe_row *row, int8_t fixed_offset)
{
	const uint64_t control =
		cursor_left(&row->words) ? cursor_uint(&row->words, row->word_bytes) : 0;

	if (!control)
		return saved_at(fixed_offset);
	row->words.failed |= !!(control & RESERVED);
	return (struct cfi_column){ .place = control & IS_STORED ? CFI_AT : CFI_IS,
				    .base = control & FROM_REG
						    ? machine_reg(control >> REG_SHIFT, 8)
						    : UNWIND_REG_CFA,
				    .offset = read_signed(&row->words, row->word_bytes) };
}

/* A row without words marks a thread's first frame. False if the words make no sense. */
static bool describe(const struct sframe_table *table, uint8_t type, struct sframe_row row,
		     struct cfi_column *return_address, struct cfi_row *described)
{
	struct cfi_column *fp = &described->columns[ARCH_REG_FP];

	for (uint32_t i = 0; i < ARCH_SAVED_COUNT; i++)
		described->columns[arch_saved_reg(i)].place = CFI_UNDEFINED;
	if (!cursor_left(&row.words)) {
		return_address->place = CFI_UNDEFINED;
		return table->version > 1;
	}
	if (type == TYPE_FLEXIBLE) {
		described->cfa = read_flexible_column(&row, 0);
		*return_address = read_flexible_column(&row, table->return_offset);
		*fp = read_flexible_column(&row, table->fp_offset);
	} else {
		described->cfa =
			(struct cfi_column){ .place = CFI_IS,
					     .base = row.is_from_sp ? ARCH_REG_SP : ARCH_REG_FP,
					     .offset = read_signed(&row.words, row.word_bytes) };
		*return_address = read_plain_column(&row, table->return_offset);
		*fp = read_plain_column(&row, table->fp_offset);
	}
	return type <= TYPE_FLEXIBLE && described->cfa.base != UNWIND_REG_CFA &&
	       !row.words.failed && !cursor_left(&row.words);
}

/* Finds the row for an offset in a stretch of code, and lowers `*end` to where the next starts. */
static bool find_row(struct sframe_function *function, uint64_t offset, struct sframe_row *found,
		     uint64_t *end)
{
	bool is_found = false;

	for (uint32_t i = 0; i < function->row_count && !function->rows.failed; i++) {
		const struct sframe_row row = read_row(function);

		if (row.start > offset) {
			*end = MIN(*end, row.start);
			break;
		}
		*found = row;
		is_found = true;
	}
	return is_found && !function->rows.failed;
}

bool sframe_rule_at(const struct sframe_table *table, uint64_t elf_vaddr, struct rule_span *span,
		    struct cfi_program *program)
{
	struct cfi_function traits = { ARCH_LINK_REG == RULE_NO_REG ? ARCH_REG_IP : ARCH_LINK_REG,
				       8, false };
	struct sframe_function function;
	struct cfi_row described = { 0 };
	struct sframe_row row;
	uint64_t offset, end;

	/* A signal trampoline has no rows, and is known by its bytes. */
	if (!find_function(table, elf_vaddr, &function) ||
	    function.start == table->misdescribed_vaddr ||
	    (!function.row_count && !function.rows.failed))
		return false;
	*span = (struct rule_span){ rule_of_kind(RULE_DAMAGED, 0), elf_vaddr + 1 };
	end = function.info & ROWS_REPEAT ? function.repeat_bytes : function.bytes;
	if (!end)
		return true;
	offset = (elf_vaddr - function.start) % end;
	traits.is_signal_frame = function.info & IS_SIGNAL_FRAME;
	if (find_row(&function, offset, &row, &end) &&
	    describe(table, function.type, row, &described.columns[traits.return_reg], &described))
		*span = cfi_row_rule(&described, traits, elf_vaddr,
				     MIN(elf_vaddr - offset + end, function.start + function.bytes),
				     program);
	return true;
}
