#include "base/clock.h"
#include "server/upstream/balance.h"
#include "tests/unit/support/unit.h"

#include <stdio.h>

enum { MOST = 300, DRAWS = 20000 };

static struct {
    struct balance_input input;
    struct balance_candidate candidates[MOST];
    struct server_health healths[MOST];
    bool tried[MOST];
    long requests[MOST];
    int64_t credits[MOST];
    struct random random;
} farm;

static bool was_tried(__attribute__((unused)) const struct balance_input *input, size_t index)
{
    return farm.tried[index];
}

static long count_requests(__attribute__((unused)) const struct balance_input *input, size_t index)
{
    return farm.requests[index];
}

static void set_up(size_t count)
{
    memset(&farm, 0, sizeof farm);
    farm.input =
        (struct balance_input){farm.candidates, count, SECOND, 0, was_tried, count_requests};
    for (size_t i = 0; i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "10.0.0.1:%zu", 8000 + i);
        farm.candidates[i] =
            (struct balance_candidate){balance_digest(slice_of(name)), &farm.healths[i], 1, false};
    }
}

static size_t by_key(uint64_t key)
{
    char digits[DECIMAL_SIZE];
    return balance_hash(&farm.input, balance_digest(slice_from_number(digits, key)));
}

static size_t by_hash(void)
{
    return by_key(farm.random.state++);
}

static size_t by_requests(void)
{
    return balance_least_requests(&farm.input, &farm.random);
}

static size_t by_turn(void)
{
    return balance_round_robin(&farm.input, farm.credits);
}

static void assert_share(size_t index, unsigned percent)
{
    size_t (*const policies[])(void) = {by_hash, by_requests, by_turn};
    unsigned expected = percent * DRAWS / 100, slack = percent % 100 ? DRAWS / 80 : 0;
    for (size_t policy = 0; policy < COUNT_OF(policies); policy++) {
        unsigned count = 0;
        for (unsigned i = 0; i < DRAWS; i++)
            count += policies[policy]() == index;
        assert_in_range(count, expected - slack, expected + slack);
    }
}

TEST(every_policy_shares_by_weight)
{
    set_up(3);
    farm.candidates[0].weight = 6;
    farm.candidates[1].weight = 3;
    assert_share(0, 60);
    assert_share(2, 10);
}

TEST(round_robin_spreads_a_heavy_server_out)
{
    set_up(3);
    farm.candidates[0].weight = 5;
    for (unsigned i = 0; i < 70; i++)
        assert_int_equal('a' + by_turn(), "aabacaa"[i % 7]);
}

TEST(requests_in_flight_come_to_follow_the_weights)
{
    set_up(3);
    farm.candidates[0].weight = 2;
    farm.requests[1] = 90;
    for (unsigned i = 90; i < 400; i++)
        farm.requests[by_requests()]++;
    assert_in_range(farm.requests[0], 195, 205);
    assert_in_range(farm.requests[1], 96, 104);
}

TEST(backups_then_ejected_then_tried_servers_stand_in_but_never_unhealthy_ones)
{
    set_up(4);
    farm.healths[0].unhealthy = true;
    farm.healths[1].ejected_until_ns = 2 * SECOND;
    farm.candidates[2].backup = true;
    for (size_t i = 3; i > 0; i--) {
        assert_share(i, 100);
        farm.tried[i] = true;
    }
    for (size_t i = 3; i > 0; i--) {
        assert_share(i, 100);
        farm.healths[i].unhealthy = true;
    }
    assert_share(4, 100);
    assert_false(balance_is_possible(&farm.input));
}

TEST(a_slow_start_follows_arrival_and_ejection)
{
    set_up(2);
    farm.input.slow_start_ns = 40 * SECOND;
    assert_share(0, 50);
    farm.healths[0].arrived_ns = SECOND;
    assert_share(0, 5);
    farm.input.now_ns = 11 * SECOND;
    assert_share(0, 20);
    farm.input.now_ns = 60 * SECOND;
    assert_share(0, 50);
    farm.healths[1].ejected_until_ns = 50 * SECOND;
    assert_share(1, 20);
}

TEST(only_a_lost_servers_keys_move_and_they_go_where_a_retry_would)
{
    set_up(MOST);
    unsigned moved = 0;
    for (uint64_t key = 0; key < DRAWS / 4; key++) {
        farm.input.count = MOST;
        size_t home = by_key(key);
        farm.tried[home] = true;
        size_t next = by_key(key);
        farm.tried[home] = false;
        farm.input.count = MOST - 1;
        assert_int_equal(by_key(key), home == MOST - 1 ? next : home);
        moved += home == MOST - 1;
    }
    assert_in_range(moved, 5, 35);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_policy_shares_by_weight),
        cmocka_unit_test(round_robin_spreads_a_heavy_server_out),
        cmocka_unit_test(requests_in_flight_come_to_follow_the_weights),
        cmocka_unit_test(backups_then_ejected_then_tried_servers_stand_in_but_never_unhealthy_ones),
        cmocka_unit_test(a_slow_start_follows_arrival_and_ejection),
        cmocka_unit_test(only_a_lost_servers_keys_move_and_they_go_where_a_retry_would),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
