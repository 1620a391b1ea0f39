#include "base/clock.h"
#include "load/result/threshold.h"
#include "tests/unit/support/unit.h"

static const char *ops[] = {"read", "log-in"}, *phase_names[] = {"first", "second"};
static const char *journeys[] = {"read", "buy"}, *measures[] = {"balance"};
static const struct metric_scopes names = {
    {ops, 2}, {phase_names, 2}, {journeys, 2}, {measures, 1}};

static struct result *run;
static struct problem problem;

/* Two phases of a second each, in which nothing has happened. */
static int begin(__attribute__((unused)) void **state)
{
    run = result_create(&(struct workload){.phases.count = 2});
    for (size_t i = 0; i < 2; i++) {
        struct phase_result *phase = &run->phases.items[run->phases.count++];
        phase_result_init(phase, phase_names[i], 1);
        phase->all.start_ns = i * SECOND;
        phase->all.planned_ns = SECOND;
        phase->ops.items[0].name = ops[i];
        phase->ops.items[0].figures = phase->all;
    }
    return 0;
}

static int end(__attribute__((unused)) void **state)
{
    result_destroy(run);
    return 0;
}

static void record(size_t index, unsigned count, enum op_result result, uint64_t time_ns)
{
    struct phase_result *phase = &run->phases.items[index];
    for (unsigned i = 0; i < count; i++) {
        struct op_times times = {0, MILLISECOND, time_ns};
        op_stats_add_op(&phase->all.stats, result, times, 1);
        op_stats_add_op(&phase->ops.items[0].figures.stats, result, times, 1);
    }
}

static const struct threshold *compile(const char *text)
{
    return threshold_compile(text, &names, &run->arena, &problem);
}

static bool is_met(const char *text)
{
    const struct threshold *threshold = compile(text);
    if (!threshold)
        fail_msg("%s", problem.text);
    return thresholds_evaluate(&threshold, 1, run->phases.items, 2, run);
}

static bool trips(const char *text)
{
    return threshold_stops(compile(text), run->phases.items, 2, &problem);
}

TEST(period_stats_cover_the_run_or_a_part_of_it)
{
    record(0, 90, OP_OK, 10 * MILLISECOND);
    record(1, 10, OP_OK, 100 * MILLISECOND);
    counts_add(&run->phases.items[0].all.stats.statuses, 204, 90);
    run->phases.items[1].all.stats.causes[ERROR_KIND_TIMEOUT].count = 2;
    run->phases.items[1].all.stats.causes[ERROR_KIND_DEADLINE].count = 3;
    assert_true(is_met("p90 < 11ms and p90.5 == 100ms and min == 10ms and mean == 19ms"));
    assert_true(
        is_met("read.max == 10ms and second.log-in.service.p99 == 99ms and wait.p50 == 1ms"));
    assert_true(is_met("rate == 50 and read.rate == 90 and elapsed == 2s and second.ops == 10"));
    assert_true(is_met("errors.timeout == 5 and status.204 == 90 and status.2xx == 90"));
    assert_false(is_met("p99<50ms"));
    assert_string_equal(run->threshold_results.items[run->threshold_results.count - 2].values,
                        "p99 was 100ms");
}

TEST(a_threshold_with_no_samples_is_missed)
{
    record(0, 10, OP_OK, 10 * MILLISECOND);
    assert_false(is_met("log-in.p99 < 1s"));
    assert_string_equal(run->threshold_results.items[0].values, "log-in.p99 had no samples");
    assert_false(is_met("not log-in.p99 > 1s"));
    assert_false(is_met("second.failed == 0"));
}

TEST(a_threshold_implies_few_errors_unless_it_names_their_rate)
{
    record(0, 99, OP_OK, 10 * MILLISECOND);
    record(0, 1, OP_FAILED, 10 * MILLISECOND);
    assert_false(is_met("p99 < 1s"));
    assert_string_equal(run->threshold_results.items[1].threshold, "error_rate<1%");
    assert_true(is_met("error_rate <= 1%"));
}

