#include "profile/wait_calls.h"

#include <ctype.h>
#include <strings.h>

#include "profile/names.h"
#include "profile/plumbing.h"

/* What a function is to a wait. */
enum part {
	PART_NOT_KNOWN_YET,
	PART_CALLER,
	PART_KERNEL,
	PART_LIBC,
	PART_WAITER,
	PART_UNNAMED,
};

struct wait_key {
	const struct view_frame *process, *call, *kernel;
	const struct view_frame *caller, *past_unnamed;
};

static const struct view_frame unnamed_frames = { "..", "", VIEW_MARK };

struct wait_finder {
	const struct functions *functions;
	VEC(uint8_t) parts; /* by function */
};

static void wait_finder_free(struct wait_finder *finder)
{
	vec_free(&finder->parts);
}

static bool is_waiting_word(const char *word, size_t len)
{
	static const char *const words[] = {
		"accept", "acquire", "await", "barrier",   "block",  "blocking", "cond",
		"futex",  "join",    "latch", "lock",	   "mutex",  "park",	 "poll",
		"read",	  "receive", "recv",  "rwlock",	   "select", "sem",	 "semaphore",
		"sleep",  "syscall", "take",  "timedwait", "wait",   "waiting",	 "yield",
	};

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (strlen(words[i]) == len && !strncasecmp(words[i], word, len))
			return true;
	return false;
}

/* Words end as in "futex_wait" and "LWLockAcquire". A class or package does not count. */
static bool has_waiting_word(const char *name)
{
	const struct name_parts parts = name_split(name);

	for (size_t start = parts.function_start, end; start < parts.function_end; start = end) {
		end = start + 1;
		if (!isalpha((unsigned char)name[start]))
			continue;
		while (islower((unsigned char)name[end]))
			end++;
		if (is_waiting_word(name + start, end - start))
			return true;
	}
	return false;
}

static enum part part_of(const struct view_frame *frame)
{
	if (frame->kind == VIEW_KERNEL)
		return PART_KERNEL;
	if (!view_frame_is_code(frame))
		return PART_CALLER;
	if (plumbing_is_libc(frame->module))
		return PART_LIBC;
	if (has_waiting_word(frame->name))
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

	*part = *part ?: (uint8_t)part_of(frame_at(finder->functions, stack, level));
	return *part;
}

/* The level of the call, or of the runtime's mark, that names a wait; or else of the leaf. */
static uint32_t find_call(struct wait_finder *finder, const struct view_stack *stack)
{
	uint32_t call = stack->depth - 1;

	while (call && part_at(finder, stack, call) == PART_KERNEL)
		call--;
	if (plumbing_is_mark(frame_at(finder->functions, stack, call)->name))
		return call;
	if (!view_frame_is_code(frame_at(finder->functions, stack, call)))
		return stack->depth - 1;
	while (call && part_at(finder, stack, call) == PART_LIBC &&
	       part_at(finder, stack, call - 1) == PART_LIBC)
		call--;
	if (call && !strcmp(frame_at(finder->functions, stack, call - 1)->name, FRAME_NAME_GIL))
		return call - 1;
	for (uint32_t level = call; level-- && part_at(finder, stack, level) >= PART_WAITER;) {
		if (part_at(finder, stack, level) == PART_WAITER)
			call = level;
	}
	return call;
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

	if (!*level || frame_at(functions, stack, *level - 1)->kind >= VIEW_GROUP)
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
	const struct view_frame *leaf = frame_at(functions, stack, stack->depth - 1);
	uint32_t level = find_call(finder, stack);
	struct wait_call wait = { .call = frame_at(functions, stack, level),
				  .value = stack->waiting };

	for (uint32_t i = 0; i < stack->depth && frame_at(functions, stack, i)->kind >= VIEW_GROUP;
	     i++)
		if (frame_at(functions, stack, i)->kind == VIEW_PROCESS)
			wait.process = frame_at(functions, stack, i);
	/* Where a thread happened to be preempted is no cause of its wait. */
	if (is_runnable(leaf))
		return wait;
	wait.kernel = leaf->kind == VIEW_KERNEL && leaf != wait.call ? leaf : NULL;
	for (size_t i = 0; i < WAIT_CALLERS_MAX; i++)
		wait.callers[i] = next_caller(finder, stack, &level);
	return wait;
}

static int add_wait(struct wait_calls *waits, struct hashmap *index, const struct wait_call *more)
{
	const struct wait_key key = { more->process, more->call, more->kernel, more->callers[0],
				      more->callers[0] == &unnamed_frames ? more->callers[1]
									  : NULL };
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

int wait_calls_init(struct wait_calls *waits, const struct functions *functions)
{
	struct wait_finder finder with_cleanup(wait_finder_free) = { .functions = functions };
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
	vec_for_each(wait, &waits->list)
		for (size_t i = 0; i < WAIT_CALLERS_MAX; i++)
			if (wait->callers[i] == &unnamed_frames && !wait->callers[i + 1])
				wait->callers[i] = NULL;
	vec_sort(&waits->list, compare_waits);
	return 0;
}

void wait_calls_free(struct wait_calls *waits)
{
	vec_free(&waits->list);
}

int wait_calls_move_self(struct functions *functions)
{
	struct wait_finder finder with_cleanup(wait_finder_free) = { .functions = functions };
	struct function_stats *list = functions->list.items;

	if (vec_resize(&finder.parts, functions->list.len))
		return -ENOMEM;
	vec_for_each(stack, &functions->view->stacks) {
		if (!stack->waiting)
			continue;
		list[functions_at(functions, stack, stack->depth - 1)].self.value -= stack->waiting;
		list[functions_at(functions, stack, find_call(&finder, stack))].self.value +=
			stack->waiting;
	}
	functions_sort(functions, false);
	return 0;
}
