#include "tests/unit/support/unit.h"

#include "base/backoff.h"
#include "base/macros.h"

static void assert_spans(struct backoff backoff, unsigned retries, uint64_t from_ns, uint64_t to_ns)
{
    struct random random = {1};
    uint64_t least_ns = UINT64_MAX, most_ns = 0;
    for (int i = 0; i < 2000; i++) {
        uint64_t pause_ns = backoff_ns(&backoff, retries, &random);
        least_ns = MIN(least_ns, pause_ns);
        most_ns = MAX(most_ns, pause_ns);
    }
    assert_in_range(least_ns, from_ns, from_ns + 10);
    assert_in_range(most_ns, to_ns - 10, to_ns);
}

TEST(the_pause_grows_up_to_its_limit)
{
    struct backoff backoff = {100, 1000, 3, JITTER_BELOW};
    assert_spans(backoff, 0, 50, 100);
    assert_spans(backoff, 2, 450, 900);
    assert_spans(backoff, 100000, 500, 1000);
}

TEST(jitter_may_fall_on_either_side)
{
    assert_spans((struct backoff){100, 1600, 2, JITTER_AROUND}, 1, 100, 300);
}

TEST(the_longest_pause_does_not_wrap)
{
    struct random random = {1};
    struct backoff backoff = {UINT64_MAX, UINT64_MAX, 2, JITTER_AROUND};
    for (int i = 0; i < 100; i++)
        assert_true(backoff_ns(&backoff, 1, &random) >= UINT64_MAX / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_pause_grows_up_to_its_limit),
        cmocka_unit_test(jitter_may_fall_on_either_side),
        cmocka_unit_test(the_longest_pause_does_not_wrap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
