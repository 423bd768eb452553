#include "profile/diff/diff.h"

#include <math.h>

#include "base/clock.h"
#include "base/text/parse.h"
#include "profile/diff/grain.h"
#include "profile/diff/noise.h"
#include "profile/merge.h"

/* Rarer functions are tested too, but can hardly raise an alarm, so they do not raise the bar. */
#define TESTABLE_SAMPLES 5

enum side {
	BEFORE,
	AFTER,
	SIDES
};

/* Gives, for each frame of each view, its number among those of both. */
static int join_frames(struct diff *diff, u32_vec numbers[SIDES])
{
	const struct view *a = diff->before, *b = diff->after;
	size_t i = 0, j = 0;

	if (vec_resize(&numbers[BEFORE], a->frames.len) ||
	    vec_resize(&numbers[AFTER], b->frames.len))
		return -ENOMEM;
	while (i < a->frames.len || j < b->frames.len) {
		uint32_t number = (uint32_t)diff->both.frames.len;
		int order = j == b->frames.len ? -1 : 1;

		if (i < a->frames.len && j < b->frames.len)
			order = view_frame_compare(&a->frames.items[i], &b->frames.items[j]);
		if (vec_push(&diff->both.frames,
			     order < 0 ? a->frames.items[i] : b->frames.items[j]))
			return -ENOMEM;
		if (order <= 0)
			numbers[BEFORE].items[i++] = number;
		if (order >= 0)
			numbers[AFTER].items[j++] = number;
	}
	return 0;
}

struct joined_stack {
	struct view_stack after;
	struct view_stack before;
};

typedef VEC(struct joined_stack) joined_vec;

static int join_side(struct diff *diff, enum side side, const u32_vec *numbers, joined_vec *joined)
{
	const struct view *view = side == BEFORE ? diff->before : diff->after;
	struct strtab *lists = &diff->both.frame_lists;
	u32_vec frames auto_vec = { 0 };

	vec_for_each(stack, &view->stacks) {
		struct joined_stack *pair;
		uint32_t id;

		if (vec_resize(&frames, stack->depth))
			return -ENOMEM;
		for (uint32_t i = 0; i < stack->depth; i++)
			frames.items[i] = numbers->items[stack->frames[i]];
		if (strtab_intern(lists, frames.items, frames.len * sizeof(uint32_t), &id) ||
		    vec_resize(joined, MAX(id, joined->len)))
			return -ENOMEM;
		pair = &joined->items[id - 1];
		*(side == BEFORE ? &pair->before : &pair->after) = *stack;
		pair->before.frames = pair->after.frames = (const void *)strtab_str(lists, id);
		pair->before.depth = pair->after.depth = stack->depth;
	}
	return 0;
}

static int compare_joined(const void *a, const void *b)
{
	return view_stack_compare(a, b);
}

/* Fills `both`, and `earlier`, which is the same but for having the earlier profile's values. */
static int join_views(struct diff *diff, struct view *earlier)
{
	u32_vec numbers[SIDES] = { 0 };
	joined_vec joined auto_vec = { 0 };
	bool failed = join_frames(diff, numbers) ||
		      join_side(diff, BEFORE, &numbers[BEFORE], &joined) ||
		      join_side(diff, AFTER, &numbers[AFTER], &joined);

	vec_free(&numbers[BEFORE]);
	vec_free(&numbers[AFTER]);
	if (failed)
		return -ENOMEM;
	vec_sort(&joined, compare_joined);
	earlier->frames = diff->both.frames;
	vec_for_each(pair, &joined) {
		if (vec_push(&diff->both.stacks, pair->after) ||
		    vec_push(&earlier->stacks, pair->before) ||
		    vec_push(&diff->before_sums,
			     ((struct stack_sum){ pair->before.value, pair->before.squares })))
			return -ENOMEM;
	}
	return 0;
}

static double share(struct stack_sum part, struct stack_sum all)
{
	return all.value ? (double)part.value / (double)all.value : 0;
}

