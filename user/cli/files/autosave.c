#include "cli/files/autosave.h"

#include <limits.h>
#include <sys/stat.h>
#include <time.h>

#include "base/log.h"

#define PAGE ".html"
#define RECORDING ".pb.zst"
#define EXTENSION_BYTES 32

/* A path without its extension. */
struct stem {
	char text[PATH_MAX - EXTENSION_BYTES];
	bool is_temporary;
};

static bool exists(const struct stem *stem, const char *extension)
{
	char path[PATH_MAX];
	struct stat st;

	snprintf(path, sizeof(path), "%s%s", stem->text, extension);
	return !lstat(path, &st);
}

/* `start` and the time, where no file has that name and one of the two extensions. */
static struct stem stamped_stem(const char *start, const char *extension, const char *other)
{
	char when[32], suffix[16] = "";
	time_t now = time(NULL);
	struct stem stem = { 0 };
	struct tm local;

	strftime(when, sizeof(when), "%Y%m%d-%H%M%S", localtime_r(&now, &local));
	for (unsigned int next = 2;; next++) {
		snprintf(stem.text, sizeof(stem.text), "%.4000s-%s%s", start, when, suffix);
		if (!exists(&stem, extension) && !exists(&stem, other))
			return stem;
		snprintf(suffix, sizeof(suffix), "-%u", next);
	}
}

/* `dir` is NULL for the current directory. */
static struct stem unused_stem(const char *dir, const char *name)
{
	char start[PATH_MAX];
	struct stem stem;

	snprintf(start, sizeof(start), "%.2000s%skprof-%s", dir ?: "", dir ? "/" : "", name);
	stem = stamped_stem(start, PAGE, RECORDING);
	stem.is_temporary = dir;
	return stem;
}

static const char *temporary_dir(void)
{
	const char *dir = getenv("TMPDIR");

	return dir && *dir ? dir : P_tmpdir;
}

static int add_file(struct outputs *outputs, const struct stem *stem, const char *extension,
		    const struct format *format, struct arena *arena, struct error *err)
{
	char path[PATH_MAX];
	int len = snprintf(path, sizeof(path), "%s%s", stem->text, extension);
	const char *kept = arena_copy(arena, path, (size_t)len);
	int ret = kept ? outputs_add(outputs, kept, format, err) : -ENOMEM;

	/* Every user can list the temporary directory, and nobody chose to publish a file there. */
	if (!ret && stem->is_temporary && fchmod(vec_last(&outputs->list)->sink->fd, 0600))
		log_debug("cannot make %s private: %m", kept);
	return ret;
}

int autosave_add(struct outputs *outputs, const char *name, struct arena *arena, struct error *err)
{
	struct stem stem = unused_stem(NULL, name);
	int ret = add_file(outputs, &stem, PAGE, NULL, arena, NULL);

	if (ret) {
		stem = unused_stem(temporary_dir(), name);
		ret = add_file(outputs, &stem, PAGE, NULL, arena, err);
	}
	return ret ?: add_file(outputs, &stem, RECORDING, NULL, arena, err);
}

int autosave_add_beside(struct outputs *outputs, const struct outputs *models, struct arena *arena,
			struct error *err)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < models->list.len; i++) {
		const struct output *model = &models->list.items[i];
		const char *path = model->sink->path,
			   *extension = format_extension(model->format, path);
		const char *start = arena_copy(arena, path, (size_t)(extension - path));
		struct stem stem;

		if (!start)
			return -ENOMEM;
		stem = stamped_stem(start, extension, extension);
		if (model->sink->is_file)
			ret = add_file(outputs, &stem, extension, model->format, arena, err);
	}
	return ret;
}

const char *autosave_rescue(const struct profile *profile, const char *name, struct arena *arena)
{
	struct outputs spare with_cleanup(outputs_close) = { 0 };
	struct stem stem = unused_stem(temporary_dir(), name);
	const struct output *output;

	if (add_file(&spare, &stem, RECORDING, NULL, arena, NULL))
		return NULL;
	output = vec_last(&spare.list);
	if (output->format->write(profile, &(struct write_options){ 0 }, output->sink->stream,
				  NULL) ||
	    sink_commit(output->sink, NULL))
		return NULL;
	return output->sink->path;
}
