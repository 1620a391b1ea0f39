#include "load/stats/value_histogram.h"
#include "tests/unit/support/unit.h"

#include <float.h>
#include <math.h>

#define HISTOGRAM(name) AT_EXIT(value_histogram_release) struct value_histogram name = {0}

TEST(small_whole_numbers_are_exact)
{
    HISTOGRAM(values);
    for (int value = -243; value <= 256; value++)
        value_histogram_record(&values, value);
    for (int rank = 1; rank <= 500; rank++)
        assert_true(value_histogram_percentile(&values, rank / 5.0) == rank - 244);
    assert_true(values.min == -243 && values.max == 256 && value_histogram_mean(&values) == 6.5);
}

TEST(percentiles_of_any_size_are_never_low_and_under_one_percent_high)
{
    for (int power = -60; power < 60; power += 7) {
        double unit = 1.1 * pow(10, power);
        HISTOGRAM(odd);
        HISTOGRAM(all);
        for (int i = 1; i <= 1000; i++)
            value_histogram_record(i % 2 ? &odd : &all, (i - 400) * unit);
        value_histogram_merge(&all, &odd);
        for (int rank = 1; rank <= 1000; rank++) {
            double exact = (rank - 400) * unit;
            double found = value_histogram_percentile(&all, rank / 10.0);
            assert_true(found >= exact && found <= exact + fabs(exact) / 100);
        }
    }
}

TEST(a_sum_stays_finite)
{
    HISTOGRAM(values);
    value_histogram_record(&values, DBL_MAX);
    value_histogram_record(&values, DBL_MAX);
    assert_true(values.sum == 2 * VALUE_HISTOGRAM_MOST);
}

TEST(a_bucket_is_restored_from_a_rounded_top)
{
    HISTOGRAM(values);
    value_histogram_record(&values, 1e-7);
    COUNTS_FOR_EACH(bucket, &values.positive) {
        HISTOGRAM(restored);
        value_histogram_add_bucket(&restored, value_bucket_top(bucket.key) * (1 + 1e-14), 1);
        value_histogram_add_bucket(&restored, value_bucket_top(bucket.key) * (1 - 1e-14), 1);
        assert_int_equal(counts_get(&restored.positive, bucket.key), 2);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_whole_numbers_are_exact),
        cmocka_unit_test(percentiles_of_any_size_are_never_low_and_under_one_percent_high),
        cmocka_unit_test(a_sum_stays_finite),
        cmocka_unit_test(a_bucket_is_restored_from_a_rounded_top),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
