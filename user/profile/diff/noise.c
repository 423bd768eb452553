#include "profile/diff/noise.h"

#include <math.h>

/* Kish's effective sample size. */
double noise_samples(struct stack_sum sum)
{
	return sum.squares > 0 ? (double)sum.value * (double)sum.value / sum.squares : 0;
}

/* The mean value of a sample, where each sample counts in proportion to its value. */
static double grain(double value, double squares)
{
	return value > 0 ? fmax(squares, 0) / value : 0;
}

/*
 * How much value moves the share as one sample would. If nothing has changed, both profiles draw
 * from one source, so a long wait that only one of them caught makes both noisy.
 */
static double pooled_grain(struct stack_sum part1, struct stack_sum all1, struct stack_sum part2,
			   struct stack_sum all2)
{
	double part = (double)(part1.value + part2.value), all = (double)(all1.value + all2.value);
	double inside = part1.squares + part2.squares, share = part / all;

	return (1 - share) * grain(part, inside) +
	       share * grain(all - part, all1.squares + all2.squares - inside);
}

/* One cell's term of G. The `excess` parts cancel over the table, and keep each term positive. */
static double deviance(double seen, double expected)
{
	double excess = seen - expected;

	return 2 * ((seen > 0 ? seen * log1p(excess / expected) : 0) - excess);
}

double noise_chance(struct stack_sum part_before, struct stack_sum all_before,
		    struct stack_sum part_after, struct stack_sum all_after)
{
	double step, n1, n2, hits1, hits2, pooled, excess, g;

	if (!all_before.value || !all_after.value)
		return 1;
	step = pooled_grain(part_before, all_before, part_after, all_after);
	if (step <= 0)
		return 1;
	n1 = fmin(noise_samples(all_before), (double)all_before.value / step);
	n2 = fmin(noise_samples(all_after), (double)all_after.value / step);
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

/* Two Poisson counts. If nothing changed, they divide as the numbers of samples per amount do. */
double noise_chance_of_amount(struct stack_sum part_before, struct stack_sum all_before,
			      struct stack_sum part_after, struct stack_sum all_after, double scale)
{
	double step = grain((double)part_before.value + (double)part_after.value,
			    part_before.squares + part_after.squares);
	double n1, n2, hits1, hits2, expected1, expected2, correction;

	if (!all_before.value || !all_after.value || step <= 0)
		return 1;
	n1 = fmin(noise_samples(all_before), (double)all_before.value / step);
	n2 = fmin(noise_samples(all_after), (double)all_after.value / step);
	hits1 = n1 * (double)part_before.value / (double)all_before.value;
	hits2 = n2 * (double)part_after.value / (double)all_after.value;
	expected1 = (hits1 + hits2) * n1 / (n1 + n2 / scale);
	expected2 = hits1 + hits2 - expected1;
	if (fabs(hits1 - expected1) <= 0.5 || expected2 <= 0)
		return 1;
	correction = copysign(0.5, hits1 - expected1);
	return erfc(sqrt(fmax(deviance(hits1 - correction, expected1) +
				      deviance(hits2 + correction, expected2),
			      0) /
			 2));
}
