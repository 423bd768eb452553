#include "object/fde_table.h"

#include <dwarf.h>

#include "object/frame_section.h"

struct indexed_fde {
	uint64_t start, pos;
};

struct source {
	struct frame_section section;
	bool is_ready;
	/* The linker's index: sorted pairs of 32-bit offsets from `header_vaddr`. */
	struct cursor pairs;
	uint64_t header_vaddr;
	VEC(struct indexed_fde) index; /* built by kprof if the linker made no index */
};

struct fde_table {
	const struct elf_file *file;
	struct source eh_frame, debug_frame;
	size_t inflated_bytes;
};

static struct frame_section section_at(const struct elf_file *file, uint64_t elf_vaddr)
{
	return (struct frame_section){ .bytes = elf_file_at_vaddr(file, elf_vaddr),
				       .elf_vaddr = elf_vaddr,
				       .word_bytes = elf_file_word_bytes(file) };
}

static bool locate_by_header(const struct elf_file *file, struct source *source)
{
	const GElf_Phdr *segment = elf_file_segment(file, PT_GNU_EH_FRAME);
	uint8_t version, start_encoding, count_encoding, pair_encoding;
	struct frame_section header;
	struct cursor at;
	uint64_t count;

	if (!segment)
		return false;
	header = section_at(file, segment->p_vaddr);
	at = header.bytes;
	version = cursor_u8(&at);
	start_encoding = cursor_u8(&at);
	count_encoding = cursor_u8(&at);
	pair_encoding = cursor_u8(&at);
	source->section = section_at(file, frame_section_address(&header, &at, start_encoding));
	if (version != 1 || at.failed || source->section.bytes.failed)
		return false;
	count = frame_section_address(&header, &at, count_encoding);
	if (pair_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4) && count <= UINT32_MAX)
		source->pairs = cursor_take(&at, count * 8);
	source->header_vaddr = segment->p_vaddr;
	return true;
}

static bool locate_by_name(const struct elf_file *file, struct source *source)
{
	GElf_Shdr header;

	if (!elf_file_section(file, ".eh_frame", &header))
		return false;
	source->section = section_at(file, header.sh_addr);
	source->section.bytes = elf_file_section_bytes(file, ".eh_frame");
	return true;
}

/* Whether a CIE is followed by an FDE for code of this file. */
static bool starts_eh_frame(const struct elf_file *file, const struct frame_section *section)
{
	uint64_t pos = 0, file_off;
	struct fde fde;

	if (frame_section_read(section, &pos, &fde) != CFI_ENTRY_CIE)
		return false;
	return frame_section_read(section, &pos, &fde) == CFI_ENTRY_FDE &&
	       elf_file_vaddr_to_off(file, fde.start, &file_off);
}

/* Nothing points at the .eh_frame of a static program whose section headers were removed. */
static bool locate_by_content(const struct elf_file *file, struct source *source)
{
	static const char cie_after_length[] = "\0\0\0\0\1zR";

	for (size_t i = MIN(file->segments.len, ELF_SCANNED_SEGMENTS_MAX); i-- > 0;) {
		const GElf_Phdr *segment = &file->segments.items[i];
		struct cursor at = elf_file_at_vaddr(file, segment->p_vaddr);

		if (segment->p_type != PT_LOAD || segment->p_flags & PF_W)
			continue;
		for (; cursor_find(&at, cie_after_length, sizeof(cie_after_length));
		     cursor_skip(&at, 1)) {
			source->section = section_at(file, segment->p_vaddr + at.pos - 4);
			if (starts_eh_frame(file, &source->section))
				return true;
		}
	}
	return false;
}

static void locate_eh_frame(struct fde_table *table)
{
	const struct elf_file *file = table->file;
	struct source *source = &table->eh_frame;

	if (!locate_by_header(file, source) && !locate_by_name(file, source) &&
	    (elf_nextscn(file->elf, NULL) || !locate_by_content(file, source)))
		source->section = (struct frame_section){ 0 };
}

