#include "object/frame_section.h"

#include <dwarf.h>

#define ENCODING_FORMAT 0x0f
#define ENCODING_BASE 0x70
#define AUGMENTATION_LETTERS_MAX 8

static uint64_t read_number(struct cursor *at, uint8_t encoding, uint8_t word_bytes)
{
	switch (encoding & ENCODING_FORMAT) {
	case DW_EH_PE_absptr:
		return cursor_uint(at, word_bytes);
	case DW_EH_PE_uleb128:
		return cursor_uleb(at);
	case DW_EH_PE_sleb128:
		return (uint64_t)cursor_sleb(at);
	case DW_EH_PE_udata2:
		return cursor_u16(at);
	case DW_EH_PE_sdata2:
		return (uint64_t)(int16_t)cursor_u16(at);
	case DW_EH_PE_udata4:
		return cursor_u32(at);
	case DW_EH_PE_sdata4:
		return (uint64_t)(int32_t)cursor_u32(at);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_u64(at);
	default:
		at->failed = true;
		return 0;
	}
}

uint64_t frame_section_address(const struct frame_section *section, struct cursor *at,
			       uint8_t encoding)
{
	uint64_t here = (uintptr_t)at->data + at->pos - (uintptr_t)section->bytes.data;
	uint64_t value = read_number(at, encoding, section->word_bytes);

	if ((encoding & ENCODING_BASE) == DW_EH_PE_pcrel)
		value += section->elf_vaddr + here;
	else if (encoding & (ENCODING_BASE | DW_EH_PE_indirect))
		at->failed = true;
	return section->word_bytes == 4 ? (uint32_t)value : value;
}

/* What every entry starts with. */
struct entry {
	struct cursor body;
	uint64_t next_pos, cie_pos;
	bool is_cie;
};

static bool read_entry(const struct frame_section *section, uint64_t pos, struct entry *entry)
{
	struct cursor at = cursor_at(section->bytes, pos);
	uint64_t length = cursor_u32(&at), id, id_pos;
	bool is_wide = length == UINT32_MAX;

	if (is_wide)
		length = cursor_u64(&at);
	id_pos = at.pos;
	entry->body = cursor_take(&at, length);
	entry->next_pos = at.pos;
	id = cursor_uint(&entry->body, is_wide ? 8 : 4);
	if (section->is_debug_frame) {
		entry->is_cie = id == (is_wide ? UINT64_MAX : UINT32_MAX);
		entry->cie_pos = id;
	} else {
		entry->is_cie = !id;
		entry->cie_pos = id_pos - id;
	}
	return !entry->body.failed;
}

static bool read_augmentation(const char *letters, struct cursor data, struct cie *cie)
{
	for (; *letters; letters++) {
		switch (*letters) {
		case 'R':
			cie->address_encoding = cursor_u8(&data);
			break;
		case 'P':
			read_number(&data, cursor_u8(&data), cie->word_bytes);
			break;
		case 'L':
			cursor_u8(&data);
			break;
		case 'S':
			cie->is_signal_frame = true;
			break;
		case 'B': /* arm64: return addresses are signed with the B key */
		case 'G': /* arm64: the stack is tagged */
			break;
		default:
			/* Its data has an unknown size, so nothing that is needed may follow. */
			return cie->has_augmentation_data && !data.failed &&
			       !strpbrk(letters, "RS");
		}
	}
	return !data.failed;
}

static bool read_cie(const struct frame_section *section, uint64_t pos, struct cie *cie)
{
	struct cursor *body, text;
	struct entry entry;
	const char *letters;
	uint8_t version;

	if (!read_entry(section, pos, &entry) || !entry.is_cie)
		return false;
	body = &entry.body;
	*cie = (struct cie){ .word_bytes = section->word_bytes };
	version = cursor_u8(body);
	text = *body;
	text = cursor_take(&text, MIN(cursor_left(body), AUGMENTATION_LETTERS_MAX));
	letters = cursor_str(&text);
	cursor_skip(body, text.pos);
	if (text.failed || (version != 1 && version != 3 && version != 4))
		return false;
	if (version == 4 && cursor_u16(body) != section->word_bytes) /* and no segment size */
		return false;
	cie->code_align = cursor_uleb(body);
	cie->data_align = cursor_sleb(body);
	cie->return_column = version == 1 ? cursor_u8(body) : cursor_uleb(body);
	cie->has_augmentation_data = *letters == 'z';
	if (cie->has_augmentation_data) {
		if (!read_augmentation(letters + 1, cursor_take(body, cursor_uleb(body)), cie))
			return false;
	} else if (!read_augmentation(letters, cursor_over(NULL, 0), cie)) {
		return false;
	}
	cie->instructions = cursor_take(body, cursor_left(body));
	return !body->failed;
}

enum frame_entry frame_section_read(const struct frame_section *section, uint64_t *pos,
				    struct fde *fde)
{
	struct entry entry;
	struct cursor *body = &entry.body;

	if (!read_entry(section, *pos, &entry))
		return CFI_ENTRY_END;
	*pos = entry.next_pos;
	if (entry.is_cie)
		return CFI_ENTRY_CIE;
	if (!read_cie(section, entry.cie_pos, &fde->cie))
		return CFI_ENTRY_DAMAGED;
	fde->start = frame_section_address(section, body, fde->cie.address_encoding);
	fde->end = fde->start + read_number(body, fde->cie.address_encoding, section->word_bytes);
	if (fde->cie.has_augmentation_data)
		cursor_skip(body, cursor_uleb(body));
	fde->instructions_vaddr = section->elf_vaddr + entry.next_pos - cursor_left(body);
	fde->instructions = cursor_take(body, cursor_left(body));
	return body->failed || fde->end < fde->start ? CFI_ENTRY_DAMAGED : CFI_ENTRY_FDE;
}