struct share_change diff_change(const struct diff *diff, struct stack_sum before,
				struct stack_sum after)
{
	struct stack_sum all_before = diff->earlier.all, all_after = diff->later.all;
	double chance =
		diff->basis == DIFF_BY_SHARE
			? noise_chance(before, all_before, after, all_after)
			: noise_chance_of_amount(before, all_before, after, all_after, diff->scale);

	return (struct share_change){
		.before = share(before, all_before),
		.after = share(after, all_after) * diff->scale,
		.is_noise = chance >= diff->noise_limit,
	};
}

static bool is_testable(struct stack_sum before, struct stack_sum after)
{
	return noise_samples(before) + noise_samples(after) >= TESTABLE_SAMPLES;
}

/* Among a thousand functions some always move far by chance: Bonferroni's correction. */
static double find_noise_limit(const struct functions *before, const struct functions *after)
{
	size_t tests = 0;

	for (size_t i = 0; i < before->list.len; i++) {
		const struct function_stats *a = &before->list.items[i], *b = &after->list.items[i];

		tests += is_testable(a->self, b->self);
		if (a->self.value != a->total.value || b->self.value != b->total.value)
			tests += is_testable(a->total, b->total);
	}
	return DIFF_FALSE_ALARM_RATE / (double)MAX(tests, 1);
}

static double size_of(const struct share_change *change)
{
	return fabs(change->after - change->before);
}

static int compare_functions(const void *left, const void *right)
{
	const struct diff_function *a = left, *b = right;
	const struct share_change *x =
		a->self.is_noise && !a->total.is_noise ? &a->total : &a->self;
	const struct share_change *y =
		b->self.is_noise && !b->total.is_noise ? &b->total : &b->self;

	if (a->self.is_noise != b->self.is_noise)
		return COMPARE(a->self.is_noise, b->self.is_noise);
	if (x->is_noise != y->is_noise)
		return COMPARE(x->is_noise, y->is_noise);
	if (size_of(x) != size_of(y))
		return COMPARE(size_of(y), size_of(x));
	return COMPARE(size_of(&b->total), size_of(&a->total)) ?: COMPARE(a->frame, b->frame);
}

/* Sums the stacks that end in, and that hold, code which is clearly missing from `other`. */
static struct function_stats sum_own_functions(const struct functions *own,
					       const struct functions *other, const bool *is_clear)
{
	const struct view *view = own->view;
	struct function_stats sum = { 0 };

	vec_for_each(stack, &view->stacks) {
		struct stack_sum more = { stack->value, stack->squares };
		uint32_t leaf = functions_own_depth(own, stack) - 1;
		bool holds_one = false;

		for (uint32_t i = 0; i < stack->depth; i++) {
			uint32_t function = functions_at(own, stack, i);

			if (!is_clear[function] || other->list.items[function].total.value)
				continue;
			holds_one = true;
			if (i == leaf)
				stack_sum_add(&sum.self, more);
		}
		if (holds_one)
			stack_sum_add(&sum.total, more);
	}
	return sum;
}

static void compare_replaced(struct diff *diff, const struct functions *before,
			     const struct functions *after, const bool *is_clear)
{
	struct function_stats gone = sum_own_functions(before, after, is_clear);
	struct function_stats added = sum_own_functions(after, before, is_clear);

	diff->replaced.self = diff_change(diff, gone.self, added.self);
	diff->replaced.total = diff_change(diff, gone.total, added.total);
}

/* The two views have the same frames, so their lists of functions line up. */
static int compare_by_function(struct diff *diff, const struct view *earlier)
{
	struct functions before with_cleanup(functions_free) = { 0 };
	struct functions after with_cleanup(functions_free) = { 0 };
	auto_free bool *is_clear = calloc(diff->both.frames.len + 1, sizeof(bool));

	if (!is_clear || functions_init(&before, earlier) || functions_init(&after, &diff->both))
		return -ENOMEM;
	diff->earlier.all = before.all;
	diff->later.all = after.all;
	diff->noise_limit = find_noise_limit(&before, &after);
	for (size_t i = 0; i < after.list.len; i++) {
		const struct function_stats *a = &before.list.items[i], *b = &after.list.items[i];
		struct diff_function function = { b->frame, diff_change(diff, a->self, b->self),
						  diff_change(diff, a->total, b->total) };

		is_clear[i] = view_frame_is_code(b->frame) && !function.total.is_noise;
		if (b->frame->kind > VIEW_GROUP && !a->self.value && !b->self.value)
			continue;
		if (vec_push(&diff->functions, function))
			return -ENOMEM;
	}
	compare_replaced(diff, &before, &after, is_clear);
	vec_sort(&diff->functions, compare_functions);
	return 0;
}

