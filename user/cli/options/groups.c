#include "cli/options/groups.h"

#include <limits.h>
#include <pwd.h>
#include <regex.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/text/pattern.h"

static int parse_regex(const struct option_spec *spec, const char *text, void *field,
		       struct error *err)
{
	char reason[128];
	regex_t regex;
	int code;

	if (!pattern_is_small(text))
		return error_set(
			err, -EINVAL,
			"with its repetitions written out, it is over the limit of %d characters",
			PATTERN_MAX_BYTES);
	code = regcomp(&regex, text, REG_EXTENDED | REG_NOSUB);
	if (code) {
		regerror(code, &regex, reason, sizeof(reason));
		return error_set(err, -EINVAL, "not an extended regular expression: %s", reason);
	}
	regfree(&regex);
	return option_text.parse(spec, text, field, err);
}

static const struct option_type option_regex = { parse_regex, false };

#define VIEW_FLAG(field) OPTION_FLAG(struct view_options, field)
#define VIEW_REGEX(field) OPTION_FIELD(option_regex, const char *, struct view_options, field)

static const struct option_spec view_specs[] = {
	{ "user-only", 'U', NULL, "only user frames", VIEW_FLAG(user_only) },
	{ "kernel-only", 'K', NULL, "only kernel frames", VIEW_FLAG(kernel_only) },
	{ "threads", 0, NULL, "a frame NAME/TID under the process frame", VIEW_FLAG(threads) },
	{ "pids", 0, NULL, "the process frame is NAME/PID", VIEW_FLAG(pids) },
	{ "lines", 0, NULL, "frames are function (file.c:12)", VIEW_FLAG(lines) },
	{ "no-inline", 0, NULL, "leave inlined calls out", VIEW_FLAG(no_inline) },
	{ "no-runtime", 0, NULL,
	  "hide a language runtime's own frames: the default in tables, trees and pages",
	  VIEW_FLAG(no_runtime) },
	{ "runtime", 0, NULL, "show them there too", VIEW_FLAG(runtime) },
	{ "no-demangle", 0, NULL, "keep the linker's names", VIEW_FLAG(no_demangle) },
	{ "plain", 0, NULL, "no _[k], _[j] or _[i] suffixes", VIEW_FLAG(plain) },
	{ "focus", 0, "REGEX", "keep only stacks with a matching frame", VIEW_REGEX(focus) },
	{ "ignore", 0, "REGEX", "drop stacks with a matching frame", VIEW_REGEX(ignore) },
	{ "reverse", 0, NULL, "stacks start at the leaf", VIEW_FLAG(reverse) },
	{ 0 },
};

const struct option_group view_group = { "View", view_specs };

int view_args_check(const struct view_options *view, struct error *err)
{
	if (view->user_only && view->kernel_only)
		return usage_error(err, "-U and -K together leave no frames: give one, or neither");
	if (view->runtime && view->no_runtime)
		return usage_error(err, "--runtime and --no-runtime contradict each other");
	return 0;
}

int view_args_warn_if_empty(const struct view_options *options, const struct profile *profile,
			    struct error *err)
{
	struct view *view with_cleanup(view_freep) = NULL;
	int ret;

	if (!profile->samples.len || (!options->focus && !options->ignore))
		return 0;
	ret = view_new(profile, options, &view, err);
	if (!ret && !view->total)
		log_warn("--focus and --ignore leave no stacks");
	return ret;
}

static const struct option_spec symbol_specs[] = {
	{ "symfs", 0, "DIR", "look for binaries under this root",
	  OPTION_DIR(struct symbol_args, symfs) },
	{ "debug-dir", 0, "DIR", "look for debug files here too; may be repeated",
	  OPTION_TEXTS(struct symbol_args, debug_dirs), .completion = "directory" },
	{ "vmlinux", 0, "FILE", "a kernel image with debug information",
	  OPTION_FILE(struct symbol_args, vmlinux) },
	{ "kallsyms", 0, "FILE", "kernel symbols, in place of /proc/kallsyms",
	  OPTION_FILE(struct symbol_args, kallsyms) },
	{ "cache-dir", 0, "DIR", "the cache of symbols: ~/.cache/kprof",
	  OPTION_DIR(struct symbol_args, cache_dir) },
	{ "no-cache", 0, NULL, "neither read nor write the cache",
	  OPTION_FLAG(struct symbol_args, no_cache) },
	{ 0 },
};

const struct option_group symbol_group = { "Symbols", symbol_specs };

static int check_source(const char *option, const char *path, bool want_dir, struct error *err)
{
	struct stat st;

	if (!path)
		return 0;
	if (stat(path, &st))
		return error_sys(err, neg_errno(), "cannot use %s %.600s", option, path);
	if (S_ISDIR(st.st_mode) != want_dir)
		return error_sys(err, want_dir ? -ENOTDIR : -EISDIR, "cannot use %s %.600s", option,
				 path);
	return 0;
}

/* `sudo -E` leaves root with another user's directories, and root must not trust what is there. */
static bool is_own_dir(const char *path)
{
	struct stat st;

	return path && path[0] == '/' &&
	       (stat(path, &st) ? !getenv("SUDO_UID") : st.st_uid == geteuid());
}

static const char *default_cache_dir(char path[PATH_MAX])
{
	const char *base = getenv("XDG_CACHE_HOME"), *below = "kprof";

	if (!is_own_dir(base)) {
		base = getenv("HOME");
		below = ".cache/kprof";
	}
	if (!is_own_dir(base)) {
		const struct passwd *user = getpwuid(geteuid());

		base = user ? user->pw_dir : NULL;
	}
	return base && snprintf(path, PATH_MAX, "%s/%s", base, below) < PATH_MAX ? path : NULL;
}

int symbol_args_get(struct invocation *call, const struct symbol_args *args,
		    struct symbol_sources *sources, struct error *err)
{
	const char *cache_dir = args->no_cache ? NULL : args->cache_dir;
	const char *urls = getenv("DEBUGINFOD_URLS");
	char path[PATH_MAX];
	int ret = check_source("--symfs", args->symfs, true, err);

	if (!ret)
		ret = check_source("--vmlinux", args->vmlinux, false, err);
	if (!ret)
		ret = check_source("--kallsyms", args->kallsyms, false, err);
	for (size_t i = 0; !ret && i < args->debug_dirs.len; i++)
		ret = check_source("--debug-dir", args->debug_dirs.items[i], true, err);
	if (ret)
		return ret;
	if (!cache_dir && !args->no_cache && default_cache_dir(path)) {
		cache_dir = arena_copy(&call->arena, path, strlen(path));
		if (!cache_dir)
			return -ENOMEM;
	}
	*sources = (struct symbol_sources){
		.symfs = args->symfs,
		.debug_dirs = args->debug_dirs.items,
		.debug_dir_count = args->debug_dirs.len,
		.vmlinux = args->vmlinux,
		.kallsyms = args->kallsyms,
		.cache_dir = cache_dir,
		.debuginfod_urls = urls && *urls ? urls : NULL,
	};
	return 0;
}
