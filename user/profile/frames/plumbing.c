#include "profile/frames/plumbing.h"

#include <fnmatch.h>

#include "base/io/file.h"
#include "base/stub_file.h"
#include "profile/frames/wakers.h"

#define LIBC_FILES "@(lib@(c|pthread)[.-]*|ld-*.so*|\\[vdso])"
#define CALLERS_OF_MAIN "?(__)libc_start_*"

enum role {
	ROLE_KEPT,    /* the kernel's frames, and marks */
	ROLE_WAKER,   /* the mark after which another thread's stack starts */
	ROLE_PROGRAM, /* native code of the program, or of a library */
	ROLE_MANAGED,
	ROLE_STARTER, /* like ROLE_PROGRAM, except where it leads from the root to the runtime */
	ROLE_MAIN_CALLER, /* like ROLE_STARTER, and start-up under a runtime, even as it exits */
	ROLE_LAUNCHER,	  /* like ROLE_RUNTIME, and whatever calls it is start-up too */
	ROLE_RUNTIME,
	ROLE_GC,
	ROLE_JIT,
};

struct rule {
	const char *files, *entries, *entry_files, *launchers, *modules, *own;
	const char *gc, *jit, *gc_threads, *jit_threads;
};

static const struct rule rules[] = {
#include "profile/frames/plumbing.def"
};

struct file_role {
	const struct rule *rule;     /* if it holds a runtime */
	const struct rule *launched; /* if it starts one */
	const char *name;
	bool is_libc, is_launcher, is_module, has_managed_frames;
};

static bool matches(const char *pattern, const char *name)
{
	return pattern && !fnmatch(pattern, name, FNM_EXTMATCH);
}

bool plumbing_is_libc(const char *file_name)
{
	return matches(LIBC_FILES, file_name);
}

const char *plumbing_mark_name(enum plumbing_mark mark)
{
	static const char *const names[PLUMBING_MARKS] = {
		[PLUMBING_MARK_RUNTIME] = "[runtime]",
		[PLUMBING_MARK_GC] = FRAME_NAME_GC,
		[PLUMBING_MARK_JIT] = FRAME_NAME_JIT,
	};

	return names[mark];
}

bool plumbing_is_mark(const char *name)
{
	for (enum plumbing_mark mark = PLUMBING_NO_MARK + 1; mark < PLUMBING_MARKS; mark++) {
		if (!strcmp(name, plumbing_mark_name(mark)))
			return true;
	}
	return false;
}

bool plumbing_may_hide(const struct profile *profile)
{
	vec_for_each(location, &profile->locations)
		if (location->kind == FRAME_INTERP)
			return true;
	return false;
}

static struct file_role role_of_file(const char *path)
{
	const char *name = path_base(path);
	struct file_role file = { .name = name, .is_libc = plumbing_is_libc(name) };

	for (size_t i = 0; i < ARRAY_SIZE(rules); i++) {
		file.is_module |= matches(rules[i].modules, path);
		if (matches(rules[i].files, name))
			file.rule = &rules[i];
		if (matches(rules[i].launchers, name))
			file.launched = &rules[i];
	}
	return file;
}

static bool is_waker_mark(const struct profile *profile, const struct profile_location *location)
{
	return location->kind == FRAME_MARK &&
	       wakers_is_mark(profile_location_name(profile, location));
}

/* Takes the frames of one thread, leaf first. */
typedef void thread_stack_fn(const struct profile *profile, const uint32_t *stack, size_t depth,
			     struct file_role *files);

static void visit_thread_stacks(const struct profile *profile, thread_stack_fn *visit,
				struct file_role *files)
{
	for (uint32_t id = 1; id < strtab_count(&profile->stacks); id++) {
		size_t depth, mark = 0;
		const uint32_t *stack = profile_stack(profile, id, &depth);

		while (mark < depth &&
		       !is_waker_mark(profile, &profile->locations.items[stack[mark] - 1]))
			mark++;
		visit(profile, stack, mark, files);
		visit(profile, stack + mark, depth - mark, files);
	}
}

static void find_files_with_managed_frames(const struct profile *profile, const uint32_t *stack,
					   size_t depth, struct file_role *files)
{
	const struct profile_location *locations = profile->locations.items;
	size_t managed = 0;

	while (managed < depth && locations[stack[managed] - 1].kind != FRAME_INTERP)
		managed++;
	for (size_t i = 0; managed < depth && i < depth; i++)
		files[locations[stack[i] - 1].mapping].has_managed_frames = true;
}

