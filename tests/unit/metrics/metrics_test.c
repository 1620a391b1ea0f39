#include "tests/unit/support/totals.h"
#include "tests/unit/support/unit.h"

#include "base/clock.h"
#include "base/thread.h"
#include "metrics/exposition.h"
#include "metrics/failure.h"
#include "metrics/metric.h"
#include "metrics/reference.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

/* NaN if the page has no such series. Fails if it has two. */
static double value_in(const struct text *page, const char *series)
{
    TEXT(start);
    text_format(&start, "\n%s ", series);
    const char *line = strstr(page->data, start.data);
    if (!line)
        return NAN;
    assert_null(strstr(line + 1, start.data));
    return strtod(line + start.size, NULL);
}

static double scrape(const char *series)
{
    TEXT(page);
    metrics_write_prometheus(&page, NULL);
    assert_false(page.failed);
    return value_in(&page, series);
}

TEST(a_metric_opened_twice_is_shared_until_the_last_close)
{
    struct metric *first = METRIC_OPEN(METRIC_CONNECTIONS, "a");
    struct metric *second = METRIC_OPEN(METRIC_CONNECTIONS, "a");
    metric_add(first, 2);
    metric_add(second, 3);
    metric_close(first);
    assert_true(scrape("weft_connections_total{listener=\"a\"}") == 5);
    metric_close(second);
    assert_true(isnan(scrape("weft_connections_total{listener=\"a\"}")));
}

struct fixed_gauge {
    struct observed_gauge gauge;
    double value;
};

static double read_fixed(struct observed_gauge *gauge)
{
    return CONTAINER_OF(gauge, struct fixed_gauge, gauge)->value;
}

TEST(an_observed_gauge_shows_the_newest_observer_that_has_a_value)
{
    const char *series = "weft_upstream_concurrency{upstream=\"a\"}", *name = "a";
    struct fixed_gauge older = {.value = 1}, newer = {.value = 2};
    observed_gauge_open(&older.gauge, METRIC_UPSTREAM_ADMITTED, &name, read_fixed);
    observed_gauge_open(&newer.gauge, METRIC_UPSTREAM_ADMITTED, &name, read_fixed);
    assert_true(scrape(series) == 2);
    newer.value = NAN;
    assert_true(scrape(series) == 1);
    observed_gauge_close(&older.gauge);
    assert_true(isnan(scrape(series)));
    observed_gauge_close(&newer.gauge);
}

TEST(family_and_each_label_tell_metrics_apart)
{
    struct metric *metrics[] = {
        METRIC_OPEN(METRIC_STAGE_DURATION, "ab", "c"),
        METRIC_OPEN(METRIC_STAGE_DURATION, "a", "bc"),
        METRIC_OPEN(METRIC_UPSTREAM_ATTEMPTS, "a", "bc"),
    };
    assert_ptr_not_equal(metrics[0], metrics[1]);
    assert_ptr_not_equal(metrics[1], metrics[2]);
    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        metric_close(metrics[i]);
}

TEST(ten_thousand_routes_are_each_found_again)
{
    static struct metric *metrics[10000];
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < COUNT_OF(metrics); i++) {
            TEXT(name);
            text_format(&name, "route-%zu", i);
            metrics[i] = METRIC_OPEN(METRIC_REQUESTS_IN_FLIGHT, name.data);
            metric_add(metrics[i], (int64_t)i);
        }
    }
    for (size_t i = 0; i < COUNT_OF(metrics); i++) {
        metric_close(metrics[i]);
        assert_int_equal(metric_total(metrics[i]), 2 * i);
        metric_close(metrics[i]);
    }
}

TEST(codes_and_errors_appear_once_counted_and_results_always)
{
    struct metric *requests = METRIC_OPEN(METRIC_REQUESTS, "r");
    struct metric *errors = METRIC_OPEN(METRIC_REQUEST_ERRORS, "r");
    struct metric *ops = METRIC_OPEN(METRIC_IO_OPS, "recv");
    metric_count(requests, 999);
    metric_count(requests, 200);
    metric_count(requests, 200);
    metric_count(errors, FAILURE_DNS);
    metric_count(ops, IO_RESULT_CANCELLED);

    assert_int_equal(metric_total(requests), 3);
    assert_true(scrape("weft_requests_total{route=\"r\",code=\"200\"}") == 2);
    assert_true(scrape("weft_requests_total{route=\"r\",code=\"999\"}") == 1);
    assert_true(isnan(scrape("weft_requests_total{route=\"r\",code=\"404\"}")));
    assert_true(scrape("weft_request_errors_total{route=\"r\",error=\"dns_error\"}") == 1);
    assert_true(scrape("weft_io_ops_total{op=\"recv\",result=\"ok\"}") == 0);
    assert_true(scrape("weft_io_ops_total{op=\"recv\",result=\"cancelled\"}") == 1);
    metric_close(requests);
    metric_close(errors);
    metric_close(ops);
}

