#include "resolve/listing.h"

#include <inttypes.h>

#include "object/disassembler.h"
#include "symbols/demangle/demangle.h"

static int keep(struct listing *listing, const char *text, const char **kept)
{
	uint32_t id = 0;
	int ret = strtab_intern_str(&listing->strings, text, &id);

	*kept = strtab_str(&listing->strings, id);
	return ret;
}

static int name_target(struct listing *listing, struct code_reader *reader,
		       const struct instruction *instruction, const char **name)
{
	struct buf readable auto_buf = { 0 }, text auto_buf = { 0 };
	struct symbol symbol;

	if (instruction->has_target && code_reader_describe(reader, instruction->target, &symbol)) {
		buf_puts(&text, demangle(symbol.name, &readable));
		if (instruction->target != symbol.start)
			buf_printf(&text, "+0x%" PRIx64, instruction->target - symbol.start);
	}
	return buf_status(&text) ?: keep(listing, buf_str(&text), name);
}

static int add_instruction(struct listing *listing, struct code_reader *reader, uint64_t address,
			   const struct instruction *instruction)
{
	struct listed_instruction listed = { .address = address };
	struct symbol_frame source = { 0 };
	struct symbol symbol;

	if (code_reader_describe(reader, address, &symbol) && symbol.frame_count)
		source = symbol.frames[0];
	listed.line = source.line;
	if (keep(listing, source.file, &listed.file) ||
	    keep(listing, instruction->mnemonic, &listed.mnemonic) ||
	    keep(listing, instruction->operands, &listed.operands) ||
	    name_target(listing, reader, instruction, &listed.target))
		return -ENOMEM;
	return vec_push(&listing->instructions, listed);
}

static int disassemble(struct listing *listing, struct code_reader *reader,
		       const struct function_code *code, bool intel_syntax, struct error *err)
{
	struct disassembler *disassembler with_cleanup(disassembler_freep) = NULL;
	const uint8_t *bytes = (const uint8_t *)code->bytes.data;
	struct instruction instruction = { 0 };
	int ret = disassembler_new(code->machine, intel_syntax, &disassembler, err);

	for (size_t at = 0; !ret && at < code->bytes.len; at += instruction.size_bytes) {
		disassembler_decode(disassembler, bytes + at, code->bytes.len - at,
				    code->address + at, &instruction);
		ret = add_instruction(listing, reader, code->address + at, &instruction);
	}
	return ret;
}

static void place_spots(struct listing *listing, const struct function_code *code,
			const struct hotspot *spots, size_t count)
{
	for (; listing->spot_count < count; listing->spot_count++) {
		const struct hotspot *spot = &spots[listing->spot_count];
		uint64_t within = spot->location->offset - code->offset;
		size_t after;

		if (spot->location->mapping != spots->location->mapping ||
		    within >= code->bytes.len)
			return;
		after = vec_upper_bound(&listing->instructions, address, code->address + within);
		heat_add(&listing->instructions.items[MAX(after, 1) - 1].heat, spot->heat);
	}
}

int listing_init(struct listing *listing, struct code_reader *reader, const struct hotspot *spots,
		 size_t count, bool intel_syntax, struct error *err)
{
	struct function_code code;
	int ret;

	*listing = (struct listing){ 0 };
	ret = code_reader_read(reader, spots->location, &code, err)
		      ?: disassemble(listing, reader, &code, intel_syntax, err);
	if (!ret)
		place_spots(listing, &code, spots, count);
	if (!ret && !listing->spot_count)
		ret = error_set(err, -ENOENT, "a sample lies past the function's end");
	listing->origin = code.origin;
	buf_free(&code.bytes);
	return ret;
}

void listing_free(struct listing *listing)
{
	vec_free(&listing->instructions);
	strtab_free(&listing->strings);
}