static const struct rule *rule_of_entry(const struct profile *profile,
					const struct profile_location *location)
{
	size_t count;
	const struct profile_line *lines = profile_lines(profile, location->lines, &count);
	const struct profile_function *function =
		count ? &profile->functions.items[lines->function - 1] : NULL;

	for (size_t i = 0; function && i < ARRAY_SIZE(rules); i++) {
		if (matches(rules[i].entry_files, profile_string(profile, function->file)) &&
		    matches(rules[i].entries, profile_string(profile, function->name)))
			return &rules[i];
	}
	return NULL;
}

/* As in a .NET program that is a single file. */
static void find_renamed_runtimes(const struct profile *profile, const uint32_t *stack,
				  size_t depth, struct file_role *files)
{
	const struct profile_location *locations = profile->locations.items, *caller;
	size_t level = depth;

	while (level && locations[stack[level - 1] - 1].kind != FRAME_INTERP)
		level--;
	caller = level && level < depth ? &locations[stack[level] - 1] : NULL;
	if (caller && caller->kind == FRAME_USER && caller->mapping && !files[caller->mapping].rule)
		files[caller->mapping].rule =
			rule_of_entry(profile, &locations[stack[level - 1] - 1]);
}

static void find_launchers_of_read_runtimes(struct file_role *files, size_t count)
{
	bool is_read[ARRAY_SIZE(rules)] = { 0 };

	for (size_t i = 0; i < count; i++) {
		if (files[i].rule)
			is_read[files[i].rule - rules] |= files[i].has_managed_frames;
	}
	for (size_t i = 0; i < count; i++)
		files[i].is_launcher = files[i].launched && is_read[files[i].launched - rules];
}

static enum role role_in_runtime(const struct profile *profile,
				 const struct profile_location *location,
				 const struct file_role *file)
{
	const struct rule *rule = file->rule;
	size_t count;
	const struct profile_line *lines = profile_lines(profile, location->lines, &count);

	if (matches(rule->jit, file->name))
		return ROLE_JIT;
	if (!file->has_managed_frames)
		return ROLE_PROGRAM;
	for (size_t i = count; i--;) {
		const char *name = profile_string(
			profile, profile->functions.items[lines[i].function - 1].name);

		if (matches(rule->gc, name))
			return ROLE_GC;
		if (matches(rule->jit, name))
			return ROLE_JIT;
	}
	if (!rule->own || location->cause)
		return ROLE_RUNTIME;
	return matches(rule->own, profile_location_name(profile, location)) ? ROLE_RUNTIME
									    : ROLE_STARTER;
}

static bool is_stub(const struct profile *profile, const struct profile_location *location)
{
	size_t count;
	const struct profile_line *lines = profile_lines(profile, location->lines, &count);
	uint32_t file = count ? profile->functions.items[lines->function - 1].file : 0;

	return !strcmp(profile_string(profile, file), FRAME_FILE_STUB);
}

static enum role role_of(const struct profile *profile, const struct profile_location *location,
			 const struct file_role *file)
{
	if (location->kind == FRAME_INTERP)
		return is_stub(profile, location) ? ROLE_RUNTIME : ROLE_MANAGED;
	/* What stands for a function that no reader named must not vanish. */
	if (location->kind == FRAME_JIT || location->cause == CAUSE_INTERPRETED)
		return ROLE_MANAGED;
	if (location->kind == FRAME_MARK &&
	    !strcmp(profile_location_name(profile, location), FRAME_NAME_GC))
		return ROLE_GC;
	if (location->kind == FRAME_MARK &&
	    !strcmp(profile_location_name(profile, location), FRAME_NAME_JIT))
		return ROLE_JIT;
	if (location->kind != FRAME_USER)
		return is_waker_mark(profile, location) ? ROLE_WAKER : ROLE_KEPT;
	if (file->rule)
		return role_in_runtime(profile, location, file);
	if (file->is_module && file->has_managed_frames && location->cause)
		return ROLE_RUNTIME;
	if (file->is_launcher)
		return ROLE_LAUNCHER;
	if (!file->is_libc)
		return ROLE_PROGRAM;
	return matches(CALLERS_OF_MAIN, profile_location_name(profile, location)) ? ROLE_MAIN_CALLER
										  : ROLE_STARTER;
}

static enum plumbing_mark mark_of_thread(const char *name)
{
	for (size_t i = 0; name && i < ARRAY_SIZE(rules); i++) {
		if (matches(rules[i].gc_threads, name))
			return PLUMBING_MARK_GC;
		if (matches(rules[i].jit_threads, name))
			return PLUMBING_MARK_JIT;
	}
	return PLUMBING_MARK_RUNTIME;
}

