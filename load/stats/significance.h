/* Whether two sets of runs differ, judged by the spread between runs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The most often that a report on runs of one system finds any difference at all. */
#define FALSE_ALARM_RATE 0.05

/* One measure, from each of at least two runs. */
struct run_values {
    const double *values;
    size_t count;
};

struct comparison {
    struct run_values before, after;
    /* A ratio needs values above 0. Its logarithms are compared, which takes out most skew. */
    enum { SCALE_DIFFERENCE, SCALE_RATIO } scale;
    double resolution;    /* the least change that can be seen; it widens the interval */
    size_t measure_count; /* in the report; they share FALSE_ALARM_RATE equally */
};

struct change {
    double before, after;       /* the means; geometric ones for a ratio */
    double estimate, low, high; /* the difference; or the ratio less 1 */
};

struct change change_between(const struct comparison *comparison);

static inline bool change_is_evident(const struct change *change)
{
    return change->low > 0 || change->high < 0;
}

/* The value that Student's t exceeds, to either side, with the probability `tails`. */
double student_critical_value(double tails, double freedom);
