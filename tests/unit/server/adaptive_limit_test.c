/* `concurrency: auto` in seeded simulations. Clients wait 200 ms unless a test says otherwise. */
#include "tests/unit/support/unit.h"

#include "tests/unit/support/overload_model.h"

#include <math.h>

enum { SEEDS = 4 };

struct upstream {
    enum spread spread;
    unsigned slots;
    double service;
};

static struct model model_of(const struct upstream *upstream, uint64_t seed)
{
    return (struct model){.seed = seed,
                          .spread = upstream->spread,
                          .patience = 0.2,
                          .tells = true,
                          .poisson = seed % 2};
}

/* Three times the capacity; then half the slots, twice as slow. The yardstick is the right limit,
 * set by hand for each half, since a spread of times puts some past any deadline. */
static void check_overload(const struct upstream *upstream, bool tells, bool notices)
{
    double settling = fmax(2, 50 * upstream->service), scores[2] = {0};
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct model model = model_of(upstream, seed);
        model.tells = tells;
        model.notices = notices;
        struct era eras[2] = {
            {.length = settling + 4, settling, upstream->slots, upstream->service, 3},
            {.length = settling + 4, settling, upstream->slots / 2, upstream->service * 2, 3},
        };
        struct era tuned[2] = {eras[0], eras[1]};
        model_run(&model, eras, 2);
        for (int half = 0; half < 2; half++) {
            model.fixed_limit = tuned[half].slots;
            model_run(&model, &tuned[half], 1);
            scores[half] += eras[half].goodput / fmin(1, tuned[half].goodput) / SEEDS;
        }
    }
    if (scores[0] < 0.95 || scores[1] < 0.93)
        fail_msg("spread %d, %u slots of %g s: %.2f, then %.2f", upstream->spread, upstream->slots,
                 upstream->service, scores[0], scores[1]);
}

static const struct upstream upstreams[] = {
    {STEADY, 2, 0.002},      {STEADY, 4, 0.02},   {STEADY, 8, 0.005},  {STEADY, 8, 0.04},
    {STEADY, 16, 0.04},      {STEADY, 16, 0.07},  {STEADY, 64, 0.02},  {STEADY, 256, 0.07},
    {JITTERY, 4, 0.005},     {JITTERY, 16, 0.04}, {JITTERY, 64, 0.02}, {EXPONENTIAL, 8, 0.005},
    {EXPONENTIAL, 64, 0.02}, {MIXED, 4, 0.005},   {MIXED, 16, 0.005},
};

TEST(goodput_holds_through_overload_and_a_slowdown)
{
    for (size_t i = 0; i < COUNT_OF(upstreams); i++)
        check_overload(&upstreams[i], true, false);
}

TEST(it_holds_when_clients_send_no_deadline)
{
    for (size_t i = 0; i < COUNT_OF(upstreams); i += 2)
        check_overload(&upstreams[i], false, false);
}

TEST(it_holds_when_the_upstream_drops_abandoned_work)
{
    for (size_t i = 1; i < COUNT_OF(upstreams); i += 2)
        check_overload(&upstreams[i], true, true);
}

/* Under random arrivals, as a share of what the right limit achieves. */
static double score_from_cold(const struct upstream *upstream, double load, struct model model)
{
    model.spread = upstream->spread;
    model.poisson = true;
    struct era era = {.length = 14, 4, upstream->slots, upstream->service, load}, tuned = era;
    model_run(&model, &era, 1);
    model.fixed_limit = upstream->slots;
    model_run(&model, &tuned, 1);
    return era.goodput / tuned.goodput;
}

