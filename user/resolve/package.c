#include "resolve/package.h"

#include <fcntl.h>
#include <limits.h>

#include "base/io/file.h"
#include "base/text/text.h"
#include "symbols/elf/find/contents.h"

#define DPKG_LISTS "/var/lib/dpkg/info"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789+-._"

/* A desktop has some 15,000 entries there, and 30 MB of lists. */
#define ENTRIES_MAX 100000
#define READ_BYTES_MAX (128 * MIB)
#define CANDIDATES_MAX 64

/* Most packages start like their files, as liblzma5 and liblzma.so.5 do. Those are tried first. */
#define LIKELY_PREFIX_BYTES 4

struct search {
	int root_fd;
	const char *file_name;
	const struct build_id *build_id;
	size_t bytes_left, candidates_left;
	struct buf text; /* the file last read, between two newlines */
};

static bool read_in_root(struct search *search, const char *path)
{
	struct stat st;
	auto_close int fd = file_open_in_root(search->root_fd, path, true, &st);
	size_t max_bytes = search->bytes_left;

	buf_truncate(&search->text, 0);
	if (fd < 0)
		return false;
	search->bytes_left -= MIN((size_t)st.st_size, max_bytes);
	buf_putc(&search->text, '\n');
	if ((size_t)st.st_size > max_bytes ||
	    file_read_fd(fd, (size_t)st.st_size + 1, &search->text))
		return false;
	buf_putc(&search->text, '\n');
	return !buf_status(&search->text);
}

/* The name that `text` starts with. False if there is none, or it does not fit. */
static bool copy_name(const char *text, char *name, size_t size)
{
	size_t len = strspn(text, NAME_CHARACTERS);

	if (!len || len >= size)
		return false;
	memcpy(name, text, len);
	name[len] = '\0';
	return true;
}

static bool read_distribution(struct search *search, char *id, size_t size)
{
	const char *line;

	if (!read_in_root(search, "/etc/os-release") &&
	    !read_in_root(search, "/usr/lib/os-release"))
		return false;
	line = strstr(buf_str(&search->text), "\nID=");
	if (!line)
		return false;
	line += strlen("\nID=");
	return copy_name(line + strspn(line, "\"'"), id, size);
}

/*
 * Paths cannot be compared, since lists say /lib for /usr/lib. The build ID also tells whether the
 * package has been upgraded since the process started, and would bring the wrong debug file.
 */
static bool is_same_build(struct search *search, const char *line, size_t len)
{
	struct elf_file *file with_cleanup(elf_file_closep) = NULL;
	auto_free char *path = strndup(line, len);
	auto_close int fd = path ? file_open_in_root(search->root_fd, path, false, NULL) : -1;

	return fd >= 0 && !elf_file_open(fd, &file) &&
	       build_id_equal(&file->build_id, search->build_id);
}

static bool list_has_file(struct search *search, const char *list)
{
	char path[sizeof(DPKG_LISTS) + NAME_MAX + 1], ending[NAME_MAX + 3];

	snprintf(path, sizeof(path), DPKG_LISTS "/%s", list);
	snprintf(ending, sizeof(ending), "/%.*s\n", NAME_MAX, search->file_name);
	if (!read_in_root(search, path))
		return false;
	for (const char *text = buf_str(&search->text), *at = text;
	     search->candidates_left && (at = strstr(at, ending)); at++) {
		const char *line = (const char *)memrchr(text, '\n', (size_t)(at - text)) + 1;

		search->candidates_left--;
		if (is_same_build(search, line, (size_t)(at - line) + strlen(ending) - 1))
			return true;
	}
	return false;
}

/* A list is called PACKAGE.list or PACKAGE:ARCH.list. */
static bool find_owner(struct search *search, bool among_likely, char *package, size_t size)
{
	auto_close int path_fd = file_find_in_root(search->root_fd, DPKG_LISTS, true);
	auto_closedir DIR *lists = path_fd < 0 ? NULL : file_open_listing(path_fd, ".");
	const struct dirent *entry;

	if (!lists)
		return false;
	for (int i = 0; i < ENTRIES_MAX && (entry = readdir(lists)); i++) {
		const char *list = entry->d_name;
		bool is_likely = !strncmp(list, search->file_name,
					  MIN(strlen(search->file_name), LIKELY_PREFIX_BYTES));

		if (is_likely != among_likely || !ends_with(list, ".list") ||
		    !list_has_file(search, list) || !copy_name(list, package, size))
			continue;
		if (ends_with(package, ".list"))
			package[strlen(package) - strlen(".list")] = '\0';
		return true;
	}
	return false;
}

