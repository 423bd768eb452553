#include "profile/view/wait_calls.h"

#include <ctype.h>
#include <fnmatch.h>
#include <strings.h>

#include "base/text/text.h"
#include "profile/frames/names.h"
#include "profile/frames/plumbing.h"
#include "profile/frames/wakers.h"

/* What a function is to a wait. */
enum part {
	PART_NOT_KNOWN_YET,
	PART_CALLER,
	PART_KERNEL,
	PART_LIBC,
	PART_WAITER, /* it has one of the finder's words */
	PART_UNNAMED,
};

struct wait_key {
	const struct view_frame *process, *call, *means;
	const struct view_frame *callers[WAIT_CALLERS_MAX];
};

static const struct view_frame unnamed_frames = { "..", "", VIEW_MARK };

static const char *const waiting_words[] = {
	"accept",  "acquire",	"await",  "barrier", "block", "blocking",  "cond",  "futex",
	"join",	   "latch",	"lock",	  "mutex",   "park",  "poll",	   "pop",   "read",
	"receive", "recv",	"rwlock", "select",  "sem",   "semaphore", "sleep", "syscall",
	"take",	   "timedwait", "wait",	  "waiting", "yield", NULL,
};

/* Without "lock" and "write", which the code that is to blame often has in its name. */
static const char *const waking_words[] = {
	"broadcast", "futex",  "futexwakeup", "latch", "notewakeup", "notify", "release",
	"signal",    "unlock", "unpark",      "wake",  "wakeup",     NULL,
};

/* Functions that let a lock go at the end of a scope, in C++, Rust, Python, Ruby and C#. */
#define SCOPE_ENDS "@(~*[Ll]ock|~*[Gg]uard|drop|drop_in_place|__exit__|synchronize|Exit)?([< ]*)"

struct wait_finder {
	const struct functions *functions;
	const char *const *words;
	VEC(uint8_t) parts; /* by function */
};

static void wait_finder_free(struct wait_finder *finder)
{
	vec_free(&finder->parts);
}

static bool is_listed(const char *const *words, const char *word, size_t len)
{
	for (size_t i = 0; words[i]; i++)
		if (strlen(words[i]) == len && !strncasecmp(words[i], word, len))
			return true;
	return false;
}

/* Words end as in "futex_wait" and "LWLockAcquire". A class or package does not count. */
static bool has_word(const char *const *words, const char *name)
{
	const struct name_parts parts = name_split(name);

	if (words == waking_words &&
	    !fnmatch(SCOPE_ENDS, name + parts.function_start, FNM_EXTMATCH))
		return true;
	for (size_t start = parts.function_start, end; start < parts.function_end; start = end) {
		end = start + 1;
		if (!isalpha((unsigned char)name[start]))
			continue;
		while (islower((unsigned char)name[end]))
			end++;
		if (is_listed(words, name + start, end - start))
			return true;
	}
	return false;
}

static enum part part_of(const struct wait_finder *finder, const struct view_frame *frame)
{
	if (frame->kind == VIEW_KERNEL)
		return PART_KERNEL;
	if (!view_frame_is_code(frame))
		return PART_CALLER;
	if (plumbing_is_libc(frame->module))
		return PART_LIBC;
	if (has_word(finder->words, frame->name))
		return PART_WAITER;
	return frame->name[0] == '[' ? PART_UNNAMED : PART_CALLER;
}

static const struct view_frame *frame_at(const struct functions *functions,
					 const struct view_stack *stack, uint32_t level)
{
	return functions->list.items[functions_at(functions, stack, level)].frame;
}

static enum part part_at(struct wait_finder *finder, const struct view_stack *stack, uint32_t level)
{
	uint8_t *part = &finder->parts.items[functions_at(finder->functions, stack, level)];

	*part = *part ?: (uint8_t)part_of(finder, frame_at(finder->functions, stack, level));
	return *part;
}

