/* perf.data. Only perf knows all of its versions, and the files that name its frames. */
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/io/file.h"
#include "base/log.h"
#include "base/text/parse.h"
#include "base/text/text.h"
#include "format/import/import.h"

#define MAGIC "PERFILE2"
#define MAGIC_BYTES (sizeof(MAGIC) - 1)
#define MAX_SCRIPT_BYTES (64 * GIB)
#define REMARK_BYTES 400

/* With --fields, perf prints a tracepoint's frames and period only if they are named. */
#define ADDED_FIELDS "+pid,+period,+ip,+sym,+dso"

static bool detect(struct cursor start)
{
	const void *first = cursor_bytes(&start, MAGIC_BYTES);

	return first && !memcmp(first, MAGIC, MAGIC_BYTES);
}

/* perf seeks in its file, so what comes packed or from a pipe is copied to a temporary one. */
static int open_seekable(struct input *input)
{
	char chunk[16 * KIB];
	auto_fclose FILE *copy = NULL;
	int fd = input->fd;
	ssize_t got;

	if (fd < 0 || pread(fd, chunk, MAGIC_BYTES, 0) != MAGIC_BYTES ||
	    !detect(cursor_over(chunk, MAGIC_BYTES))) {
		copy = tmpfile();
		while (copy && (got = input_read(input, chunk, sizeof(chunk)))) {
			if (got < 0)
				return (int)got;
			if (!fwrite(chunk, (size_t)got, 1, copy))
				break;
		}
		if (!copy || ferror(copy) || fflush(copy))
			return error_sys(input->err, neg_errno(), "cannot copy it to " P_tmpdir);
		fd = fileno(copy);
	}
	fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	return fd < 0 ? neg_errno() : fd;
}

/* `fds` become its standard input, output and error. Returns its PID, or -errno. */
static pid_t start_perf(const int fds[3], struct error *err)
{
	static const char *const argv[] = {
		"perf",	    "script",	  "-i",	  "/proc/self/fd/0",	"--header",
		"--fields", ADDED_FIELDS, "--ns", "--show-lost-events", NULL,
	};
	posix_spawn_file_actions_t actions;
	pid_t pid = 0;
	int code = posix_spawn_file_actions_init(&actions);

	if (code)
		return -code;
	for (int i = 0; !code && i < 3; i++)
		code = posix_spawn_file_actions_adddup2(&actions, fds[i], i);
	code = code ?: posix_spawnp(&pid, *argv, &actions, NULL, (char *const *)argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	if (code == ENOENT)
		return error_set(err, -code, "it is perf.data, and there is no perf on the PATH");
	return code ? error_sys(err, -code, "cannot run perf") : pid;
}

static int read_script(const struct reader_call *call, int fd, struct profile *profile)
{
	struct input text with_cleanup(input_free) = {
		.fd = fd,
		.max_bytes = MAX_SCRIPT_BYTES,
		.err = call->input->err,
	};
	struct reader_call script = { &text, .name = call->name, .options = call->options };

	return input_peek(&text, &script.start) ?: perf_script_reader.read(&script, profile);
}

/* The start of what perf wrote to its standard error, as one line. */
static const char *read_remark(int fd, char remark[REMARK_BYTES])
{
	ssize_t len = pread(fd, remark, REMARK_BYTES - 1, 0);

	while (len > 0 && strchr(" \n", remark[len - 1]))
		len--;
	remark[MAX(len, 0)] = '\0';
	text_clean_in_place(remark);
	return skip_spaces(remark);
}

static int read_data(const struct reader_call *call, struct profile *profile)
{
	struct error *err = call->input->err;
	auto_close int data = open_seekable(call->input);
	auto_close int remarks = memfd_create("perf-stderr", MFD_CLOEXEC);
	auto_close int script = -1;
	char text[REMARK_BYTES];
	const char *remark;
	int ends[2], ret, status = 0;
	pid_t pid;

	if (data < 0)
		return data;
	if (remarks < 0 || pipe2(ends, O_CLOEXEC))
		return neg_errno();
	script = ends[0];
	pid = start_perf((const int[]){ data, ends[1], remarks }, err);
	close(ends[1]);
	if (pid < 0)
		return pid;
	ret = read_script(call, script, profile);
	if (ret && ret != -ENODATA) /* which comes only after all of the text */
		kill(pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
	remark = read_remark(remarks, text);
	if (status && (!ret || ret == -ENODATA))
		return error_set(err, -EBADMSG, "perf script %s%s%s",
				 WIFSIGNALED(status) ? "was ended by a signal" : "failed",
				 *remark ? ": " : "", remark);
	if (!ret && *remark)
		log_warn("%s: perf says: %s", call->name, remark);
	return ret;
}

const struct format_reader perf_data_reader = { detect, read_data, READ_MAX_TEXT_BYTES };
