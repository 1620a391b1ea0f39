#include "tests/unit/support/property.h"

#include "base/clock.h"
#include "sched/primitives/wheel.h"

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

static struct probe probes[64];
static struct random *chance;

static void fire_and_meddle(struct timer *timer);

/* Unsets a timer, and mostly sets it again: for the recent past, for never, or for days ahead. */
static void change_any(void)
{
    struct probe *probe = &PICK(chance, probes);
    timer_unset(&probe->timer);
    probe->timer.fire = random_below(chance, 4) ? fire : fire_and_meddle;
    probe->expected = random_below(chance, 4) > 0;
    uint64_t at_ns =
        random_below(chance, 50) ? now_ns - 2000 + random_magnitude(chance, 47) : NEVER;
    if (probe->expected)
        wheel_add(&wheel, &probe->timer, at_ns);
}

static void fire_and_meddle(struct timer *timer)
{
    fire(timer);
    change_any();
    change_any();
}

PROPERTY(timers_fire_neither_early_nor_late, 100)
{
    chance = random;
    memset(probes, 0, sizeof probes);
    wheel = (struct wheel){0};
    now_ns = random_magnitude(random, 59) + SECOND;

    for (int step = 0; step < 5000; step++) {
        change_any();
        bool follow = random_below(random, 4) == 0 && wheel_next(&wheel) != NEVER;
        now_ns = follow ? MAX(now_ns, wheel_next(&wheel)) : now_ns + random_magnitude(random, 35);
        wheel_advance(&wheel, now_ns);
        assert_true(wheel_next(&wheel) > now_ns);
        for (size_t i = 0; i < COUNT_OF(probes); i++)
            if (probes[i].expected && probes[i].timer.at_ns < wheel_next(&wheel))
                fail_msg("a timer was missed");
    }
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
        property_test(timers_fire_neither_early_nor_late),
        cmocka_unit_test(a_lone_timer_needs_one_wake_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
