#include "base/clock.h"
#include "load/stats/trend.h"
#include "tests/unit/support/property.h"

#include <math.h>

/* A second of even arrivals at a server that does 200 ops a second, one at a time. */
static bool falls_behind(unsigned rate, uint64_t pause_at_ns)
{
    struct trend trend = {0};
    uint64_t free_at_ns = 0;
    for (uint64_t due_ns = 0; due_ns < SECOND; due_ns += SECOND / rate) {
        if (due_ns >= pause_at_ns)
            free_at_ns = MAX(free_at_ns, pause_at_ns + 100 * MILLISECOND);
        free_at_ns = MAX(free_at_ns, due_ns) + 5 * MILLISECOND;
        trend_record(&trend, due_ns, SECOND, free_at_ns - due_ns);
    }
    return trend_is_rising(&trend, SECOND, 2);
}

TEST(it_rises_just_past_the_capacity)
{
    assert_false(falls_behind(200, NEVER));
    assert_true(falls_behind(210, NEVER));
    assert_true(falls_behind(578, NEVER));
}

TEST(one_pause_is_no_trend)
{
    for (uint64_t at_ns = 0; at_ns < SECOND; at_ns += 10 * MILLISECOND)
        assert_false(falls_behind(100, at_ns));
}

TEST(a_slow_and_uneven_server_seldom_seems_to_fall_behind)
{
    struct random random = {1};
    unsigned rising = 0;
    for (int trial = 0; trial < 1000; trial++) {
        struct trend trend = {0};
        for (uint64_t due_ns = 0; due_ns < SECOND; due_ns += 10 * MILLISECOND)
            trend_record(&trend, due_ns, SECOND,
                         (uint64_t)(-log1p(-random_fraction(&random)) * SECOND));
        rising += trend_is_rising(&trend, SECOND, 2);
    }
    assert_in_range(rising, 0, 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_rises_just_past_the_capacity),
        cmocka_unit_test(one_pause_is_no_trend),
        cmocka_unit_test(a_slow_and_uneven_server_seldom_seems_to_fall_behind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
