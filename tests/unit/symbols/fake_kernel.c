#include "symbols/fake_kernel.h"

#include "unit.h"

#define CORE_SYMBOLS                                                                               \
	"ffffffff9a000000 T _stext\n"                                                              \
	"ffffffff9a000100 T vfs_read\n"                                                            \
	"ffffffff9a000200 T vfs_write\n"                                                           \
	"ffffffff9a000300 T _etext\n"

struct build_id fake_build_id(uint8_t byte)
{
	struct build_id id = { .size = 20 };

	memset(id.bytes, byte, id.size);
	return id;
}

static void write_note(const char *path, uint8_t build)
{
	struct {
		uint32_t name_size, size, type;
		char name[4], id[20];
	} note = { 4, 20, 3, "GNU", "" };

	memset(note.id, build, sizeof(note.id));
	unit_write_file(path, &note, sizeof(note));
}

void fake_kernel_boot(const char *boot_id, uint8_t build)
{
	unit_write_text("proc/sys/kernel/random/boot_id", boot_id);
	unit_write_text("proc/modules", "");
	unit_write_text("proc/kallsyms", CORE_SYMBOLS);
	write_note("sys/kernel/notes", build);
}

void fake_kernel_load(const char *name, uint8_t build, const char *function)
{
	write_note(unit_format("sys/module/%s/notes/.note.gnu.build-id", name), build);
	unit_write_text("proc/kallsyms",
			unit_format(CORE_SYMBOLS "ffffffffc0401100 t %s_exit\t[%s]\n"
						 "ffffffffc0400040 t %s\t[%s]\n",
				    name, name, function, name));
	unit_write_text("proc/modules",
			unit_format("%s 16384 0 - Live 0xffffffffc0400000 (E)\n", name));
}

struct kernel_symbols *fake_kernel_open(void)
{
	const struct symbol_sources sources = { .cache_dir = unit_path("cache") };
	struct kernel_symbols *symbols;

	REQUIRE_OK(kernel_symbols_new_at(unit_tmpdir(), &clock_live, &sources, &symbols, NULL));
	return symbols;
}
