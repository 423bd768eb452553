#include "runtime/dotnet/image.h"

#include "runtime/dotnet/metadata.h"

#define DOS_NEXT_HEADER_OFFSET 60
#define PE_SIGNATURE 0x4550
#define PE_MAGIC_64 0x20b
/* From the optional header to the data directory of the CLI header. */
#define CLI_DIRECTORY_32 208
#define CLI_DIRECTORY_64 224
#define CLI_HEADER_BYTES 72

struct pe_header {
	uint32_t signature;
	uint16_t machine, section_count;
	uint32_t time, symbols, symbol_count;
	uint16_t optional_bytes, flags;
	uint32_t optional[CLI_DIRECTORY_64 / sizeof(uint32_t) + 1];
};

struct pe_section {
	char name[8];
	uint32_t mapped_bytes, rva, file_bytes, file_off, rest[4];
};

struct cli_header {
	uint32_t bytes, version, metadata_rva, metadata_bytes;
};

struct image {
	const struct process *process;
	uint64_t addr;
	struct pe_section sections[DOTNET_SECTIONS_MAX];
	size_t section_count; /* 0 if it is mapped section by section */
};

static uint64_t address_of(const struct image *image, uint32_t rva)
{
	for (size_t i = 0; i < image->section_count; i++) {
		const struct pe_section *section = &image->sections[i];

		if (rva - section->rva < section->file_bytes)
			return image->addr + section->file_off + (rva - section->rva);
	}
	return image->addr + rva;
}

static bool follow_cli_header(const struct image *image, uint32_t rva, struct dotnet_span *metadata)
{
	struct cli_header header;
	uint32_t signature;

	if (process_read_memory(image->process, address_of(image, rva), &header, sizeof(header)) ||
	    header.bytes != CLI_HEADER_BYTES)
		return false;
	*metadata = (struct dotnet_span){ address_of(image, header.metadata_rva),
					  header.metadata_bytes };
	return !process_read_memory(image->process, metadata->addr, &signature,
				    sizeof(signature)) &&
	       signature == DOTNET_METADATA_SIGNATURE;
}

bool dotnet_image_find_metadata(const struct process *process, uint64_t image_addr,
				struct dotnet_span *metadata)
{
	struct image image = { .process = process, .addr = image_addr };
	struct pe_header header;
	uint32_t header_off, cli_rva;
	bool is_wide;

	if (process_read_memory(process, image_addr + DOS_NEXT_HEADER_OFFSET, &header_off,
				sizeof(header_off)) ||
	    process_read_memory(process, image_addr + header_off, &header, sizeof(header)) ||
	    header.signature != PE_SIGNATURE || header.section_count > DOTNET_SECTIONS_MAX)
		return false;
	is_wide = (uint16_t)header.optional[0] == PE_MAGIC_64;
	cli_rva =
		header.optional[(is_wide ? CLI_DIRECTORY_64 : CLI_DIRECTORY_32) / sizeof(cli_rva)];
	image.section_count = header.section_count;
	if (process_read_memory(process,
				image_addr + header_off + offsetof(struct pe_header, optional) +
					header.optional_bytes,
				image.sections, image.section_count * sizeof(*image.sections)))
		return false;
	/* As in a file first: past a small file's end, an RVA could lead to its neighbour's header.
	 */
	if (follow_cli_header(&image, cli_rva, metadata))
		return true;
	image.section_count = 0;
	return follow_cli_header(&image, cli_rva, metadata);
}