/* Every three seeds must reach the goal. */
TEST(uneven_work_gets_nearly_what_the_right_limit_would)
{
    const struct {
        struct upstream upstream;
        double load, patience;
        bool tells;
    } cases[] = {
        {{EXPONENTIAL, 16, 0.04}, 3, 0.3, true}, {{LONG_TAILED, 16, 0.04}, 3, 0.3, true},
        {{TWO_KINDS, 16, 0.04}, 2, 0.6, true},   {{LONG_TAILED, 16, 0.04}, 2, 1, false},
        {{LONG_TAILED, 2, 0.02}, 3, 0.3, true},  {{LONG_TAILED, 16, 0.04}, 1.2, 0.5, true},
        {{TWO_KINDS, 6, 0.02}, 2, 0.4, true},    {{LONG_TAILED, 48, 0.08}, 2, 0.8, true},
        {{EXPONENTIAL, 1, 0.01}, 3, 0.3, true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct model model = {.patience = cases[i].patience, .tells = cases[i].tells};
        for (uint64_t first = 0; first < 9; first += 3) {
            double score = 0;
            for (model.seed = first; model.seed < first + 3; model.seed++)
                score += score_from_cold(&cases[i].upstream, cases[i].load, model) / 3;
            if (score < 0.97)
                fail_msg("case %zu, from seed %u: %.3f", i, (unsigned)first, score);
        }
    }
}

/* A fifth of these requests are late at any load, so lowering the limit cannot save them. */
TEST(requests_that_always_take_too_long_do_not_drive_the_limit_down)
{
    double score = 0;
    for (uint64_t seed = 0; seed < 12; seed++)
        score += score_from_cold(&(struct upstream){EXPONENTIAL, 16, 0.12}, 3,
                                 (struct model){.seed = seed, .patience = 0.2, .tells = true});
    assert_true(score / 12 > 0.8);
}

TEST(without_a_limit_the_same_upstream_collapses)
{
    struct model model = {.patience = 0.2, .tells = true, .fixed_limit = 1000000};
    struct era era = {.length = 6, 2, 16, 0.04, 3};
    model_run(&model, &era, 1);
    assert_true(era.goodput < 0.01);
}

TEST(clients_that_wait_for_ever_still_get_a_short_queue_upstream)
{
    const double services[] = {0.005, 0.05, 1.5};
    for (size_t i = 0; i < COUNT_OF(services); i++) {
        struct model model = {.spread = JITTERY, .patience = 1e5, .poisson = true};
        double settling = 3 + 60 * services[i];
        struct era era = {.length = 2 * settling, settling, 16, services[i], 3};
        model_run(&model, &era, 1);
        assert_true(era.goodput > 0.9 && era.upstream_latency < 2 * era.service);
    }
}

TEST(nothing_is_shed_below_capacity)
{
    const struct upstream calm[] = {
        {STEADY, 64, 0.17}, {STEADY, 2, 0.01},  {JITTERY, 16, 0.1},      {EXPONENTIAL, 8, 0.02},
        {MIXED, 8, 0.005},  {MIXED, 64, 0.015}, {LONG_TAILED, 32, 0.01}, {TWO_KINDS, 32, 0.015}};
    for (size_t i = 0; i < COUNT_OF(calm); i++) {
        for (uint64_t seed = 0; seed < SEEDS; seed++) {
            struct model model = model_of(&calm[i], seed);
            struct era era = {.length = 15, 0, calm[i].slots, calm[i].service, 0.7};
            model_run(&model, &era, 1);
            assert_true(era.offered > 1000);
            assert_int_equal(era.shed, 0);
        }
    }
}

TEST(slower_requests_alone_are_not_taken_for_overload)
{
    struct model model = {.patience = 0.2, .tells = true, .poisson = true};
    struct era eras[] = {{.length = 3, 0, 4, 0.002, 0.5}, {.length = 5, 0, 300, 0.15, 0.5}};
    model_run(&model, eras, 2);
    assert_int_equal(eras[0].shed + eras[1].shed + eras[1].late, 0);
}

TEST(it_recovers_within_seconds_when_capacity_returns)
{
    for (size_t i = 0; i < COUNT_OF(upstreams); i++) {
        const struct upstream *upstream = &upstreams[i];
        struct model model = model_of(upstream, i);
        struct era eras[] = {
            {.length = 5, 0, upstream->slots / 2, upstream->service, 3},
            {.length = 6, 4, upstream->slots * 2, upstream->service, 0.7},
        };
        model_run(&model, eras, 2);
        assert_true(eras[0].shed > 0);
        assert_int_equal(eras[1].shed, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(goodput_holds_through_overload_and_a_slowdown),
        cmocka_unit_test(it_holds_when_clients_send_no_deadline),
        cmocka_unit_test(it_holds_when_the_upstream_drops_abandoned_work),
        cmocka_unit_test(uneven_work_gets_nearly_what_the_right_limit_would),
        cmocka_unit_test(requests_that_always_take_too_long_do_not_drive_the_limit_down),
        cmocka_unit_test(without_a_limit_the_same_upstream_collapses),
        cmocka_unit_test(clients_that_wait_for_ever_still_get_a_short_queue_upstream),
        cmocka_unit_test(nothing_is_shed_below_capacity),
        cmocka_unit_test(slower_requests_alone_are_not_taken_for_overload),
        cmocka_unit_test(it_recovers_within_seconds_when_capacity_returns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