static struct view empty_like(const struct view *view)
{
	return (struct view){
		.profile = view->profile,
		.source = view->source,
		.options = view->options,
		.unit = view->unit,
		.total = view->total,
	};
}

/* How many runs or seconds a profile covers; 0 if it does not say. */
static double extent_of(enum diff_basis basis, const struct profile *profile)
{
	if (basis == DIFF_BY_RUN)
		return profile->meta.whole_runs;
	return (double)(profile->health.sampling_ns ?: profile->meta.duration_ns) / NS_PER_SEC;
}

bool diff_basis_fits(enum diff_basis basis, const struct profile *profile)
{
	return basis == DIFF_BY_SHARE || extent_of(basis, profile) > 0;
}

static double amount_of(enum diff_basis basis, const struct view *view)
{
	const struct health *health = &view->profile->health;
	double lost_per_kept = health->samples ? (double)health->lost / (double)health->samples : 0;

	return (double)view->total_weight * (1 + lost_per_kept) / extent_of(basis, view->profile);
}

/* Works out how much one side comes to, and how noisy each of its stacks is. */
static void weigh_side(const struct diff *diff, struct view *view, struct grain grain,
		       struct diff_side *side)
{
	side->is_guessed = grain.is_guessed;
	side->amount = diff->basis == DIFF_BY_SHARE ? 0 : amount_of(diff->basis, view);
	vec_for_each(stack, &view->stacks) {
		double value = (double)stack->value;
		double count = (double)MAX(stack->count, 1);
		/* A thinned sample counts many times, and is still only one observation. */
		double counts_per_walk = fmax(1 + stack->repeats / count, grain.per_event);
		double samples =
			(grain.of_weights ? value : count) / (grain.size * counts_per_walk);

		if (diff->basis == DIFF_BY_RUN && view->source->measure == MEASURE_WEIGHT_US)
			samples = fmax(samples, (double)stack->waiting / GRAIN_OF_WAITS_US);
		stack->squares = value * value / samples;
	}
}

int diff_new(const struct profile *before, const struct profile *after, enum diff_basis basis,
	     const struct view_options *options, struct diff **diff, struct error *err)
{
	struct diff *made with_cleanup(diff_freep) = calloc(1, sizeof(*made));
	struct grain grains[SIDES];
	struct view earlier;
	int ret = made ? profile_check_units(before, after, err) : -ENOMEM;

	if (!ret)
		ret = view_new(before, options, &made->before, err)
			      ?: view_new(after, options, &made->after, err);
	if (!ret)
		ret = grain_find_both(before, after, grains);
	if (ret)
		return ret;
	made->basis = basis;
	weigh_side(made, made->before, grains[BEFORE], &made->earlier);
	weigh_side(made, made->after, grains[AFTER], &made->later);
	made->scale = made->earlier.amount > 0 && made->later.amount > 0
			      ? made->later.amount / made->earlier.amount
			      : 1;
	made->both = empty_like(made->after);
	earlier = empty_like(made->before);
	ret = join_views(made, &earlier) ?: compare_by_function(made, &earlier);
	vec_free(&earlier.stacks);
	if (!ret)
		*diff = take_ptr(made);
	return ret;
}

void diff_free(struct diff *diff)
{
	if (!diff)
		return;
	view_free(diff->before);
	view_free(diff->after);
	vec_free(&diff->both.frames);
	vec_free(&diff->both.stacks);
	strtab_free(&diff->both.frame_lists);
	vec_free(&diff->before_sums);
	vec_free(&diff->functions);
	free(diff);
}
