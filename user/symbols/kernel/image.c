#include "symbols/kernel/image.h"

#include <fcntl.h>

#include "base/io/file.h"
#include "base/text/text.h"
#include "object/elf_file.h"

/* A module's debug file has no .modinfo, but is still called NAME.ko. */
static void name_module(const struct elf_file *file, const char *path, struct kernel_module *image)
{
	struct cursor info = elf_file_section_bytes(file, ".modinfo");
	const char *name = path_base(path);

	while (cursor_left(&info)) {
		const char *field = cursor_str(&info);

		if (starts_with(field, "name="))
			name = field + strlen("name=");
	}
	for (size_t i = 0; i < sizeof(image->name) - 1 && name[i] && name[i] != '.'; i++)
		image->name[i] = (char)(name[i] == '-' ? '_' : name[i]);
}

int kernel_image_identify(const char *path, struct kernel_module *image, struct error *err)
{
	struct elf_file *file with_cleanup(elf_file_closep) = NULL;
	auto_close int fd = file_open_regular(AT_FDCWD, path, NULL);
	int ret = fd < 0 ? fd : elf_file_open(fd, &file);

	if (ret == -ENOEXEC)
		return error_set(
			err, ret,
			"%s is not an ELF file: --vmlinux takes the uncompressed vmlinux of "
			"the kernel's build or debug package, not a vmlinuz",
			path);
	if (ret)
		return error_sys(err, ret, "cannot read %s", path);
	*image = (struct kernel_module){ .build_id = file->build_id };
	if (file->header.e_type == ET_REL)
		name_module(file, path, image);
	else
		strcpy(image->name, KERNEL_CORE_NAME);
	return 0;
}

/* .text stands in: a vmlinux may be stripped, and _etext mostly lies just past the last code. */
struct code_range kernel_image_text(struct elf_symbols *vmlinux)
{
	const struct elf_parts *parts = elf_symbols_parts(vmlinux);
	struct code_range text = { 0 };
	GElf_Shdr section;
	uint64_t size;

	if (elf_file_section(parts->binary ?: parts->debug, ".text", &section))
		text = (struct code_range){ section.sh_addr, section.sh_addr + section.sh_size };
	elf_symbols_find(vmlinux, "_stext", &text.start, &size);
	elf_symbols_find(vmlinux, "_etext", &text.end, &size);
	return text;
}

int kernel_image_refuse(const char *path, const struct kernel_module *image, const char *whose,
			const struct build_id *wanted, struct error *err)
{
	char has[BUILD_ID_TEXT_BYTES], needs[BUILD_ID_TEXT_BYTES];

	return error_set(err, -ESTALE,
			 "%s has build ID %s, but the %s %s%s has %s: pass the file of that build",
			 path,
			 image->build_id.size ? build_id_format(&image->build_id, has) : "none",
			 whose, kernel_module_is_core(image) ? "" : "module ", image->name,
			 wanted->size ? build_id_format(wanted, needs) : "none");
}
