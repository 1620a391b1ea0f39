#include "tests/unit/support/unit.h"

#include "base/clock.h"
#include "base/random.h"
#include "server/overload/percentile.h"
#include "server/overload/retry_budget.h"

static unsigned spend_all(struct retry_budget *budget, uint64_t now_ns)
{
    unsigned count = 0;
    while (retry_budget_spend(budget, now_ns))
        count++;
    return count;
}

TEST(the_budget_is_a_fifth_of_the_requests_and_ten_a_second)
{
    struct retry_budget *budget = retry_budget_create(3, 0);
    assert_int_equal(spend_all(budget, 0), 10);
    unsigned spent = 0;
    for (unsigned request = 1; request <= 5000; request++) {
        retry_budget_earn(budget, request % 3);
        spent += spend_all(budget, request * MILLISECOND);
    }
    assert_in_range(spent, 1040, 1050);
    retry_budget_destroy(budget);
}

TEST(a_long_calm_saves_up_only_its_last_seconds)
{
    struct retry_budget *budget = retry_budget_create(1, 0);
    for (unsigned request = 0; request < 100 * 3600; request++)
        retry_budget_earn(budget, 0);
    assert_in_range(spend_all(budget, 3600 * SECOND), 205, 210);
    retry_budget_destroy(budget);
}

TEST(a_percentile_follows_its_samples)
{
    struct random random = {1};
    struct percentile percentile = {0};
    percentile_add(&percentile, 0.95, SECOND);
    assert_int_equal(percentile.value_ns, 0);
    for (uint64_t scale_ns = SECOND; scale_ns >= MILLISECOND; scale_ns /= 1000) {
        for (int i = 0; i < 10000; i++)
            percentile_add(&percentile, 0.95, random_below(&random, scale_ns));
        assert_in_range(percentile.value_ns, scale_ns / 100 * 93, scale_ns / 100 * 106);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_budget_is_a_fifth_of_the_requests_and_ten_a_second),
        cmocka_unit_test(a_long_calm_saves_up_only_its_last_seconds),
        cmocka_unit_test(a_percentile_follows_its_samples),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