/* A package's paragraph names its source package only if the two differ. */
static void find_source(struct search *search, const char *package, char *source, size_t size)
{
	const char *start, *end, *field;
	char heading[NAME_MAX];

	copy_name(package, source, size);
	snprintf(heading, sizeof(heading), "\nPackage: %s\n", package);
	if (!read_in_root(search, "/var/lib/dpkg/status"))
		return;
	start = strstr(buf_str(&search->text), heading);
	end = start ? strstr(start, "\n\n") : NULL;
	field = end ? memmem(start, (size_t)(end - start), "\nSource: ", strlen("\nSource: "))
		    : NULL;
	if (field)
		copy_name(field + strlen("\nSource: "), source, size);
}

/* debhelper calls it PACKAGE-dbgsym. Of Debian 12's few exceptions, these are the ones on servers.
 */
static void name_debug_package(const char *package, const char *source, char *name, size_t size)
{
	static const char *const by_source[][2] = {
		{ "db5.3", "libdb5.3-dbg" },	 { "glibc", "libc6-dbg" },
		{ "gsl", "libgsl-dbg" },	 { "krb5", "libkrb5-dbg" },
		{ "libnl3", "libnl-3-200-dbg" }, { "pcre3", "libpcre3-dbg" },
		{ "perl", "perl-debug" },	 { "syslog-ng", "syslog-ng-dbg" },
		{ "uwsgi", "uwsgi-dbg" },	 { "vsftpd", "vsftpd-dbg" },
	};

	if (starts_with(source, "python3."))
		snprintf(name, size, "%s-dbg", source);
	else if (starts_with(source, "lua5."))
		snprintf(name, size, "lib%s-0-dbg", source);
	else
		snprintf(name, size, "%s-%s", package, strcmp(source, "ceph") ? "dbgsym" : "dbg");
	for (size_t i = 0; i < ARRAY_SIZE(by_source); i++)
		if (!strcmp(source, by_source[i][0]))
			snprintf(name, size, "%s", by_source[i][1]);
}

/* dh_strip leaves a link of this form, and only if it puts the debug file in a package. */
static bool has_debhelper_link(const struct elf_file *file, const char *link)
{
	char id[BUILD_ID_TEXT_BYTES];

	return starts_with(link, build_id_format(&file->build_id, id) + 2);
}

/*
 * Without dpkg, only its place tells a distribution's file from another's. The path of a process in
 * a chroot may start from kprof's root.
 */
static bool is_in_system_folder(struct search *search, const char *path)
{
	const char *inner = strstr(path, "/usr/");

	return inner && !starts_with(inner, "/usr/local/") &&
	       is_same_build(search, inner, strlen(inner));
}

static bool find_origin(struct search *search, const struct elf_file *file, const char *path,
			struct package_origin *origin)
{
	uint32_t crc;
	const char *link = contents_debug_link(file, &crc);
	auto_close int dpkg_fd = file_find_in_root(search->root_fd, DPKG_LISTS, true);
	char package[100], source[100];

	if (!link || !file->build_id.size ||
	    !read_distribution(search, origin->distribution, sizeof(origin->distribution)))
		return false;
	if (dpkg_fd < 0)
		return is_in_system_folder(search, path);
	if (!has_debhelper_link(file, link) ||
	    !(find_owner(search, true, package, sizeof(package)) ||
	      find_owner(search, false, package, sizeof(package))))
		return false;
	find_source(search, package, source, sizeof(source));
	name_debug_package(package, source, origin->debug_package, sizeof(origin->debug_package));
	return true;
}

struct package_origin package_find(struct object *object)
{
	auto_close int own_root_fd =
		object->root ? -1 : open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct elf_file *file with_cleanup(elf_file_closep) = NULL;
	struct search search = { .root_fd = object->root ? object->root->fd : own_root_fd,
				 .file_name = path_base(object->path),
				 .build_id = object_build_id(object),
				 .bytes_left = READ_BYTES_MAX,
				 .candidates_left = CANDIDATES_MAX };
	struct package_origin origin = { 0 };

	if (object_open_elf(object, &file) || !find_origin(&search, file, object->path, &origin))
		origin = (struct package_origin){ 0 };
	buf_free(&search.text);
	return origin;
}
