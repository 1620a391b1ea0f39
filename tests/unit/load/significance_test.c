#include "base/random.h"
#include "load/stats/histogram.h"
#include "load/stats/significance.h"
#include "tests/unit/support/unit.h"

#include <math.h>

enum { MEASURES = 6, MOST_RUNS = 10, REPORTS = 1000 };

typedef double noise(struct random *random);

static double normal(struct random *random)
{
    return sqrt(-2 * log(1 - random_fraction(random))) * cos(2 * M_PI * random_fraction(random));
}

static double skewed(struct random *random)
{
    return -log(1 - random_fraction(random));
}

static double with_outliers(struct random *random)
{
    return normal(random) + (random_below(random, 10) == 0 ? 10 : 0);
}

/* So little that most runs land in one bucket, and the rest in its neighbour. */
static double faint(struct random *random)
{
    return normal(random) / 20;
}

/* A percentile near 10ms, with 2% of noise, as a histogram would give it. */
static struct run_values simulate(double *values, size_t runs, double factor, noise *draw,
                                  struct random *random)
{
    for (size_t i = 0; i < runs; i++) {
        uint64_t time_ns = (uint64_t)(1e7 * factor * (1 + 0.02 * draw(random)));
        values[i] = (double)histogram_bucket_start(histogram_bucket_of(time_ns) + 1);
    }
    return (struct run_values){values, runs};
}

static struct change compare(size_t before, size_t after, double factor, noise *draw,
                             struct random *random)
{
    double a[MOST_RUNS], b[MOST_RUNS];
    struct comparison comparison = {.scale = SCALE_RATIO, .measure_count = MEASURES};
    comparison.before = simulate(a, before, 1, draw, random);
    comparison.after = simulate(b, after, factor, draw, random);
    /* Left out where it is not needed, so that it cannot hide a fault in the interval itself. */
    comparison.resolution = draw == faint ? 1.0 / (1 << HISTOGRAM_STEP_BITS) : 0;
    return change_between(&comparison);
}

/* Independent measures are the worst case; those of real runs move together. */
static double false_alarm_rate(size_t before, size_t after, noise *draw)
{
    struct random random = {before * 100 + after};
    unsigned alarms = 0;
    for (unsigned i = 0; i < REPORTS; i++) {
        bool differs = false;
        for (unsigned j = 0; j < MEASURES; j++) {
            struct change change = compare(before, after, 1, draw, &random);
            differs |= change_is_evident(&change);
        }
        alarms += differs;
    }
    return (double)alarms / REPORTS;
}

TEST(critical_values_match_the_tables)
{
    assert_float_equal(student_critical_value(0.05, 2), 4.3027, 1e-3);
    assert_float_equal(student_critical_value(0.01, 4), 4.6041, 1e-3);
    assert_float_equal(student_critical_value(0.001, 18), 3.9216, 1e-3);
    assert_float_equal(student_critical_value(0.05, 1000), 1.9623, 1e-3);
}

TEST(runs_of_one_system_differ_no_more_often_than_stated)
{
    noise *const noises[] = {normal, skewed, with_outliers, faint};
    const size_t sizes[][2] = {{3, 3}, {5, 5}, {10, 10}, {3, 10}};
    double chance = 2 * sqrt(FALSE_ALARM_RATE * (1 - FALSE_ALARM_RATE) / REPORTS);
    for (size_t i = 0; i < COUNT_OF(noises); i++) {
        double excess = 0;
        for (size_t j = 0; j < COUNT_OF(sizes); j++) {
            double rate = false_alarm_rate(sizes[j][0], sizes[j][1], noises[i]);
            print_message("noise %zu, %zu and %zu runs: %.3f\n", i, sizes[j][0], sizes[j][1], rate);
            assert_true(rate <= FALSE_ALARM_RATE + chance);
            excess += rate - FALSE_ALARM_RATE;
        }
        assert_true(excess <= 0);
    }
}

static double share_found(size_t runs, double factor)
{
    struct random random = {runs};
    unsigned found = 0;
    for (unsigned i = 0; i < REPORTS; i++)
        found += compare(runs, runs, factor, normal, &random).low > 0;
    return (double)found / REPORTS;
}

TEST(a_real_regression_is_found)
{
    assert_true(share_found(3, 1.2) > 0.9);
    assert_true(share_found(5, 1.1) > 0.95);
    assert_true(share_found(10, 1.05) > 0.95);
}

TEST(runs_with_no_spread_differ_only_beyond_the_resolution)
{
    const double none[] = {0, 0, 0}, some[] = {0.001, 0.001, 0.001};
    struct comparison comparison = {{none, 3}, {some, 3}, SCALE_DIFFERENCE, 0.002, MEASURES};
    assert_true(change_between(&comparison).low < 0);
    comparison.resolution = 0.0005;
    assert_true(change_between(&comparison).low > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(critical_values_match_the_tables),
        cmocka_unit_test(runs_of_one_system_differ_no_more_often_than_stated),
        cmocka_unit_test(a_real_regression_is_found),
        cmocka_unit_test(runs_with_no_spread_differ_only_beyond_the_resolution),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
