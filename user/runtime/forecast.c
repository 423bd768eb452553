#include "runtime/forecast.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>

#include "base/io/file.h"
#include "base/io/lines.h"
#include "proc/maps.h"
#include "proc/procfs.h"

#define SCRIPT_LINE_BYTES 256 /* as much of a "#!" line as the kernel reads */
#define MAPS_LINE_BYTES_MAX (2 * PATH_MAX)
#define WORD_SEPARATORS " \t\r\n;&|()'\""

static runtime_rows with_bpf_part(runtime_rows rows)
{
	for (uint32_t row = 0; rows && runtime_table[row]; row++) {
		if (!runtime_table[row]->bpf_part)
			rows &= ~(1U << row);
	}
	return rows;
}

runtime_rows runtime_forecast_file(const char *path)
{
	return with_bpf_part(runtime_rows_by_name(runtime_table, path));
}

/* Adds to the rows that are known by their names. Takes over `fd`, which may be an error code. */
static runtime_rows forecast_program(int fd, const char *path, runtime_rows known)
{
	struct object *program with_cleanup(object_unrefp) = NULL;
	struct runtime_finder finder with_cleanup(runtime_finder_free);

	runtime_finder_init(&finder, runtime_table, true);
	if (fd < 0 || object_new(fd, path, NULL, &program))
		return known;
	return known | with_bpf_part(runtime_finder_in_program(&finder, program, ~known));
}

runtime_rows runtime_forecast_process(int proc_fd, uint32_t pid)
{
	const uint32_t tid = procfs_find_live_thread(proc_fd, pid);
	char path[PROC_PATH_BYTES], *line;
	auto_close int maps_fd =
		openat(proc_fd, procfs_path(path, tid, "maps"), O_RDONLY | O_CLOEXEC);
	struct line_reader maps with_cleanup(line_reader_free) =
		line_reader_over(maps_fd, MAPS_LINE_BYTES_MAX);
	runtime_rows rows = 0;
	struct map_entry entry;

	while (maps_fd >= 0 && line_reader_next(&maps, &line, NULL) > 0) {
		if (!maps_parse_line(line, &entry))
			continue;
		line[entry.name - line + (ptrdiff_t)map_entry_path_length(&entry)] = '\0';
		rows |= runtime_forecast_file(entry.name);
	}
	procfs_path(path, tid, "exe");
	return forecast_program(file_open_regular(proc_fd, path, NULL), path, rows);
}

static runtime_rows forecast_launcher(const char *path)
{
	runtime_rows rows = 0;

	for (uint32_t row = 0; runtime_table[row]; row++) {
		const char *pattern = runtime_table[row]->command_names;

		if (pattern && !fnmatch(pattern, path_base(path), 0))
			rows |= 1U << row;
	}
	return with_bpf_part(rows);
}

static runtime_rows forecast_words(const char *text)
{
	auto_free char *copy = strdup(text);
	runtime_rows rows = 0;

	for (char *rest = copy, *word; (word = strsep(&rest, WORD_SEPARATORS));)
		rows |= runtime_forecast_file(word) | forecast_launcher(word);
	return rows;
}

/* Opens what execvp() would run. */
static int open_command(const char *name)
{
	auto_free char *folders = strdup(getenv("PATH") ?: "/bin:/usr/bin");
	char path[PATH_MAX];

	if (strchr(name, '/'))
		return file_open_regular(AT_FDCWD, name, NULL);
	for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
		snprintf(path, sizeof(path), "%s/%s", *folder ? folder : ".", name);
		if (!access(path, X_OK))
			return file_open_regular(AT_FDCWD, path, NULL);
	}
	return -ENOENT;
}

runtime_rows runtime_forecast_command(const char *const *argv)
{
	auto_close int fd = open_command(argv[0]);
	char start[SCRIPT_LINE_BYTES + 1] = { 0 };
	runtime_rows rows = 0;

	for (const char *const *arg = argv; *arg; arg++)
		rows |= forecast_words(*arg);
	if (fd < 0 || pread(fd, start, SCRIPT_LINE_BYTES, 0) < 2 || memcmp(start, "#!", 2) != 0)
		return forecast_program(take_fd(fd), argv[0], rows);
	start[strcspn(start, "\n")] = '\0';
	return rows | forecast_words(start + 2);
}
