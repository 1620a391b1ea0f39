#include "load/stats/counts.h"
#include "tests/unit/support/property.h"

enum { KEYS = 5000 };

PROPERTY(merged_counts_equal_a_plain_array, 200)
{
    uint64_t plain[KEYS] = {0};
    struct counts parts[2] = {0};
    uint64_t middle = random_below(random, KEYS);
    for (uint64_t left = random_magnitude(random, 11); left > 0; left--) {
        uint64_t step = random_magnitude(random, 12), more = random_below(random, 3);
        unsigned key =
            (unsigned)(left % 2 ? MIN(middle + step, KEYS - 1) : middle - MIN(step, middle));
        counts_add(&PICK(random, parts), key, more);
        plain[key] += more;
    }
    counts_merge(&parts[0], &parts[1]);

    struct counts_cursor cursor = {0};
    for (unsigned key = 0; key < KEYS; key++) {
        assert_int_equal(counts_get(&parts[0], key), plain[key]);
        if (plain[key] == 0)
            continue;
        assert_true(counts_next(&parts[0], &cursor));
        assert_int_equal(cursor.key, key);
        assert_int_equal(cursor.count, plain[key]);
    }
    assert_false(counts_next(&parts[0], &cursor));
    counts_release(&parts[0]);
    counts_release(&parts[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        property_test(merged_counts_equal_a_plain_array),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
