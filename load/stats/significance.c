#include "load/stats/significance.h"

#include <math.h>

enum { SIMPSON_STEPS = 32 };

struct moments {
    double count, mean, variance;
};

static double integrate_cosine_power(double power, double to)
{
    double step = to / SIMPSON_STEPS, sum = 1 + pow(cos(to), power);
    for (int i = 1; i < SIMPSON_STEPS; i++)
        sum += (i % 2 ? 4 : 2) * pow(cos(i * step), power);
    return sum * step / 3;
}

/* With t = sqrt(freedom) * tan(angle), the density is a power of the angle's cosine. Its integral
 * is concave, so Newton's method climbs to the answer without passing it. */
double student_critical_value(double tails, double freedom)
{
    int sign;
    double whole =
        sqrt(M_PI) / 2 * exp(lgamma_r(freedom / 2, &sign) - lgamma_r((freedom + 1) / 2, &sign));
    double angle = 0, step;
    do {
        double lacking = (1 - tails) * whole - integrate_cosine_power(freedom - 1, angle);
        step = lacking / pow(cos(angle), freedom - 1);
        angle += step;
    } while (step > 1e-6);
    return sqrt(freedom) * tan(angle);
}

static struct moments moments_of(struct run_values runs, bool in_logarithms)
{
    struct moments moments = {0};
    double squares = 0;
    for (size_t i = 0; i < runs.count; i++) {
        double value = in_logarithms ? log(runs.values[i]) : runs.values[i];
        double distance = value - moments.mean;
        moments.count++;
        moments.mean += distance / moments.count;
        squares += distance * (value - moments.mean);
    }
    moments.variance = squares / (moments.count - 1);
    return moments;
}

static double pooled_margin(struct moments a, struct moments b, double tails)
{
    double freedom = a.count + b.count - 2;
    double variance = ((a.count - 1) * a.variance + (b.count - 1) * b.variance) / freedom;
    return student_critical_value(tails, freedom) * sqrt(variance / a.count + variance / b.count);
}

static double welch_margin(struct moments a, struct moments b, double tails)
{
    double variance = a.variance / a.count + b.variance / b.count;
    if (variance == 0)
        return 0;
    double share = a.variance / a.count / variance;
    double freedom = 1 / (pow(share, 2) / (a.count - 1) + pow(1 - share, 2) / (b.count - 1));
    return student_critical_value(tails, freedom) * sqrt(variance);
}

/* Welch's interval is too narrow when a small side happens to agree with itself, and the pooled one
 * when the small side is the noisier. The wider of the two has neither fault. */
struct change change_between(const struct comparison *comparison)
{
    bool is_ratio = comparison->scale == SCALE_RATIO;
    struct moments a = moments_of(comparison->before, is_ratio);
    struct moments b = moments_of(comparison->after, is_ratio);
    double tails = FALSE_ALARM_RATE / (double)comparison->measure_count;
    double margin =
        fmax(pooled_margin(a, b, tails), welch_margin(a, b, tails)) + comparison->resolution;
    double shift = b.mean - a.mean;
    if (!is_ratio)
        return (struct change){a.mean, b.mean, shift, shift - margin, shift + margin};
    return (struct change){exp(a.mean), exp(b.mean), expm1(shift), expm1(shift - margin),
                           expm1(shift + margin)};
}