/* Such a function has no source file: PHP's "mysqli_query", or Ruby's "IO#gets (cfunc)". */
static bool is_built_in(const struct view_frame *frame)
{
	return frame->kind == VIEW_INTERP && (!frame->name[name_split(frame->name).function_end] ||
					      ends_with(frame->name, " (cfunc)"));
}

/* Goes up from the C library's function at `call` while the callers are a part of the waiting. */
static uint32_t find_outermost(struct wait_finder *finder, const struct view_stack *stack,
			       uint32_t call)
{
	const struct view_frame *first = frame_at(finder->functions, stack, call);
	/* A Ruby thread may wait on a condition for the global lock in any built-in method. */
	bool takes_built_in = finder->words == waiting_words && first->kind != VIEW_INTERP &&
			      !strstr(first->name, "pthread_cond");

	for (uint32_t level = call; level--;) {
		const struct view_frame *frame = frame_at(finder->functions, stack, level);
		const enum part part = part_at(finder, stack, level);

		if (part == PART_WAITER || (takes_built_in && is_built_in(frame)))
			call = level;
		else if (part != PART_UNNAMED)
			break;
		takes_built_in &= frame->kind != VIEW_INTERP;
	}
	return call;
}

/* The level of the call, or of the runtime's mark, that names the leaf at `depth`; or else the
 * leaf's. */
static uint32_t find_call(struct wait_finder *finder, const struct view_stack *stack,
			  uint32_t depth)
{
	uint32_t call = depth - 1;

	while (call && part_at(finder, stack, call) == PART_KERNEL)
		call--;
	if (plumbing_is_mark(frame_at(finder->functions, stack, call)->name))
		return call;
	if (!view_frame_is_code(frame_at(finder->functions, stack, call)))
		return depth - 1;
	while (call && part_at(finder, stack, call) == PART_LIBC &&
	       part_at(finder, stack, call - 1) == PART_LIBC)
		call--;
	if (call && !strcmp(frame_at(finder->functions, stack, call - 1)->name, FRAME_NAME_GIL))
		return call - 1;
	return find_outermost(finder, stack, call);
}

static bool is_runnable(const struct view_frame *leaf)
{
	return !strcmp(leaf->name, FRAME_NAME_RUNNABLE);
}

/* The caller of the frame at `level`. Unnamed frames count as one, if the program names any above.
 */
static const struct view_frame *next_caller(struct wait_finder *finder,
					    const struct view_stack *stack, uint32_t *level)
{
	const struct functions *functions = finder->functions;
	uint32_t above = *level;

	if (!*level || frame_at(functions, stack, *level - 1)->kind >= VIEW_GROUP ||
	    view_frame_is_waker(frame_at(functions, stack, *level - 1)))
		return NULL;
	while (above && part_at(finder, stack, above - 1) == PART_UNNAMED)
		above--;
	if (above == *level || !above || part_at(finder, stack, above - 1) == PART_LIBC ||
	    !view_frame_is_code(frame_at(functions, stack, above - 1)))
		return frame_at(functions, stack, --*level);
	*level = above;
	return &unnamed_frames;
}

static struct wait_call describe(struct wait_finder *finder, const struct view_stack *stack)
{
	const struct functions *functions = finder->functions;
	const uint32_t depth = functions_own_depth(functions, stack);
	const struct view_frame *leaf = frame_at(functions, stack, depth - 1);
	uint32_t level = find_call(finder, stack, depth);
	struct wait_call wait = { .call = frame_at(functions, stack, level),
				  .value = stack->waiting };

	for (uint32_t i = 0; i < stack->depth && frame_at(functions, stack, i)->kind >= VIEW_GROUP;
	     i++)
		if (frame_at(functions, stack, i)->kind == VIEW_PROCESS)
			wait.process = frame_at(functions, stack, i);
	/* Where a thread happened to be preempted is no cause of its wait. */
	if (is_runnable(leaf))
		return wait;
	wait.means = leaf->kind == VIEW_KERNEL && leaf != wait.call ? leaf : NULL;
	for (size_t i = 0; i < WAIT_CALLERS_MAX; i++)
		wait.callers[i] = next_caller(finder, stack, &level);
	return wait;
}

