#include "symbols/kernel/kcore.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>

#include "base/error.h"
#include "base/io/file.h"

int kcore_read(const char *path, uint64_t runtime_addr, void *data, size_t size, uint16_t *machine)
{
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
	Elf64_Ehdr header;
	Elf64_Phdr segment;
	int ret = fd < 0 ? neg_errno() : file_read_at(fd, &header, sizeof(header), 0);

	if (ret)
		return ret;
	if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
		return -ENOEXEC;
	for (size_t i = 0; i < header.e_phnum; i++) {
		uint64_t off;

		ret = file_read_at(fd, &segment, sizeof(segment),
				   header.e_phoff + i * header.e_phentsize);
		if (ret)
			return ret;
		off = runtime_addr - segment.p_vaddr;
		if (segment.p_type != PT_LOAD || off >= segment.p_filesz ||
		    size > segment.p_filesz - off)
			continue;
		*machine = header.e_machine;
		return file_read_at(fd, data, size, segment.p_offset + off);
	}
	return -EFAULT;
}
