#include "capture/uprobe/forecast.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>

#include "base/io/file.h"
#include "base/text/text.h"
#include "symbols/elf/symbol_section.h"

#define WORD_SEPARATORS " \t\n=:;&|()'\""
#define WORDS_MAX 256
#define SCRIPT_LINE_BYTES 256

#ifdef __x86_64__
#define MULTIARCH "x86_64-linux-gnu"
#else
#define MULTIARCH "aarch64-linux-gnu"
#endif
#define SYSTEM_FOLDERS                                                                             \
	"/usr/local/lib:/lib/" MULTIARCH ":/usr/lib/" MULTIARCH ":/usr/lib64:/usr/lib:/lib"

struct search {
	struct uprobe_forecast *forecast;
	char loader_folder[PATH_MAX]; /* where the system's libraries are too */
	size_t words;
};

/* Whether the path is that of an ELF file, new or not. */
static bool add_file(struct uprobe_forecast *forecast, const char *path)
{
	struct object *object with_cleanup(object_unrefp) = NULL;
	char real[PATH_MAX];

	if (!realpath(path, real) || object_open_path(real, &object) || !object_is_elf(object))
		return false;
	vec_for_each(known, &forecast->objects) {
		if ((*known)->id == object->id)
			return true;
	}
	if (forecast->objects.len < FORECAST_FILES_MAX && !vec_push(&forecast->objects, object))
		object_ref(object);
	return true;
}

/* `folders` is a list with colons, in which $ORIGIN stands for `origin`. */
static bool add_library(struct uprobe_forecast *forecast, const char *name, const char *folders,
			const char *origin)
{
	auto_free char *copy = folders ? strdup(folders) : NULL;

	for (char *rest = copy, *folder; (folder = strsep(&rest, ":"));) {
		const size_t skipped = starts_with(folder, "$ORIGIN")	  ? strlen("$ORIGIN")
				       : starts_with(folder, "${ORIGIN}") ? strlen("${ORIGIN}")
									  : 0;
		char path[2 * PATH_MAX];

		snprintf(path, sizeof(path), "%s%s/%s", skipped ? origin : "", folder + skipped,
			 name);
		if (*folder && add_file(forecast, path))
			return true;
	}
	return false;
}

static struct cursor segment_bytes(const struct elf_file *file, uint32_t type)
{
	const GElf_Phdr *segment = elf_file_segment(file, type);
	struct cursor rest = cursor_at(file->bytes, segment ? segment->p_offset : UINT64_MAX);

	return cursor_take(&rest, segment ? segment->p_filesz : 0);
}

static void add_loader(struct search *search, const struct elf_file *file)
{
	struct cursor bytes = segment_bytes(file, PT_INTERP);
	const char *path = cursor_str(&bytes);

	if (!bytes.failed && add_file(search->forecast, path) &&
	    realpath(path, search->loader_folder))
		dirname(search->loader_folder);
}

static const char *dynamic_string(const struct elf_file *file, uint64_t offset)
{
	struct cursor text =
		cursor_at(elf_file_at_vaddr(file, dynamic_value(file, DT_STRTAB)), offset);
	const char *string = cursor_str(&text);

	return offset && !text.failed ? string : NULL;
}

static void add_needed(struct search *search, struct object *object)
{
	struct elf_file *file with_cleanup(elf_file_closep) = NULL;
	auto_free char *origin = strdup(object->path);
	struct cursor entries;

	if (!origin || object_open_elf(object, &file) || elf_file_word_bytes(file) != 8)
		return;
	dirname(origin);
	add_loader(search, file);
	for (entries = segment_bytes(file, PT_DYNAMIC); cursor_left(&entries);) {
		const uint64_t tag = cursor_u64(&entries), value = cursor_u64(&entries);
		const char *name = tag == DT_NEEDED ? dynamic_string(file, value) : NULL;

		if (tag == DT_NULL)
			break;
		if (name && strchr(name, '/')) {
			add_file(search->forecast, name);
		} else if (name) {
			const char *const lists[] = {
				dynamic_string(file, dynamic_value(file, DT_RPATH)),
				getenv("LD_LIBRARY_PATH"),
				dynamic_string(file, dynamic_value(file, DT_RUNPATH)),
				search->loader_folder, SYSTEM_FOLDERS
			};

			for (size_t i = 0; i < ARRAY_SIZE(lists) &&
					   !add_library(search->forecast, name, lists[i], origin);
			     i++)
				;
		}
	}
}

static void add_with_libraries(struct search *search, const char *path)
{
	size_t next = search->forecast->objects.len;

	add_file(search->forecast, path);
	while (next < search->forecast->objects.len)
		add_needed(search, search->forecast->objects.items[next++]);
}

void uprobe_forecast_add(struct uprobe_forecast *forecast, const char *path)
{
	add_with_libraries(&(struct search){ .forecast = forecast }, path);
}

/* As execvp() would. */
static bool find_program(const char *name, char path[PATH_MAX])
{
	auto_free char *folders = strdup(getenv("PATH") ?: "/bin:/usr/bin");

	if (strchr(name, '/'))
		return snprintf(path, PATH_MAX, "%s", name) < PATH_MAX;
	for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
		snprintf(path, PATH_MAX, "%s/%s", *folder ? folder : ".", name);
		if (!access(path, X_OK))
			return true;
	}
	return false;
}

static void add_word(struct search *search, const char *word)
{
	char path[PATH_MAX];

	if (*word && search->words++ < WORDS_MAX && find_program(word, path))
		add_with_libraries(search, path);
}

static void add_words(struct search *search, const char *text)
{
	auto_free char *copy = text ? strdup(text) : NULL;

	for (char *rest = copy, *word; (word = strsep(&rest, WORD_SEPARATORS));)
		add_word(search, word);
}

void uprobe_forecast_command(struct uprobe_forecast *forecast, const char *const *argv)
{
	struct search search = { .forecast = forecast };
	char path[PATH_MAX], start[SCRIPT_LINE_BYTES + 1] = { 0 };
	auto_close int fd =
		find_program(argv[0], path) ? file_open_regular(AT_FDCWD, path, NULL) : -1;

	add_word(&search, argv[0]);
	if (fd >= 0 && pread(fd, start, SCRIPT_LINE_BYTES, 0) > 0 && starts_with(start, "#!")) {
		start[strcspn(start, "\n")] = '\0';
		add_words(&search, start + strlen("#!"));
	}
	add_words(&search, getenv("LD_PRELOAD"));
	for (const char *const *arg = argv + 1; *arg; arg++)
		add_words(&search, *arg);
}

void uprobe_forecast_free(struct uprobe_forecast *forecast)
{
	vec_for_each(object, &forecast->objects)
		object_unref(*object);
	vec_free(&forecast->objects);
}
