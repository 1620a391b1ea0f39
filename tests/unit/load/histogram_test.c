#include "base/clock.h"
#include "load/stats/histogram.h"
#include "load/stats/series.h"
#include "load/stats/server_timing.h"
#include "tests/unit/support/property.h"

#include <math.h>
#include <stdlib.h>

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
        AT_EXIT(histogram_release) struct histogram histogram = {0};
        for (uint64_t i = 1; i <= 1000; i++)
            histogram_record(&histogram, i * unit_ns);
        for (uint64_t rank = 1; rank <= 1000; rank++)
            assert_in_range(histogram_percentile(&histogram, (double)rank / 10), rank * unit_ns,
                            rank * unit_ns * 101 / 100);
    }
}

TEST(one_outlier_in_a_thousand_is_beyond_p99_9)
{
    AT_EXIT(histogram_release) struct histogram histogram = {0};
    histogram_record_spread(&histogram, 100, 100, 999);
    histogram_record(&histogram, SECOND);
    assert_int_equal(histogram_percentile(&histogram, 99.9), 100);
    assert_int_equal(histogram_percentile(&histogram, 100), SECOND);
}

static int by_size(const void *a, const void *b)
{
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

PROPERTY(merged_parts_tell_what_the_sorted_values_do, 200)
{
    struct histogram parts[3] = {0};
    AT_EXIT(histogram_release) struct histogram merged = {0};
    uint64_t values[512], count = 1 + random_magnitude(random, 9), sum_ns = 0;
    for (size_t i = 0; i < count; i++) {
        sum_ns += values[i] = random_magnitude(random, HISTOGRAM_VALUE_BITS);
        histogram_record(&PICK(random, parts), values[i]);
    }
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        histogram_merge(&merged, &parts[i]);
        histogram_release(&parts[i]);
    }

    qsort(values, count, sizeof *values, by_size);
    assert_int_equal(merged.count, count);
    assert_int_equal(merged.min_ns, values[0]);
    assert_int_equal(histogram_percentile(&merged, 100), values[count - 1]);
    assert_true(fabs((double)histogram_mean(&merged) - (double)sum_ns / (double)count) < 2);
    for (int i = 0; i < 50; i++) {
        uint64_t per_mille = 1 + random_below(random, 1000);
        uint64_t exact_ns = values[(per_mille * count + 999) / 1000 - 1];
        assert_in_range(histogram_percentile(&merged, (double)per_mille / 10), exact_ns,
                        exact_ns + exact_ns / 100);
    }
}

PROPERTY(a_spread_equals_its_values_one_by_one, 200)
{
    AT_EXIT(histogram_release) struct histogram spread = {0};
    AT_EXIT(histogram_release) struct histogram single = {0};
    uint64_t least_ns = random_magnitude(random, 48), steps = 1 + random_magnitude(random, 11);
    uint64_t span_ns = random_magnitude(random, 48);
    histogram_record_spread(&spread, least_ns, least_ns + span_ns, steps + 1);
    for (uint64_t i = 0; i <= steps; i++)
        histogram_record(&single, least_ns + span_ns * i / steps);
    assert_true(fabs(spread.sum_ns - single.sum_ns) <= (double)steps + single.sum_ns / 1e12);
    assert_int_equal(spread.count, single.count);
    assert_int_equal(spread.min_ns, single.min_ns);
    assert_int_equal(spread.max_ns, single.max_ns);
    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++)
        assert_int_equal(counts_get(&spread.buckets, i), counts_get(&single.buckets, i));
}

TEST(a_long_series_grows_coarser_and_loses_no_op)
{
    AT_EXIT(series_release) struct series day = {0};
    AT_EXIT(series_release) struct series minute = {0};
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

TEST(the_slowest_responses_are_no_faster_than_p99)
{
    AT_EXIT(histogram_release) struct histogram response = {0};
    AT_EXIT(server_timing_release) struct server_timing timing = {0};
    for (uint64_t time_ns = 101 * MILLISECOND; time_ns < 108 * MILLISECOND; time_ns += 7000) {
        histogram_record(&response, time_ns);
        server_timing_add(&timing, coarse_bucket_of(time_ns),
                          &(struct timing_sums){1, .response_ns = (double)time_ns});
    }
    assert_in_range(llround(server_timing_slowest(&timing, &response).response_ns),
                    histogram_percentile(&response, 99), response.max_ns);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(buckets_are_those_of_hdr_histogram),
        cmocka_unit_test(percentiles_are_never_low_and_under_one_percent_high),
        cmocka_unit_test(one_outlier_in_a_thousand_is_beyond_p99_9),
        property_test(merged_parts_tell_what_the_sorted_values_do),
        property_test(a_spread_equals_its_values_one_by_one),
        cmocka_unit_test(a_long_series_grows_coarser_and_loses_no_op),
        cmocka_unit_test(the_slowest_responses_are_no_faster_than_p99),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
