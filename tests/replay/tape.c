#include "replay/tape.h"

#include <limits.h>

void tape_fail(const char *file, int line, const char *text)
{
	fprintf(stderr, "%s:%d: failed: %s (errno: %s)\n", file, line, text, strerror(errno));
	abort();
}

void *tape_add(struct tape *tape, enum tape_kind kind, const void *data, size_t bytes)
{
	struct tape_entry *entry = calloc(1, sizeof(*entry) + bytes);

	TAPE_MUST(entry && !vec_push(&tape->entries, entry));
	*entry = (struct tape_entry){ kind, (uint32_t)bytes, tape->now_ns };
	return data ? memcpy(entry->data, data, bytes) : entry->data;
}

void tape_add_proc_file(struct tape *tape, uint32_t pid, const char *name, const char *text)
{
	const size_t text_bytes = strlen(text) + 1;
	struct tape_proc_file *file =
		tape_add(tape, TAPE_PROC_FILE, NULL, sizeof(*file) + text_bytes);

	file->pid = pid;
	snprintf(file->name, sizeof(file->name), "%s", name);
	memcpy(file->text, text, text_bytes);
}

void tape_add_answer(struct tape *tape, struct tape_question question, bool is_yes,
		     const void *memory)
{
	const size_t bytes = is_yes ? question.bytes : 0;
	struct tape_answer *answer = tape_add(tape, TAPE_ANSWER, NULL, sizeof(*answer) + bytes);

	*answer = (struct tape_answer){ question, is_yes };
	if (bytes)
		memcpy(answer->memory, memory, bytes);
}

struct sample_record *tape_sample_of(struct tape_entry *entry)
{
	struct sample_record *sample = (void *)entry->data;

	return entry->kind == TAPE_RECORD && sample->header.kind == RECORD_SAMPLE ? sample : NULL;
}

static FILE *open_file(const char *dir, const char *mode)
{
	char path[PATH_MAX];
	FILE *file;

	snprintf(path, sizeof(path), "%s/tape", dir);
	file = fopen(path, mode);
	TAPE_MUST(file);
	return file;
}

void tape_save(const struct tape *tape, const char *dir)
{
	FILE *file = open_file(dir, "we");

	fwrite(&tape->run, sizeof(tape->run), 1, file);
	vec_for_each(entry, &tape->entries)
		fwrite(*entry, sizeof(**entry) + (*entry)->bytes, 1, file);
	TAPE_MUST(!ferror(file) && !fclose(file));
}

void tape_load(struct tape *tape, const char *dir)
{
	auto_fclose FILE *file = open_file(dir, "re");
	auto_free char *whole_dir = realpath(dir, NULL);
	struct tape_entry entry;

	*tape = (struct tape){ 0 };
	TAPE_MUST(whole_dir && asprintf(&tape->root, "%s/root", whole_dir) > 0);
	TAPE_MUST(fread(&tape->run, sizeof(tape->run), 1, file) == 1);
	while (fread(&entry, sizeof(entry), 1, file) == 1) {
		tape->now_ns = entry.time_ns;
		TAPE_MUST(fread(tape_add(tape, entry.kind, NULL, entry.bytes), 1, entry.bytes,
				file) == entry.bytes);
	}
}

void tape_free(struct tape *tape)
{
	vec_for_each(entry, &tape->entries)
		free(*entry);
	vec_free(&tape->entries);
	free(take_ptr(tape->root));
}
