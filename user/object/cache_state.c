#include "object/cache_state.h"

#include <inttypes.h>

#include "base/io/file.h"
#include "base/io/outfile.h"
#include "base/text/parse.h"

#define STATE_FILE ".state" /* one line with the struct's five numbers */
#define TEXT_BYTES_MAX 128
#define AGREES_WITHIN_NS (60 * NS_PER_SEC)
#define ACCEPT_AFTER_NS NS_PER_DAY

static bool read_state(int builds_fd, struct cache_state *state)
{
	uint64_t *const fields[] = { &state->max_bytes, &state->believed_ns,
				     &state->advanced.wall_ns, &state->advanced.boot_ns,
				     &state->doubted_ns };
	auto_close int fd = file_open_in_root(builds_fd, STATE_FILE, false, NULL);
	char text[TEXT_BYTES_MAX] = "";
	const char *rest = text;

	if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++, rest = skip_spaces(rest))
		if (!scan_dec(&rest, fields[i]))
			return false;
	return true;
}

struct cache_state cache_state_load(int builds_fd, struct clock_reading now)
{
	struct cache_state state;
	struct stat st;

	if (read_state(builds_fd, &state))
		return state;
	return (struct cache_state){
		.believed_ns = fstat(builds_fd, &st) ? now.wall_ns : timespec_ns(st.st_mtim),
		.advanced = now,
	};
}

void cache_state_advance(struct cache_state *state, struct clock_reading now)
{
	uint64_t believed_ns = state->believed_ns + surely_elapsed_ns(state->advanced, now);

	if (MAX(believed_ns, now.wall_ns) - MIN(believed_ns, now.wall_ns) <= AGREES_WITHIN_NS) {
		believed_ns = now.wall_ns;
		state->doubted_ns = 0;
	} else if (!state->doubted_ns || now.wall_ns < state->doubted_ns ||
		   (now.wall_ns > believed_ns) != (state->doubted_ns > state->believed_ns)) {
		state->doubted_ns = now.wall_ns;
	} else if (now.wall_ns - state->doubted_ns >= ACCEPT_AFTER_NS) {
		/* Only the earlier reading is confirmed: the clock may have jumped since. */
		believed_ns = state->doubted_ns + ACCEPT_AFTER_NS;
		state->doubted_ns = now.wall_ns;
	}
	state->believed_ns = believed_ns;
	state->advanced = now;
}

int cache_state_save(const struct cache_state *state, int builds_fd)
{
	char text[TEXT_BYTES_MAX];
	int len = snprintf(text, sizeof(text),
			   "%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n",
			   state->max_bytes, state->believed_ns, state->advanced.wall_ns,
			   state->advanced.boot_ns, state->doubted_ns);

	return outfile_save(builds_fd, STATE_FILE, 0600, text, (size_t)len, true);
}
