#include "profile/diff/regression.h"

#include <math.h>

#include "profile/diff/noise.h"

#define ROUNDING 1e-12 /* 0.4 - 0.3 is a little more than 0.1 */
#define SIGMA_STEP 0.01

static bool has_grown(const struct share_change *change, double limit)
{
	return !change->is_noise && change->after - change->before > limit + ROUNDING;
}

/* By time, what a new function calls is judged by its own growth, so only its self counts here. */
static bool new_code_has_grown(const struct diff *diff, double limit)
{
	return has_grown(&diff->replaced.self, limit) ||
	       (diff->basis == DIFF_BY_SHARE && has_grown(&diff->replaced.total, limit));
}

bool regression_find(const struct diff *diff, double limit, struct regression *found)
{
	*found = (struct regression){
		.change = diff_change(diff, diff->earlier.all, diff->later.all),
	};
	vec_for_each(function, &diff->functions) {
		bool is_self = has_grown(&function->self, limit);

		if (!view_frame_is_code(function->frame) ||
		    (!is_self && !has_grown(&function->total, limit)) ||
		    (function->total.before == 0 && !new_code_has_grown(diff, limit)))
			continue;
		if (found->count++)
			continue;
		found->frame = function->frame;
		found->is_self = is_self;
		found->change = is_self ? function->self : function->total;
	}
	return found->count || has_grown(&found->change, limit);
}

/* A share varies most when it is a half, and an amount when it is the whole. */
double regression_noise_floor(const struct diff *diff)
{
	double sigmas = 0, spread = sqrt(1 / noise_samples(diff->earlier.all) +
					 diff->scale / noise_samples(diff->later.all));

	while (erfc(sigmas / M_SQRT2) > diff->noise_limit)
		sigmas += SIGMA_STEP;
	return sigmas * spread * (diff->basis == DIFF_BY_SHARE ? 0.5 : 1);
}