TEST(a_stop_condition_waits_for_enough_ops)
{
    assert_false(trips("p99 < 1s or rate < 10"));
    record(0, 49, OP_FAILED, 10 * MILLISECOND);
    assert_false(trips("error_rate > 10%"));
    assert_true(trips("error_rate > 10% or elapsed > 1s"));
    record(1, 1, OP_OK, 10 * MILLISECOND);
    assert_true(trips("error_rate > 10%"));
    assert_string_equal(problem.text, "error_rate > 10% (error_rate was 98%)");
}

TEST(mistakes_come_with_a_suggestion)
{
    const char *const cases[][2] = {
        {"p99<50", "as in 50ms"},          {"error_rate<0.01", "as in 1%"},
        {"rate>5ms", "5ms is a time"},     {"p99", "compare it"},
        {"raed.p99<1s", "mean read.p99?"}, {"errors.timeot>0", "mean errors.timeout?"},
        {"p999<1s", "mean p99"},           {"status.600>0", "unknown name"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (compile(cases[i][0]) || !strstr(problem.text, cases[i][1]))
            fail_msg("%s: %s", cases[i][0], problem.text);
}

#define ON_A_RUN(test) cmocka_unit_test_setup_teardown(test, begin, end)

TEST(a_journey_may_share_its_name_with_an_op)
{
    struct phase_result *phase = run->phases.items;
    record(0, 10, OP_OK, 10 * MILLISECOND);
    assert_false(is_met("stanzas.failed == 0"));
    for (enum stanza_result result = 0; result < STANZA_RESULT_COUNT; result++) {
        const char *journey = result == STANZA_OK ? "read" : "buy";
        op_stats_add_stanza(&phase->all.stats, result, (result + 1) * SECOND);
        op_stats_add_stanza(journey_list_get(&phase->journeys, journey), result,
                            (result + 1) * SECOND);
    }
    assert_true(is_met("read.max == 10ms and read.stanza.max == 1s and stanza.max == 2s"));
    assert_true(is_met("stanzas.total == 3 and first.buy.stanzas.cut_off == 1"));
    assert_true(is_met("buy.stanzas.error_rate == 100% and read.stanzas.rate == 1"));
    assert_false(trips("buy.stanzas.error_rate > 1%"));
    assert_null(compile("buy.p99 < 1s"));
}

TEST(a_measure_is_a_plain_number)
{
    record(0, 1, OP_OK, 10 * MILLISECOND);
    assert_false(is_met("balance.max < 5"));
    assert_true(is_met("balance.count == 0"));
    const struct measurement taken[] = {{"balance", -2.5}, {"balance", 0.5}};
    op_stats_add_attempt(&run->phases.items[0].all.stats,
                         &(struct sample){.measurements = taken, .measurement_count = 2});
    assert_true(is_met("balance.mean == -1 and first.balance.p50 == -2.5 and balance.sum == -2"));
    assert_null(compile("balance.mean < 1s"));
}

TEST(a_timing_that_a_part_lacks_is_not_judged_by_the_rest)
{
    record(0, 1, OP_OK, 10 * MILLISECOND);
    op_stats_add_traffic(&run->phases.items[0].all.stats,
                         &(struct sample){.first_byte_ns = MILLISECOND});
    assert_true(is_met("first_byte.max == 1ms"));
    run->phases.items[1].all.stats.unknown_timings = 1U << TIMING_FIRST_BYTE;
    assert_false(is_met("first_byte.max == 1ms"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_A_RUN(period_stats_cover_the_run_or_a_part_of_it),
        ON_A_RUN(a_threshold_with_no_samples_is_missed),
        ON_A_RUN(a_threshold_implies_few_errors_unless_it_names_their_rate),
        ON_A_RUN(a_stop_condition_waits_for_enough_ops),
        ON_A_RUN(a_journey_may_share_its_name_with_an_op),
        ON_A_RUN(a_measure_is_a_plain_number),
        ON_A_RUN(a_timing_that_a_part_lacks_is_not_judged_by_the_rest),
        ON_A_RUN(mistakes_come_with_a_suggestion),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
