#include "cli/commands/verdict.h"

#include <math.h>
#include <stdarg.h>

#include "base/clock.h"
#include "base/text/text.h"
#include "cli/command.h"
#include "cli/terminal/console.h"
#include "cli/terminal/figure.h"
#include "profile/diff/noise.h"
#include "profile/diff/regression.h"

/* The verdict is the command's answer, so -q does not hide it. */
static PRINTF_LIKE(1) void say(const char *format, ...)
{
	char line[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	text_clean_in_place(line);
	console_log(LOG_LEVEL_INFO, line);
}

static struct figure samples_of(const struct diff_side *side)
{
	return figure_count((uint64_t)round(noise_samples(side->all)));
}

static void describe_shares(const struct diff *diff)
{
	bool has_times = diff_basis_fits(DIFF_BY_SECOND, diff->before->profile) &&
			 diff_basis_fits(DIFF_BY_SECOND, diff->after->profile);

	say("Compared by share: %s samples before, %s after.", samples_of(&diff->earlier).text,
	    samples_of(&diff->later).text);
	say("Shares cannot show that all became slower alike, and when one function shrinks the "
	    "others grow%s.",
	    has_times ? "; see also --by time" : "");
}

static void describe_times(const struct diff *diff)
{
	const struct profile *profile = diff->after->profile;
	const char *type = profile_string(profile, diff->after->source->type);
	const char *unit = profile_string(profile, diff->after->source->unit);
	double before = diff->earlier.amount, after = diff->later.amount;
	double percent = 100 * (diff->scale - 1);
	bool is_by_run = diff->basis == DIFF_BY_RUN;

	if (strcmp(unit, "nanoseconds") != 0)
		say("Compared by total: %.64s a %s went from %.10g to %.10g %.32s (%+.1f%%).", type,
		    is_by_run ? "run" : "second", before, after,
		    strcmp(unit, UNIT_COUNT) != 0 ? unit : "events", percent);
	else if (is_by_run)
		say("Compared by time: a run took %s of %.64s before, and %s after (%+.1f%%).",
		    figure_time((uint64_t)before).text, type, figure_time((uint64_t)after).text,
		    percent);
	else
		say("Compared by time: %.3g %s before, and %.3g after (%+.1f%%).",
		    before / NS_PER_SEC, strcmp(type, "cpu") != 0 ? "threads" : "cores",
		    after / NS_PER_SEC, percent);
	if (is_by_run)
		say("That cannot tell slower code from other input or a busier host%s.",
		    strcmp(type, "cpu") != 0 ? "" : ", and does not see waiting");
	else
		say("That cannot tell slower code from more load, and does not see work left "
		    "undone.");
	if (profile->health.lost || diff->before->profile->health.lost)
		say("Lost samples were counted as if they were like those kept.");
}

static void describe(const struct diff *diff, const char *other_builds)
{
	(diff->basis == DIFF_BY_SHARE ? describe_shares : describe_times)(diff);
	if (diff->earlier.is_guessed || diff->later.is_guessed)
		say("The values look like times or periods, so the numbers of samples are "
		    "estimates.");
	if (*other_builds)
		say("kprof cannot compare functions within %.600s: they have no names, and the "
		    "builds "
		    "differ. Each file counts as one function.",
		    other_builds);
}

static const char *limit_unit(const struct diff *diff)
{
	return diff->basis == DIFF_BY_SHARE ? " points" : "% of the first total";
}

static void say_largest_change(const struct diff *diff)
{
	vec_for_each(function, &diff->functions) {
		const struct share_change *change =
			function->self.is_noise ? &function->total : &function->self;

		if (change->is_noise || !view_frame_is_code(function->frame))
			continue;
		say("The largest change: %.300s went from %.2f%% to %.2f%%%s.",
		    function->frame->name, 100 * change->before, 100 * change->after,
		    diff->basis == DIFF_BY_SHARE ? "" : " of the first total");
		return;
	}
	say("No function changed by more than noise, which can reach %.3g%s.",
	    100 * regression_noise_floor(diff), limit_unit(diff));
}

static int fail(const struct diff *diff, double limit, const struct regression *found,
		struct error *err)
{
	if (!found->frame)
		return error_set(err, STATUS_REGRESSION, "the total grew by %.2f%%, more than %g%%",
				 100 * (diff->scale - 1), 100 * limit);
	return error_set(err, STATUS_REGRESSION,
			 "%zu function%s grew by more than %g%s: the %s %s of %.300s went from "
			 "%.2f%% to %.2f%%",
			 found->count, found->count > 1 ? "s" : "", 100 * limit, limit_unit(diff),
			 found->is_self ? "self" : "total",
			 diff->basis == DIFF_BY_SHARE ? "share" : "time", found->frame->name,
			 100 * found->change.before, 100 * found->change.after);
}

/* Whether the counts are samples cannot be told for sure, and here it may decide the verdict. */
static void say_if_guess_decides(const struct diff *diff, double limit)
{
	if (!diff->earlier.is_guessed && !diff->later.is_guessed)
		return;
	vec_for_each(function, &diff->functions) {
		const struct share_change *change = &function->total;

		if (!view_frame_is_code(function->frame) || !change->is_noise ||
		    change->after - change->before <= limit)
			continue;
		log_warn("%.300s went from %.2f%% to %.2f%%, which is noise only if the values are "
			 "times or periods. If they are samples, it grew past the limit",
			 function->frame->name, 100 * change->before, 100 * change->after);
		return;
	}
}

int verdict_print(const struct diff *diff, double limit, const char *other_builds,
		  struct error *err)
{
	struct regression found;

	describe(diff, other_builds);
	if (limit < 0)
		say_largest_change(diff);
	else if (regression_find(diff, limit, &found))
		return fail(diff, limit, &found, err);
	else
		say("Passed: nothing grew by more than both %g%s and noise, which can reach "
		    "%.3g%s.",
		    100 * limit, limit_unit(diff), 100 * regression_noise_floor(diff),
		    diff->basis == DIFF_BY_SHARE ? "" : "%");
	if (limit >= 0)
		say_if_guess_decides(diff, limit);
	return 0;
}
