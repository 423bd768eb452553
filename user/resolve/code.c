#include "resolve/code.h"

#include <inttypes.h>

#include "resolve/kernel.h"

struct code_reader {
	const struct profile *profile;
	struct finder *finder;
	struct kernel_resolver *kernel;
	uint32_t mapping;	     /* that was read last */
	struct elf_symbols *symbols; /* its own; NULL for the kernel's */
};

int code_reader_new(const struct profile *profile, const struct symbol_sources *sources,
		    struct code_reader **reader)
{
	struct code_reader *made with_cleanup(code_reader_freep) = calloc(1, sizeof(*made));

	if (!made || finder_new(sources, &made->finder) ||
	    kernel_resolver_new(sources, made->finder, &made->kernel))
		return -ENOMEM;
	made->profile = profile;
	*reader = take_ptr(made);
	return 0;
}

static void close_file(struct code_reader *reader)
{
	elf_symbols_freep(&reader->symbols);
	reader->symbols = NULL;
}

void code_reader_free(struct code_reader *reader)
{
	if (!reader)
		return;
	close_file(reader);
	kernel_resolver_freep(&reader->kernel);
	finder_freep(&reader->finder);
	free(reader);
}

/* With no build ID, only the very file that was mapped will do. */
static int open_by_identity(struct code_reader *reader, const char *path, uint64_t object_id,
			    struct error *err)
{
	struct object *object with_cleanup(object_unrefp) = NULL;

	if (!object_open_path(path, &object) && object->id == object_id &&
	    !finder_open_object(reader->finder, object, &reader->symbols))
		return 0;
	return error_set(err, -ENOENT,
			 "%s is gone or has changed, and has no build ID to find it by: link it "
			 "with -Wl,--build-id",
			 path);
}

static int open_by_build_id(struct code_reader *reader, const struct wanted_build *wanted,
			    struct error *err)
{
	const enum cause cause = finder_open_build(reader->finder, wanted, &reader->symbols);
	char id[BUILD_ID_TEXT_BYTES];

	if (cause == CAUSE_OUT_OF_MEMORY)
		return -ENOMEM;
	if (!cause && elf_symbols_parts(reader->symbols)->binary)
		return 0;
	close_file(reader);
	return error_set(err, -ENOENT,
			 "%s with build ID %s is not here: supply it with kprof cache add FILE, or "
			 "with --symfs DIR",
			 wanted->path, build_id_format(&wanted->build_id, id));
}

static int open_file(struct code_reader *reader, const char *path, struct error *err)
{
	const struct profile *profile = reader->profile;
	const struct profile_mapping *mapping = &profile->mappings.items[reader->mapping - 1];
	struct wanted_build wanted = { .path = path, .needs_code = true };

	if (build_id_parse(profile_string(profile, mapping->build_id), &wanted.build_id) &&
	    wanted.build_id.size)
		return open_by_build_id(reader, &wanted, err);
	return open_by_identity(reader, path, mapping->object_id, err);
}

static int read_user(struct code_reader *reader, uint64_t file_off, struct function_code *code,
		     struct error *err)
{
	const struct profile *profile = reader->profile;
	const char *path =
		profile_string(profile, profile->mappings.items[reader->mapping - 1].path);
	const struct elf_file *binary;
	struct symbol symbol = { 0 };
	struct cursor bytes;
	uint64_t elf_vaddr = 0;
	const void *data;
	int ret = reader->symbols ? 0 : open_file(reader, path, err);

	if (ret)
		return ret;
	binary = elf_symbols_parts(reader->symbols)->binary;
	if (elf_file_off_to_vaddr(binary, file_off, &elf_vaddr) &&
	    elf_symbols_lookup(reader->symbols, elf_vaddr, ELF_FUNCTION, &symbol) ==
		    CAUSE_OUT_OF_MEMORY)
		return -ENOMEM;
	if (elf_vaddr - symbol.start >= symbol.size)
		return error_set(err, -ENOENT,
				 "%s does not tell where the function at offset 0x%" PRIx64
				 " starts and ends",
				 path, file_off);
	if (symbol.size > FUNCTION_MAX_BYTES)
		return error_set(err, -EFBIG, "the function in %s is larger than %zu MiB", path,
				 FUNCTION_MAX_BYTES / MIB);
	bytes = elf_file_at_vaddr(binary, symbol.start);
	data = cursor_bytes(&bytes, symbol.size);
	if (!data)
		return error_set(err, -ENOEXEC, "%s is cut off or damaged", path);
	code->offset = file_off - (elf_vaddr - symbol.start);
	code->address = symbol.start;
	code->machine = binary->header.e_machine;
	buf_add(&code->bytes, data, symbol.size);
	return buf_status(&code->bytes);
}

static int read_kernel(struct code_reader *reader, uint64_t module_off, struct function_code *code,
		       struct error *err)
{
	struct kernel_function function = { 0 };
	int ret = kernel_resolver_read_function(reader->kernel, reader->profile, reader->mapping,
						module_off, &function, err);

	*code = (struct function_code){ function.module_off, function.module_off, function.code,
					function.machine, function.origin };
	return ret;
}

int code_reader_read(struct code_reader *reader, const struct profile_location *location,
		     struct function_code *code, struct error *err)
{
	*code = (struct function_code){ 0 };
	if (!location->mapping)
		return error_set(err, -ENOENT, "the profile does not tell which file holds it");
	if (location->mapping != reader->mapping || location->kind == FRAME_KERNEL)
		close_file(reader);
	reader->mapping = location->mapping;
	return (location->kind == FRAME_KERNEL ? read_kernel : read_user)(reader, location->offset,
									  code, err);
}

bool code_reader_describe(struct code_reader *reader, uint64_t address, struct symbol *symbol)
{
	if (reader->symbols)
		return !elf_symbols_lookup(reader->symbols, address, ELF_LINES, symbol);
	return kernel_resolver_describe(reader->kernel, reader->profile, reader->mapping, address,
					symbol);
}
