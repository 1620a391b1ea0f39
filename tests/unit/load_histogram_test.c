#include "base/clock.h"
#include "base/random.h"
#include "load/histogram.h"
#include "load/series.h"
#include "tests/unit/unit.h"

TEST(buckets_are_those_of_hdr_histogram)
{
    assert_int_equal(histogram_bucket_of(255), 255);
    assert_int_equal(histogram_bucket_of(257), 256);
    assert_int_equal(histogram_bucket_of(512), 384);
    assert_int_equal(histogram_bucket_of(NEVER), HISTOGRAM_BUCKETS - 1);
    for (unsigned bucket = 1; bucket < HISTOGRAM_BUCKETS; bucket++) {
        assert_int_equal(histogram_bucket_of(histogram_bucket_start(bucket)), bucket);
        assert_int_equal(histogram_bucket_of(histogram_bucket_start(bucket) - 1), bucket - 1);
    }
}

TEST(percentiles_are_never_low_and_under_one_percent_high)
{
    for (uint64_t unit_ns = 1; unit_ns < 100 * SECOND; unit_ns *= 7) {
        struct histogram histogram = {0};
        for (uint64_t i = 1; i <= 1000; i++)
            histogram_record(&histogram, i * unit_ns);
        for (uint64_t rank = 1; rank <= 1000; rank++)
            assert_in_range(histogram_percentile(&histogram, (double)rank / 10), rank * unit_ns,
                            rank * unit_ns * 101 / 100);
    }
}

TEST(one_outlier_in_a_thousand_is_beyond_p99_9)
{
    struct histogram histogram = {0};
    histogram_record_spread(&histogram, 100, 100, 999);
    histogram_record(&histogram, SECOND);
    assert_int_equal(histogram_percentile(&histogram, 99.9), 100);
    assert_int_equal(histogram_percentile(&histogram, 100), SECOND);
}

TEST(merging_equals_recording_in_one)
{
    static struct histogram whole, parts[3], merged;
    struct random random = {1};
    for (int i = 0; i < 1000; i++) {
        uint64_t value_ns = 1 + random_below(&random, SECOND);
        histogram_record(&whole, value_ns);
        histogram_record(&parts[i % 2], value_ns);
    }
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        histogram_merge(&merged, &parts[i]);
    assert_memory_equal(&merged, &whole, sizeof whole);
}

TEST(a_spread_equals_its_values_one_by_one)
{
    static struct histogram spread, single;
    histogram_record_spread(&spread, 40, 40 + 9999 * 37, 10000);
    for (uint64_t i = 0; i < 10000; i++)
        histogram_record(&single, 40 + i * 37);
    assert_memory_equal(&spread, &single, sizeof single);
}

TEST(a_long_series_grows_coarser_and_loses_no_op)
{
    static struct series day, minute;
    for (uint64_t second = 0; second < 86400; second++)
        series_record(&day, second * SECOND, true, second);
    series_record(&minute, 40 * SECOND, false, SECOND);
    series_merge(&minute, &day);

    assert_int_equal(1 << minute.doublings, 128);
    assert_int_equal(minute.count, 86400 / 128);
    for (unsigned i = 0; i < minute.count; i++) {
        assert_int_equal(minute.points[i].ok, 128);
        assert_int_equal(minute.points[i].failed, i == 0);
        assert_int_equal(minute.points[i].response_max_ns, i == 0 ? SECOND : i * 128 + 127);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(buckets_are_those_of_hdr_histogram),
        cmocka_unit_test(percentiles_are_never_low_and_under_one_percent_high),
        cmocka_unit_test(one_outlier_in_a_thousand_is_beyond_p99_9),
        cmocka_unit_test(merging_equals_recording_in_one),
        cmocka_unit_test(a_spread_equals_its_values_one_by_one),
        cmocka_unit_test(a_long_series_grows_coarser_and_loses_no_op),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
