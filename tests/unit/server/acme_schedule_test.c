/* When certificates are renewed, and how attempts back off. */
#include "tests/unit/support/unit.h"

#include "server/acme/schedule.h"

enum { HOUR_S = 3600, DAY_S = 86400 };

static const struct tls_validity ninety_days = {0, 90 * (int64_t)DAY_S};

static struct acme_schedule after(struct acme_advice advice)
{
    struct acme_schedule schedule = acme_schedule_for(ninety_days, 0);
    acme_schedule_follow(&schedule, &advice, ninety_days, 0, &(struct random){1});
    return schedule;
}

static void without_usable_advice_a_third_of_the_life_is_left(void **state)
{
    (void)state;
    const struct acme_advice useless[] = {{0}, {2000, 1000, 0}, {1L << 30, 1L << 31, 0}};
    for (size_t i = 0; i < COUNT_OF(useless); i++)
        assert_int_equal(after(useless[i]).renew_at_s, 60 * DAY_S);
}

static void the_moment_is_in_the_window_and_stays_put(void **state)
{
    (void)state;
    struct acme_advice advice = {DAY_S, DAY_S + HOUR_S, 0};
    struct acme_schedule schedule = after(advice);
    int64_t first_s = schedule.renew_at_s;
    assert_in_range(first_s, advice.start_s, advice.end_s);
    acme_schedule_follow(&schedule, &advice, ninety_days, 0, &(struct random){2});
    assert_int_equal(schedule.renew_at_s, first_s);
}

static void advice_is_asked_for_between_once_a_minute_and_once_a_day(void **state)
{
    (void)state;
    assert_in_range(after((struct acme_advice){.retry_after_s = 1}).ask_at_s, 60, 61);
    assert_in_range(after((struct acme_advice){.retry_after_s = 1 << 20}).ask_at_s, DAY_S,
                    DAY_S + 1);
}

static void pauses_grow_to_a_limit_that_suits_the_life(void **state)
{
    (void)state;
    struct random random = {1};
    struct tls_validity none = {0}, brief = {acme_now_s(), acme_now_s() + 2000};
    assert_in_range(acme_pause_s(ACME_OUTAGE, 0, none, &random), 1, 2);
    assert_in_range(acme_pause_s(ACME_OUTAGE, 5000, none, &random), HOUR_S / 2, HOUR_S);
    assert_in_range(acme_pause_s(ACME_REFUSAL, 1, none, &random), 40, 80);
    assert_int_equal(acme_pause_s(ACME_REFUSAL, 5000, brief, &random), 100);
}

static void times_are_read_in_any_zone(void **state)
{
    (void)state;
    const char *const good[] = {"1970-01-02T00:00:00Z", "1970-01-01T18:30:00.125-05:30"};
    const char *const bad[] = {NULL, "", "1970-01-02", "1970-01-02T00:00:00",
                               "1970-01-02T00:00:00Zx"};
    int64_t time_s;
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        assert_true(acme_time_parse(good[i], &time_s));
        assert_int_equal(time_s, DAY_S);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(acme_time_parse(bad[i], &time_s));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(without_usable_advice_a_third_of_the_life_is_left),
        cmocka_unit_test(the_moment_is_in_the_window_and_stays_put),
        cmocka_unit_test(advice_is_asked_for_between_once_a_minute_and_once_a_day),
        cmocka_unit_test(pauses_grow_to_a_limit_that_suits_the_life),
        cmocka_unit_test(times_are_read_in_any_zone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
