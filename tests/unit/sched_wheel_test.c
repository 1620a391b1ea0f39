#include "tests/unit/unit.h"

#include "base/clock.h"
#include "base/random.h"
#include "sched/wheel.h"

struct probe {
    struct timer timer;
    bool expected;
};

static struct wheel wheel;
static uint64_t now_ns;

static void fire(struct timer *timer)
{
    struct probe *probe = CONTAINER_OF(timer, struct probe, timer);
    assert_true(probe->expected);
    assert_true(timer->at_ns <= now_ns);
    probe->expected = false;
}

/* As likely to be microseconds as days. */
static uint64_t any_span(struct random *random, unsigned bits)
{
    return random_below(random, UINT64_C(1) << random_below(random, bits));
}

static void exercise(uint64_t seed)
{
    struct random random = {seed};
    struct probe probes[64] = {0};
    wheel = (struct wheel){0};
    now_ns = any_span(&random, 60) + SECOND;

    for (int step = 0; step < 5000; step++) {
        struct probe *probe = &probes[random_below(&random, COUNT_OF(probes))];
        timer_unset(&probe->timer);
        probe->timer.fire = fire;
        probe->expected = random_below(&random, 4) > 0;
        if (probe->expected)
            wheel_add(&wheel, &probe->timer, now_ns - 2000 + any_span(&random, 48));

        bool follow = random_below(&random, 4) == 0 && wheel_next(&wheel) != NEVER;
        now_ns = follow ? MAX(now_ns, wheel_next(&wheel)) : now_ns + any_span(&random, 36);
        wheel_advance(&wheel, now_ns);
        assert_true(wheel_next(&wheel) > now_ns);
        for (size_t i = 0; i < COUNT_OF(probes); i++)
            if (probes[i].expected && probes[i].timer.at_ns < wheel_next(&wheel))
                fail_msg("seed %lu: a timer was missed", seed);
    }
}

TEST(timers_fire_neither_early_nor_late)
{
    for (uint64_t seed = 0; seed < 100; seed++)
        exercise(seed);
}

TEST(a_lone_timer_needs_one_wake_up)
{
    struct probe probe = {.timer.fire = fire, .expected = true};
    wheel = (struct wheel){0};
    wheel_advance(&wheel, 5 * SECOND);
    wheel_add(&wheel, &probe.timer, now_ns = 77 * SECOND + 123);
    assert_int_equal(wheel_next(&wheel), now_ns);
    wheel_advance(&wheel, now_ns);
    assert_false(probe.expected);
    assert_int_equal(wheel_next(&wheel), NEVER);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(timers_fire_neither_early_nor_late),
        cmocka_unit_test(a_lone_timer_needs_one_wake_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
