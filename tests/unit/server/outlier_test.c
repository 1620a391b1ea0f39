#include "base/clock.h"
#include "base/random.h"
#include "server/upstream/outlier.h"
#include "tests/unit/support/unit.h"

#include <pthread.h>

enum { MOST = 5, RACES = 2000 };

static const struct ejection_config config = {
    .failures = 5, .duration_ns = SECOND, .max_duration_ns = 10 * SECOND};
static struct server_health healths[MOST];
static struct balance_candidate candidates[MOST];
static struct outlier_probe probe;
static struct outlier_input input;

static void set_up(size_t count)
{
    memset(healths, 0, sizeof healths);
    memset(&probe, 0, sizeof probe);
    for (size_t i = 0; i < count; i++)
        candidates[i].health = &healths[i];
    input = (struct outlier_input){&config, &probe, candidates, count, SECOND};
}

/* Whether that ejects it. */
static bool observe(size_t index, enum server_outcome outcome, unsigned times)
{
    bool ejected = false;
    while (times--)
        ejected |= outlier_observe(&input, &healths[index], outcome) == OUTLIER_EJECTED;
    return ejected;
}

static uint64_t sit_out(size_t index)
{
    uint64_t duration_ns = healths[index].ejected_until_ns - input.now_ns;
    input.now_ns += duration_ns;
    return duration_ns / SECOND;
}

TEST(only_failures_in_a_row_eject)
{
    set_up(2);
    assert_false(observe(0, SERVER_GATEWAY_ERROR, 4) || observe(0, SERVER_OK, 1));
    assert_false(observe(0, SERVER_GATEWAY_ERROR, 4) || observe(0, SERVER_IGNORED, 100));
    assert_true(observe(0, SERVER_GATEWAY_ERROR, 1));
    assert_false(observe(0, SERVER_GATEWAY_ERROR, 100));
    assert_int_equal(sit_out(0), 1);
}

TEST(the_back_off_grows_on_repeats_and_fades_only_with_good_behaviour)
{
    static const unsigned seconds[] = {1, 2, 4, 8, 10, 10};
    set_up(2);
    observe(0, SERVER_GATEWAY_ERROR, 4);
    for (size_t i = 0; i < COUNT_OF(seconds); i++) {
        input.now_ns += 100 * SECOND;
        assert_true(observe(0, SERVER_GATEWAY_ERROR, 1));
        assert_int_equal(sit_out(0), seconds[i]);
    }
    assert_int_equal(outlier_observe(&input, healths, SERVER_OK), OUTLIER_RECOVERED);
    input.now_ns += 30 * SECOND;
    assert_true(observe(0, SERVER_GATEWAY_ERROR, 5));
    assert_int_equal(sit_out(0), 2);
}

TEST(none_is_ejected_without_a_reliable_replacement)
{
    set_up(3);
    healths[2].unhealthy = true;
    assert_true(observe(0, SERVER_GATEWAY_ERROR, 5));
    assert_false(observe(1, SERVER_GATEWAY_ERROR, 100));
    set_up(3);
    for (size_t i = 0; i < 100; i++)
        assert_false(observe(i % 3, SERVER_GATEWAY_ERROR, 1));
}

static pthread_barrier_t barrier;

static void *fail_repeatedly(void *health)
{
    pthread_barrier_wait(&barrier);
    outlier_observe(&input, health, SERVER_GATEWAY_ERROR);
    return NULL;
}

TEST(two_workers_cannot_eject_the_last_two)
{
    static const struct ejection_config hasty = {
        .failures = 1, .duration_ns = SECOND, .max_duration_ns = SECOND};
    pthread_barrier_init(&barrier, NULL, 2);
    for (unsigned i = 0; i < RACES; i++) {
        set_up(2);
        input.config = &hasty;
        pthread_t other;
        assert_int_equal(pthread_create(&other, NULL, fail_repeatedly, &healths[1]), 0);
        fail_repeatedly(&healths[0]);
        pthread_join(other, NULL);
        assert_true(server_is_available(&healths[0], SECOND) ||
                    server_is_available(&healths[1], SECOND));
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
            ejected += observe(index, index < broken ? SERVER_HTTP_5XX : SERVER_OK, 1);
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
            size_t index =
                outlier_probe_is_open(&probe, SECOND) ? random_below(&random, count) : !provokes;
            assert_false(observe(index, provokes ? SERVER_HTTP_5XX : SERVER_OK, 1));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_failures_in_a_row_eject),
        cmocka_unit_test(the_back_off_grows_on_repeats_and_fades_only_with_good_behaviour),
        cmocka_unit_test(none_is_ejected_without_a_reliable_replacement),
        cmocka_unit_test(two_workers_cannot_eject_the_last_two),
        cmocka_unit_test(servers_that_err_where_others_do_not_are_ejected),
        cmocka_unit_test(a_client_that_aims_its_errors_at_one_server_ejects_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
