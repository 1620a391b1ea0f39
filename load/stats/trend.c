#include "load/stats/trend.h"

#include "base/clock.h"
#include "base/macros.h"

#include <math.h>

/* At 2% over a server's capacity, response times grow by 2% of the time that passes. */
#define TOLERATED_SLOPE 0.02
#define JITTER_NS (2.0 * MILLISECOND)
#define STANDARD_ERRORS 3

void trend_record(struct trend *trend, uint64_t due_ns, uint64_t duration_ns, uint64_t response_ns)
{
    uint64_t index = MIN(due_ns / (duration_ns / TREND_QUARTERS + 1), TREND_QUARTERS - 1);
    struct trend_quarter *quarter = &trend->quarters[index];
    quarter->count++;
    quarter->sum_ns += (double)response_ns;
    quarter->squares += (double)response_ns * (double)response_ns;
}

void trend_merge(struct trend *into, const struct trend *from)
{
    for (unsigned i = 0; i < TREND_QUARTERS; i++) {
        into->quarters[i].count += from->quarters[i].count;
        into->quarters[i].sum_ns += from->quarters[i].sum_ns;
        into->quarters[i].squares += from->quarters[i].squares;
    }
}

static double median_of(double a, double b, double c)
{
    return fmax(fmin(a, b), fmin(fmax(a, b), c));
}

/* A pause of the server raises one quarter, and so does connecting. A backlog raises each above the
 * one before, so the median of the three steps tells them apart. */
static double rise_of(const double means_ns[static TREND_QUARTERS])
{
    double step_ns =
        median_of(means_ns[1] - means_ns[0], means_ns[2] - means_ns[1], means_ns[3] - means_ns[2]);
    return fmin(3 * step_ns, means_ns[3] - fmin(means_ns[0], means_ns[1]));
}

bool trend_is_rising(const struct trend *trend, uint64_t duration_ns, unsigned least_count)
{
    double means_ns[TREND_QUARTERS], count = 0, deviations = 0;
    for (unsigned i = 0; i < TREND_QUARTERS; i++) {
        const struct trend_quarter *quarter = &trend->quarters[i];
        if (quarter->count < least_count)
            return false;
        means_ns[i] = quarter->sum_ns / quarter->count;
        deviations += fmax(0, quarter->squares - quarter->sum_ns * means_ns[i]);
        count += quarter->count;
    }
    /* Of the difference between the means of two quarters. */
    double error_ns = sqrt(deviations / (count - TREND_QUARTERS) * 2 * TREND_QUARTERS / count);
    double tolerated_ns = TOLERATED_SLOPE * 0.75 * (double)duration_ns + JITTER_NS;
    return rise_of(means_ns) > tolerated_ns + STANDARD_ERRORS * error_ns;
}