/* Fills in the means and the callers from the waker's frames. Returns the first named one's level.
 */
static uint32_t describe_waker(struct wait_finder *finder, const struct view_stack *stack,
			       struct wait_call *wait)
{
	const struct functions *functions = finder->functions;
	uint32_t level = find_call(finder, stack, stack->depth);
	const struct view_frame *call = frame_at(functions, stack, level);
	uint32_t blamed;
	bool is_means;

	if (view_frame_is_waker(call))
		return level;
	/* An interrupt, or a thread with no user stack. A wait queue's callback may lie between. */
	for (uint32_t above = level;
	     above-- && level - above <= 2 && part_at(finder, stack, above) == PART_KERNEL;) {
		if (has_word(finder->words, frame_at(functions, stack, above)->name))
			level = above;
	}
	call = frame_at(functions, stack, level);
	is_means =
		part_at(finder, stack, level) == PART_LIBC || has_word(finder->words, call->name);
	wait->callers[0] = is_means ? next_caller(finder, stack, &level) : NULL;
	if (wait->callers[0])
		wait->means = call;
	else
		wait->callers[0] = call;
	blamed = level - (wait->callers[0] == &unnamed_frames);
	for (size_t i = 1; i < WAIT_CALLERS_MAX; i++)
		wait->callers[i] = next_caller(finder, stack, &level);
	return blamed;
}

/* Holders of a lock often let go in one helper, so all of a waker's callers tell rows apart. */
static struct wait_key key_of(const struct wait_call *wait, bool is_waker)
{
	const size_t callers =
		is_waker ? WAIT_CALLERS_MAX : 1 + (wait->callers[0] == &unnamed_frames);
	struct wait_key key = { wait->process, wait->call, wait->means, { 0 } };

	for (size_t i = 0; i < callers; i++)
		key.callers[i] = wait->callers[i];
	return key;
}

static int add_wait(struct wait_calls *waits, struct hashmap *index, const struct wait_call *more)
{
	const struct wait_key key = key_of(more, waits->is_of_wakers);
	bool is_new;
	size_t *at = hashmap_put(index, &key, &is_new);
	struct wait_call *wait;

	if (!at)
		return -ENOMEM;
	waits->total += more->value;
	waits->runnable += is_runnable(more->call) ? more->value : 0;
	if (is_new) {
		*at = waits->list.len;
		waits->has_several_processes |= *at && waits->list.items->process != more->process;
		return vec_push(&waits->list, *more);
	}
	wait = &waits->list.items[*at];
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a known key has its item */
	wait->value += more->value;
	for (size_t i = 0; i < WAIT_CALLERS_MAX; i++)
		if ((i && !wait->callers[i - 1]) || wait->callers[i] != more->callers[i])
			wait->callers[i] = NULL;
	return 0;
}

static int compare_waits(const void *left, const void *right)
{
	const struct wait_call *a = left, *b = right;

	return COMPARE(b->value, a->value) ?: COMPARE(a->call, b->call);
}

static void finish_list(struct wait_calls *waits)
{
	vec_for_each(wait, &waits->list)
		for (size_t i = 0; i < WAIT_CALLERS_MAX; i++)
			if (wait->callers[i] == &unnamed_frames && !wait->callers[i + 1])
				wait->callers[i] = NULL;
	vec_sort(&waits->list, compare_waits);
}

int wait_calls_init(struct wait_calls *waits, const struct functions *functions)
{
	struct wait_finder finder with_cleanup(wait_finder_free) = { .functions = functions,
								     .words = waiting_words };
	struct hashmap index with_cleanup(hashmap_free) = HASHMAP_INIT(struct wait_key, size_t);

	*waits = (struct wait_calls){ 0 };
	if (vec_resize(&finder.parts, functions->list.len))
		return -ENOMEM;
	vec_for_each(stack, &functions->view->stacks) {
		struct wait_call wait;

		if (!stack->waiting)
			continue;
		wait = describe(&finder, stack);
		if (add_wait(waits, &index, &wait))
			return -ENOMEM;
	}
	finish_list(waits);
	return 0;
}

