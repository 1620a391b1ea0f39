#include "base/clock.h"
#include "base/random.h"
#include "server/upstream/outlier.h"
#include "tests/unit/support/unit.h"

#include <pthread.h>

enum { MOST = 5, RACES = 2000 };

static const struct ejection_config config = {
    .failures = 5, .duration_ns = SECOND, .max_duration_ns = 10 * SECOND};
static struct standing standings[MOST];
static struct nominee nominees[MOST];
static struct trial trial;
static struct hearing hearing;

static void set_up(size_t count)
{
    memset(standings, 0, sizeof standings);
    memset(&trial, 0, sizeof trial);
    for (size_t i = 0; i < count; i++)
        nominees[i].standing = &standings[i];
    hearing = (struct hearing){&config, &trial, nominees, count, SECOND};
}

/* Whether that ejects it. */
static bool judge(size_t index, enum server_verdict verdict, unsigned times)
{
    bool ejected = false;
    while (times--)
        ejected |= ejection_judge(&hearing, &standings[index], verdict) == RULING_EJECTED;
    return ejected;
}

static uint64_t sit_out(size_t index)
{
    uint64_t duration_ns = standings[index].ejected_until_ns - hearing.now_ns;
    hearing.now_ns += duration_ns;
    return duration_ns / SECOND;
}

TEST(only_failures_in_a_row_eject)
{
    set_up(2);
    assert_false(judge(0, SERVER_FAILED, 4) || judge(0, SERVER_WORKED, 1));
    assert_false(judge(0, SERVER_FAILED, 4) || judge(0, SERVER_NOT_JUDGED, 100));
    assert_true(judge(0, SERVER_FAILED, 1));
    assert_false(judge(0, SERVER_FAILED, 100));
    assert_int_equal(sit_out(0), 1);
}

TEST(the_back_off_grows_on_repeats_and_fades_only_with_good_behaviour)
{
    static const unsigned seconds[] = {1, 2, 4, 8, 10, 10};
    set_up(2);
    judge(0, SERVER_FAILED, 4);
    for (size_t i = 0; i < COUNT_OF(seconds); i++) {
        hearing.now_ns += 100 * SECOND;
        assert_true(judge(0, SERVER_FAILED, 1));
        assert_int_equal(sit_out(0), seconds[i]);
    }
    assert_int_equal(ejection_judge(&hearing, standings, SERVER_WORKED), RULING_RECOVERED);
    hearing.now_ns += 30 * SECOND;
    assert_true(judge(0, SERVER_FAILED, 5));
    assert_int_equal(sit_out(0), 2);
}

TEST(none_is_ejected_without_a_sound_one_to_stand_in)
{
    set_up(3);
    standings[2].unhealthy = true;
    assert_true(judge(0, SERVER_FAILED, 5));
    assert_false(judge(1, SERVER_FAILED, 100));
    set_up(3);
    for (size_t i = 0; i < 100; i++)
        assert_false(judge(i % 3, SERVER_FAILED, 1));
}

static pthread_barrier_t barrier;

static void *condemn(void *standing)
{
    pthread_barrier_wait(&barrier);
    ejection_judge(&hearing, standing, SERVER_FAILED);
    return NULL;
}

TEST(two_workers_cannot_eject_the_last_two)
{
    static const struct ejection_config hasty = {
        .failures = 1, .duration_ns = SECOND, .max_duration_ns = SECOND};
    pthread_barrier_init(&barrier, NULL, 2);
    for (unsigned i = 0; i < RACES; i++) {
        set_up(2);
        hearing.config = &hasty;
        pthread_t other;
        assert_int_equal(pthread_create(&other, NULL, condemn, &standings[1]), 0);
        condemn(&standings[0]);
        pthread_join(other, NULL);
        assert_true(standing_is_fit(&standings[0], SECOND) ||
                    standing_is_fit(&standings[1], SECOND));
    }
    pthread_barrier_destroy(&barrier);
}

TEST(servers_that_err_where_others_do_not_are_ejected)
{
    for (uint64_t seed = 0; seed < 100; seed++) {
        struct random random = {seed};
        size_t count = 2 + seed % 4, broken = 1 + seed / 4 % (count - 1), ejected = 0;
        set_up(count);
        for (unsigned i = 0; i < 3000; i++) {
            size_t index = random_below(&random, count);
            ejected += judge(index, index < broken ? SERVER_ERRED : SERVER_WORKED, 1);
        }
        assert_int_equal(ejected, broken);
    }
}

TEST(a_client_that_aims_its_errors_at_one_server_ejects_none)
{
    for (uint64_t seed = 0; seed < 40; seed++) {
        struct random random = {seed};
        size_t count = 2 + seed % 4, burst = 1 + seed / 4 * 20;
        set_up(count);
        for (size_t i = 0; i < 20000; i++) {
            bool provokes = i / burst % 2;
            size_t index = trial_is_open(&trial, SECOND) ? random_below(&random, count) : !provokes;
            assert_false(judge(index, provokes ? SERVER_ERRED : SERVER_WORKED, 1));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_failures_in_a_row_eject),
        cmocka_unit_test(the_back_off_grows_on_repeats_and_fades_only_with_good_behaviour),
        cmocka_unit_test(none_is_ejected_without_a_sound_one_to_stand_in),
        cmocka_unit_test(two_workers_cannot_eject_the_last_two),
        cmocka_unit_test(servers_that_err_where_others_do_not_are_ejected),
        cmocka_unit_test(a_client_that_aims_its_errors_at_one_server_ejects_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
