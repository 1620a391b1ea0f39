#include "tests/unit/support/unit.h"

#include "base/clock.h"
#include "metrics/buckets.h"

#include <math.h>
#include <stdlib.h>

/* The longest duration that is not in a later bucket. */
static uint64_t bucket_bound_ns(unsigned bucket)
{
    uint64_t bound_ns = 0;
    for (uint64_t bit = UINT64_C(1) << 63; bit; bit >>= 1)
        if (bucket_of(bound_ns | bit) <= bucket)
            bound_ns |= bit;
    return bound_ns;
}

static void assert_is_bound(uint64_t bound_ns)
{
    assert_int_equal(bucket_bound_ns(bucket_of(bound_ns)), bound_ns);
    assert_int_equal(bucket_of(bound_ns + 1), bucket_of(bound_ns) + 1);
}

TEST(a_bucket_runs_from_above_the_bound_before_it_to_its_own)
{
    uint64_t first_ns = 0;
    for (unsigned bucket = 0; bucket < BUCKET_COUNT; bucket++) {
        uint64_t last_ns = bucket_bound_ns(bucket);
        assert_true(first_ns <= last_ns);
        assert_int_equal(bucket_of(first_ns), bucket);
        assert_int_equal(bucket_of(first_ns + (last_ns - first_ns) / 2), bucket);
        assert_int_equal(bucket_of(last_ns), bucket);
        first_ns = last_ns + 1;
    }
    assert_int_equal(bucket_bound_ns(BUCKET_COUNT - 1), NEVER);
}

TEST(every_native_bound_ends_a_bucket)
{
    for (int number = FIRST_NATIVE_BOUND; number <= LAST_NATIVE_BOUND; number++)
        assert_is_bound((uint64_t)floor(pow(2, number / 8.0) * 1e9));
    assert_int_equal(bucket_bound_ns(BUCKET_COUNT - 2), 128 * SECOND);
}

TEST(every_classic_bound_ends_a_bucket)
{
    for (unsigned i = 0; i < CLASSIC_BOUND_COUNT; i++)
        assert_is_bound(llround(strtod(classic_bounds[i].seconds, NULL) * 1e9));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bucket_runs_from_above_the_bound_before_it_to_its_own),
        cmocka_unit_test(every_native_bound_ends_a_bucket),
        cmocka_unit_test(every_classic_bound_ends_a_bucket),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