static void locate_debug_frame(struct fde_table *table)
{
	struct frame_section *section = &table->debug_frame.section;
	GElf_Shdr header;
	Elf_Scn *found = elf_file_section(table->file, ".debug_frame", &header);
	GElf_Chdr packed;
	Elf_Data *data;

	if (!found)
		return;
	if (header.sh_flags & SHF_COMPRESSED) {
		if (!gelf_getchdr(found, &packed) || packed.ch_size > DEBUG_FRAME_BYTES_MAX ||
		    elf_compress(found, 0, 0) < 0)
			return;
		table->inflated_bytes = packed.ch_size;
	}
	data = elf_getdata(found, NULL);
	if (data)
		*section = (struct frame_section){ .bytes = cursor_over(data->d_buf, data->d_size),
						   .word_bytes = elf_file_word_bytes(table->file),
						   .is_debug_frame = true };
}

static int compare_starts(const void *a, const void *b)
{
	return COMPARE(((const struct indexed_fde *)a)->start,
		       ((const struct indexed_fde *)b)->start);
}

static int build_index(struct source *source)
{
	uint64_t next = 0;
	struct fde fde;

	for (size_t count = 0; count < FDE_INDEX_MAX; count++) {
		uint64_t pos = next;
		enum frame_entry entry = frame_section_read(&source->section, &next, &fde);

		if (entry == CFI_ENTRY_END)
			break;
		/* Linkers leave the FDEs of discarded functions at address zero. */
		if (entry == CFI_ENTRY_FDE && fde.start && fde.start < fde.end &&
		    vec_push(&source->index, (struct indexed_fde){ fde.start, pos })) {
			vec_free(&source->index);
			return -ENOMEM;
		}
	}
	vec_sort(&source->index, compare_starts);
	return 0;
}

static uint64_t header_address(const struct source *source, size_t index)
{
	struct cursor at = cursor_at(source->pairs, 4 * index);

	return source->header_vaddr + (uint64_t)(int32_t)cursor_u32(&at);
}

/* Where the last FDE that starts at or before the address lies. */
static bool search(const struct source *source, uint64_t elf_vaddr, uint64_t *pos)
{
	size_t low = 0, high = source->pairs.size / 8;

	if (!high) {
		low = vec_upper_bound(&source->index, start, elf_vaddr);
		if (low)
			*pos = source->index.items[low - 1].pos;
		return low;
	}
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (header_address(source, 2 * middle) <= elf_vaddr)
			low = middle + 1;
		else
			high = middle;
	}
	if (low)
		*pos = header_address(source, 2 * low - 1) - source->section.elf_vaddr;
	return low;
}

static int find_in(struct fde_table *table, struct source *source,
		   void (*locate)(struct fde_table *), uint64_t elf_vaddr, struct fde *fde)
{
	struct fde found;
	uint64_t pos;

	if (!source->is_ready) {
		locate(table);
		if (!source->pairs.size && build_index(source))
			return -ENOMEM;
		source->is_ready = true;
	}
	if (!search(source, elf_vaddr, &pos))
		return -ENOENT;
	if (frame_section_read(&source->section, &pos, &found) != CFI_ENTRY_FDE ||
	    elf_vaddr < found.start)
		return -EINVAL;
	if (elf_vaddr >= found.end)
		return -ENOENT;
	*fde = found;
	return 0;
}

int fde_table_find(struct fde_table *table, uint64_t elf_vaddr, struct fde *fde)
{
	int ret = find_in(table, &table->eh_frame, locate_eh_frame, elf_vaddr, fde);

	if (ret == -ENOENT)
		ret = find_in(table, &table->debug_frame, locate_debug_frame, elf_vaddr, fde);
	return ret;
}

int fde_table_open(const struct elf_file *file, struct fde_table **table)
{
	struct fde_table *made = calloc(1, sizeof(*made));

	if (!made)
		return -ENOMEM;
	made->file = file;
	*table = made;
	return 0;
}

void fde_table_close(struct fde_table *table)
{
	if (!table)
		return;
	vec_free(&table->eh_frame.index);
	vec_free(&table->debug_frame.index);
	free(table);
}

size_t fde_table_bytes(const struct fde_table *table)
{
	return sizeof(*table) + table->inflated_bytes +
	       (table->eh_frame.index.capacity + table->debug_frame.index.capacity) *
		       sizeof(struct indexed_fde);
}
