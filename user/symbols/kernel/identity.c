#include "symbols/kernel/identity.h"

#include <fcntl.h>

#include "base/error.h"
#include "base/io/file.h"
#include "base/io/lines.h"
#include "base/text/parse.h"
#include "base/text/text.h"

#define MODULE_LINE_MAX_BYTES (64 * KIB)

static void read_build_id(int root_fd, const char *path, struct build_id *id)
{
	auto_close int fd = openat(root_fd, path, O_RDONLY | O_CLOEXEC);
	char notes[4 * KIB];
	ssize_t size = fd < 0 ? -1 : read(fd, notes, sizeof(notes));

	if (size > 0)
		build_id_from_notes(cursor_over(notes, (size_t)size), 4, id);
}

void kernel_identity_read(int root_fd, struct kernel_identity *identity)
{
	*identity = (struct kernel_identity){ 0 };
	file_read_text(root_fd, "proc/sys/kernel/random/boot_id", identity->boot_id,
		       sizeof(identity->boot_id));
	read_build_id(root_fd, "sys/kernel/notes", &identity->build_id);
}

/* "dummy 16384 0 - Live 0xffffffffc0000000 (E)" */
static bool parse_module(const char *line, struct kernel_module *module)
{
	const char *size = strchr(line, ' '), *base = strstr(line, " 0x");

	if (!base || size == line || size - line >= KERNEL_MODULE_BYTES)
		return false;
	memcpy(module->name, line, (size_t)(size - line));
	size++;
	base++;
	return scan_dec(&size, &module->size_bytes) && scan_hex(&base, &module->base);
}

static int compare_bases(const void *a, const void *b)
{
	return COMPARE(((const struct kernel_module *)a)->base,
		       ((const struct kernel_module *)b)->base);
}

int kernel_modules_read(int root_fd, kernel_module_vec *modules)
{
	auto_close int fd = openat(root_fd, "proc/modules", O_RDONLY | O_CLOEXEC);
	struct line_reader reader with_cleanup(line_reader_free) =
		line_reader_over(fd, MODULE_LINE_MAX_BYTES);
	char *line, path[KERNEL_MODULE_BYTES + 64];
	int ret;

	if (fd < 0)
		return errno == ENOENT ? 0 : neg_errno();
	while ((ret = line_reader_next(&reader, &line, NULL)) > 0) {
		struct kernel_module module = { 0 };

		if (!parse_module(line, &module))
			continue;
		snprintf(path, sizeof(path), "sys/module/%s/notes/.note.gnu.build-id", module.name);
		read_build_id(root_fd, path, &module.build_id);
		if (vec_push(modules, module))
			return -ENOMEM;
	}
	vec_sort(modules, compare_bases);
	return ret;
}

bool kernel_module_equal(const struct kernel_module *a, const struct kernel_module *b)
{
	if (a->base != b->base || strcmp(a->name, b->name) != 0)
		return false;
	/* Sizes are a last resort: a module's shrinks once its init code has been freed. */
	if (a->build_id.size || b->build_id.size)
		return build_id_equal(&a->build_id, &b->build_id);
	return a->size_bytes == b->size_bytes;
}

const struct kernel_module *kernel_modules_find(const kernel_module_vec *modules,
						const struct kernel_module *module)
{
	vec_for_each(candidate, modules)
		if (kernel_module_equal(candidate, module))
			return candidate;
	return NULL;
}

bool kernel_module_is_generated(const struct kernel_module *module)
{
	return !strcmp(module->name, "bpf") || starts_with(module->name, "__builtin__");
}