TEST(histograms_are_cumulative_and_bounds_inclusive)
{
    struct metric *metric = METRIC_OPEN(METRIC_IO_OP_DURATION, "send");
    const uint64_t durations_ns[] = {0, MILLISECOND, MILLISECOND + 1, 1000 * SECOND};
    for (size_t i = 0; i < COUNT_OF(durations_ns); i++)
        metric_observe(metric, durations_ns[i]);

    assert_true(scrape("weft_io_op_duration_seconds_bucket{op=\"send\",le=\"0.0001\"}") == 1);
    assert_true(scrape("weft_io_op_duration_seconds_bucket{op=\"send\",le=\"0.001\"}") == 2);
    assert_true(scrape("weft_io_op_duration_seconds_bucket{op=\"send\",le=\"60\"}") == 3);
    assert_true(scrape("weft_io_op_duration_seconds_bucket{op=\"send\",le=\"+Inf\"}") == 4);
    assert_true(scrape("weft_io_op_duration_seconds_count{op=\"send\"}") == 4);
    assert_true(scrape("weft_io_op_duration_seconds_sum{op=\"send\"}") == 1000.002000001);
    metric_close(metric);
}

TEST(nanoseconds_are_exposed_as_seconds)
{
    struct metric *busy = METRIC_OPEN(METRIC_SCHED_BUSY, "0");
    metric_set(busy, 1500 * MILLISECOND);
    assert_int_equal(metric_total(busy), 1500 * MILLISECOND);
    assert_true(scrape("weft_sched_busy_seconds_total{worker=\"0\"}") == 1.5);
    metric_close(busy);
}

