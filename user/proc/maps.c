#include "proc/maps.h"

#include <sys/sysmacros.h>

#include "base/text/parse.h"
#include "base/text/text.h"

#define DELETED " (deleted)"

static bool scan_char(const char **text, char c)
{
	if (**text != c)
		return false;
	(*text)++;
	return true;
}

bool maps_parse_line(const char *line, struct map_entry *entry)
{
	struct map_entry found = { 0 };
	uint64_t major, minor;

	if (!scan_hex(&line, &found.start) || !scan_char(&line, '-') ||
	    !scan_hex(&line, &found.end) || !scan_char(&line, ' ') || found.start >= found.end)
		return false;
	if (strnlen(line, 5) < 5 || line[2] != 'x' || line[4] != ' ')
		return false;
	line += 5;
	if (!scan_hex(&line, &found.file_off) || !scan_char(&line, ' ') ||
	    !scan_hex(&line, &major) || !scan_char(&line, ':') || !scan_hex(&line, &minor) ||
	    !scan_char(&line, ' ') || !scan_dec(&line, &found.inode))
		return false;
	found.device = makedev(major, minor);
	found.name = line + strspn(line, " ");
	*entry = found;
	return true;
}

enum map_kind map_entry_kind(const struct map_entry *entry)
{
	/* The side band's word for it, and the kernel's own files behind shared and huge pages. */
	static const char *const anonymous[] = { "//anon", "/dev/zero", "/anon_hugepage", "/SYSV" };

	if (!strcmp(entry->name, "[vdso]"))
		return MAP_KIND_VDSO;
	if (entry->name[0] != '/')
		return MAP_KIND_ANONYMOUS;
	for (size_t i = 0; i < ARRAY_SIZE(anonymous); i++) {
		if (starts_with(entry->name, anonymous[i]) &&
		    !strchr(entry->name + strlen(anonymous[i]), '/'))
			return MAP_KIND_ANONYMOUS;
	}
	return MAP_KIND_FILE;
}

size_t map_entry_path_length(const struct map_entry *entry)
{
	return strlen(entry->name) - (ends_with(entry->name, DELETED) ? strlen(DELETED) : 0);
}
