#include "profile/noise.h"

#include <math.h>

/* Kish's effective sample size. */
double noise_samples(struct tally tally)
{
	return tally.squares > 0 ? (double)tally.value * (double)tally.value / tally.squares : 0;
}

/* A share that a few large samples make up is noisier than the profile's size suggests. */
static double samples_behind(struct tally part, struct tally all)
{
	double total = (double)all.value, share = (double)part.value / total;
	double variance = ((1 - share) * (1 - share) * part.squares +
			   share * share * fmax(all.squares - part.squares, 0)) /
			  (total * total);

	if (!part.value || part.value == all.value || variance <= 0)
		return noise_samples(all);
	return fmin(noise_samples(all), share * (1 - share) / variance);
}

/* One cell's term. The terms that this adds cancel over the table, and keep each one positive. */
static double deviance(double seen, double expected)
{
	double excess = seen - expected;

	return 2 * ((seen > 0 ? seen * log1p(excess / expected) : 0) - excess);
}

double noise_chance(struct tally part_before, struct tally all_before, struct tally part_after,
		    struct tally all_after)
{
	double n1, n2, hits1, hits2, pooled, excess, g;

	if (!all_before.value || !all_after.value)
		return 1;
	n1 = samples_behind(part_before, all_before);
	n2 = samples_behind(part_after, all_after);
	hits1 = n1 * (double)part_before.value / (double)all_before.value;
	hits2 = n2 * (double)part_after.value / (double)all_after.value;
	pooled = (hits1 + hits2) / (n1 + n2);
	excess = hits1 - n1 * pooled;
	if (fabs(excess) <= 0.5 || pooled <= 0 || pooled >= 1)
		return 1;
	hits1 -= copysign(0.5, excess);
	hits2 += copysign(0.5, excess);
	g = deviance(hits1, n1 * pooled) + deviance(n1 - hits1, n1 * (1 - pooled)) +
	    deviance(hits2, n2 * pooled) + deviance(n2 - hits2, n2 * (1 - pooled));
	return erfc(sqrt(fmax(g, 0) / 2));
}