TEST(label_values_stay_text)
{
    const char *const cases[][2] = {
        {"", ""},
        {"a\"} 1\nb\\", "{listener=\"a\\\"} 1\\nb\\\\\"}"},
        {"é€😀", "{listener=\"é€😀\"}"},
        {"\xff.\xc0\x80.\xe2\x82", "{listener=\"\\\\xff.\\\\xc0\\\\x80.\\\\xe2\\\\x82\"}"},
        {"\xed\xa0\x80", "{listener=\"\\\\xed\\\\xa0\\\\x80\"}"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct metric *metric = METRIC_OPEN(METRIC_CONNECTIONS_OPEN, cases[i][0]);
        TEXT(series);
        text_format(&series, "weft_connections_open%s", cases[i][1]);
        assert_true(scrape(series.data) == 0);
        metric_close(metric);
    }
}

TEST(process_families_follow_the_process)
{
    double before = scrape("process_open_fds");
    int descriptor = dup(STDERR_FILENO);
    assert_true(scrape("process_open_fds") == before + 1);
    close(descriptor);
    assert_true(scrape("process_max_fds") > before);
    assert_true(scrape("process_cpu_seconds_total") > 0);
    assert_true(scrape("process_resident_memory_bytes") < scrape("process_virtual_memory_bytes"));
    assert_true(fabs(scrape("process_start_time_seconds") - (double)time(NULL)) < 3600);
}

TEST(counts_survive_a_change_in_the_number_of_workers)
{
    struct metric *fibers = metric_open(METRIC_SCHED_FIBERS, NULL);
    metric_add(fibers, 7);
    metrics_set_workers(40);
    thread_set_index(39);
    metric_add(fibers, -2);
    thread_set_index(0);
    metrics_set_workers(1);
    assert_true(scrape("weft_sched_fibers") == 5);
    metric_close(fibers);
}

static struct metric *reloaded[2];

static void reload(void)
{
    const char *const names[] = {"a", "b"};
    for (size_t i = 0; i < COUNT_OF(reloaded); i++) {
        metric_close(reloaded[i]);
        reloaded[i] = METRIC_OPEN(METRIC_CONNECTIONS, names[i]);
    }
}

TEST(a_metric_reopened_during_a_pause_appears_once)
{
    reload();
    metric_add(reloaded[0], 1);
    TEXT(page);
    metrics_write_prometheus(&page, reload);
    assert_true(value_in(&page, "weft_connections_total{listener=\"a\"}") == 1);
    assert_true(value_in(&page, "weft_connections_total{listener=\"b\"}") == 0);
    assert_int_equal(metric_total(reloaded[0]), 0);
    metric_close(reloaded[0]);
    metric_close(reloaded[1]);
}

enum { WORKERS = 4, SAMPLES = 100000 };
static atomic_uint workers_started, workers_finished;

static void *record(void *durations)
{
    thread_set_index(workers_started++);
    struct metric *requests = METRIC_OPEN(METRIC_REQUESTS, "r");
    for (unsigned i = 0; i < SAMPLES; i++) {
        metric_observe(durations, i * MILLISECOND);
        metric_count(requests, 200 + i % 5);
        if (i % 1000 == 0)
            metric_close(METRIC_OPEN(METRIC_REQUEST_DURATION, "passing"));
    }
    metric_close(requests);
    workers_finished++;
    return NULL;
}

static double scrape_consistent_count(void)
{
    TEXT(page);
    metrics_write_prometheus(&page, NULL);
    double count = value_in(&page, "weft_request_duration_seconds_count{route=\"r\"}");
    assert_true(count ==
                value_in(&page, "weft_request_duration_seconds_bucket{route=\"r\",le=\"+Inf\"}"));
    assert_true(count >=
                value_in(&page, "weft_request_duration_seconds_bucket{route=\"r\",le=\"60\"}"));
    return count;
}

TEST(workers_lose_no_sample_and_scrapes_stay_consistent)
{
    metrics_set_workers(WORKERS);
    struct metric *durations = METRIC_OPEN(METRIC_REQUEST_DURATION, "r");
    struct metric *requests = METRIC_OPEN(METRIC_REQUESTS, "r");
    pthread_t threads[WORKERS];
    for (size_t i = 0; i < WORKERS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, record, durations), 0);
    for (double last = 0; workers_finished < WORKERS;) {
        double count = scrape_consistent_count();
        assert_true(count >= last);
        last = count;
    }
    for (size_t i = 0; i < WORKERS; i++)
        pthread_join(threads[i], NULL);

    assert_int_equal(metric_total(durations), WORKERS * SAMPLES);
    assert_int_equal(scrape("weft_requests_total{route=\"r\",code=\"204\"}"),
                     WORKERS * SAMPLES / 5);
    metric_close(durations);
    metric_close(requests);
}

TEST(the_reference_names_every_family_and_failure)
{
    TEXT(page);
    metrics_write_reference(&page);
    for (unsigned family = 0; family < METRIC_FAMILY_COUNT; family++) {
        assert_non_null(family_info(family)->name);
        assert_non_null(strstr(page.data, family_info(family)->name));
    }
    for (unsigned failure = FAILURE_NONE + 1; failure < FAILURE_COUNT; failure++)
        assert_non_null(strstr(page.data, failure_info(failure)->name));
    assert_non_null(strstr(page.data, "| counter | `op`, `result`: `ok`, `error`, `cancelled` |"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_metric_opened_twice_is_shared_until_the_last_close),
        cmocka_unit_test(an_observed_gauge_shows_the_newest_observer_that_has_a_value),
        cmocka_unit_test(family_and_each_label_tell_metrics_apart),
        cmocka_unit_test(ten_thousand_routes_are_each_found_again),
        cmocka_unit_test(codes_and_errors_appear_once_counted_and_results_always),
        cmocka_unit_test(histograms_are_cumulative_and_bounds_inclusive),
        cmocka_unit_test(nanoseconds_are_exposed_as_seconds),
        cmocka_unit_test(label_values_stay_text),
        cmocka_unit_test(process_families_follow_the_process),
        cmocka_unit_test(counts_survive_a_change_in_the_number_of_workers),
        cmocka_unit_test(a_metric_reopened_during_a_pause_appears_once),
        cmocka_unit_test(workers_lose_no_sample_and_scrapes_stay_consistent),
        cmocka_unit_test(the_reference_names_every_family_and_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
