#include "tests/unit/support/unit.h"

#include "base/clock.h"
#include "load/model/schedule.h"
#include "load/model/throttle.h"

#include <math.h>

#define START (5 * SECOND)

static void assert_near(uint64_t time_ns, uint64_t expected_ns)
{
    assert_in_range(time_ns, expected_ns - MICROSECOND, expected_ns + MICROSECOND);
}

TEST(a_constant_rate_does_not_drift)
{
    struct schedule schedule = schedule_make(ARRIVALS_CONSTANT, 1, START, 3000, 3000, 0);
    assert_near(schedule_due(&schedule, 0), START);
    assert_near(schedule_due(&schedule, 3), START + MILLISECOND);
    assert_near(schedule_due(&schedule, 3000ULL * 86400), START + 86400 * SECOND);
}

TEST(a_ramp_holds_the_area_under_it_and_then_stays_level)
{
    struct schedule schedule = schedule_make(ARRIVALS_CONSTANT, 1, START, 0, 200, 10 * SECOND);
    assert_near(schedule_due(&schedule, 250), START + 5 * SECOND);
    assert_near(schedule_due(&schedule, 1000), START + 10 * SECOND);
    assert_near(schedule_due(&schedule, 1200), START + 11 * SECOND);
}

TEST(a_ramp_down_to_nothing_has_a_last_unit)
{
    struct schedule schedule = schedule_make(ARRIVALS_CONSTANT, 1, START, 200, 0, 10 * SECOND);
    assert_near(schedule_due(&schedule, 750), START + 5 * SECOND);
    assert_true(schedule_due(&schedule, 1001) == NEVER);
}

TEST(a_new_rate_leaves_what_was_due_as_it_was)
{
    struct schedule schedule = schedule_make(ARRIVALS_CONSTANT, 1, START, 100, 100, 0);
    schedule_change_rate(&schedule, 1000, START + SECOND);
    assert_near(schedule_due(&schedule, 50), START + 500 * MILLISECOND);
    assert_near(schedule_due(&schedule, 600), START + 1500 * MILLISECOND);
}

TEST(stages_follow_each_other_until_a_new_rate_replaces_them)
{
    static const struct stage list[] = {{0, SECOND, 0, 0},
                                        {SECOND, 3 * SECOND, 0, 200},
                                        {3 * SECOND, 3 * SECOND, 200, 20},
                                        {3 * SECOND, 5 * SECOND, 20, 20},
                                        {5 * SECOND, 6 * SECOND, 20, 0}};
    const struct stages stages = {list, COUNT_OF(list)};
    assert_true(stages_level_at(&stages, 2 * SECOND) == 100);
    assert_true(stages_level_at(&stages, 3 * SECOND) == 20);
    assert_true(stages_level_at(&stages, 9 * SECOND) == 0);

    struct rate_segment segments[COUNT_OF(list)];
    struct schedule schedule =
        schedule_make_staged(ARRIVALS_CONSTANT, 1, START, &stages, 2, segments);
    assert_near(schedule_due(&schedule, 0), START + SECOND);
    assert_near(schedule_due(&schedule, 110), START + 4 * SECOND);
    assert_true(schedule_due(&schedule, 126) == NEVER);

    schedule_change_rate(&schedule, 100, START + 4 * SECOND);
    assert_near(schedule_due(&schedule, 25), START + 2 * SECOND);
    assert_near(schedule_due(&schedule, 210), START + 5 * SECOND);
}

TEST(poisson_gaps_are_exponential)
{
    enum { UNITS = 100000 };
    struct schedule schedule = schedule_make(ARRIVALS_POISSON, 7, START, 1000, 1000, 0);
    uint64_t last_ns = START;
    unsigned above_mean = 0;
    for (uint64_t unit = 0; unit < UNITS; unit++) {
        uint64_t due_ns = schedule_due(&schedule, unit);
        assert_true(due_ns >= last_ns);
        above_mean += due_ns - last_ns > MILLISECOND;
        last_ns = due_ns;
    }
    assert_in_range(last_ns - START, 99 * SECOND, 101 * SECOND);
    assert_true(fabs((double)above_mean / UNITS - exp(-1)) < 0.01);
}

TEST(copies_of_a_schedule_agree_whichever_units_they_skip)
{
    struct schedule every = schedule_make(ARRIVALS_POISSON, 7, START, 1000, 1000, 0), some = every;
    for (uint64_t unit = 0; unit < 1000; unit++) {
        uint64_t due_ns = schedule_due(&every, unit);
        if (unit % 7 == 3)
            assert_int_equal(schedule_due(&some, unit), due_ns);
    }
}

TEST(a_backlog_counts_only_its_own_shard)
{
    struct schedule schedule = schedule_make(ARRIVALS_CONSTANT, 1, START, 1000, 1000, 0);
    struct backlog backlog = schedule_backlog(&schedule, 401, 4, UINT64_MAX, START + SECOND);
    assert_int_equal(backlog.count, 150);
    assert_near(backlog.first_due_ns, START + 401 * MILLISECOND);
}

/* The server fails whatever is over its capacity. */
TEST(a_throttle_stays_near_the_capacity_and_under_its_bound)
{
    for (uint64_t capacity = 300; capacity < 10000; capacity *= 2) {
        struct throttle throttle = throttle_make(1, 10000, 0.02);
        uint64_t attempts = 0, failed = 0, level = (uint64_t)throttle.level;
        for (unsigned step = 0; step < 300; step++) {
            attempts += level;
            failed += level - MIN(level, capacity);
            level = (uint64_t)throttle_step(&throttle, attempts, failed);
        }
        assert_true(failed < attempts / 50);
        assert_in_range(attempts / 300, capacity * 3 / 4, capacity);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_constant_rate_does_not_drift),
        cmocka_unit_test(a_ramp_holds_the_area_under_it_and_then_stays_level),
        cmocka_unit_test(a_ramp_down_to_nothing_has_a_last_unit),
        cmocka_unit_test(a_new_rate_leaves_what_was_due_as_it_was),
        cmocka_unit_test(stages_follow_each_other_until_a_new_rate_replaces_them),
        cmocka_unit_test(poisson_gaps_are_exponential),
        cmocka_unit_test(copies_of_a_schedule_agree_whichever_units_they_skip),
        cmocka_unit_test(a_backlog_counts_only_its_own_shard),
        cmocka_unit_test(a_throttle_stays_near_the_capacity_and_under_its_bound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