int plumbing_init(struct plumbing *plumbing, const struct profile *profile)
{
	VEC(struct file_role) files auto_vec = { 0 };

	*plumbing = (struct plumbing){ .profile = profile };
	if (!plumbing_may_hide(profile))
		return 0;
	if (vec_resize(&files, profile->mappings.len + 1) ||
	    vec_resize(&plumbing->thread_marks, strtab_count(&profile->label_sets)) ||
	    vec_resize(&plumbing->roles, profile->locations.len + 1))
		return -ENOMEM;
	for (size_t i = 0; i < profile->mappings.len; i++)
		files.items[i + 1] =
			role_of_file(profile_string(profile, profile->mappings.items[i].path));
	visit_thread_stacks(profile, find_files_with_managed_frames, files.items);
	visit_thread_stacks(profile, find_renamed_runtimes, files.items);
	find_launchers_of_read_runtimes(files.items, files.len);
	for (size_t i = 0; i < profile->locations.len; i++) {
		const struct profile_location *location = &profile->locations.items[i];

		plumbing->roles.items[i + 1] =
			(uint8_t)role_of(profile, location, &files.items[location->mapping]);
	}
	for (uint32_t id = 0; id < plumbing->thread_marks.len; id++)
		plumbing->thread_marks.items[id] =
			(uint8_t)mark_of_thread(profile_label(profile, id, LABEL_THREAD));
	return 0;
}

void plumbing_free(struct plumbing *plumbing)
{
	vec_free(&plumbing->roles);
	vec_free(&plumbing->thread_marks);
}

/* For the frames from the root to a waker's mark or the leaf. */
static struct plumbing_pass begin_thread(const struct plumbing *plumbing, const uint32_t *stack,
					 size_t depth, enum plumbing_mark thread_mark)
{
	struct plumbing_pass pass = { .plumbing = plumbing, .stack = stack };
	bool is_starting = true, has_purpose = false;

	for (size_t level = 0; level < depth; level++) {
		const enum role role = plumbing->roles.items[stack[depth - 1 - level]];

		if (role == ROLE_WAKER) {
			pass.waker_depth = depth - 1 - level;
			break;
		}
		is_starting |= role == ROLE_LAUNCHER && !has_purpose;
		pass.has_plumbing |= role >= ROLE_LAUNCHER;
		if (is_starting && pass.has_plumbing && role >= ROLE_MAIN_CALLER)
			pass.start_up = level + 1;
		has_purpose |= role == ROLE_MANAGED || role > ROLE_RUNTIME;
		is_starting &= role != ROLE_PROGRAM && !has_purpose;
	}
	if (!has_purpose)
		pass.due = thread_mark;
	return pass;
}

struct plumbing_pass plumbing_begin(const struct plumbing *plumbing,
				    const struct profile_sample *sample)
{
	const uint32_t *stack;
	size_t depth;

	if (!plumbing->roles.len)
		return (struct plumbing_pass){ 0 };
	stack = profile_stack(plumbing->profile, sample->stack, &depth);
	return begin_thread(plumbing, stack, depth, plumbing->thread_marks.items[sample->labels]);
}

bool plumbing_next(struct plumbing_pass *pass, uint32_t location, enum plumbing_mark *mark)
{
	const size_t start_up = pass->start_up;
	enum role role;

	*mark = PLUMBING_NO_MARK;
	if (!pass->plumbing)
		return true;
	role = pass->plumbing->roles.items[location];
	if (role == ROLE_WAKER)
		*pass = begin_thread(pass->plumbing, pass->stack, pass->waker_depth,
				     PLUMBING_MARK_RUNTIME);
	if (role == ROLE_WAKER || !pass->has_plumbing)
		return true;
	pass->start_up -= start_up > 0;
	if (role == ROLE_MANAGED)
		pass->is_under_mark = false;
	if (role == ROLE_KEPT || role == ROLE_MANAGED)
		return true;
	if (start_up > 1 || pass->is_under_mark)
		return false;
	if (role < ROLE_LAUNCHER && !start_up)
		return true;
	*mark = role == ROLE_GC	   ? PLUMBING_MARK_GC
		: role == ROLE_JIT ? PLUMBING_MARK_JIT
				   : pass->due;
	pass->due = PLUMBING_NO_MARK;
	pass->is_under_mark = *mark > PLUMBING_MARK_RUNTIME;
	return false;
}