static int name_wakers(struct wait_calls *waits, const struct functions *functions)
{
	if (vec_resize(&waits->wakers, functions->list.len))
		return -ENOMEM;
	for (size_t i = 0; i < functions->list.len; i++) {
		const struct view_frame *mark = functions->list.items[i].frame;
		const char *name;
		uint32_t id;

		if (!view_frame_is_waker(mark) || !strcmp(mark->name, FRAME_NAME_NOT_WOKEN))
			continue;
		name = mark->name + strlen(FRAME_PREFIX_WAKER);
		if (strtab_intern(&waits->names, name, MAX(strlen(name), 1) - 1, &id))
			return -ENOMEM;
		waits->wakers.items[i] =
			(struct view_frame){ strtab_str(&waits->names, id), "", VIEW_PROCESS };
	}
	return 0;
}

int wait_calls_init_wakers(struct wait_calls *waits, const struct functions *functions)
{
	struct wait_finder waiter with_cleanup(wait_finder_free) = { .functions = functions,
								     .words = waiting_words };
	struct wait_finder waker with_cleanup(wait_finder_free) = { .functions = functions,
								    .words = waking_words };
	struct hashmap index with_cleanup(hashmap_free) = HASHMAP_INIT(struct wait_key, size_t);

	*waits = (struct wait_calls){ .is_of_wakers = true };
	if (vec_resize(&waiter.parts, functions->list.len) ||
	    vec_resize(&waker.parts, functions->list.len) || name_wakers(waits, functions))
		return -ENOMEM;
	vec_for_each(stack, &functions->view->stacks) {
		const uint32_t depth = functions_own_depth(functions, stack);
		struct wait_call wait = { .value = stack->value };

		if (depth == stack->depth)
			continue;
		wait.process = &waits->wakers.items[functions_at(functions, stack, depth)];
		if (!wait.process->name) {
			waits->not_woken += stack->value;
			continue;
		}
		wait.call = frame_at(functions, stack, find_call(&waiter, stack, depth));
		describe_waker(&waker, stack, &wait);
		if (add_wait(waits, &index, &wait))
			return -ENOMEM;
	}
	finish_list(waits);
	return 0;
}

int wait_calls_find_blame(const struct functions *functions, u32_vec *levels)
{
	struct wait_finder waker with_cleanup(wait_finder_free) = { .functions = functions,
								    .words = waking_words };
	const struct view *view = functions->view;

	levels->len = 0;
	if (vec_resize(&waker.parts, functions->list.len) || vec_resize(levels, view->stacks.len))
		return -ENOMEM;
	vec_for_each(stack, &view->stacks) {
		if (functions_own_depth(functions, stack) < stack->depth)
			levels->items[stack - view->stacks.items] =
				describe_waker(&waker, stack, &(struct wait_call){ 0 });
	}
	return 0;
}

void wait_calls_free(struct wait_calls *waits)
{
	vec_free(&waits->list);
	vec_free(&waits->wakers);
	strtab_free(&waits->names);
}

int wait_calls_move_self(struct functions *functions)
{
	struct wait_finder finder with_cleanup(wait_finder_free) = { .functions = functions,
								     .words = waiting_words };
	struct function_stats *list = functions->list.items;

	if (vec_resize(&finder.parts, functions->list.len))
		return -ENOMEM;
	vec_for_each(stack, &functions->view->stacks) {
		const uint32_t depth = functions_own_depth(functions, stack);

		if (!stack->waiting)
			continue;
		list[functions_at(functions, stack, depth - 1)].self.value -= stack->waiting;
		list[functions_at(functions, stack, find_call(&finder, stack, depth))].self.value +=
			stack->waiting;
	}
	functions_sort(functions, false);
	return 0;
}
